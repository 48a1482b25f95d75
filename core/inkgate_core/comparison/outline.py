"""A signature's outline is the path that the pen took, at even steps of length.

Time plays no part in where the points lie, dots are left out, and two outlines are turned to match
before they are compared. Pace, pauses, the device's clock and the angle therefore change nothing.
"""

import math

import numpy as np

from inkgate_core.comparison.motion import least_lift_ms
from inkgate_core.comparison.warping import ABREAST, Series, warp_each
from inkgate_core.jit import subroutine
from inkgate_core.trace import Floats, Indices, last_reached

POINTS = 96
# An outline's rows: position, heading, and speed, which is negative where the pen is in the air.
X, Y, HEADING_X, HEADING_Y, SPEED = range(5)
ROWS = 5
# Rows are stored as bytes, with these levels to the root-mean-square radius and the median speed.
RADIUS_LEVELS, SPEED_LEVELS = 40, 12

_HEADING_LEVELS = 24
_BAND = 7
# Each point is the mean of this many, so that writing finer than a step is smoothed.
_OVERSAMPLING = 4
_TINY = 1e-100


@subroutine
def outline_of(t_ms: Floats, x: Floats, y: Floats, strokes: Indices) -> Series:
    """Follow the given strokes, each a row of its first sample and its end, and the lifts between.

    The outline is centred, and has a radius of RADIUS_LEVELS.
    """
    fine = _at_even_lengths(t_ms, x, y, strokes, POINTS * _OVERSAMPLING + 1)
    points, step_ms, contact = np.zeros(POINTS, np.complex128), np.empty(POINTS), np.empty(POINTS)
    for k in range(POINTS):
        first = k * _OVERSAMPLING
        for i in range(first, first + _OVERSAMPLING):
            points[k] += complex(fine[1, i], fine[2, i])
        before, after = max(k - 1, 0), min(k + 2, POINTS)
        elapsed_ms = fine[0, after * _OVERSAMPLING] - fine[0, before * _OVERSAMPLING]
        step_ms[k] = elapsed_ms / (after - before) + _TINY
        contact[k] = fine[3, first + _OVERSAMPLING // 2]
    _standardise(points)
    outline = np.empty((ROWS, POINTS), np.int8)
    _fill_path(points, outline)
    usual_ms = _median_where(step_ms, contact)
    for k in range(POINTS):
        speed = SPEED_LEVELS * usual_ms / step_ms[k]
        outline[SPEED, k] = byte(max(speed, 1.0) if contact[k] else -max(speed, 1.0))
    return outline


@subroutine
def angle_between(outline: Series, other: Series) -> float:
    """Give the anticlockwise angle, in radians, that best turns an outline onto another."""
    along = across = 0
    for k in range(POINTS):
        x, y = np.int32(outline[X, k]), np.int32(outline[Y, k])
        along += int(x * other[X, k] + y * other[Y, k])
        across += int(x * other[Y, k] - y * other[X, k])
    return math.atan2(across, along)


@subroutine(vectorised=True)
def turn(series: Series, angle: float) -> None:
    """Turn an outline or a live series anticlockwise. The first four rows are two vectors."""
    cosine, sine = math.cos(angle), math.sin(angle)
    for row in range(0, 4, 2):
        xs, ys = series[row], series[row + 1]
        for k in range(len(xs)):
            x, y = xs[k], ys[k]
            xs[k], ys[k] = byte(cosine * x - sine * y), byte(sine * x + cosine * y)


@subroutine
def outline_distances(outline: Series, others: Series) -> Floats:
    """Give the DTW distance, in radii, to each of a stack of outlines that face the same way.

    It is about 0.09 between one person's signatures, and 0.3 between strangers'.
    """
    halved = [_in_twos(others[k]) for k in range(len(others))]
    distances = warp_each(_in_twos(outline), halved, _BAND, 0.0, ABREAST)
    for k in range(len(distances)):
        distances[k] /= math.sqrt(2) * POINTS * RADIUS_LEVELS
    return distances


@subroutine
def _in_twos(outline: Series) -> Series:
    """Make one step of each two points' positions and headings, which quarters the cost of DTW."""
    series = np.empty((2 * SPEED, POINTS // 2), np.int8)
    for row in range(SPEED):
        points, even, odd = outline[row], series[2 * row], series[2 * row + 1]
        for k in range(POINTS // 2):
            even[k], odd[k] = points[2 * k], points[2 * k + 1]
    return series


@subroutine(vectorised=True)
def byte(value: float) -> int:
    """Round a number to the nearest that a signed byte holds."""
    return int(np.rint(min(max(value, -127), 127)))


@subroutine
def _at_even_lengths(t_ms: Floats, x: Floats, y: Floats, strokes: Indices, count: int) -> Floats:
    """Give rows of time, x, y and contact, for points spread evenly along the path."""
    path, places = _joined(t_ms, x, y, strokes)
    # No point lies at an end, where a pen that rests would leave its time in doubt.
    length = places[-1] + _TINY
    for i in range(len(places)):
        places[i] = places[i] * count / length - 0.5
    rows = np.empty((4, count))
    for k, i in enumerate(last_reached(places[:-1], count)):
        after = i + np.uint32(1)
        share = (k - places[i]) / (places[after] - places[i] + _TINY)
        for row in range(3):
            rows[row, k] = path[row, i] + share * (path[row, after] - path[row, i])
        rows[3, k] = path[3, after]
    return rows


@subroutine
def _joined(t_ms: Floats, x: Floats, y: Floats, strokes: Indices) -> tuple[Floats, Floats]:
    """Give rows of time, x, y and contact for the strokes' samples, and the length up to each.

    Contact is 0 for a sample that is reached through the air.
    """
    path, lengths, count = np.empty((4, len(x))), np.empty(len(x)), 0
    lift_ms = least_lift_ms(t_ms, strokes[:, 0])
    before, length, now_ms = strokes[0, 0], 0.0, 0.0
    for stroke in range(len(strokes)):
        for i in range(strokes[stroke, 0], strokes[stroke, 1]):
            is_lift = stroke > 0 and i == strokes[stroke, 0]
            length += math.sqrt((x[i] - x[before]) ** 2 + (y[i] - y[before]) ** 2)
            now_ms += max(t_ms[i] - t_ms[before], lift_ms if is_lift else 0.0)
            path[0, count], path[1, count], path[2, count] = now_ms, x[i], y[i]
            path[3, count], lengths[count] = not is_lift, length
            before, count = i, count + 1
    return path, lengths[:count]


@subroutine
def _standardise(points: np.ndarray) -> None:
    """Centre complex points, and scale them to a root-mean-square radius of 1."""
    total, squares = 0j, _TINY
    for point in points:
        total += point
    for k in range(POINTS):
        points[k] -= total * (1 / POINTS)
        squares += points[k].real ** 2 + points[k].imag ** 2
    for k in range(POINTS):
        points[k] *= math.sqrt(POINTS / squares)


@subroutine
def _fill_path(points: np.ndarray, outline: Series) -> None:
    """Write positions and headings. A heading shrinks where the pen turns straight back."""
    steps, lengths, mean = np.empty(POINTS, np.complex128), np.empty(POINTS), _TINY
    for k in range(POINTS):
        steps[k] = points[min(k + 1, POINTS - 1)] - points[max(k - 1, 0)]
        lengths[k] = math.sqrt(steps[k].real ** 2 + steps[k].imag ** 2)
        mean += lengths[k] / POINTS
    for k in range(POINTS):
        position = points[k] * RADIUS_LEVELS
        heading = steps[k] * (_HEADING_LEVELS / (lengths[k] + mean / 5))
        outline[X, k], outline[Y, k] = byte(position.real), byte(position.imag)
        outline[HEADING_X, k], outline[HEADING_Y, k] = byte(heading.real), byte(heading.imag)


@subroutine(vectorised=True)
def _median_where(values: Floats, weights: Floats) -> float:
    """Give the median of the values whose weight is 1 and not 0, by counting those below each."""
    total, median = 0.0, 1e300
    for weight in weights:
        total += weight
    for value in values:
        if value < median:
            below = 0.0
            for k in range(len(values)):
                below += weights[k] if values[k] <= value else 0.0
            if 2 * below >= total:
                median = value
    return median
