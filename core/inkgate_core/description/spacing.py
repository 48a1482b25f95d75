"""This recognises points that claim a sample rate, but were not sampled on a clock.

A hand speeds up and slows down smoothly, so a clock leaves steps of very unequal length, each much
like the one before. Terminals instead keep a point at each step of length, after each least move,
or only at the corners.
"""

import math

import numpy as np

from inkgate_core.description.character import spans_units
from inkgate_core.jit import kernel, subroutine
from inkgate_core.trace import STEP_MS, Floats, Indices, stroke_end

_LEAST_STEPS = 12
# Times that are rounded to whole milliseconds differ by this much.
_ROUNDING_MS = 1.001
# The steps' mean deviation, over their mean. On a clock it is 0.3 or more. Even steps, rounded to
# pixels, have under 0.18.
_LEAST_UNEVENNESS = 0.2
# A hand all but stops now and then. A least move leaves no step under this share of the mean, and
# piles this share of the steps up within half as much again of the shortest. A floor of one
# pixel is only that of a pad that leaves out repeats.
_LEAST_MOVE_UNITS = 1.9
_FLOOR, _PILE, _LEAST_STEPS_FOR_A_FLOOR = 0.22, 0.15, 60
# At 100 Hz, a hand changes its step by under 0.24 of two steps' sum, and over 13% of its turns are
# under 5°. Corners have neither.
_MOST_CHANGE, _LEAST_STRAIGHT, _STRAIGHT = 0.24, 0.13, math.cos(math.radians(5))


@kernel
def is_off_the_clock(t_ms: Floats, x: Floats, y: Floats, starts: Indices) -> bool:
    """Tell whether the times are a mere count of the points, and the points belie that count."""
    period_ms = t_ms[-1] / max(1, len(x) - 1)
    for i in range(1, len(x)):
        if abs(t_ms[i] - t_ms[i - 1] - period_ms) > _ROUNDING_MS:
            return False
    steps = _steps(x, y, starts)
    count, mean, shortest = len(steps), 0.0, math.inf
    for k in range(count):
        mean, shortest = mean + steps[k, 0] / count, min(shortest, steps[k, 0])
    unevenness = change = both = 0.0
    straight = reversals = piled = 0
    for k in range(count):
        length, following, product = steps[k, 0], steps[k, 1], steps[k, 2]
        unevenness += abs(length - mean) / count
        change, both = change + abs(following - length), both + following + length
        straight += product >= _STRAIGHT * length * following
        reversals += product < 0
        piled += length < 1.5 * shortest
    # Noise, and jumps to a second finger and back, are faults of a capture that has a clock.
    if count < _LEAST_STEPS or 2 * reversals > count:
        return False
    is_even = unevenness < _LEAST_UNEVENNESS * mean
    has_floor = count >= _LEAST_STEPS_FOR_A_FLOOR and shortest > _FLOOR * mean
    has_floor = has_floor and spans_units(x, y, shortest, _LEAST_MOVE_UNITS)
    is_abrupt = change > _MOST_CHANGE * max(1.0, period_ms / STEP_MS) * both
    has_only_corners = is_abrupt and straight < _LEAST_STRAIGHT * count
    return is_even or (has_floor and piled > _PILE * count) or has_only_corners


@subroutine
def _steps(x: Floats, y: Floats, starts: Indices) -> Floats:
    """Give a row for each step but a stroke's last: its length, the next one's, and their product.

    The product is the scalar one, which shows the turn between them.
    """
    steps, count = np.empty((len(x), 3)), 0
    for stroke in range(len(starts)):
        for i in range(starts[stroke] + 1, stroke_end(starts, stroke, len(x)) - 1):
            ax, ay, bx, by = x[i] - x[i - 1], y[i] - y[i - 1], x[i + 1] - x[i], y[i + 1] - y[i]
            steps[count, 0], steps[count, 1] = math.sqrt(ax**2 + ay**2), math.sqrt(bx**2 + by**2)
            steps[count, 2] = ax * bx + ay * by
            count += 1
    return steps[:count]
