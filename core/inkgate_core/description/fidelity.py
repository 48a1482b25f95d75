"""Fidelity measures how closely a capture follows one pen. Lengths are shares of the ink's size.

The measures need no units and hold at any angle. `checks.py` has their limits.
"""

import math

from inkgate_core.description.character import bounds
from inkgate_core.jit import kernel, subroutine
from inkgate_core.trace import STEP_MS, Floats, Indices, stroke_end

# A device whose clock or samples come in steps this long is coarse.
COARSE_MS = 30.0

# A gap is a step that is slow, long, and much longer than the steps beside it. A pause that a pad
# left out is only slow.
_GAP_MS, _GAP_LENGTH, _GAP_RATIO = 45.0, 0.08, 2.0
# A jolt is this many times the signature's usual change of velocity.
_JOLT_RATIO = 9.0
_LARGEST_USUAL_CHANGE = 0.05
# Touch screens report the wrong time while the finger is landing.
_LANDING_MS = 30.0
# The dot of an i lies near the writing. A palm's dots lie far from it, or are many.
_FAR_DOT, _OUTLYING_DOT, _MOST_OUTLYING_DOTS, _MOST_DOTS = 0.7, 0.25, 4.5, 20
# A long line of writing is measured as a signature of this many breadths, or seconds, would be.
_USUAL_ASPECT, _USUAL_LONGEST_MS = 12.0, 8000.0


@subroutine
def size_of(duration_ms: float, length: float, breadth: float) -> float:
    """Give the ink's length, or of a long line of writing the part that is a signature's."""
    return min(length, max(_USUAL_ASPECT * breadth, length * _USUAL_LONGEST_MS / (duration_ms + 1)))


@subroutine
def _length(x: Floats, y: Floats, a: int, b: int) -> float:
    return math.sqrt(_squared_length(x, y, a, b))


@subroutine
def _squared_length(x: Floats, y: Floats, a: int, b: int) -> float:
    return float((x[b] - x[a]) ** 2 + (y[b] - y[a]) ** 2)


@kernel
def mean_step_ms(t_ms: Floats, starts: Indices) -> float:
    """Give the mean interval between the samples of a stroke."""
    contact_ms = 0.0
    for stroke in range(len(starts)):
        contact_ms += t_ms[stroke_end(starts, stroke, len(t_ms)) - 1] - t_ms[starts[stroke]]
    return contact_ms / max(1, len(t_ms) - len(starts))


@kernel
def gap_share(t_ms: Floats, x: Floats, y: Floats, starts: Indices, size: float) -> float:
    """Give the share of the time on the pad that passes in gaps."""
    contact_ms, gaps_ms = 1e-9, 0.0
    for stroke in range(len(starts)):
        first, last = starts[stroke], stroke_end(starts, stroke, len(x)) - 1
        contact_ms += t_ms[last] - t_ms[first]
        for i in range(first + 2, last):
            step_ms = t_ms[i] - t_ms[i - 1]
            if step_ms > _GAP_MS:
                beside = max(_length(x, y, i - 2, i - 1), _length(x, y, i, i + 1))
                is_long = _length(x, y, i - 1, i) > max(_GAP_LENGTH * size, _GAP_RATIO * beside)
                gaps_ms += step_ms if is_long else 0.0
    return gaps_ms / contact_ms


@kernel
def worst_jump(t_ms: Floats, x: Floats, y: Floats, starts: Indices) -> float:
    """Give the farthest that the ink goes in one quick step and comes back in another.

    A second contact may hold the position for a few samples before the pen has it again.
    """
    worst = 0.0
    for stroke in range(len(starts)):
        end = stroke_end(starts, stroke, len(x))
        for a in range(starts[stroke], end - 2):
            out = _squared_length(x, y, a, a + 1)
            for b in range(a + 2, min(a + 5, end)):
                # Writing seldom comes back, so the roots are seldom taken.
                if _squared_length(x, y, a, b) < out:
                    jump = min(math.sqrt(out), _length(x, y, b - 1, b)) - _length(x, y, a, b)
                    steps = max(1.0, (t_ms[b] - t_ms[a]) / (4 * STEP_MS))
                    worst = max(worst, jump / (steps * (b - a - 1)) ** 2)
    return worst


@kernel
def worst_jolt(t_ms: Floats, x: Floats, y: Floats, starts: Indices, size: float) -> float:
    """Give the sharpest jolt, reduced if the signature has many such changes of course.

    A jolt throws the pen off its course and ends within three steps, so it is two changes. A
    corner is only one.
    """
    peak, total, count = 0.0, 1e-9, 0
    for stroke in range(len(starts)):
        a = b = first = starts[stroke]
        recent = (0.0, 0.0, 0.0)
        for c in range(b + 1, stroke_end(starts, stroke, len(x))):
            # Fast pads are thinned to about 100 Hz. Some tablets repeat a stale position.
            if t_ms[c] - t_ms[b] < 0.75 * STEP_MS or (x[c] == x[b] and y[c] == y[b]):
                continue
            if t_ms[a] - t_ms[first] > _LANDING_MS:
                change = _change(t_ms, x, y, a, b, c) / size
                peak = max(peak, math.sqrt(change * max(recent)))
                recent = (recent[1], recent[2], change)
                total, count = total + min(change, _LARGEST_USUAL_CHANGE), count + 1
            a, b = b, c
    return peak * min(1.0, _LARGEST_USUAL_CHANGE * count / (_JOLT_RATIO * total))


@subroutine
def _change(t_ms: Floats, x: Floats, y: Floats, a: int, b: int, c: int) -> float:
    """Give the change of velocity at b, in length per step, as if the clock ticked evenly.

    One wrong timestamp therefore looks like no jolt.
    """
    first, second = complex(x[b] - x[a], y[b] - y[a]), complex(x[c] - x[b], y[c] - y[b])
    steps = max(1.0, (t_ms[c] - t_ms[a]) / (2 * STEP_MS))
    samples_per_step = (c - a) / (2 * steps)
    before, after = first * (samples_per_step / (b - a)), second * (samples_per_step / (c - b))
    return _gap(before, after) / math.sqrt(steps)


@subroutine
def _gap(first: complex, second: complex) -> float:
    """Give the distance between two velocities, less any change of speed alone.

    Drivers and browsers drop samples, and the pen then seems to leap ahead on the same course.
    """
    slow, fast = first.real**2 + first.imag**2, second.real**2 + second.imag**2
    if slow > fast:
        slow, fast = fast, slow
    along = first.real * second.real + first.imag * second.imag
    stretch = max(along / (slow + 1e-300), 1.0)
    return math.sqrt(max(0.0, fast - 2 * stretch * along + stretch**2 * slow))


@kernel
def excess_of_dots(x: Floats, y: Floats, starts: Indices, strokes: Indices) -> float:
    """Give how far the dots go beyond what writing has, where 1 is the most that it has."""
    left, right, bottom, top = bounds(x, y, strokes[0, 0], strokes[0, 1])
    for stroke in range(1, len(strokes)):
        x0, x1, y0, y1 = bounds(x, y, strokes[stroke, 0], strokes[stroke, 1])
        left, right, bottom, top = min(left, x0), max(right, x1), min(bottom, y0), max(top, y1)
    outlying, farthest = 0, 0.0
    for i in starts:
        outside = max(left - x[i], x[i] - right, bottom - y[i], y[i] - top)
        outside /= max(right - left, top - bottom)
        outlying, farthest = outlying + (outside > _OUTLYING_DOT), max(farthest, outside)
    many = (len(starts) - len(strokes)) / (_MOST_DOTS + 2 * len(strokes))
    return max(farthest / _FAR_DOT, outlying / _MOST_OUTLYING_DOTS, many)
