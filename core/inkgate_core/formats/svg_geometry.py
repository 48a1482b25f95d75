"""The geometry of SVG: paths and transforms become strokes of points. fontTools reads the paths."""

import math
import re
from itertools import pairwise, starmap
from typing import NamedTuple

from fontTools.misc.transform import Identity, Transform
from fontTools.svgLib.path import parse_path

from inkgate_core.formats.columns import MAX_ROWS, check_count
from inkgate_schemas.errors import InkgateError
from inkgate_schemas.limits import MAX_MAGNITUDE, MAX_SAMPLES

# These are shares of the drawing's larger side.
CURVE_TOLERANCE = 1 / 600
MEETING_DISTANCE = 1e-4
LARGEST_DOT = 0.05
# A cubic curve has six numbers, and each has digits before and after its point.
TOO_LONG = re.compile(rf"(?:[^\da-zA-Z]*+(?:\d++|[a-zA-Z])){{{14 * MAX_SAMPLES}}}+")
# fontTools passes over what it does not know, and would take `07` for two numbers.
PATH_DATA = re.compile(
    r"(?:[MZLHVCSQTA,\s]|[-+]?(?:\d++(?!\.e)\.?\d*+|\.\d++)(?:e[-+]?\d++)?)*+", re.I
)
LEADING_ZEROS = re.compile(r"(?<![\d.])0+(?=\d)")
STEP = re.compile(r"(\w++)\s*+\(([^()]*+)\)[\s,]*+")
STEPS = re.compile(rf"\s*+(?:none\s*+|(?:{STEP.pattern})*+)")
NUMBER = re.compile(r"[-+]?(?:\d++\.?\d*+|\.\d++)(?:e[-+]?\d++)?(?:px|deg)?|[^\s,]", re.I)
MAX_TRANSFORM_LENGTH = 2000

Point = tuple[float, float]


class Line(NamedTuple):
    """One subpath. A curve is its control points and its end, so a straight one is its end alone.

    A `whole` line is a stroke by itself. A circle is its centre, with a `radius`.
    """

    start: complex
    curves: list[list[complex]]
    closed: bool = False
    whole: bool = False
    radius: float = 0

    @property
    def is_loop(self) -> bool:
        """Whether this goes round and ends where it began, as the outline of a stroke does."""
        return self.closed or (len(self.curves) > 2 and self.curves[-1][-1] == self.start)

    @property
    def is_frame(self) -> bool:
        """Whether this is an upright rectangle, such as a background or the pad's border."""
        if len(self.curves) != 4 or any(len(curve) > 1 for curve in self.curves):
            return False
        corners = [self.start, *(curve[0] for curve in self.curves)]
        upright = all((a.real == b.real) != (a.imag == b.imag) for a, b in pairwise(corners))
        return upright and corners[0] == corners[-1] and len(set(corners)) == 4


class Pen:
    """Collects the lines of one drawing's paths. fontTools calls the methods in camel case."""

    def __init__(self) -> None:
        self._lines: list[Line] = []
        self._transform = Identity
        self._count = 0

    def draw(self, data: str, transform: Transform) -> list[Line]:
        """Give a path's lines, in the drawing's own coordinates."""
        # An empty path counts too, as it takes time.
        self._count += MAX_ROWS if TOO_LONG.match(data) else not data
        check_count(self._count + 1)
        self._lines, self._transform = [], transform
        try:
            if not PATH_DATA.fullmatch(data):
                raise ValueError
            # The flags of an arc may run together, so there a zero is a value.
            has_arcs = "a" in data.lower()
            parse_path(" ".join((data if has_arcs else LEADING_ZEROS.sub("", data)).split()), self)
        except (ValueError, IndexError, ArithmeticError):
            raise InkgateError("the SVG has a path or a list of points that is malformed") from None
        return self._lines

    def moveTo(self, point: Point) -> None:
        """Start a line."""
        self._lines.append(Line(self._placed(point)[0], []))

    def curveTo(self, *points: Point) -> None:
        """Go on with a Bézier curve of any degree."""
        self._lines[-1].curves.append(self._placed(*points))

    lineTo = qCurveTo = curveTo

    def closePath(self) -> None:
        """Note that the line is closed. fontTools has already drawn its last side."""
        self._lines[-1] = self._lines[-1]._replace(closed=True)

    def endPath(self) -> None:
        """Leave the line open."""

    def _placed(self, *points: Point) -> list[complex]:
        self._count += 1
        check_count(self._count)
        moved = points if self._transform is Identity else self._transform.transformPoints(points)
        placed = list(starmap(complex, moved))
        if not sum(map(abs, placed)) < MAX_MAGNITUDE:
            raise InkgateError("the SVG has a point that is not finite, or out of range")
        return placed


def parse_transform(text: str) -> Transform:
    """Read a list of transforms. fontTools reads only a lone matrix."""
    transform = Identity
    try:
        if len(text) > MAX_TRANSFORM_LENGTH or not STEPS.fullmatch(text):
            raise ValueError
        for name, arguments in STEP.findall(text.strip()):
            transform = transform.transform(_step(name, _numbers(arguments)))
    except (ValueError, ArithmeticError):
        raise InkgateError("the SVG has a transform that is not read") from None
    return transform


def viewport(view_box: str, size: Point, *, stretched: bool) -> Transform:
    """Fit a `viewBox` into a width and a height, around their centre."""
    try:
        left, top, width, height = _numbers(view_box[:MAX_TRANSFORM_LENGTH])
        scales = size[0] / width, size[1] / height
    except (ValueError, ArithmeticError):
        raise InkgateError("the SVG has a `viewBox` that is not four numbers") from None
    centred = Identity.translate(size[0] / 2, size[1] / 2)
    scaled = centred.scale(*scales) if stretched else centred.scale(min(scales))
    return scaled.translate(-left - width / 2, -top - height / 2)


def to_strokes(lines: list[Line]) -> list[list[complex]]:
    """Flatten the curves, and join lines that meet: signature_pad writes a path for each curve."""
    drawn = [line for line in lines if line.curves] or lines
    points = [p for line in drawn for curve in [[line.start], *line.curves] for p in curve]
    size = max(_span([p.real for p in points]), _span([p.imag for p in points]))
    strokes: list[list[complex]] = []
    count, can_join = 0, False
    for line in lines:
        if line.radius > LARGEST_DOT * size and drawn is not lines:
            continue
        is_piece = bool(line.curves) and not line.whole
        if (
            not (can_join and is_piece)
            or abs(line.start - strokes[-1][-1]) > MEETING_DISTANCE * size
        ):
            strokes.append([line.start])
        can_join = is_piece
        for curve in line.curves:
            strokes[-1] += (flat := _flatten([strokes[-1][-1], *curve], CURVE_TOLERANCE * size))
            check_count(count := count + len(flat), MAX_SAMPLES)
    return strokes


def _flatten(controls: list[complex], tolerance: float) -> list[complex]:
    """Give the points after a curve's start. Wang's bound says how many keep to the tolerance."""
    if len(controls) == 2 or not tolerance:
        return controls[-1:]
    if len(controls) == 3:  # A quadratic curve is the cubic one with these controls.
        start, middle, end = controls
        controls = [start, (start + 2 * middle) / 3, (end + 2 * middle) / 3, end]
    start, first, second, end = controls
    early, late = start - 2 * first + second, first - 2 * second + end
    pieces = math.ceil(math.sqrt(0.75 * max(abs(early), abs(late)) / tolerance)) or 1
    a, b, c = (late - early) / pieces**3, 3 * early / pieces**2, 3 * (first - start) / pieces
    return [*[start + ((a * k + b) * k + c) * k for k in range(1, pieces)], end]


def _span(values: list[float]) -> float:
    return max(values, default=0) - min(values, default=0)


def _numbers(text: str) -> list[float]:
    return [float(word.removesuffix("px").removesuffix("deg")) for word in NUMBER.findall(text)]


def _step(name: str, values: list[float]) -> Transform:
    match name, values:
        case "matrix", [_, _, _, _, _, _]:
            return Transform(*values)
        case "translate", [_] | [_, _]:
            return Identity.translate(*values)
        case "scale", [_] | [_, _]:
            return Identity.scale(*values)
        case "rotate", [degrees]:
            return Identity.rotate(math.radians(degrees))
        case "rotate", [degrees, x, y]:
            return Identity.translate(x, y).rotate(math.radians(degrees)).translate(-x, -y)
        case "skewX", [degrees]:
            return Identity.skew(math.radians(degrees), 0)
        case "skewY", [degrees]:
            return Identity.skew(0, math.radians(degrees))
    raise ValueError
