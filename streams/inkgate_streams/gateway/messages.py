"""The messages for customers, in their language, from catalogues that operators can add to."""

import re
from functools import lru_cache
from pathlib import Path
from typing import Any

import msgspec

from inkgate_schemas.errors import InkgateError
from inkgate_schemas.reasons import ENGLISH, Reason

DEFAULT_LANGUAGE = "en"

_KEYS = {f"{code}{end}" for code in (*Reason, "refer") for end in ("", ".finger", ".pen")}
_TAG = re.compile(r"[a-z]{2,8}(-[a-z0-9]{1,8})*")
_RANGE = re.compile(rf"\s*(?P<tag>{_TAG.pattern})\s*(;\s*q=(?P<q>[01](\.\d*)?)\s*)?")


class Messages:
    """The message catalogues: one file for each language in a folder, with English as fallback."""

    def __init__(self, folder: Path | None = None) -> None:
        self._catalogues = [(DEFAULT_LANGUAGE, ENGLISH)]
        if folder:
            paths = sorted(path for path in folder.iterdir() if path.suffix.lower() == ".json")
            if not paths:
                raise InkgateError(f"{folder} has no message catalogue, such as de.json")
            self._catalogues[:0] = map(_read, paths)

    def find(self, code: str, pointer: str | None, accept_language: str) -> tuple[str, str]:
        """Give the language and the text of a message, in the best language that has it."""
        return next(
            (language, text)
            for wanted in _preferences(accept_language)
            for language, catalogue in self._catalogues
            if language == wanted
            if (text := catalogue.get(f"{code}.{pointer}") or catalogue.get(code))
        )


@lru_cache(maxsize=256)
def _preferences(accept_language: str) -> list[str]:
    """List language tags from the best down, each followed by its shorter forms (RFC 4647)."""
    ranges = filter(None, map(_RANGE.fullmatch, accept_language.lower().split(",")))
    weighted = [(found["tag"].split("-"), float(found["q"] or 1)) for found in ranges]
    tags = [
        "-".join(parts[:length])
        for parts, weight in sorted(weighted, key=lambda pair: -pair[1])
        if weight
        for length in range(min(len(parts), 4), 0, -1)
    ]
    return [*tags, DEFAULT_LANGUAGE]


def _read(path: Path) -> tuple[str, dict[str, str]]:
    language = path.stem.lower().replace("_", "-")
    if not _TAG.fullmatch(language):
        raise InkgateError(f"{path}: name a catalogue after its language, like de-CH.json")
    try:
        catalogue = msgspec.json.decode(path.read_text("utf-8-sig"), type=dict[str, Any])
    except ValueError as error:
        raise InkgateError(f"{path}: {error}") from None
    for key, text in catalogue.items():
        if key not in _KEYS:
            raise InkgateError(f"{path}: there is no message `{key}`")
        if not isinstance(text, str) or not text.strip():
            raise InkgateError(f"{path}: the message `{key}` must be a text that is not empty")
    return language, catalogue
