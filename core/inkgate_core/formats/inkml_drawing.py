"""Which points an InkML file draws: its traces, through nested groups and <traceView>s."""

import re
from collections.abc import Iterator
from typing import NamedTuple, TypeAlias
from xml.etree.ElementTree import Element

from inkgate_core.formats.inkml_context import Context, Definitions
from inkgate_core.formats.xml_tree import local_name
from inkgate_schemas.errors import InkgateError

DRAWN = ("trace", "traceGroup", "traceView")
POSITION = re.compile(r"[1-9][0-9]{0,8}(?::[1-9][0-9]{0,8})*")


class Run(NamedTuple):
    """Consecutive points of one trace, counted from 0."""

    trace: Element
    context: Context
    points: range


Tree: TypeAlias = "Run | list[Tree]"


def drawn_runs(ink: Element, definitions: Definitions) -> list[Run]:
    """Return what is drawn, in the order of the file. No point is drawn twice."""
    drawing = _Drawing(ink, definitions)
    # Views that only label what is drawn anyway, as handwriting corpora have, add no ink.
    if len(drawing.direct) == len(drawing.whole):
        return [run for run in drawing.whole.values() if run.points]
    spans: dict[Element, list[range]] = {}
    for run in _leaves(drawing.tree(ink, 0)):
        spans.setdefault(run.trace, []).append(run.points)
    return [
        drawing.whole[trace]._replace(points=points)
        for trace, shown in spans.items()
        for points in _merged(shown)
    ]


def _merged(spans: list[range]) -> list[range]:
    merged: list[range] = []
    for span in sorted(filter(None, spans), key=lambda span: span.start):
        if merged and span.start <= merged[-1].stop:
            merged[-1] = range(merged[-1].start, max(merged[-1].stop, span.stop))
        else:
            merged.append(span)
    return merged


class _Drawing:
    """Every trace with its context. `direct` holds those that are drawn without a view."""

    def __init__(self, ink: Element, definitions: Definitions) -> None:
        self._definitions = definitions
        self.whole: dict[Element, Run] = {}
        self.direct: set[Element] = set()
        self._collect(ink, definitions.default, 0, drawn=True)

    def tree(self, element: Element, depth: int) -> Tree:
        """What an element shows, nested as its groups are."""
        self._definitions.step(depth)
        if element in self.whole:
            return self.whole[element]
        if "traceDataRef" in element.attrib:
            shown = self.tree(self._definitions.target(element, "traceDataRef"), depth + 1)
            return _between(shown, _position(element, "from"), _position(element, "to"))
        self._definitions.step(depth, len(element) // 4)
        return [self.tree(part, depth + 1) for part in element if local_name(part.tag) in DRAWN]

    def _collect(self, parent: Element, context: Context, depth: int, *, drawn: bool) -> None:
        definitions = self._definitions
        definitions.step(depth)
        for element in parent:
            kind = local_name(element.tag)
            if drawn and kind in ("context", "traceFormat", "inkSource"):
                context = definitions.apply(element, context, depth)
            elif kind == "definitions":
                self._collect(element, context, depth + 1, drawn=False)
            elif kind in DRAWN:
                own = definitions.follow(element, "contextRef", context, depth)
                own = definitions.follow(element, "timestampRef", own, depth)
                if kind != "trace":
                    self._collect(element, own, depth + 1, drawn=drawn)
                    continue
                text = (element.text or "").strip().removesuffix(",")
                self.whole[element] = Run(element, own, range(text.count(",") + bool(text)))
                if drawn:
                    self.direct.add(element)


def _position(view: Element, attribute: str) -> list[int]:
    """Read `2:5`, the fifth part of the second part, as indexes from 0."""
    text = view.get(attribute, "").strip()
    if text and not POSITION.fullmatch(text):
        raise InkgateError(f"a traceView's `{attribute}` is not a position such as 3 or 2:5")
    return [int(index) - 1 for index in text.split(":") if index]


def _between(tree: Tree, first: list[int], last: list[int]) -> Tree:
    """The part of a tree from one position to another, both included."""
    if not first and not last:
        return tree
    size = len(tree.points) if isinstance(tree, Run) else len(tree)
    start, stop = first[0] if first else 0, last[0] + 1 if last else size
    if not start < stop <= size:
        raise InkgateError("a traceView's `from` or `to` lies outside what it refers to")
    if isinstance(tree, Run):
        return tree._replace(points=tree.points[start:stop])
    return [
        _between(tree[at], first[1:] if at == start else [], last[1:] if at == stop - 1 else [])
        for at in range(start, stop)
    ]


def _leaves(tree: Tree) -> Iterator[Run]:
    if isinstance(tree, Run):
        yield tree
    else:
        for branch in tree:
            yield from _leaves(branch)
