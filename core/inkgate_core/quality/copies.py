"""This recognises a capture that is sent again: moved, resampled, slowed, jittered or retimed.

A copy's path runs through all the points of its original's sketch, once it is moved, turned and
scaled, and its clock shifted and scaled. A copy with quite another clock still has its samples
where the sketch says. No hand repeats either so well.
"""

import math

import numpy as np
from numpy.typing import NDArray

from inkgate_core.description.sketch import PATH_STEPS, SKETCH_BYTES, SKETCH_POINTS
from inkgate_core.jit import kernel, subroutine
from inkgate_core.trace import Floats

Points = NDArray[np.complex128]

_ROUNDS = 6
# The mean gap, as a share of the points' radius. One hand's is usually 0.15, and hardly ever under
# 0.035. A resampled or jittered copy's is under 0.018.
_LEAST_GAP = 0.022
# The radius counts as at most this many standard deviations across the line of writing.
_WIDEST = 8.0
# The mean shift of the samples, in 255ths of the width and height.
_LEAST_SHIFT = 1.5


def is_among(path: bytes, sketch: bytes, sketches: bytes, intricacy: float) -> bool:
    """Tell whether a signature is a copy of one of those whose sketches are packed end to end.

    A hand repeats a simple mark closely, so the limits shrink with `intricacy`.
    """
    return bool(sketches) and (
        _least_shift(sketch, sketches) < _LEAST_SHIFT * intricacy
        or _least_gap(path, sketches) < _LEAST_GAP * intricacy
    )


@kernel
def _least_shift(sketch: bytes, sketches: bytes) -> float:
    """Give the least mean distance between this sketch's samples and those of any other."""
    least = math.inf
    for start in range(0, len(sketches), SKETCH_BYTES):
        shift = 0.0
        for i in range(3, SKETCH_BYTES, 4):
            shift += abs(float(sketches[start + i]) - float(sketch[i]))
        least = min(least, shift / SKETCH_POINTS)
    return least


@kernel
def _least_gap(packed_path: bytes, sketches: bytes) -> float:
    """Fit each sketch's points to the path in space, and their steps in time, by turns."""
    path = np.empty(PATH_STEPS, np.complex128)
    for step in range(PATH_STEPS):
        path[step] = complex(packed_path[2 * step], packed_path[2 * step + 1])
    count = len(sketches) // SKETCH_BYTES
    steps = np.empty((count, SKETCH_POINTS))
    points, found, velocities, gaps = np.empty((4, count, SKETCH_POINTS), np.complex128)
    for one in range(count):
        for k in range(SKETCH_POINTS):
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
        for k in range(SKETCH_POINTS):
            total += math.sqrt(_square(gaps[one, k]))
        # Points that all coincide say nothing, and must not count as a perfect fit.
        least = min(least, (total + 1e-3) / (SKETCH_POINTS * _radius(found[one]) + 1e-9))
    return least


@subroutine(vectorised=True)
def _follow(path: Points, steps: Floats, found: Points, velocities: Points) -> None:
    """Look up where the path is at each step, and how it moves there."""
    for one in range(len(steps)):
        for k in range(SKETCH_POINTS):
            place = min(max(steps[one, k], 0.0), PATH_STEPS - 1.001)
            step = np.uint32(place)
            velocity = velocities[one, k] = path[step + np.uint32(1)] - path[step]
            found[one, k] = path[step] + (place - step) * velocity


@subroutine(vectorised=True)
def _align(points: Points, found: Points, gaps: Points) -> None:
    """Turn and scale centred points, which is to multiply them, and note the gaps that remain."""
    for one in range(len(points)):
        product, squares = 0j, 1e-9
        for k in range(SKETCH_POINTS):
            product += points[one, k].conjugate() * found[one, k]
            squares += _square(points[one, k])
        factor = product * (1 / squares)
        for k in range(SKETCH_POINTS):
            gaps[one, k] = found[one, k] - factor * points[one, k]


@subroutine(vectorised=True)
def _retime(steps: Floats, velocities: Points, gaps: Points) -> None:
    """Shift and scale time by one Gauss-Newton step, to close the gaps along the path."""
    for one in range(len(steps)):
        weight, first, second, pull, moment = 1e-9, 0.0, 1e-9, 0.0, 0.0
        for k in range(SKETCH_POINTS):
            step, own = steps[one, k], _square(velocities[one, k])
            along = (velocities[one, k].conjugate() * gaps[one, k]).real
            weight, first, second = weight + own, first + own * step, second + own * step**2
            pull, moment = pull - along, moment - along * step
        rate = (weight * moment - first * pull) / max(weight * second - first**2, 1e-9)
        for k in range(SKETCH_POINTS):
            steps[one, k] += (pull - rate * first) / weight + rate * steps[one, k]


@subroutine(vectorised=True)
def _centre(points: Points) -> None:
    for one in range(len(points)):
        total = 0j
        for k in range(SKETCH_POINTS):
            total += points[one, k]
        for k in range(SKETCH_POINTS):
            points[one, k] -= total * (1 / SKETCH_POINTS)


@subroutine
def _radius(points: Points) -> float:
    """Give the root-mean-square radius, or less for a long line of writing.

    Any two lines of writing are alike in running from left to right.
    """
    squares, squared = 0.0, 0j
    for point in points:
        squares, squared = squares + _square(point), squared + point * point
    across = max(0.0, squares - math.sqrt(_square(squared))) / 2
    return math.sqrt(min(squares, _WIDEST**2 * across) / SKETCH_POINTS)


@subroutine(vectorised=True)
def _square(point: complex) -> float:
    return point.real**2 + point.imag**2
