"""InkML contexts: which channels a trace has, in what units, at what rate and from what time."""

from dataclasses import dataclass, field, replace
from xml.etree.ElementTree import Element

from inkgate_core.formats.times import moment_ms
from inkgate_core.formats.xml_tree import MAX_DEPTH, local_name, to_number
from inkgate_schemas.errors import InkgateError

# References can make a small file name the same definitions without end.
MAX_STEPS = 300_000

Declarations = dict[str, dict[str, str]]


@dataclass(frozen=True)
class Context:
    """Channels in order, each with the attributes of its declaration and of its resolution."""

    channels: Declarations = field(default_factory=lambda: {"X": {}, "Y": {}})
    intermittent: Declarations = field(default_factory=dict)
    resolutions: Declarations = field(default_factory=dict)
    sample_rate_hz: float | None = None
    timestamp_ms: float = 0

    def declared(self, name: str, attribute: str) -> str:
        """An attribute of a channel, or an empty string."""
        return (self.channels.get(name) or self.intermittent.get(name, {})).get(attribute, "")

    def steps(self, name: str) -> float | None:
        """A channel's resolution, whatever its unit, if that is declared."""
        steps = to_number(self.resolutions.get(name, {}).get("value", "0"))
        return steps if 1e-9 < steps < 1e12 else None

    def per_unit(self, name: str, sizes: dict[str, float]) -> float | None:
        """How many of a channel's steps make one millimetre or millisecond, if that is declared."""
        own_unit = self.declared(name, "units")
        unit = self.resolutions.get(name, {}).get("units", own_unit).removeprefix("1/")
        if (steps := self.steps(name)) and unit in sizes:
            return steps / sizes[unit]
        return 1 / sizes[own_unit] if own_unit in sizes else None


class Definitions:
    """Follows the references of an <ink> element, within a bound on the work that they cause."""

    def __init__(self, ink: Element) -> None:
        self._named = {
            element.attrib[key]: element
            for element in ink.iter()
            for key in element.attrib
            if local_name(key) == "id"
        }
        self._steps = 0
        self.default = Context()
        # Many writers define one format and never refer to it.
        parts = [part for e in ink if local_name(e.tag) == "definitions" for part in e]
        sources = [part for part in parts if local_name(part.tag) != "canvas" and _has_format(part)]
        if len(sources) == 1:
            self.default = self.apply(sources[0], self.default, 0)

    def target(self, element: Element, attribute: str) -> Element:
        """The element to which an attribute refers."""
        if (name := element.get(attribute, "").removeprefix("#")) not in self._named:
            raise InkgateError(f"a {attribute} refers to something that the file does not define")
        return self._named[name]

    def follow(self, element: Element, attribute: str, context: Context, depth: int) -> Context:
        """The context as an element's reference changes it."""
        name = element.get(attribute, "").removeprefix("#")
        if not name:
            return context
        if name in ("DefaultContext", "DefaultTraceFormat") and name not in self._named:
            return context
        return self.apply(self.target(element, attribute), context, depth + 1)

    def apply(self, element: Element, context: Context, depth: int) -> Context:
        """The context as a <context>, or a part of one, changes it."""
        self.step(depth)
        kind = local_name(element.tag)
        if kind == "timestamp":
            return replace(context, timestamp_ms=self._timestamp_ms(element, depth))
        if kind == "traceFormat":
            later = [c for e in element if local_name(e.tag) == "intermittentChannels" for c in e]
            self.step(depth, len(element) + len(later))
            return replace(context, channels=_channels(element), intermittent=_channels(later))
        if kind == "sampleRate":
            return replace(context, sample_rate_hz=to_number(element.get("value", "")))
        channel = element.get("channel", "").upper()
        if element.get("name") == "resolution" and channel in ("X", "Y", "T"):
            return replace(context, resolutions=context.resolutions | {channel: element.attrib})
        if kind == "inkSource":
            context = replace(context, resolutions={}, sample_rate_hz=None)
        for attribute in ("contextRef", "inkSourceRef", "traceFormatRef", "timestampRef"):
            context = self.follow(element, attribute, context, depth)
        for part in element:
            self.step(depth)
            # A canvas has a format of its own, in which no trace is written.
            if local_name(part.tag) not in ("canvas", "brush"):
                context = self.apply(part, context, depth + 1)
        return context

    def time_origin_ms(self, context: Context) -> float:
        """The moment from which the T channel counts, or 0 if it names none."""
        timestamp = self._named.get(context.declared("T", "respectTo").removeprefix("#"))
        return 0 if timestamp is None else self._timestamp_ms(timestamp, 0)

    def step(self, depth: int, count: int = 1) -> None:
        """Count work, and refuse a file that asks for too much."""
        self._steps += count
        if depth > MAX_DEPTH or self._steps > MAX_STEPS:
            raise InkgateError("groups or references are nested too deeply, or are circular")

    def _timestamp_ms(self, timestamp: Element, depth: int) -> float:
        self.step(depth)
        start = 0.0
        if "time" in timestamp.attrib:
            start = to_number(timestamp.attrib["time"])
        elif "timeString" in timestamp.attrib:
            start = moment_ms(timestamp.attrib["timeString"], "a timeString")
        elif timestamp.get("timestampRef"):
            start = self._timestamp_ms(self.target(timestamp, "timestampRef"), depth + 1)
        return start + to_number(timestamp.get("timeOffset", "0"))


def _has_format(element: Element) -> bool:
    return any(local_name(part.tag) == "traceFormat" for part in element.iter())


def _channels(elements: Element | list[Element]) -> Declarations:
    return {c.get("name", "").upper(): c.attrib for c in elements if local_name(c.tag) == "channel"}
