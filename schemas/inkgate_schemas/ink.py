"""A signature's samples, exactly as the device reported them."""

from collections.abc import Sized
from typing import Annotated, Literal

from msgspec import Meta, Struct

from inkgate_schemas.limits import MAX_MAGNITUDE, MAX_SAMPLES

Number = (
    Annotated[int, Meta(ge=-MAX_MAGNITUDE, le=MAX_MAGNITUDE)]
    | Annotated[float, Meta(ge=-MAX_MAGNITUDE, le=MAX_MAGNITUDE)]
)
Column = Annotated[list[Number], Meta(max_length=MAX_SAMPLES)]
UnitsPerMm = Annotated[float, Meta(ge=1e-6, le=1e9)]
SampleRate = Annotated[float, Meta(ge=0.1, le=100_000)]
YAxis = Literal["up", "down"]


class Ink(Struct, kw_only=True, gc=False):
    """In-contact samples in columns of equal length.

    `t` is milliseconds from any origin, and `sample_rate_hz` stands in where it is absent.
    `stroke` changes at each pen lift.
    """

    t: Column | None = None
    x: Column
    y: Column
    stroke: Column
    pressure: Column | None = None
    units_per_mm: UnitsPerMm | None = None
    y_axis: YAxis = "down"
    sample_rate_hz: SampleRate | None = None

    def __post_init__(self) -> None:
        check_lengths(len(self.x), self.y, self.stroke, self.t, self.pressure)


def check_lengths(
    samples: int, y: Sized, stroke: Sized, t: Sized | None, pressure: Sized | None
) -> None:
    """Refuse a column whose length is not that of `x`."""
    if len(y) != samples:
        raise _ragged("y", y, samples)
    if len(stroke) != samples:
        raise _ragged("stroke", stroke, samples)
    if t is not None and len(t) != samples:
        raise _ragged("t", t, samples)
    if pressure is not None and len(pressure) != samples:
        raise _ragged("pressure", pressure, samples)


def _ragged(name: str, column: Sized, samples: int) -> ValueError:
    return ValueError(f"`{name}` has {len(column)} values but `x` has {samples}")
