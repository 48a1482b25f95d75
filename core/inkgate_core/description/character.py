"""Character measures how much writing a signature holds, at any size or angle.

Its unit is the sweep: a run of the pen one way along an axis. This module also recognises ink that
is only a dot or a straight line.
"""

import math

import numpy as np

from inkgate_core.jit import subroutine
from inkgate_core.trace import Floats, Indices, stroke_end

# A line has 1 sweep, a tick 2, a loop 3, and most signatures 7 or more. With fewer than this, ink
# is a simple mark.
LEAST_SWEEPS = 4.3
_AXES = 4
# The pen must come back by this share of the signature's size for a new sweep to count.
_REVERSAL = 0.04
# How closely the smoothed pen follows each sample at 100 Hz.
_FOLLOW = 0.5
# A resting pen flickers over a few of the device's units, or wanders with no direction.
LEAST_UNITS = 16.0
_ROUNDING = 1e-9
_WANDER_LENGTH, _MOST_WANDERING, _MOST_WANDERING_OF_A_MARK = 0.02, 0.33, 0.2
# At longer steps than this, writing itself turns sharply from each sample to the next.
_LONGEST_WANDER_MS = 25.0
# A brief rest has too few steps to count its wandering by. In writing so brief, the mean cosine of
# the turns, weighed by the steps' lengths, is 0.55 or more even at 60 Hz.
_LONGEST_TAP_MS, _LEAST_STEADINESS = 600.0, 0.5
# A stroke is a dot if it is smaller than this share of the ink's length, and than its breadth.
_DOT_SIZE, _LEAST_DOT_SIZE = 0.08, 0.02
# A line's breadth is under these shares of its length: if it is one sweep, a few, or many.
_BOWED, _STRAIGHT, _RULED = 0.1, 0.035, 0.002
_MOST_SWEEPS_OF_A_BOW = 1.5


@subroutine
def extents(x: Floats, y: Floats) -> tuple[float, float]:
    """Give the ink's length along its main axis, and its standard deviation across that axis."""
    mean_x = mean_y = xx = yy = xy = 0.0
    for i in range(len(x)):
        mean_x, mean_y = mean_x + x[i] / len(x), mean_y + y[i] / len(x)
    for i in range(len(x)):
        dx, dy = x[i] - mean_x, y[i] - mean_y
        xx, yy, xy = xx + dx * dx, yy + dy * dy, xy + dx * dy
    angle = math.atan2(2 * xy, xx - yy) / 2
    cosine, sine = math.cos(angle), math.sin(angle)
    low, high = math.inf, -math.inf
    for i in range(len(x)):
        along = cosine * x[i] + sine * y[i]
        low, high = min(low, along), max(high, along)
    across = math.sqrt(max(0.0, xx + yy - math.hypot(xx - yy, 2 * xy)) / (2 * len(x)))
    return high - low, across


@subroutine
def strokes_without_dots(
    x: Floats, y: Floats, starts: Indices, length: float, breadth: float
) -> Indices:
    """Give a row of first sample and end for each stroke that is more than a dot."""
    least = max(_LEAST_DOT_SIZE * length, min(_DOT_SIZE * length, breadth))
    strokes, count = np.empty((len(starts), 2), np.int64), 0
    for stroke in range(len(starts)):
        first, end = starts[stroke], stroke_end(starts, stroke, len(x))
        left, right, bottom, top = bounds(x, y, first, end)
        strokes[count, 0], strokes[count, 1] = first, end
        count += math.hypot(right - left, top - bottom) > least
    return strokes[:count]


@subroutine
def bounds(x: Floats, y: Floats, first: int, end: int) -> tuple[float, float, float, float]:
    """Give the left, right, bottom and top of a run of samples."""
    left, right, bottom, top = x[first], x[first], y[first], y[first]
    for i in range(first, end):
        left, right, bottom, top = (
            min(left, x[i]),
            max(right, x[i]),
            min(bottom, y[i]),
            max(top, y[i]),
        )
    return left, right, bottom, top


@subroutine
def sweeps(x: Floats, y: Floats, starts: Indices, size: float) -> float:
    """Count a resampled trace's runs one way along an axis, averaged over four axes 45° apart."""
    least = _REVERSAL * size
    count = 0
    for axis in range(_AXES):
        cosine, sine = math.cos(np.pi * axis / _AXES), math.sin(np.pi * axis / _AXES)
        for stroke in range(len(starts)):
            heading = 0
            low = high = along = cosine * x[starts[stroke]] + sine * y[starts[stroke]]
            for i in range(starts[stroke], stroke_end(starts, stroke, len(x))):
                along += _FOLLOW * (cosine * x[i] + sine * y[i] - along)
                low, high = min(low, along), max(high, along)
                if heading <= 0 and along - low > least:
                    heading, high, count = 1, along, count + 1
                elif heading >= 0 and high - along > least:
                    heading, low, count = -1, along, count + 1
    return count / _AXES


@subroutine
def is_straight(x: Floats, y: Floats, strokes: Indices, sweeps: float) -> bool:
    """Tell whether the strokes that are no dots make one line, even if bowed or gone over again."""
    written = np.empty((2, len(x)))
    count = 0
    for stroke in range(len(strokes)):
        for i in range(strokes[stroke, 0], strokes[stroke, 1]):
            written[0, count], written[1, count] = x[i], y[i]
            count += 1
    length, breadth = extents(written[0, :count], written[1, :count])
    is_one_sweep = len(strokes) == 1 and sweeps <= _MOST_SWEEPS_OF_A_BOW
    limit = _BOWED if is_one_sweep else _STRAIGHT if sweeps < LEAST_SWEEPS else _RULED
    return breadth <= limit * length


@subroutine
def is_jitter(t_ms: Floats, x: Floats, y: Floats, size: float, sweeps: float) -> bool:
    """Tell whether raw samples are mere noise round a dot, which looks intricate once enlarged."""
    before, moves, wandering = 0.0, 0, 0
    a = b = 0
    for c in range(1, len(x)):
        dx, dy = abs(x[c] - x[b]), abs(y[c] - y[b])
        length = math.sqrt(dx * dx + dy * dy)
        if length > 0:
            # Two steps of writing add up, and those to a second finger and back cancel.
            net = math.sqrt((x[c] - x[a]) ** 2 + (y[c] - y[a]) ** 2)
            is_turn = 0.15 < net / (before + length) < 0.72
            is_quick = t_ms[c] - t_ms[c - 1] <= _LONGEST_WANDER_MS
            wandering += is_turn and is_quick and min(before, length) > _WANDER_LENGTH * size
            before, moves = length, moves + 1
            a, b = b, c
    most = _MOST_WANDERING_OF_A_MARK if sweeps < LEAST_SWEEPS else _MOST_WANDERING
    return wandering > max(most * moves, 2)


@subroutine
def is_tap(t_ms: Floats, x: Floats, y: Floats, starts: Indices, sweeps: float) -> bool:
    """Tell whether one brief, timed touch owes its many sweeps to noise, as it holds no course."""
    if len(starts) > 1 or t_ms[-1] > _LONGEST_TAP_MS or sweeps < LEAST_SWEEPS:
        return False
    along = lengths = 0.0
    for i in range(1, len(x) - 1):
        ax, ay, bx, by = x[i] - x[i - 1], y[i] - y[i - 1], x[i + 1] - x[i], y[i + 1] - y[i]
        along += ax * bx + ay * by
        lengths += math.hypot(ax, ay) * math.hypot(bx, by)
    return along < _LEAST_STEADINESS * lengths


@subroutine
def spans_units(x: Floats, y: Floats, length: float, units: float) -> bool:
    """Tell whether a length is over so many of the device's units, which the ink's steps show."""
    unit = 0.0
    for i in range(1, len(x)):
        for step in (abs(x[i] - x[i - 1]), abs(y[i] - y[i - 1])):
            # Euclid's algorithm: the device's unit divides every step.
            rest = step
            while rest > _ROUNDING * length:
                unit, rest = rest, unit % rest
        if 0 < units * unit < length:
            return True
    return False
