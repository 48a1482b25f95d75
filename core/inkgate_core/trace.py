"""Cleans ink and resamples it, so that every device's signatures look alike."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from inkgate_core.jit import kernel
from inkgate_schemas.errors import InkgateError
from inkgate_schemas.ink import Ink
from inkgate_schemas.limits import MAX_DURATION_MS
from inkgate_schemas.reasons import Reason

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]

STEP_MS = 10.0
COUNTER_WRAP_MS = 2.0**16
# A clock that steps back further than this was reset. A shorter step is jitter.
CLOCK_RESET_MS = 100.0
# Drivers that read a small negative pressure as unsigned report it near 2³².
BROKEN_PRESSURE = 2.0**31
LEAST_PRESSURE_LEVELS = 4


class UnusableInkError(InkgateError):
    """Ink from which no trace can be made."""

    def __init__(self, reason: Reason, cause: str) -> None:
        super().__init__(cause)
        self.reason = reason


class Trace(NamedTuple):
    """A signature in device units, with y up, and with time, x and y all starting from 0.

    Time rises from each sample to the next. `stroke_starts` holds the index of each stroke's first
    sample. `pressure` runs from 0 to 1, and is None where the device's readings say nothing.
    """

    t_ms: Floats
    x: Floats
    y: Floats
    pressure: Floats | None
    stroke_starts: Indices
    units_per_mm: float | None


def clean(ink: Ink) -> Trace:
    """Repair ink and resample it. Raises UnusableInkError if it is empty, untimed or too long."""
    return resample(repair(ink))


def repair(ink: Ink, *, with_pressure: bool = True) -> Trace:
    """Put right the time, axes and pressure of the device's own samples."""
    count = len(ink.x)
    if count == 0:
        raise UnusableInkError(Reason.EMPTY, "the signature has no samples")
    times = ink.t
    if ink.sample_rate_hz and (times is None or np.min(times) == np.max(times)):
        times = (np.arange(count) * (1000 / ink.sample_rate_hz)).tolist()
    if times is None:
        raise UnusableInkError(Reason.NO_TIMING, "the signature has no timing or sample rate")
    columns = np.concatenate((times, ink.x, ink.y, ink.stroke), dtype=np.float64)
    t_ms, x, y, stroke_starts, timed = _repaired(columns, ink.y_axis == "down")
    if not timed:
        raise UnusableInkError(Reason.NO_TIMING, "the signature's timestamps never advance")
    if t_ms[-1] > MAX_DURATION_MS:
        raise UnusableInkError(Reason.TOO_LONG, f"the signature lasts over {MAX_DURATION_MS} ms")
    pressure = _usable(np.array(ink.pressure, float)) if with_pressure and ink.pressure else None
    return Trace(t_ms, x, y, pressure, stroke_starts, ink.units_per_mm)


def resample(samples: Trace) -> Trace:
    """Interpolate each stroke at 100 Hz. Pen lifts keep their duration, and hold no samples."""
    t_ms, x, y, places, starts = resampled(
        samples.t_ms, samples.x, samples.y, samples.stroke_starts
    )
    pressure = samples.pressure
    if pressure is not None:
        pressure = np.interp(places, np.arange(len(pressure)), pressure)
    return Trace(t_ms, x, y, pressure, starts, samples.units_per_mm)


@kernel
def stroke_end(stroke_starts: Indices, stroke: int, count: int) -> int:
    """Give the index after a stroke's last sample, in a signature of `count` samples."""
    return int(stroke_starts[stroke + 1]) if stroke + 1 < len(stroke_starts) else count


def _usable(pressure: Floats) -> Floats | None:
    sound = np.flatnonzero((pressure >= 0) & (pressure < BROKEN_PRESSURE))
    if len(np.unique(pressure[sound])) < LEAST_PRESSURE_LEVELS:
        return None
    levels = pressure[sound] / pressure[sound].max()
    return np.asarray(np.interp(np.arange(len(pressure)), sound, levels))


@kernel
def _repaired(columns: Floats, y_down: bool) -> tuple[Floats, Floats, Floats, Indices, bool]:
    count = len(columns) // 4
    stroke = columns[3 * count :]
    starts = np.zeros(count, np.int64)
    strokes = 1
    for i in range(1, count):
        if stroke[i] != stroke[i - 1]:
            starts[strokes] = i
            strokes += 1
    t_ms = _unwound(columns[:count])
    # A tap may well report its few samples at one instant.
    timed = t_ms[-1] > 0 or count <= 3
    _spread_ties(t_ms, stroke)
    x = _from_zero(columns[count : 2 * count], 1.0)
    y = _from_zero(columns[2 * count : 3 * count], -1.0 if y_down else 1.0)
    return t_ms, x, y, starts[:strokes], timed


@kernel
def _from_zero(values: Floats, sign: float) -> Floats:
    least = sign * values[0]
    for value in values:
        least = min(least, sign * value)
    shifted = np.empty(len(values))
    for i in range(len(values)):
        shifted[i] = sign * values[i] - least
    return shifted


@kernel
def _unwound(clock: Floats) -> Floats:
    """Give times from 0, to the microsecond, that never fall."""
    t_ms = np.empty(len(clock))
    t_ms[0] = 0.0
    origin = clock[0]
    for i in range(1, len(clock)):
        back = clock[i - 1] - clock[i]
        if COUNTER_WRAP_MS / 2 < back < COUNTER_WRAP_MS:
            origin -= COUNTER_WRAP_MS
        elif back > CLOCK_RESET_MS:
            origin = clock[i] - t_ms[i - 1]
        t_ms[i] = max(t_ms[i - 1], np.rint((clock[i] - origin) * 1000) / 1000)
    return t_ms


@kernel
def _spread_ties(t_ms: Floats, stroke: Floats) -> None:
    """Space out samples that share a timestamp, at no more than the device's usual interval."""
    count = len(t_ms)
    contact_ms, steps = 0.0, 0
    for i in range(1, count):
        if stroke[i] == stroke[i - 1]:
            contact_ms += t_ms[i] - t_ms[i - 1]
            steps += 1
    usual_ms = contact_ms / steps if contact_ms > 0 else STEP_MS
    first = 0
    for after in range(1, count + 1):
        if after == count or t_ms[after] > t_ms[first]:
            step_ms = usual_ms
            if after < count:
                step_ms = min(step_ms, (t_ms[after] - t_ms[first]) / (after - first))
            for i in range(first + 1, after):
                t_ms[i] = t_ms[first] + (i - first) * step_ms
                # A stroke whose start is tied to the one before keeps the lift between them.
                if after < count and stroke[first] != stroke[i] == stroke[after]:
                    t_ms[i] = max(t_ms[i], t_ms[after] - (after - i) * step_ms)
            first = after


@kernel
def resampled(
    t_ms: Floats, x: Floats, y: Floats, starts: Indices
) -> tuple[Floats, Floats, Floats, Floats, Indices]:
    """Give new times, x, y, each sample's place among the old ones, and the strokes' starts."""
    new_starts = np.empty(len(starts), np.int64)
    count = 0
    for stroke in range(len(starts)):
        new_starts[stroke] = count
        duration_ms = t_ms[stroke_end(starts, stroke, len(x)) - 1] - t_ms[starts[stroke]]
        count += int(duration_ms / STEP_MS + 0.45) + 1
    new_t, new_x, new_y, places = np.empty(count), np.empty(count), np.empty(count), np.empty(count)
    for stroke in range(len(starts)):
        i, last = starts[stroke], stroke_end(starts, stroke, len(x)) - 1
        first, begin_ms = new_starts[stroke], t_ms[i]
        # Rounding may have carried the stroke before a little past this one's start.
        delay_ms = max(0.0, new_t[first - 1] + 1e-3 - begin_ms) if first else 0.0
        for k in range(first, stroke_end(new_starts, stroke, count)):
            now_ms = begin_ms + (k - first) * STEP_MS
            while i < last and t_ms[i + 1] <= now_ms:
                i += 1
            after = min(i + 1, last)
            share = (now_ms - t_ms[i]) / (t_ms[after] - t_ms[i]) if i < last else 0.0
            new_t[k] = now_ms + delay_ms
            new_x[k] = x[i] + share * (x[after] - x[i])
            new_y[k] = y[i] + share * (y[after] - y[i])
            places[k] = i + share
    return new_t, new_x, new_y, places, new_starts
