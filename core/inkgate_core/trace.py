"""Cleans ink and resamples it, so that every device's signatures look alike."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from inkgate_core.jit import kernel, subroutine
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
# A tap may well report this many samples at one instant.
_TAP_SAMPLES = 3
# Near the end of each stroke, signature_pad 2 sends the third-last sample again.
_ECHO_REACH = 3
# Samples that are closer in time than this share of the usual interval were stamped together.
_BUNCHED = 0.2
_LONGEST_TICK_MS = 125.0


class UnusableInkError(InkgateError):
    """Ink from which no trace can be made."""

    def __init__(self, reason: Reason, cause: str) -> None:
        super().__init__(cause)
        self.reason = reason


class Trace(NamedTuple):
    """A signature in device units, with y up, and with time, x and y all starting from 0.

    Time rises from each sample to the next. `stroke_starts` holds the index of each stroke's first
    sample. `pressure` runs from 0 to 1, and is None where the device's readings say nothing.
    `tick_ms` is the step that the device's clock takes within a stroke, when nothing delays it.
    """

    t_ms: Floats
    x: Floats
    y: Floats
    pressure: Floats | None
    stroke_starts: Indices
    units_per_mm: float | None
    tick_ms: float = STEP_MS


def clean(ink: Ink) -> Trace:
    """Repair ink and resample it. Raises UnusableInkError if it is empty, untimed or too long."""
    return resample(repair(ink))


def repair(ink: Ink, *, with_pressure: bool = True) -> Trace:
    """Put right the time, axes and pressure of the device's own samples."""
    count = len(ink.x)
    if count == 0:
        raise UnusableInkError(Reason.EMPTY, "the signature has no samples")
    if ink.t is None and not ink.sample_rate_hz:
        raise UnusableInkError(Reason.NO_TIMING, "the signature has no timing or sample rate")
    period_ms = 1000 / ink.sample_rate_hz if ink.sample_rate_hz else 0.0
    times = np.arange(count) * period_ms if ink.t is None else ink.t
    columns = np.concatenate((times, ink.x, ink.y, ink.stroke), dtype=np.float64)
    t_ms, x, y, stroke_starts, kept, tick_ms = _repaired(columns, ink.y_axis == "down", period_ms)
    if tick_ms == 0:
        cause = "the signature's timestamps never advance within a stroke"
        raise UnusableInkError(Reason.NO_TIMING, cause)
    if t_ms[-1] > MAX_DURATION_MS:
        raise UnusableInkError(Reason.TOO_LONG, f"the signature lasts over {MAX_DURATION_MS} ms")
    pressure = None
    if with_pressure and ink.pressure:
        pressure = _usable(np.array(ink.pressure, float)[kept])
    return Trace(t_ms, x, y, pressure, stroke_starts, ink.units_per_mm, tick_ms)


def resample(samples: Trace) -> Trace:
    """Interpolate each stroke at 100 Hz. Pen lifts keep their duration, and hold no samples."""
    t_ms, x, y, places, starts = _resampled(
        samples.t_ms, samples.x, samples.y, samples.stroke_starts
    )
    pressure = samples.pressure
    if pressure is not None:
        pressure = np.interp(places, np.arange(len(pressure)), pressure)
    return Trace(t_ms, x, y, pressure, starts, samples.units_per_mm, samples.tick_ms)


@subroutine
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
def _repaired(
    columns: Floats, y_down: bool, period_ms: float
) -> tuple[Floats, Floats, Floats, Indices, Indices, float]:
    """Give t, x, y, the strokes' starts, the samples that were kept and the clock's tick.

    The tick is 0 where the ink has no timing, and `period_ms` is 0 where it has no sample rate.
    """
    table = columns.reshape(4, -1)
    kept = _without_echoes(table[0], table[1], table[2], table[3])
    clock, x, y, stroke = np.empty((4, len(kept)))
    starts = np.zeros(len(kept), np.int64)
    strokes = 1
    for i, at in enumerate(kept):
        clock[i], x[i], y[i], stroke[i] = table[0, at], table[1, at], table[2, at], table[3, at]
        if i and stroke[i] != stroke[i - 1]:
            starts[strokes] = i
            strokes += 1
    t_ms = _unwound(clock)
    tick_ms = _tick(t_ms, stroke)
    if tick_ms == 0 and period_ms > 0:
        tick_ms = period_ms
        for i in range(len(t_ms)):
            t_ms[i] = np.rint(i * period_ms * 1000) / 1000
    elif tick_ms == 0 and len(kept) <= _TAP_SAMPLES * strokes:
        tick_ms = STEP_MS
    _spread_bunches(t_ms, stroke)
    x, y = _from_zero(x, 1.0), _from_zero(y, -1.0 if y_down else 1.0)
    return t_ms, x, y, starts[:strokes], kept, tick_ms


@subroutine
def _without_echoes(clock: Floats, x: Floats, y: Floats, stroke: Floats) -> Indices:
    """List the samples, less any that goes back to an earlier time and place of its stroke."""
    kept, count = np.empty(len(x), np.int64), 0
    for i in range(len(x)):
        is_echo = False
        has_moved = x[i - 1] != x[i] or y[i - 1] != y[i] or clock[i - 1] != clock[i]
        for j in range(max(0, i - _ECHO_REACH), i - 1 if has_moved else 0):
            is_echo |= (
                clock[j] == clock[i] and x[j] == x[i] and y[j] == y[i] and stroke[j] == stroke[i]
            )
        kept[count] = i
        count += not is_echo
    return kept[:count]


@subroutine
def _tick(t_ms: Floats, stroke: Floats) -> float:
    """Give the 20th percentile, in whole ms, of the advances of time within strokes, or 0."""
    counts, total = np.zeros(int(_LONGEST_TICK_MS) + 1, np.int64), 0
    for i in range(1, len(t_ms)):
        step_ms = t_ms[i] - t_ms[i - 1]
        if stroke[i] == stroke[i - 1] and step_ms > 0:
            counts[int(np.ceil(min(step_ms, _LONGEST_TICK_MS)))] += 1
            total += 1
    tick_ms, shorter = 0, 0
    while 5 * shorter < total:
        tick_ms += 1
        shorter += counts[tick_ms]
    return float(tick_ms)


@subroutine
def _from_zero(values: Floats, sign: float) -> Floats:
    least = sign * values[0]
    for value in values:
        least = min(least, sign * value)
    shifted = np.empty(len(values))
    for i in range(len(values)):
        shifted[i] = sign * values[i] - least
    return shifted


@subroutine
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


@subroutine
def _spread_bunches(t_ms: Floats, stroke: Floats) -> None:
    """Space out samples that were stamped together, at no more than the device's usual interval.

    A coarse clock stamps early, so a bunch spreads forward. A program that stalled stamps late and
    leaves far more room before the bunch than after it, so that one spreads back.
    """
    count = len(t_ms)
    usual_ms = _usual_step(t_ms, stroke)
    first = 0
    for after in range(1, count + 1):
        if after < count and t_ms[after] - t_ms[after - 1] < _BUNCHED * usual_ms:
            continue
        size, last = after - first, after - 1
        after_ms = t_ms[after] - t_ms[first] if after < count else np.inf
        before_ms = t_ms[last] - t_ms[first - 1] if first else 0.0
        is_late = before_ms > 2 * after_ms
        step_ms = min(usual_ms, (before_ms if is_late else after_ms) / size)
        start_ms = t_ms[first]
        if is_late and size > 1:
            # Even the last stamp is late, so the bunch is laid back from the sample after it.
            step_ms = min(step_ms, (t_ms[after] - t_ms[first - 1]) / (size + 1))
            start_ms = min(t_ms[last], t_ms[after] - step_ms) - (size - 1) * step_ms
        for i in range(first, after):
            t_ms[i] = start_ms + (i - first) * step_ms
            # A stroke whose start is tied to the one before keeps the lift between them.
            if not is_late and after < count and stroke[first] != stroke[i] == stroke[after]:
                t_ms[i] = max(t_ms[i], t_ms[after] - (after - i) * step_ms)
        first = after


@subroutine
def _usual_step(t_ms: Floats, stroke: Floats) -> float:
    """Give the mean interval within strokes, with pauses cut to the longest tick of a clock."""
    contact_ms, steps = 0.0, 0
    for i in range(1, len(t_ms)):
        if stroke[i] == stroke[i - 1]:
            contact_ms += min(t_ms[i] - t_ms[i - 1], _LONGEST_TICK_MS)
            steps += 1
    return contact_ms / steps if contact_ms > 0 else STEP_MS


@subroutine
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


_resampled = kernel(resampled)
