"""This recognises points that claim a sample rate, but were not sampled on a clock.

A hand speeds up and slows down smoothly, so a clock leaves steps of very unequal length, each much
like the one before. Terminals instead keep a point at each step of length, or only the corners.
"""

import math

from inkgate_core.jit import kernel
from inkgate_core.trace import STEP_MS, Floats, Indices, stroke_end

_LEAST_STEPS = 12
# Times that are rounded to whole milliseconds differ by this much.
_ROUNDING_MS = 1.001
# The steps' mean deviation, over their mean. On a clock it is 0.3 or more. Even steps, rounded to
# pixels, have under 0.18.
_LEAST_UNEVENNESS = 0.2
# At 100 Hz, a hand changes its step by under 0.24 of two steps' sum, and over 14% of its turns are
# under 5°. Corners have 0.25 or more, and 14% or fewer.
_MOST_CHANGE, _LEAST_STRAIGHT, _STRAIGHT = 0.24, 0.13, math.cos(math.radians(5))


@kernel
def is_off_the_clock(t_ms: Floats, x: Floats, y: Floats, starts: Indices) -> bool:
    """Tell whether the times are a mere count of the points, and the points belie that count."""
    period_ms = t_ms[-1] / max(1, len(x) - 1)
    for i in range(1, len(x)):
        if abs(t_ms[i] - t_ms[i - 1] - period_ms) > _ROUNDING_MS:
            return False
    mean, count = 0.0, 0
    for stroke in range(len(starts)):
        # A stroke's last step ends where the pen lifts, so its length says nothing.
        for i in range(starts[stroke] + 1, stroke_end(starts, stroke, len(x)) - 1):
            mean, count = mean + math.hypot(x[i] - x[i - 1], y[i] - y[i - 1]), count + 1
    if count < _LEAST_STEPS:
        return False
    mean /= count
    unevenness = change = both = 0.0
    straight = reversals = 0
    for stroke in range(len(starts)):
        for i in range(starts[stroke] + 1, stroke_end(starts, stroke, len(x)) - 1):
            ax, ay, bx, by = x[i] - x[i - 1], y[i] - y[i - 1], x[i + 1] - x[i], y[i + 1] - y[i]
            before, after = math.hypot(ax, ay), math.hypot(bx, by)
            unevenness += abs(before - mean)
            change, both = change + abs(after - before), both + before + after
            straight += ax * bx + ay * by >= _STRAIGHT * before * after
            reversals += ax * bx + ay * by < 0
    # Noise, and jumps to a second finger and back, are faults of a capture that has a clock.
    if 2 * reversals > count:
        return False
    is_even = unevenness < _LEAST_UNEVENNESS * mean * count
    is_abrupt = change > _MOST_CHANGE * max(1.0, period_ms / STEP_MS) * both
    return is_even or (is_abrupt and straight < _LEAST_STRAIGHT * count)
