"""Fidelity: whether the capture follows one pen closely. Lengths are shares of the ink's size.

Each kernel gives a severity: a measure over its limit, so that above 1 is a fault. No rule needs
the device's units, and none depends on the direction of writing.
"""

import math

import numpy as np

from inkgate_core.jit import kernel
from inkgate_core.trace import STEP_MS, Floats, Indices, stroke_end
from inkgate_schemas.reasons import Reason

# Causes come before the faults that they can mimic.
CAPTURE_FAULTS = (Reason.LOW_SAMPLE_RATE, Reason.GAPS, Reason.STRAY_TOUCH, Reason.JOLT)

# A step is blind if it is both slow and long. A pause that a pad left out is only slow.
_BLIND_MS, _BLIND_LENGTH = 45.0, 0.08
_MOST_BLIND_TIME = 0.2
# With this share of slow steps, blind time is due to the sample rate and not to a dropout.
# With the second share, the rate is too low whatever the steps' length.
_MANY_SLOW, _MOST_SLOW = 0.5, 0.9
# No hand moves this far within a step and straight back in the next.
_SPIKE_LENGTH = 0.1
# A jolt changes the velocity within a step by this much, and by this many times the usual change.
_JOLT_CHANGE, _JOLT_RATIO = 0.05, 9.0
# A driver that loses a sample and its tick of the clock doubles the speed for one step.
_FORGIVEN_SPEEDUP = 2.0
# More sudden changes than one knock makes, out and back, are a second contact.
_JUMP_CHANGE, _MOST_JUMPS = 0.15, 6.5
_DOT_SIZE = 0.03
# The dot of an i lies near the writing. A palm's dots lie far from it, or are many.
_FAR_DOT, _OUTLYING_DOT, _MOST_OUTLYING_DOTS, _MOST_DOTS = 0.6, 0.15, 2.5, 20
_USUAL_LONGEST_MS = 8000.0
# A signature's width, in standard deviations across its line.
_USUAL_ASPECT = 12.0


@kernel
def size_of(t_ms: Floats, x: Floats, y: Floats) -> float:
    """Give the longer side of the ink, or of a long line of writing the part that is a signature's.

    Against the whole of such a line, every letter would count as a dot.
    """
    longer = mean_x = mean_y = xx = yy = xy = 0.0
    for i in range(len(x)):
        longer = max(longer, x[i], y[i])
        mean_x, mean_y = mean_x + x[i], mean_y + y[i]
    if t_ms[-1] <= _USUAL_LONGEST_MS:
        return longer
    for i in range(len(x)):
        dx, dy = x[i] - mean_x / len(x), y[i] - mean_y / len(x)
        xx, yy, xy = xx + dx * dx, yy + dy * dy, xy + dx * dy
    across = math.sqrt(max(0.0, xx + yy - math.hypot(xx - yy, 2 * xy)) / (2 * len(x)))
    return min(longer, max(_USUAL_ASPECT * across, longer * _USUAL_LONGEST_MS / t_ms[-1]))


@kernel
def severities(
    t_ms: Floats, x: Floats, y: Floats, starts: Indices, size: float
) -> tuple[float, float, float, float]:
    """Give the severity of each of CAPTURE_FAULTS."""
    blind, slow, spikes = _long_steps(t_ms, x, y, starts, size)
    jolt, jumps = _sudden_changes(t_ms, x, y, starts, size)
    stray = max(spikes, jumps, _stray_dots(x, y, starts, size))
    if slow > _MANY_SLOW:
        return max(blind, slow / _MOST_SLOW), 0.0, stray, jolt
    return 0.0, blind, stray, jolt


@kernel
def _long_steps(
    t_ms: Floats, x: Floats, y: Floats, starts: Indices, size: float
) -> tuple[float, float, float]:
    """Give the severity of blind time, the share of slow steps, and the worst spike's severity."""
    contact_ms, blind_ms, slow_steps, spike = 1e-9, 0.0, 0, 0.0
    for stroke in range(len(starts)):
        before = 0.0
        for i in range(starts[stroke] + 1, stroke_end(starts, stroke, len(x))):
            step_ms = t_ms[i] - t_ms[i - 1]
            length = math.sqrt((x[i] - x[i - 1]) ** 2 + (y[i] - y[i - 1]) ** 2) / size
            contact_ms += step_ms
            if step_ms > _BLIND_MS:
                slow_steps += 1
                blind_ms += step_ms if length > _BLIND_LENGTH else 0.0
            if before > 0:
                net = math.sqrt((x[i] - x[i - 2]) ** 2 + (y[i] - y[i - 2]) ** 2) / size
                steps = max(1.0, (t_ms[i] - t_ms[i - 2]) / (4 * STEP_MS))
                spike = max(spike, (min(before, length) - net) / steps**2)
            before = length
    slow_share = slow_steps / max(1, len(x) - len(starts))
    return blind_ms / contact_ms / _MOST_BLIND_TIME, slow_share, spike / _SPIKE_LENGTH


@kernel
def _sudden_changes(
    t_ms: Floats, x: Floats, y: Floats, starts: Indices, size: float
) -> tuple[float, float]:
    """Give the severities of the sharpest change of velocity, and of the number of jumps."""
    peak, total, count, jumps = 0.0, 1e-9, 0, 0
    for stroke in range(len(starts)):
        a = b = starts[stroke]
        for c in range(b + 1, stroke_end(starts, stroke, len(x))):
            # Fast pads are thinned to about 100 Hz. Some tablets repeat a stale position.
            if t_ms[c] - t_ms[b] < 0.75 * STEP_MS or (x[c] == x[b] and y[c] == y[b]):
                continue
            if a < b:
                change = _change(t_ms, x, y, a, b, c) / size
                # A stroke's first sample is often read while the pen is still landing.
                change *= 0.4 if a == starts[stroke] else 1.0
                peak, jumps = max(peak, change), jumps + (change > _JUMP_CHANGE)
                total, count = total + min(change, _JOLT_CHANGE), count + 1
            a, b = b, c
    return min(peak / _JOLT_CHANGE, peak * count / total / _JOLT_RATIO), jumps / _MOST_JUMPS


@kernel
def _change(t_ms: Floats, x: Floats, y: Floats, a: int, b: int, c: int) -> float:
    """Give the change of velocity at b, in length per step, by the clock or as if it ticked evenly.

    The smaller counts: a wrong timestamp inflates only the one, and a lost sample only the other.
    """
    first, second = complex(x[b] - x[a], y[b] - y[a]), complex(x[c] - x[b], y[c] - y[b])
    steps = max(1.0, (t_ms[c] - t_ms[a]) / (2 * STEP_MS))
    timed_first = first * (STEP_MS / (t_ms[b] - t_ms[a]))
    timed_second = second * (STEP_MS / (t_ms[c] - t_ms[b]))
    samples_per_step = (c - a) / (2 * steps)
    even_first = first * (samples_per_step / (b - a))
    even_second = second * (samples_per_step / (c - b))
    return min(_gap(timed_first, timed_second), _gap(even_first, even_second)) / math.sqrt(steps)


@kernel
def _gap(first: complex, second: complex) -> float:
    """Give the distance between two velocities, forgiving part of a change in speed alone."""
    slow, fast = first.real**2 + first.imag**2, second.real**2 + second.imag**2
    if slow > fast:
        slow, fast = fast, slow
    along = first.real * second.real + first.imag * second.imag
    stretch = min(max(along / (slow + 1e-300), 1.0), _FORGIVEN_SPEEDUP)
    return math.sqrt(max(0.0, fast - 2 * stretch * along + stretch**2 * slow))


@kernel
def _stray_dots(x: Floats, y: Floats, starts: Indices, size: float) -> float:
    is_dot = np.zeros(len(starts), np.bool_)
    left, right, bottom, top = math.inf, -math.inf, math.inf, -math.inf
    for stroke in range(len(starts)):
        first, end = starts[stroke], stroke_end(starts, stroke, len(x))
        x0, x1, y0, y1 = x[first], x[first], y[first], y[first]
        for i in range(first, end):
            x0, x1, y0, y1 = min(x0, x[i]), max(x1, x[i]), min(y0, y[i]), max(y1, y[i])
        is_dot[stroke] = max(x1 - x0, y1 - y0) < _DOT_SIZE * size
        if not is_dot[stroke]:
            left, right, bottom, top = min(left, x0), max(right, x1), min(bottom, y0), max(top, y1)
    dots, outlying, farthest = 0, 0, 0.0
    for stroke in range(len(starts)):
        i = starts[stroke]
        dots += is_dot[stroke]
        if is_dot[stroke] and left <= right:
            outside = max(left - x[i], x[i] - right, bottom - y[i], y[i] - top)
            outside /= max(right - left, top - bottom)
            outlying, farthest = outlying + (outside > _OUTLYING_DOT), max(farthest, outside)
    most_dots = _MOST_DOTS + 2 * (len(starts) - dots)
    return max(farthest / _FAR_DOT, outlying / _MOST_OUTLYING_DOTS, dots / most_dots)
