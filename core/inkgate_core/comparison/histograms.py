"""The histogram comparator: how often the pen moves each way at each speed, with no alignment."""

import math

import numpy as np
from numpy.typing import NDArray

from inkgate_core.comparison.motion import Motion, motion_of
from inkgate_core.comparison.verifier import Comparator
from inkgate_core.jit import kernel
from inkgate_core.trace import Floats

Histogram = NDArray[np.uint16]

_DIRECTIONS = 12
_MAGNITUDES = 4
# The last bin starts at this multiple of the mean magnitude.
_TOP = 2.5
_CELLS = _DIRECTIONS * _MAGNITUDES
# Velocity early in the signature, velocity late in it, and acceleration.
BINS = 3 * _CELLS
_WHOLE = 2**16 - 1


def histogram_of(motion: Motion) -> Histogram:
    """Give the share of time in contact that falls in each bin. The shares sum to _WHOLE."""
    return _histogram(motion.vx, motion.vy, motion.ax, motion.ay, motion.contact)


@kernel
def histogram_distance(a: Histogram, b: Histogram) -> float:
    """Give the city-block distance, from 0 to 2."""
    total = 0
    for k in range(BINS):
        total += abs(int(np.int32(a[k]) - np.int32(b[k])))
    return total / _WHOLE


HISTOGRAM = Comparator("histogram", lambda pen: histogram_of(motion_of(pen)), histogram_distance)


@kernel
def _histogram(vx: Floats, vy: Floats, ax: Floats, ay: Floats, contact: Floats) -> Histogram:
    count = len(vx)
    time = speeds = accelerations = 1e-12
    for i in range(count):
        time += contact[i]
        speeds += contact[i] * math.sqrt(vx[i] ** 2 + vy[i] ** 2)
        accelerations += contact[i] * math.sqrt(ax[i] ** 2 + ay[i] ** 2)
    bins = np.zeros(BINS)
    for i in range(count):
        weight, lateness = contact[i] / (2 * time), (i + 0.5) / count
        direction, magnitude = _polar(vx[i], vy[i], speeds / time)
        _count(bins, 0, direction, magnitude, weight * (1 - lateness))
        _count(bins, _CELLS, direction, magnitude, weight * lateness)
        direction, magnitude = _polar(ax[i], ay[i], accelerations / time)
        _count(bins, 2 * _CELLS, direction, magnitude, weight)
    histogram = np.empty(BINS, np.uint16)
    for k in range(BINS):
        histogram[k] = bins[k] * _WHOLE + 0.5
    return histogram


@kernel
def _polar(x: float, y: float, mean: float) -> tuple[float, float]:
    """Place a vector among the bins. Direction is measured round a diamond: no arctangent."""
    quarter = y / (abs(x) + abs(y) + 1e-12)
    turn = (2 - quarter if x < 0 else 4 + quarter) / 4
    magnitude = min(math.sqrt(x * x + y * y) / (_TOP * mean), 0.999)
    return turn * _DIRECTIONS, magnitude * (_MAGNITUDES - 1)


@kernel
def _count(bins: Floats, offset: int, direction: float, magnitude: float, weight: float) -> None:
    """Share a weight among the four nearest bins, so that a small change moves little of it."""
    row, column = int(direction), int(magnitude)
    across, along = direction - row, magnitude - column
    for step, share in ((0, 1 - across), (1, across)):
        at = offset + (row + step) % _DIRECTIONS * _MAGNITUDES + column
        bins[at] += weight * share * (1 - along)
        bins[at + 1] += weight * share * along
