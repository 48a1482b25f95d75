"""A corpus: signers, each with genuine signatures and forgeries in signing order.

Three layouts are read, from a folder or a zip:

    SVC 2004    U7S12.TXT or USER7_12.txt: 1-10 and 11-20 are two sessions, 21-40 are forgeries
    MCYT        0007v12.fpg is genuine, 0007f12.fpg is forged; each set of five is a session
    plain       SIGNER/[genuine/][session-N/]FILE and SIGNER/forgeries/FILE, in any format
"""

import logging
import re
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from inkgate_core.formats import load_signature
from inkgate_core.formats.files import find_files, natural_order
from inkgate_core.reading import Reading
from inkgate_schemas.errors import InkgateError
from inkgate_schemas.ink import Ink

log = logging.getLogger(__name__)

SVC_NAME = re.compile(r"(?:U(\d{1,9})S|USER(\d{1,9})_)(\d{1,9})\.\w+", re.IGNORECASE)
MCYT_NAME = re.compile(r"(\d{4})([vf])(\d\d)\.fpg", re.IGNORECASE)
SESSION_FOLDER = re.compile(r"(?:session|visit)[-_ ]?(\d{1,9})", re.IGNORECASE)
FORGERY_FOLDER = re.compile(r"forger(y|ies)|forged|skilled", re.IGNORECASE)
GENUINE_FOLDER = re.compile(r"genuine", re.IGNORECASE)


@dataclass(frozen=True)
class Specimen:
    """One signature of a corpus. `id` is unique in the corpus, and `session` counts from 1."""

    id: str
    ink: Ink
    session: int


@dataclass(frozen=True)
class Signer:
    """One person's signatures, and others' imitations of them."""

    id: str
    genuine: list[Specimen] = field(default_factory=list)
    forgeries: list[Specimen] = field(default_factory=list)


@dataclass(frozen=True)
class Corpus:
    """Signers, in the natural order of their ids."""

    name: str
    signers: list[Signer]


class _Place(NamedTuple):
    signer: PurePosixPath
    forged: bool
    session: int


def read_corpus(path: Path, reading: Reading | None = None) -> Corpus:
    """Read a folder or a zip. A file that cannot be read is left out, with a warning."""
    if not path.is_dir() and path.suffix.lower() != ".zip":
        cause = "a corpus is a folder or a zip" if path.exists() else "no such folder or zip"
        raise InkgateError(f"{path}: {cause}")
    found: dict[PurePosixPath, list[tuple[_Place, PurePosixPath, Ink]]] = {}
    problems: list[object] = []
    for file in find_files(path):
        place = _place(file.inner)
        if place is None:
            problems.append(f"{file.name}: not in a signer's folder, nor named as in SVC or MCYT")
        elif isinstance(ink := load_signature(file, reading), InkgateError):
            problems.append(ink)
        else:
            found.setdefault(place.signer, []).append((place, file.inner, ink))
    if not found:
        raise InkgateError(f"{path} holds no signatures" + "".join(f": {p}" for p in problems[:1]))
    for problem in problems:
        log.warning("left out %s", problem)
    # Two parts of a corpus may each have a signer U1.
    short = len({folder.name for folder in found}) == len(found)
    signers = [_signer(f.name if short else str(f), files) for f, files in found.items()]
    return Corpus(path.resolve().stem, sorted(signers, key=lambda s: natural_order(s.id)))


def _place(inner: PurePosixPath) -> _Place | None:
    """Tell from a file's path whose it is, whether it is forged, and its session."""
    folders, forged, session = [], False, 1
    for folder in inner.parent.parts:
        if named := SESSION_FOLDER.fullmatch(folder):
            session = int(named[1])
        elif FORGERY_FOLDER.fullmatch(folder):
            forged = True
        elif not GENUINE_FOLDER.fullmatch(folder):
            folders.append(folder)
    if svc := SVC_NAME.fullmatch(inner.name):
        number = int(svc[3])
        signer = f"U{svc[1]}" if svc[1] else f"USER{svc[2]}"
        return _Place(PurePosixPath(*folders, signer), number > 20, 2 if 10 < number <= 20 else 1)
    if mcyt := MCYT_NAME.fullmatch(inner.name):
        return _Place(PurePosixPath(mcyt[1]), mcyt[2].lower() == "f", int(mcyt[3]) // 5)
    return _Place(PurePosixPath(*folders), forged, session) if folders else None


def _signer(name: str, files: list[tuple[_Place, PurePosixPath, Ink]]) -> Signer:
    signer = Signer(name)
    sessions = sorted({place.session for place, _, _ in files})
    # A name such as U7S12 says whose it is. Any other needs its folders to be unique.
    for place, inner, ink in sorted(files, key=lambda file: file[0].session):
        named = name == place.signer.name and any(
            pattern.fullmatch(inner.name) for pattern in (SVC_NAME, MCYT_NAME)
        )
        specimen = Specimen(
            inner.stem if named else str(inner), ink, sessions.index(place.session) + 1
        )
        (signer.forgeries if place.forged else signer.genuine).append(specimen)
    return signer
