"""InkML contexts: which channels a trace has, in what units, and at what rate."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from xml.etree.ElementTree import Element

from inkgate_schemas.errors import InkgateError

MAX_DEPTH = 100
# References can make a small file name the same definitions without end.
MAX_STEPS = 300_000


@dataclass(frozen=True)
class Context:
    """Channels in order, each with the attributes of its declaration and of its resolution."""

    channels: dict[str, dict[str, str]] = field(default_factory=lambda: {"X": {}, "Y": {}})
    resolutions: dict[str, dict[str, str]] = field(default_factory=dict)
    sample_rate_hz: float | None = None

    def per_unit(self, name: str, sizes: dict[str, float]) -> float | None:
        """How many of a channel's steps make one millimetre or millisecond, if that is declared."""
        resolution = self.resolutions.get(name, {})
        steps = to_number(resolution.get("value", "0"))
        if steps > 0 and (size := sizes.get(resolution.get("units", "").removeprefix("1/"))):
            return steps / size
        size = sizes.get(self.channels[name].get("units", ""))
        return 1 / size if size else None


def local_name(name: str) -> str:
    """A tag or attribute without its namespace."""
    return name.rpartition("}")[2]


def to_number(text: str) -> float:
    """Read a number from an attribute or a trace."""
    try:
        return float(text)
    except ValueError:
        raise InkgateError("an attribute that should be a number is not one") from None


class Drawing:
    """The traces of an <ink> element, each with the context that is in force for it."""

    def __init__(self, ink: Element) -> None:
        self._ink = ink
        self._named = {
            element.attrib[key]: element
            for element in ink.iter()
            for key in element.attrib
            if local_name(key) == "id"
        }
        self._steps = 0

    def traces(self) -> Iterator[tuple[Element, Context]]:
        """Yield the traces in the order of the file."""
        # Many writers define one format and never refer to it.
        definitions = [e for e in self._ink if local_name(e.tag) == "definitions"]
        formats = [e for d in definitions for e in d.iter() if local_name(e.tag) == "traceFormat"]
        default = self._apply(formats[0], Context(), 0) if len(formats) == 1 else Context()
        return self._walk(self._ink, default, 0)

    def _walk(
        self, parent: Element, context: Context, depth: int
    ) -> Iterator[tuple[Element, Context]]:
        self._step(depth)
        for element in parent:
            kind = local_name(element.tag)
            if kind in ("context", "traceFormat", "inkSource"):
                context = self._apply(element, context, depth)
            elif kind == "trace":
                yield element, self._follow(element, "contextRef", context, depth)
            elif kind == "traceGroup":
                own = self._follow(element, "contextRef", context, depth)
                yield from self._walk(element, own, depth + 1)

    def _follow(self, element: Element, attribute: str, context: Context, depth: int) -> Context:
        name = element.get(attribute, "").removeprefix("#")
        if name in ("", "DefaultContext", "DefaultTraceFormat"):
            return context
        if name not in self._named:
            raise InkgateError(f"a {attribute} refers to something that the file does not define")
        return self._apply(self._named[name], context, depth + 1)

    def _apply(self, element: Element, context: Context, depth: int) -> Context:
        self._step(depth)
        for attribute in ("contextRef", "inkSourceRef", "traceFormatRef"):
            context = self._follow(element, attribute, context, depth)
        for part in element.iter():
            self._step(depth)
            kind = local_name(part.tag)
            if kind == "traceFormat":
                # Intermittent channels come last and lie deeper, so they drop out here.
                regular = (c for c in part if local_name(c.tag) == "channel")
                context = replace(context, channels={c.get("name", ""): c.attrib for c in regular})
            elif part.get("name") == "resolution" and part.get("channel") in ("X", "Y", "T"):
                resolutions = context.resolutions | {part.attrib["channel"]: part.attrib}
                context = replace(context, resolutions=resolutions)
            elif kind == "sampleRate":
                context = replace(context, sample_rate_hz=to_number(part.get("value", "")))
        return context

    def _step(self, depth: int) -> None:
        self._steps += 1
        if depth > MAX_DEPTH or self._steps > MAX_STEPS:
            raise InkgateError("groups or references are nested too deeply, or are circular")
