"""Finds the one list of strokes or points in a JSON document, however it is nested."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

from inkgate_core.formats.headings import QUOTABLE, heading_of
from inkgate_core.formats.hints import HintedError
from inkgate_schemas.errors import InkgateError

# Names decide only between several lists, and whether an empty list is an empty signature.
LISTS_OF_INK = r"(?:signature_?)?points?|strokes|lines|paths|samples|inputs|pointers|signature|ink"
EMPTY_INK = re.compile(LISTS_OF_INK, re.IGNORECASE)
HOLDER = re.compile(rf"{LISTS_OF_INK}|capturedsignature|data", re.IGNORECASE)
TEXT_HOLDER = re.compile(r".*(?:signature|ink|data|svg|points?|array|strokes|vector\w*)", re.I)
PLACE = re.compile(r"pos|position|location|point|offset|coord(?:s|inates?)?|xy", re.IGNORECASE)
USUAL_NAMES = ("time", "t", "x", "y", "pressure", "stroke")
PATH_OPENING = re.compile(r"\s*+[Mm]\s*+-?[\d.]++[\s,-]++[\d.]++[\s,]*+[-\d.MLCQHVmlcqhv]")
# A box or a matrix has no more rows than this.
MOST_CORNERS = 4
# Text of this length may be ink under any name. Ids and digests are shorter.
LONG_TEXT = 200
MAX_FIELDS = 200
MAX_DEPTH = 50
SEVERAL_EVENTS = ("holds several JSON events", ": give such a file to `inkgate replay`")

Wrappers = tuple[tuple[dict[str, Any], str], ...]


class Run(NamedTuple):
    """A list of points, or an object of columns, with the objects around it, outermost first."""

    value: Any
    path: str
    wrappers: Wrappers


class Found(NamedTuple):
    """Ink. Its `runs` are strokes if `separate`, and else the one run is the whole signature."""

    runs: list[Run]
    path: str
    wrappers: Wrappers
    separate: bool
    substantial: bool
    named: bool = True


@dataclass
class Search:
    """One search. It also keeps text that may be ink, and the likeliest list that is not ink."""

    texts: list[Run] = field(default_factory=list)
    near_miss: Run | None = None

    def find(
        self, value: Any, path: str = "$", wrappers: Wrappers = (), depth: int = 0
    ) -> Found | None:
        """Give the ink within a value, and refuse a value that holds more than one signature."""
        if depth > MAX_DEPTH:
            raise InkgateError("JSON is nested too deeply")
        if isinstance(value, dict):
            return self._in_object(value, path, (*wrappers, (value, path)), depth + 1)
        if isinstance(value, list):
            return self._in_list(value, path, wrappers, depth + 1)
        if isinstance(value, str) and (
            len(value) >= LONG_TEXT
            or path == "$"
            or TEXT_HOLDER.fullmatch(path[-40:])
            or PATH_OPENING.match(value)
        ):
            self.texts.append(Run(value, path, wrappers))
        return None

    def _in_object(
        self, fields: dict[str, Any], path: str, wrappers: Wrappers, depth: int
    ) -> Found | None:
        lists = tuple(name for name, value in fields.items() if isinstance(value, list))
        if len(lists) <= MAX_FIELDS and (x := choose(lists)[0].get("x")):
            return _one_run(Run(fields, path, wrappers), len(fields[x]))
        if len(lists) > 1 and _are_numbered(fields):
            return self._in_list(list(fields.values()), path, wrappers, depth)
        candidates = []
        for name, value in fields.items():
            if not isinstance(value, list | dict | str):
                continue
            inner = f"{path}.{name if QUOTABLE.fullmatch(name) else '*'}"
            found = self.find(value, inner, wrappers, depth)
            if found and found.separate and name.lower() == "signatures":
                _refuse_several(found.runs)
            if found and (found.runs or EMPTY_INK.fullmatch(name) or isinstance(value, dict)):
                candidates.append(
                    found._replace(named=found.named and bool(HOLDER.fullmatch(name)))
                )
        return _best(candidates)

    def _in_list(self, items: list[Any], path: str, wrappers: Wrappers, depth: int) -> Found | None:
        if not items:
            return Found([], path, wrappers, separate=False, substantial=False)
        firsts = list(islice((item for item in items if item is not None), 3))
        if any(map(_is_point, firsts)):
            return _one_run(Run(items, path, wrappers), len(items))
        if not any(isinstance(item, list | dict | str) for item in firsts):
            return None
        inside = [self.find(item, f"{path}[{n}]", wrappers, depth) for n, item in enumerate(items)]
        inked = [found for found in inside if found and found.runs]
        if not inked:
            if isinstance(firsts[0], dict) and len(items) > self._longest_miss():
                self.near_miss = Run(items, path, wrappers)
            return next(filter(None, inside), None)
        if any(len(found.runs) > 1 for found in inked) or (len(inked) == 1 and inked[0].separate):
            _refuse_several(inked)
            return inked[0]
        runs = [found.runs[0] for found in inked]
        _check_strokes(runs, items, inside, path)
        own = inked[0].wrappers if len(runs) == 1 else wrappers
        substantial = any(found.substantial for found in inked)
        return Found(runs, path, own, True, substantial, inked[0].named)

    def _longest_miss(self) -> int:
        return len(self.near_miss.value) if self.near_miss else 0


@lru_cache(maxsize=256)
def _choose(names: tuple[str, ...]) -> dict[str, str]:
    # Flutter calls the coordinates of a place `dx` and `dy`.
    headings = ((name, heading_of({"dx": "penx", "dy": "peny"}.get(name, name))) for name in names)
    ranked = [
        (heading.from_vendor, name not in USUAL_NAMES, name != "time", name, heading.channel)
        for name, heading in headings
        if heading
    ]
    return {channel: name for *_, name, channel in sorted(ranked, reverse=True)}


def choose(names: Iterable[str]) -> tuple[dict[str, str], list[str]]:
    """Return the field to read for each channel, and the fields that are left."""
    names = tuple(names)
    if len(names) > MAX_FIELDS:
        raise InkgateError(f"more than the limit of {MAX_FIELDS} different fields")
    # Long names head no column, and must not stay in the cache.
    chosen = dict(_choose(tuple(name for name in names if len(name) < LONG_TEXT)))
    return chosen, sorted(set(names).difference(chosen.values()))


def place_field(point: dict[str, Any]) -> str | None:
    """Name the field that holds a point's x and y, as `Position` does, if exactly one does."""
    names = [
        name
        for name, value in point.items()
        if (isinstance(value, dict) and _has_x(value)) or (_is_row(value) and PLACE.fullmatch(name))
    ]
    names = [name for name in names if PLACE.fullmatch(name)] or names
    return names[0] if len(names) == 1 else None


def _are_numbered(fields: dict[str, Any]) -> bool:
    """Whether an object stands for a list, as PHP and Firebase may write one."""
    return any(all(name == str(n) for n, name in enumerate(fields, first)) for first in (0, 1))


def _is_point(item: Any) -> bool:
    if not isinstance(item, dict):
        return _is_row(item)
    # A stroke may have a place of its own beside its points.
    if any(map(_holds_lists, item.values())):
        return False
    return _has_x(item) or place_field(item) is not None


def _holds_lists(value: Any) -> bool:
    """Whether a value is a list of points, or an object with a list or a column in it."""
    if isinstance(value, dict):
        return any(isinstance(inner, list | dict) for inner in value.values())
    return isinstance(value, list) and any(isinstance(v, list | dict) for v in value[:1])


def _has_x(fields: dict[str, Any]) -> bool:
    name = choose(fields)[0].get("x") if len(fields) <= MAX_FIELDS else None
    return name is not None and not isinstance(fields[name], list | dict)


def _is_row(item: Any) -> bool:
    return (
        isinstance(item, list) and len(item) > 1 and all(type(v) in (int, float) for v in item[:2])
    )


def _one_run(run: Run, length: int) -> Found:
    return Found([run], run.path, run.wrappers, separate=False, substantial=length > MOST_CORNERS)


def _best(candidates: list[Found]) -> Found | None:
    def rank(found: Found) -> tuple[bool, bool, bool]:
        return found.named, found.substantial, bool(found.runs)

    best = max(candidates, key=rank, default=None)
    if best and best.substantial:
        _refuse_several([found for found in candidates if rank(found) == rank(best)])
    return best


def _refuse_several(found: list[Found] | list[Run]) -> None:
    if len(found) > 1:
        raise InkgateError(
            f"holds several signatures, at `{found[0].path}` and `{found[1].path}`: give one"
        )


def _check_strokes(
    runs: list[Run], items: list[Any], inside: list[Found | None], path: str
) -> None:
    """Refuse whole signatures that stand side by side, and a stroke that would be lost."""
    first = runs[0].value
    if isinstance(first, dict) and len(runs) > 1:
        if {"signature_id", "seq"} <= first.keys():
            raise HintedError(*SEVERAL_EVENTS)
        labels = [r.value.get("stroke") if isinstance(r.value, dict) else None for r in runs[:2]]
        if all(isinstance(c, list) for c in labels) and labels[0][:1] == labels[1][:1]:  # type: ignore[index]
            _refuse_several(runs)
    stroke = next(item for item, found in zip(items, inside, strict=True) if found and found.runs)
    for number, (item, found) in enumerate(zip(items, inside, strict=True)):
        if found or item is None:
            continue
        # An object that shares no list with the strokes is something else, such as a caption.
        is_other = isinstance(item, dict) and isinstance(stroke, dict) and len(runs) == 1
        if not is_other or any(isinstance(stroke.get(name), list) for name in item):
            raise InkgateError(f"`{path}[{number}]` is not a stroke: it has no list of points")
