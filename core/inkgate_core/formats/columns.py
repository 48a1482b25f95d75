"""What every parser ends with: columns of samples become checked ink."""

import io
from collections.abc import Iterable, Sequence
from itertools import accumulate, compress

import msgspec

from inkgate_schemas.errors import InkgateError
from inkgate_schemas.ink import Ink, YAxis
from inkgate_schemas.limits import MAX_MAGNITUDE, MAX_SAMPLES

Values = Sequence[float]

# Files may also hold the samples of a pen in the air.
MAX_ROWS = 2 * MAX_SAMPLES


def check_count(samples: int, limit: int = MAX_ROWS) -> None:
    """Refuse an oversize signature before any work is spent on it."""
    if samples > limit:
        raise InkgateError(f"more than the limit of {MAX_SAMPLES:,} samples")


def numbered_lines(text: str) -> list[tuple[int, str]]:
    """The lines that are not blank, each with its number in the file."""
    # Windows tools leave blank lines between rows, and a title above them.
    check_count(max(text.count("\n"), text.count("\r")), 2 * MAX_ROWS)
    lines = enumerate(io.StringIO(text, newline=None), 1)
    return [(number, line.rstrip("\n")) for number, line in lines if not line.isspace()]


def number_strokes(contact: Iterable[bool], starts: Iterable[bool]) -> list[int]:
    """Number each sample's stroke from 0. One begins where `starts` says, and after a hover."""
    strokes = []
    stroke, was_down = -1, False
    for down, start in zip(contact, starts, strict=False):
        stroke += down and (start or not was_down)
        strokes.append(stroke)
        was_down = down
    return strokes


def pressed(pressure: Values | None) -> list[bool] | None:
    """Tell contact from pressure, unless the device reports none at all."""
    return [force != 0 for force in pressure] if pressure and any(pressure) else None


def touch_down(active: list[bool]) -> tuple[list[bool], list[bool]]:
    """Return contact and stroke starts where, as in SVC, one idle sample opens each stroke.

    A longer run of idle samples is a pen in the air.
    """
    around = [True, *active, False]
    starts = [around[i] and not around[i + 1] and around[i + 2] for i in range(len(active))]
    return [on or start for on, start in zip(active, starts, strict=True)], starts


def build_ink(
    *,
    x: Values,
    y: Values,
    t: Values | None = None,
    pressure: Values | None = None,
    contact: Sequence[bool] | None = None,
    starts: Sequence[bool] | None = None,
    units_per_mm: float | None = None,
    y_axis: YAxis = "down",
    sample_rate_hz: float | None = None,
) -> Ink:
    """Drop the samples that are not in `contact`, and check the rest against the contract."""
    check_count(len(x) if contact is None else sum(contact), MAX_SAMPLES)
    starts = starts or [False] * len(x)
    if contact is None:
        stroke = list(accumulate(starts[1:], initial=0)) if x else []
    else:
        stroke = number_strokes(contact, starts)
    if t is None and sample_rate_hz and contact and not all(contact):
        # The hovering samples are all that shows how long the pen was lifted.
        t = [index * 1000 / sample_rate_hz for index in range(len(x))]
    columns = {"t": t, "x": x, "y": y, "stroke": stroke, "pressure": pressure}
    fields: dict[str, object] = {
        name: values if contact is None else list(compress(values, contact))
        for name, values in columns.items()
        if values is not None
    }
    fields.update(units_per_mm=units_per_mm, y_axis=y_axis, sample_rate_hz=sample_rate_hz)
    try:
        return msgspec.convert(fields, Ink)
    except msgspec.ValidationError as error:
        raise InkgateError(
            f"a value is not finite, or out of range (beyond ±{MAX_MAGNITUDE:.0e}): {error}"
        ) from None
