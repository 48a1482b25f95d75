"""SVG: the lines that a drawing shows, in the order in which it draws them. It has no time."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from xml.etree.ElementTree import Element

from fontTools.misc.transform import Identity, Transform

from inkgate_core.formats.columns import build_ink
from inkgate_core.formats.svg_geometry import Line, Pen, parse_transform, to_strokes, viewport
from inkgate_core.formats.xml_tree import MAX_DEPTH, local_name, named
from inkgate_schemas.errors import InkgateError
from inkgate_schemas.ink import Ink
from inkgate_schemas.limits import MAX_SAMPLES

CONTAINERS = {"svg", "g", "a", "switch"}
SHAPES = {"path", "polyline", "polygon", "line", "circle", "ellipse"}
# What a drawing that has no lines may hold in their place.
NO_PEN_MOVEMENTS = {
    "outline": "the SVG holds filled outlines of ink, and not the pen's path",
    "image": "the SVG holds a picture, which has no pen movements to judge",
    "foreignObject": "the SVG holds part of a page, which has no pen movements to judge",
    "text": "the SVG holds typed text, which has no pen movements to judge",
}
MOST_DOTS = 30
HIDDEN = {"display": "none", "visibility": "hidden", "opacity": "0", "stroke-opacity": "0"}
INHERITED = ("fill", "stroke")
NO_PAINT = ("none", "transparent")
LENGTH = re.compile(r"\s*+([-+.\deE]++)(?:px)?\s*+")

# An element's name, its attributes with its style among them, and its whole transform.
Shown = tuple[str, dict[str, str], Transform]


def parse_svg(root: Element) -> Ink:
    """Read every line that is drawn. Rectangles and filled shapes are its background."""
    pen = Pen()
    # A style sheet may give any shape its stroke.
    has_sheet = any("stroke" in (sheet.text or "") for sheet in named(root, "style"))
    lines: list[Line] = []
    others: Counter[str] = Counter()
    shown = list(_merged(_drawn(root, Identity, {}, 0)))
    # A level <line> among ink of another kind is the line to sign on.
    has_rules = any(tag in ("path", "polyline", "image") for tag, _, _ in shown)
    for tag, attributes, transform in shown:
        if tag not in SHAPES:
            others[tag] += 1
            continue
        if has_rules and tag == "line" and _is_level(attributes):
            continue
        shape = pen.draw(_path_data(tag, attributes), transform)
        if tag == "path":
            # A move that nothing follows draws nothing.
            shape = [line for line in shape if line.curves or line.closed]
        if tag in ("circle", "ellipse"):
            radius = _length(attributes, "r" if tag == "circle" else "rx")
            size = abs(complex(*transform.transformVector((radius, 0))))
            lines += [line._replace(radius=size) for line in shape]
        elif _is_stroked(attributes, shape, has_sheet):
            whole = tag == "polyline" and any(len(line.curves) > 1 for line in shape)
            lines += [line._replace(whole=whole) for line in shape if not line.is_frame]
        elif attributes.get("fill") not in NO_PAINT and not all(line.is_frame for line in shape):
            others["outline"] += 1
    causes = [cause for tag, cause in NO_PEN_MOVEMENTS.items() if tag in others]
    if len(lines) + others["rect"] > MOST_DOTS:
        causes.append("the SVG holds only dots, which do not show the pen's path")
    if causes and not any(line.curves for line in lines):
        raise InkgateError(causes[0])
    strokes = to_strokes(lines)
    return build_ink(
        x=[point.real for stroke in strokes for point in stroke],
        y=[point.imag for stroke in strokes for point in stroke],
        starts=[index == 0 for stroke in strokes for index in range(len(stroke))],
    )


def parse_path_data(text: str) -> Ink:
    """Read the data of one path, which some libraries give with no drawing around it."""
    return parse_svg(Element("path", d=text, stroke="black"))


def _merged(shown: Iterator[Shown]) -> Iterator[Shown]:
    """Make one path of neighbours that differ only in their data, which is read far sooner."""

    def likeness(one: Shown) -> object:
        tag, attributes, transform = one
        is_plain = tag == "path" and "stroke" in attributes and attributes.get("d", "")[:1] == "M"
        return (attributes["stroke"], attributes.get("fill"), transform) if is_plain else object()

    for _, alike in groupby(shown, likeness):
        (tag, attributes, transform), *others = alike
        if others:
            attributes["d"] += "".join(other["d"] for _, other, _ in others)
        yield tag, attributes, transform


def _drawn(
    element: Element, outer: Transform, paint: dict[str, str], depth: int
) -> Iterator[Shown]:
    """Yield the elements that are shown."""
    if depth > MAX_DEPTH:
        raise InkgateError("the SVG's groups are nested too deeply")
    tag = local_name(element.tag)
    attributes = paint | element.attrib
    if "style" in attributes:
        attributes |= _style(attributes["style"])
    if not HIDDEN.items().isdisjoint(attributes.items()):
        return
    if tag == "use":
        raise InkgateError("the SVG draws through <use>, which is not read")
    transform = outer
    if "transform" in attributes:
        transform = outer.transform(parse_transform(attributes["transform"]))
    if tag not in CONTAINERS:
        yield tag, attributes, transform
        return
    if len(element) > 2 * MAX_SAMPLES:
        raise InkgateError(f"more than the limit of {MAX_SAMPLES:,} samples")
    if tag == "svg" and (depth or attributes.get("preserveAspectRatio") == "none"):
        transform = transform.transform(_viewport(attributes))
    paint = {name: attributes[name] for name in INHERITED if name in attributes}
    for child in element:
        yield from _drawn(child, transform, paint, depth + 1)


def _style(text: str) -> dict[str, str]:
    pairs = (declaration.partition(":") for declaration in text.split(";", 100) if declaration)
    return {name.strip(): value.strip() for name, _, value in pairs}


def _viewport(attributes: dict[str, str]) -> Transform:
    """Place an inner drawing. The outer one's place and size change no form, unless stretched."""
    stretched = attributes.get("preserveAspectRatio") == "none"
    sized = all(LENGTH.fullmatch(attributes.get(name, "")) for name in ("width", "height"))
    placed = Identity.translate(_length(attributes, "x"), _length(attributes, "y"))
    if not sized or "viewBox" not in attributes:
        return placed
    size = _length(attributes, "width"), _length(attributes, "height")
    return placed.transform(viewport(attributes["viewBox"], size, stretched=stretched))


def _is_stroked(attributes: dict[str, str], shape: list[Line], has_sheet: bool) -> bool:
    is_filled = attributes.get("fill", "none") not in NO_PAINT
    is_loop = all(line.is_loop for line in shape)
    if "stroke" in attributes or has_sheet:
        return attributes.get("stroke") not in NO_PAINT and not (is_filled and is_loop)
    # A page's own style sheet is not in the file. An open line can only be meant as a line.
    return not is_filled if "fill" in attributes else not is_loop


def _is_level(line: dict[str, str]) -> bool:
    return line.get("y1") == line.get("y2") and line.get("x1") != line.get("x2")


def _path_data(tag: str, attributes: dict[str, str]) -> str:
    if tag == "path":
        return attributes.get("d", "")
    if tag in ("polyline", "polygon"):
        points = attributes.get("points", "").strip()
        return points and f"M{points}{'Z' * (tag == 'polygon')}"
    names = ("x1", "y1", "x2", "y2") if tag == "line" else ("cx", "cy")
    return "M" + " ".join(repr(_length(attributes, name)) for name in names)


def _length(attributes: dict[str, str], name: str) -> float:
    match = LENGTH.fullmatch(attributes.get(name, "0"))
    try:
        return float(match[1] if match else "")
    except ValueError:
        raise InkgateError(f"the SVG has a `{name}` that is not a plain number") from None
