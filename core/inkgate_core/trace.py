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
# Stands in for a lift that the device's clock did not time.
USUAL_LIFT_MS = 140.0
# Drivers that read a small negative pressure as unsigned report it near 2³².
BROKEN_PRESSURE = 2.0**31
LEAST_PRESSURE_LEVELS = 4
# A tap may well report this many samples at one instant.
_TAP_SAMPLES = 3
# Near the end of each stroke, signature_pad 2 sends the third-last sample again.
_ECHO_REACH = 3
# Samples that are closer in time than this share of the usual interval were stamped together.
_BUNCHED = 0.2
# A bunch has no room if it would leave its samples closer than this share of that interval.
_SQUEEZED = 0.5
_LONGEST_TICK_MS = 125.0
# No signature spans a day, so a clock that leaps this far ahead was set.
_CLOCK_SET_MS = 86_400_000.0
# A first or last sample this far from its neighbour has a wrong time, or is a pen at rest.
_LONGEST_END_MS = 1000.0
# A clock has stopped if it gives one time to so many samples, and to this share of them all.
_STOPPED_SAMPLES, _STOPPED_SHARE = 32, 0.25
# Ink without time is followed at a usual hand's pace: its own size in this long.
_STAND_IN_MS, _LONGEST_STAND_IN_MS = 600.0, 20_000.0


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
    Unless it `is_timed`, its times are a stand-in: those of a pen that moves at an even speed.
    """

    t_ms: Floats
    x: Floats
    y: Floats
    pressure: Floats | None
    stroke_starts: Indices
    units_per_mm: float | None
    tick_ms: float = STEP_MS
    is_timed: bool = True


def clean(ink: Ink) -> Trace:
    """Repair ink and resample it. Raises UnusableInkError if it is empty or too long."""
    return resample(repair(ink))


def repair(ink: Ink, *, with_pressure: bool = True) -> Trace:
    """Put right the time, axes and pressure of the device's own samples."""
    count = len(ink.x)
    if count == 0:
        raise UnusableInkError(Reason.EMPTY, "the signature has no samples")
    y_down, tick_ms = ink.y_axis == "down", 0.0
    if ink.t is not None:
        columns = np.array((ink.t, ink.x, ink.y, ink.stroke), np.float64)
        t_ms, x, y, stroke_starts, kept, tick_ms = _repaired(columns, y_down)
    is_timed = bool(tick_ms or ink.sample_rate_hz)
    if not tick_ms:
        tick_ms = 1000 / ink.sample_rate_hz if ink.sample_rate_hz else STEP_MS
        columns = np.array((ink.x, ink.y, ink.stroke), np.float64)
        t_ms, x, y, stroke_starts, kept = _clocked(columns, y_down, tick_ms, is_timed)
    if t_ms[-1] > MAX_DURATION_MS:
        raise UnusableInkError(Reason.TOO_LONG, f"the signature lasts over {MAX_DURATION_MS} ms")
    pressure = None
    if with_pressure and ink.pressure:
        pressure = _usable(np.array(ink.pressure, float)[kept])
    return Trace(t_ms, x, y, pressure, stroke_starts, ink.units_per_mm, tick_ms, is_timed)


def resample(samples: Trace) -> Trace:
    """Interpolate each stroke at 100 Hz. Pen lifts keep their duration, and hold no samples."""
    t_ms, x, y, places, starts = _resampled(
        samples.t_ms, samples.x, samples.y, samples.stroke_starts
    )
    pressure = samples.pressure
    if pressure is not None:
        pressure = np.interp(places, np.arange(len(pressure)), pressure)
    return samples._replace(t_ms=t_ms, x=x, y=y, pressure=pressure, stroke_starts=starts)


@subroutine
def stroke_end(stroke_starts: Indices, stroke: int, count: int) -> int:
    """Give the index after a stroke's last sample, in a signature of `count` samples."""
    return int(stroke_starts[stroke + 1]) if stroke + 1 < len(stroke_starts) else count


@subroutine
def last_reached(places: Floats, count: int) -> NDArray[np.uint32]:
    """Give, for each whole number below `count`, the last of rising places that is not beyond it.

    The first place counts as reached from the start. Walking along the places would be slower, as
    the processor cannot predict when the next is reached.
    """
    reached = np.zeros(count + 1, np.uint32)
    for i in range(len(places)):
        reached[np.uint64(min(max(0.0, np.ceil(places[i])), count))] = i
    last = np.uint32(0)
    for k in range(count):
        last = reached[k] = max(last, reached[k])
    return reached[:count]


def _usable(pressure: Floats) -> Floats | None:
    sound = np.flatnonzero((pressure >= 0) & (pressure < BROKEN_PRESSURE))
    if len(np.unique(pressure[sound])) < LEAST_PRESSURE_LEVELS:
        return None
    levels = pressure[sound] / pressure[sound].max()
    return np.asarray(np.interp(np.arange(len(pressure)), sound, levels))


@kernel
def _repaired(
    table: Floats, y_down: bool
) -> tuple[Floats, Floats, Floats, Indices, Indices, float]:
    """Give t, x, y, the strokes' starts, the samples that were kept and the clock's tick.

    `table` has rows of time, x, y and stroke. The tick is 0 where the clock has stopped.
    """
    kept = _without_echoes(table[0], table[1], table[2], table[3])
    clock, x, y, stroke = np.empty((4, len(kept)))
    for i, at in enumerate(kept):
        clock[i], x[i], y[i], stroke[i] = table[0, at], table[1, at], table[2, at], table[3, at]
    _mend_strays(clock, stroke)
    t_ms = _unwound(clock, stroke)
    tick_ms = 0.0 if _has_stopped(t_ms) else _tick(t_ms, stroke)
    _spread_bunches(t_ms, stroke)
    x, y = _from_zero(x, 1.0), _from_zero(y, -1.0 if y_down else 1.0)
    return t_ms, x, y, _starts(stroke), kept, tick_ms


@kernel
def _clocked(
    table: Floats, y_down: bool, period_ms: float, has_rate: bool
) -> tuple[Floats, Floats, Floats, Indices, Indices]:
    """Do what `_repaired` does for rows of x, y and stroke, by a sample rate or a stand-in."""
    x, y, stroke = (
        _from_zero(table[0], 1.0),
        _from_zero(table[1], -1.0 if y_down else 1.0),
        table[2],
    )
    t_ms, kept, size = np.zeros(len(x)), np.zeros(len(x), np.int64), 1e-100
    for i in range(len(x)):
        t_ms[i], kept[i], size = np.rint(i * period_ms * 1000) / 1000, i, max(size, x[i], y[i])
    if not has_rate:
        for i in range(1, len(x)):
            length = np.sqrt((x[i] - x[i - 1]) ** 2 + (y[i] - y[i - 1]) ** 2)
            step_ms = _STAND_IN_MS * length / size if stroke[i] == stroke[i - 1] else USUAL_LIFT_MS
            t_ms[i] = t_ms[i - 1] + max(step_ms, 1e-3)
        pace = max(1.0, t_ms[-1] / _LONGEST_STAND_IN_MS)
        for i in range(len(x)):
            t_ms[i] /= pace
    return t_ms, x, y, _starts(stroke), kept


@subroutine
def _starts(stroke: Floats) -> Indices:
    starts, count = np.zeros(len(stroke), np.int64), 1
    for i in range(1, len(stroke)):
        if stroke[i] != stroke[i - 1]:
            starts[count] = i
            count += 1
    return starts[:count]


@subroutine
def _mend_strays(clock: Floats, stroke: Floats) -> None:
    """Give its neighbours' time to a sample whose own is far out of line with both of them."""
    last = len(clock) - 1
    if last < 2:
        return
    for i in range(1, last):
        before, after = clock[i - 1], clock[i + 1]
        # The ends are not mended yet, and a wrong one must not be taken for a good neighbour.
        is_bracketed = before <= after and (1 < i < last - 1 or after - before < _LONGEST_END_MS)
        if is_bracketed and not before - CLOCK_RESET_MS <= clock[i] <= after + CLOCK_RESET_MS:
            joins_before, joins_after = stroke[i] == stroke[i - 1], stroke[i] == stroke[i + 1]
            if joins_before == joins_after:
                clock[i] = (before + after) / 2
            else:
                step_ms = min(STEP_MS, (after - before) / 2)
                clock[i] = before + step_ms if joins_before else after - step_ms
    for end, beside, sign in ((0, 1, -1.0), (last, last - 1, 1.0)):
        is_joined = stroke[end] == stroke[beside]
        if abs(clock[end] - clock[beside]) > (_LONGEST_END_MS if is_joined else MAX_DURATION_MS):
            clock[end] = clock[beside] + sign * (STEP_MS if is_joined else USUAL_LIFT_MS)


@subroutine
def _has_stopped(t_ms: Floats) -> bool:
    longest = run = 1
    for i in range(1, len(t_ms)):
        run = run + 1 if t_ms[i] == t_ms[i - 1] else 1
        longest = max(longest, run)
    return longest > max(_STOPPED_SAMPLES, _STOPPED_SHARE * len(t_ms))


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
def _unwound(clock: Floats, stroke: Floats) -> Floats:
    """Give times from 0, to the microsecond, that never fall."""
    t_ms = np.empty(len(clock))
    t_ms[0] = 0.0
    origin = clock[0]
    for i in range(1, len(clock)):
        back = clock[i - 1] - clock[i]
        is_lift = stroke[i] != stroke[i - 1]
        is_restart = is_lift and back > 0 and abs(clock[i] - clock[0]) < STEP_MS
        if is_restart:  # The clock counts from each stroke's start.
            origin = clock[i] - t_ms[i - 1] - USUAL_LIFT_MS
        elif COUNTER_WRAP_MS / 2 < back < COUNTER_WRAP_MS:
            origin -= COUNTER_WRAP_MS
        elif back > CLOCK_RESET_MS or -back > _CLOCK_SET_MS:
            origin = clock[i] - t_ms[i - 1] - (USUAL_LIFT_MS if is_lift else 0.0)
        t_ms[i] = max(t_ms[i - 1], np.rint((clock[i] - origin) * 1000) / 1000)
    return t_ms


@subroutine
def _spread_bunches(t_ms: Floats, stroke: Floats) -> None:
    """Space out samples that were stamped together, at no more than the device's usual interval.

    A coarse clock stamps early, so a bunch spreads forward. A program that stalled stamps late and
    leaves far more room before the bunch than after it, so that one spreads back. Where neither
    side has room, the clock stood still, and all that follows is put later.
    """
    count = len(t_ms)
    usual_ms = _usual_step(t_ms, stroke)
    first, delays_ms = 0, np.zeros(count + 1)
    for after in range(1, count + 1):
        if after < count and t_ms[after] - t_ms[after - 1] < _BUNCHED * usual_ms:
            continue
        size, last = after - first, after - 1
        if size == 1:
            first = after
            continue
        after_ms = t_ms[after] - t_ms[first] if after < count else np.inf
        before_ms = t_ms[last] - t_ms[first - 1] if first else 0.0
        is_late = before_ms > 2 * after_ms
        step_ms = min(usual_ms, (before_ms if is_late else after_ms) / size)
        start_ms = t_ms[first]
        if size > 2 and step_ms < _SQUEEZED * usual_ms:
            is_late, step_ms, delays_ms[after] = False, usual_ms, size * usual_ms - after_ms
        elif is_late:
            # Even the last stamp is late, so the bunch is laid back from the sample after it.
            step_ms = min(step_ms, (t_ms[after] - t_ms[first - 1]) / (size + 1))
            start_ms = min(t_ms[last], t_ms[after] - step_ms) - (size - 1) * step_ms
        for i in range(first, after):
            t_ms[i] = start_ms + (i - first) * step_ms
            # A stroke whose start is tied to the one before keeps the lift between them.
            if not is_late and after < count and stroke[first] != stroke[i] == stroke[after]:
                t_ms[i] = max(t_ms[i], t_ms[after] - (after - i) * step_ms)
        first = after
    for i in range(1, count):
        delays_ms[i] += delays_ms[i - 1]
        t_ms[i] += delays_ms[i]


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
