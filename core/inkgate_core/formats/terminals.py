"""The formats of payment terminals. None records time."""

import re
import struct
from itertools import compress, pairwise

from inkgate_core.formats.columns import build_ink, check_count
from inkgate_core.formats.hints import HintedError
from inkgate_core.formats.lifts import LARGEST_SHORT, find_markers
from inkgate_schemas.errors import InkgateError
from inkgate_schemas.ink import Ink

# Read in the wrong byte order, a path is about 256 times as long.
CLEARLY_SHORTER = 3
LIFT = b"\xff" * 4
FEWEST_TO_ALTERNATE = 8
ASCII_STROKE = re.compile(r"([`-o])([ -_]*)")
PAX = re.compile(r"\^?(?:-?\d{1,9},-?\d{1,9}(?:\^|(?=~))|0,65535\Z)*+(?:~\^?)?", re.ASCII)
WHOLE_STROKES = re.compile(r"p*+(?:[`-o](?:[ -_]{3})++p*+)++\s*+")


def parse_point_array(data: bytes, byte_order: str | None) -> Ink:
    """Read a UnifiedPOS `PointArray`: pairs of 16-bit numbers, where FFFF FFFF lifts the pen."""
    # A buffer may have been handed over whole, with zeros after the last lift.
    if (unpadded := data.rstrip(b"\0")).endswith(LIFT) and len(unpadded) % 4 == 0:
        data = unpadded
    if len(data) % 4:
        raise InkgateError("truncated: a point array has 4 bytes for each point")
    check_count(len(data) // 4)
    order = byte_order or likely_byte_order(data)
    if order is None:
        raise HintedError("the point array's byte order is unclear", ": give --byte-order")
    points = _points(data, order)
    x, y = [x for x, _ in points], [y for _, y in points]
    if LIFT in data and (0xFFFF, 0xFFFF) not in points and 0xFFFF in x and 0xFFFF in y:
        raise InkgateError("the point array's lifts lie across its points: remove any header")
    if any({*high} <= {0, 0xFFFF} and _alternates(low) for low, high in ((x, y), (y, x))):
        raise InkgateError("the point array has numbers of 32 bits, and only those of 16 are read")
    lifted = find_markers(x, y, doubtful=0xFFFF not in y) or [False] * len(x)
    contact = [not lift for lift in lifted]
    return build_ink(x=_unwrapped(x, contact), y=_unwrapped(y, contact), contact=contact)


def _alternates(values: list[int]) -> bool:
    """Whether values are nearer to the next but one than to the next, as x and y in turn are."""
    near, far = (
        sum(abs(b - a) for a, b in zip(values, values[step:], strict=False) if 0xFFFF not in (a, b))
        for step in (1, 2)
    )
    return len(values) > FEWEST_TO_ALTERNATE and far < near


def _unwrapped(values: list[int], contact: list[bool]) -> list[int]:
    """Read an axis as signed if that brings it together, as when the pen ran off the pad."""
    signed = [value - 0x10000 if value > LARGEST_SHORT else value for value in values]

    def span(column: list[int]) -> int:
        drawn = list(compress(column, contact))
        return max(drawn, default=0) - min(drawn, default=0)

    return signed if span(signed) * CLEARLY_SHORTER < span(values) else values


def parse_pax(text: str) -> Ink:
    """Read the vector text of PAX and Genius terminals: `x,y^x,y^`, and `~` at the end."""
    check_count(text.count("^"))
    if not PAX.fullmatch(text := "".join(text.split())):
        raise InkgateError("the vector text is truncated, or holds more than `x,y^` and a last `~`")
    values = list(map(int, re.findall(r"-?\d+", text)))
    x, y = values[::2], values[1::2]
    lifted = find_markers(x, y, doubtful=0xFFFF not in y)
    return build_ink(x=x, y=y, contact=[not lift for lift in lifted] if lifted else None)


def likely_byte_order(data: bytes) -> str | None:
    """The order in which the points make a smooth path, if only one does."""
    little, big = (_path_length(_points(data, order)) for order in ("little", "big"))
    if little * CLEARLY_SHORTER <= big:
        return "little"
    return "big" if big * CLEARLY_SHORTER <= little else None


def _points(data: bytes, order: str) -> list[tuple[int, int]]:
    return list(struct.iter_unpack("<HH" if order == "little" else ">HH", data))


def _path_length(points: list[tuple[int, int]]) -> int:
    steps = pairwise(point for point in points if 0xFFFF not in point)
    # A step across zero, in numbers that are signed, is a short one.
    moves = (abs(b - a) for start, end in steps for a, b in zip(start, end, strict=True))
    return sum(min(move, 0x10000 - move) for move in moves)


def parse_three_byte_ascii(text: str) -> Ink:
    """Read 3-byte ASCII: each stroke is a start byte, an absolute point and signed 9-bit steps."""
    check_count(len(text) // 5)
    # Within a stroke a space is data, so there only line breaks are dropped.
    text = re.sub(r"(?:\A|(?<=p))[ \t]++", "", text.replace("\r", "").replace("\n", ""))
    if not re.fullmatch(r"(?:p|[`-o][ -_]*+)*+", text):
        raise InkgateError("holds characters that are not 3-byte ASCII, or points outside a stroke")
    xs: list[int] = []
    ys: list[int] = []
    starts: list[bool] = []
    for number, (start, body) in enumerate(ASCII_STROKE.findall(text), 1):
        if not body or len(body) % 3:
            raise InkgateError(f"truncated: stroke {number} ends within a point")
        x, y = (ord(start) >> 2 & 3) << 9, (ord(start) & 3) << 9
        for at in range(0, len(body), 3):
            x_high, y_high, low = (ord(character) - 0x20 for character in body[at : at + 3])
            dx, dy = x_high << 3 | low >> 3, y_high << 3 | low & 7
            x, y = (x + _signed(dx), y + _signed(dy)) if at else (x + dx, y + dy)
            xs.append(x)
            ys.append(y)
            starts.append(at == 0)
    return build_ink(x=xs, y=ys, starts=starts)


def _signed(nine_bits: int) -> int:
    return nine_bits - 512 if nine_bits >= 256 else nine_bits
