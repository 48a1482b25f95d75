"""MCYT `.fpg`: a little-endian header, then float32 rows of x, y, pressure, azimuth, altitude."""

import struct

from inkgate_core.formats.columns import build_ink, check_count, pressed
from inkgate_schemas.errors import InkgateError
from inkgate_schemas.ink import Ink

MAGIC = b"FPG "
HEADER = struct.Struct("<4sH20xII2xI")
UNITS_PER_MM = 100


def parse_mcyt(data: bytes) -> Ink:
    """Read one signature."""
    if len(data) < HEADER.size or not data.startswith(MAGIC):
        raise InkgateError("the MCYT header is missing or truncated")
    _, start, channels, count, rate_hz = HEADER.unpack_from(data)
    if start < HEADER.size or not 3 <= channels <= 16 or rate_hz == 0:
        raise InkgateError("the MCYT header has an impossible size, channel count or sample rate")
    check_count(count)
    if len(data) < start + 4 * channels * count:
        raise InkgateError(f"truncated: the header counts {count} samples, but fewer follow")
    values = struct.unpack_from(f"<{channels * count}f", data, start)
    pressure = values[2::channels]
    return build_ink(
        x=values[0::channels],
        y=values[1::channels],
        pressure=pressure,
        contact=pressed(pressure),
        units_per_mm=UNITS_PER_MM,
        y_axis="up",
        sample_rate_hz=rate_hz,
    )
