"""ISO/IEC 19794-7 as XML: a `SamplePoint` for each sample, with the binary record's channels."""

from functools import cache
from itertools import accumulate
from xml.etree.ElementTree import Element

from msgspec.structs import replace

from inkgate_core.formats.columns import check_count
from inkgate_core.formats.samples import Samples, to_ink
from inkgate_core.formats.xml_tree import local_name, named, to_number
from inkgate_core.reading import Reading
from inkgate_schemas.errors import InkgateError
from inkgate_schemas.ink import Ink

ROOT = "SignatureSignTimeSeries"
ELEMENTS = ("X", "Y", "TChannel", "DTChannel", "FChannel", "SChannel")
TRUTH = {"true": "1", "false": "0"}


def parse_iso_xml(root: Element, reading: Reading) -> Ink:
    """Read a document of one signature."""
    if len(representations := named(root, "Representation")) > 1:
        raise InkgateError("holds several signatures: save each to its own file")
    return read_representation(representations[0] if representations else root, reading)


def read_representation(representation: Element, reading: Reading) -> Ink:
    """Read one signature. A scale counts a channel's steps in a metre or in a second."""
    values = _channels(representation)
    x_scale, y_scale = _scale(representation, "X"), _scale(representation, "Y")
    y = values["Y"]
    if x_scale and y_scale and x_scale != y_scale:
        y = [value * x_scale / y_scale for value in y]
    columns = {"x": values["X"], "y": y}
    rate_hz = None
    if "TChannel" in values or "DTChannel" in values:
        name = "T" if "TChannel" in values else "DT"
        steps = values.get("TChannel") or accumulate(values["DTChannel"])
        scale = _scale(representation, name)
        columns["t"] = [step * 1000 / (scale or 1000) for step in steps]
        reading = replace(reading, time_unit="ms" if scale else reading.time_unit)
    else:
        # As in the binary record, a constant interval is given by its scale alone.
        rate_hz = _scale(representation, "DT")
    for channel, element in (("pressure", "FChannel"), ("pen", "SChannel")):
        if element in values:
            columns[channel] = values[element]
    samples = Samples(
        columns,
        {},
        lambda index: f"SamplePoint {index + 1}",
        units_per_mm=x_scale / 1000 if x_scale else None,
        y_axis="up",
    )
    return to_ink(samples, replace(reading, sample_rate_hz=reading.sample_rate_hz or rate_hz)).ink


def _channels(representation: Element) -> dict[str, list[float]]:
    points = named(representation, "SamplePoint")
    check_count(len(points))
    if any(len(point) == 0 for point in points) or not named(representation, "SamplePointList"):
        raise InkgateError("the ISO XML has no SamplePointList, or an empty SamplePoint")
    texts: dict[str, list[str]] = {"X": [], "Y": []}
    name_of = cache(local_name)
    for number, point in enumerate(points, 1):
        for child in point:
            # Velocities and angles may have an X and a Y too.
            for part in child if name_of(child.tag) == "PenTipCoord" else (child,):
                if (name := name_of(part.tag)) in ELEMENTS:
                    texts.setdefault(name, []).append((part.text or "").strip())
        for name, column in texts.items():
            if len(column) != number:
                raise InkgateError(f"SamplePoint {number} differs from the others in its `{name}`")
    return {name: [*map(to_number, map(TRUTH.get, own, own))] for name, own in texts.items()}


def _scale(representation: Element, channel: str) -> float | None:
    descriptions = (
        description
        for part in representation
        if part.tag.endswith("ChannelDescriptionList")
        for description in named(part, f"{channel}ChannelDescription")
    )
    for description in descriptions:
        for value in named(description, "ScalingValue"):
            if not 0 < (scale := to_number(value.text or "")) < float("inf"):
                raise InkgateError(f"the ScalingValue of `{channel}` is not a positive number")
            return scale
    return None
