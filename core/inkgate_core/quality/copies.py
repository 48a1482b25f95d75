"""Recognising one capture that is sent again: moved, resampled, slowed, jittered or retimed.

A sketch holds a few points of a signature's path, with their times. A copy's path runs through them
all, once it is moved, turned and scaled, and its clock shifted and scaled. For a copy with quite
another clock, a sketch also holds where a few of the samples lie. No hand repeats either so well.
"""

import math

import numpy as np
from numpy.typing import NDArray

from inkgate_core.comparison.motion import smooth
from inkgate_core.jit import kernel
from inkgate_core.trace import Floats, Indices, stroke_end

Bytes = NDArray[np.uint8]
Points = NDArray[np.complex128]

_STEPS = 128
_POINTS = 12
SKETCH_BYTES = 4 * _POINTS
# Another sample rate moves a stroke's ends, so sketches keep this far from them.
_MARGIN_MS = 30.0
_ROUNDS = 6
# The mean gap, as a share of the points' radius. One hand's is usually 0.15, and hardly ever under
# 0.035. A resampled or jittered copy's is under 0.018.
_LEAST_GAP = 0.022
# The radius counts as at most this many standard deviations across the line of writing.
_WIDEST = 8.0
# The mean shift of the samples, in 255ths of the width and height.
_LEAST_SHIFT = 1.5


@kernel
def path_of(t_ms: Floats, x: Floats, y: Floats) -> Bytes:
    """Give a row of x and y at even steps of time, smoothed, in 255ths of the ink's longer side."""
    count = 2 * _STEPS
    fine, longer, i = np.empty((2, count)), 1e-300, 0
    for k in range(count):
        now_ms = t_ms[-1] * k / (count - 1)
        while i < len(x) - 2 and t_ms[i + 1] < now_ms:
            i += 1
        share = (now_ms - t_ms[i]) / (t_ms[i + 1] - t_ms[i])
        fine[0, k] = x[i] + share * (x[i + 1] - x[i])
        fine[1, k] = y[i] + share * (y[i + 1] - y[i])
        longer = max(longer, fine[0, k], fine[1, k])
    path = np.empty((_STEPS, 2), np.uint8)
    for axis in range(2):
        smoothed = smooth(fine[axis])
        for step in range(_STEPS):
            path[step, axis] = np.rint(255 * (smoothed[2 * step] / longer))
    return path


@kernel
def sketch_of(path: Bytes, t_ms: Floats, x: Floats, y: Floats, starts: Indices) -> Bytes:
    """Give a row of step, x and y for points spread evenly over the time on the pad.

    A fourth column holds the x or the y, by turns, of evenly spread samples.
    """
    ends = np.empty((len(starts), 2))
    contact_ms = 0.0
    for stroke in range(len(starts)):
        first_ms, last_ms = t_ms[starts[stroke]], t_ms[stroke_end(starts, stroke, len(t_ms)) - 1]
        margin_ms = min(_MARGIN_MS, (last_ms - first_ms) / 2.5)
        ends[stroke, 0], ends[stroke, 1] = first_ms + margin_ms, last_ms - margin_ms
        contact_ms += ends[stroke, 1] - ends[stroke, 0]
    sketch = np.empty((_POINTS, 4), np.uint8)
    stroke, now_ms = 0, ends[0, 0] - contact_ms / (2 * _POINTS)
    for point in range(_POINTS):
        now_ms += contact_ms / _POINTS
        while now_ms > ends[stroke, 1] and stroke + 1 < len(starts):
            now_ms += ends[stroke + 1, 0] - ends[stroke, 1]
            stroke += 1
        step = min(int(now_ms / t_ms[-1] * (_STEPS - 0.5) + 0.5), _STEPS - 1)
        sketch[point, 0], sketch[point, 1], sketch[point, 2] = step, path[step, 0], path[step, 1]
    for axis, values in enumerate((x, y)):
        extent = 1e-300
        for value in values:
            extent = max(extent, value)
        for point in range(axis, _POINTS, 2):
            value = values[(2 * point + 1) * len(values) // (2 * _POINTS)]
            sketch[point, 3] = np.rint(255 * (value / extent))
    return sketch


@kernel
def is_among(path: bytes, sketch: bytes, sketches: bytes, intricacy: float) -> bool:
    """Tell whether a signature is a copy of one of those whose sketches are packed end to end.

    A hand repeats a simple mark closely, so the limits shrink with `intricacy`.
    """
    known = np.frombuffer(sketches, np.uint8)
    return (
        _least_shift(np.frombuffer(sketch, np.uint8), known) < _LEAST_SHIFT * intricacy
        or _least_gap(np.frombuffer(path, np.uint8), known) < _LEAST_GAP * intricacy
    )


@kernel
def _least_shift(sketch: Bytes, sketches: Bytes) -> float:
    least = math.inf
    for start in range(0, len(sketches), SKETCH_BYTES):
        shift = 0.0
        for i in range(3, SKETCH_BYTES, 4):
            shift += abs(float(sketches[start + i]) - float(sketch[i]))
        least = min(least, shift / _POINTS)
    return least


@kernel
def _least_gap(packed_path: Bytes, sketches: Bytes) -> float:
    """Fit each sketch's points to the path in space, and their steps in time, by turns."""
    path = np.empty(_STEPS, np.complex128)
    for step in range(_STEPS):
        path[step] = complex(packed_path[2 * step], packed_path[2 * step + 1])
    count = len(sketches) // SKETCH_BYTES
    steps = np.empty((count, _POINTS))
    points, found, velocities, gaps = np.empty((4, count, _POINTS), np.complex128)
    for one in range(count):
        for k in range(_POINTS):
            at = one * SKETCH_BYTES + 4 * k
            steps[one, k], points[one, k] = (
                sketches[at],
                complex(sketches[at + 1], sketches[at + 2]),
            )
    _centre(points)
    # Each pass covers all sketches, so the processor works on several while one awaits a sum.
    for turn in range(_ROUNDS):
        if turn:
            _retime(steps, velocities, gaps)
        _follow(path, steps, found, velocities)
        _centre(found)
        _align(points, found, gaps)
    least = math.inf
    for one in range(count):
        total = 0.0
        for k in range(_POINTS):
            total += math.sqrt(_square(gaps[one, k]))
        # Points that all coincide say nothing, and must not count as a perfect fit.
        least = min(least, (total + 1e-3) / (_POINTS * _radius(found[one]) + 1e-9))
    return least


@kernel(vectorised=True)
def _follow(path: Points, steps: Floats, found: Points, velocities: Points) -> None:
    """Look up where the path is at each step, and how it moves there."""
    for one in range(len(steps)):
        for k in range(_POINTS):
            place = min(max(steps[one, k], 0.0), _STEPS - 1.001)
            step = np.uint32(place)
            velocity = velocities[one, k] = path[step + np.uint32(1)] - path[step]
            found[one, k] = path[step] + (place - step) * velocity


@kernel(vectorised=True)
def _align(points: Points, found: Points, gaps: Points) -> None:
    """Turn and scale centred points, which is to multiply them, and note the gaps that remain."""
    for one in range(len(points)):
        product, squares = 0j, 1e-9
        for k in range(_POINTS):
            product += points[one, k].conjugate() * found[one, k]
            squares += _square(points[one, k])
        factor = product * (1 / squares)
        for k in range(_POINTS):
            gaps[one, k] = found[one, k] - factor * points[one, k]


@kernel(vectorised=True)
def _retime(steps: Floats, velocities: Points, gaps: Points) -> None:
    """Shift and scale time by one Gauss-Newton step, to close the gaps along the path."""
    for one in range(len(steps)):
        weight, first, second, pull, moment = 1e-9, 0.0, 1e-9, 0.0, 0.0
        for k in range(_POINTS):
            step, own = steps[one, k], _square(velocities[one, k])
            along = (velocities[one, k].conjugate() * gaps[one, k]).real
            weight, first, second = weight + own, first + own * step, second + own * step**2
            pull, moment = pull - along, moment - along * step
        rate = (weight * moment - first * pull) / max(weight * second - first**2, 1e-9)
        for k in range(_POINTS):
            steps[one, k] += (pull - rate * first) / weight + rate * steps[one, k]


@kernel(vectorised=True)
def _centre(points: Points) -> None:
    for one in range(len(points)):
        total = 0j
        for k in range(_POINTS):
            total += points[one, k]
        for k in range(_POINTS):
            points[one, k] -= total * (1 / _POINTS)


@kernel
def _radius(points: Points) -> float:
    """Give the root-mean-square radius, or less for a long line of writing.

    Any two lines of writing are alike in running from left to right.
    """
    squares, squared = 0.0, 0j
    for point in points:
        squares, squared = squares + _square(point), squared + point * point
    across = max(0.0, squares - math.sqrt(_square(squared))) / 2
    return math.sqrt(min(squares, _WIDEST**2 * across) / _POINTS)


@kernel(vectorised=True)
def _square(point: complex) -> float:
    return point.real**2 + point.imag**2
