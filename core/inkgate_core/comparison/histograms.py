"""The histogram comparator: how often the pen moves each way at each speed, with no alignment."""

import math

import numpy as np
from numpy.typing import NDArray

from inkgate_core.comparison.motion import Motion, motion_of
from inkgate_core.comparison.verifier import Comparator
from inkgate_core.jit import kernel, subroutine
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
# A shorter vector is rounding error, whose direction would depend on the processor.
_LEAST_LENGTH = 1e-9


@subroutine
def histogram_of(motion: Motion) -> Histogram:
    """Give the share of time in contact that falls in each bin. The shares sum to _WHOLE."""
    contact = motion.contact
    velocity_cells, velocity_shares = _polar(motion.vx, motion.vy, contact)
    acceleration_cells, acceleration_shares = _polar(motion.ax, motion.ay, contact)
    bins = np.zeros(BINS)
    for i in range(len(contact)):
        lateness = (i + 0.5) * (1 / len(contact))
        for corner in range(4):
            cell, share = velocity_cells[corner, i], velocity_shares[corner, i]
            bins[cell] += share * (1 - lateness)
            bins[cell + np.uint32(_CELLS)] += share * lateness
            cell = acceleration_cells[corner, i] + np.uint32(2 * _CELLS)
            bins[cell] += acceleration_shares[corner, i]
    histogram = np.empty(BINS, np.uint16)
    for k in range(BINS):
        histogram[k] = bins[k] * _WHOLE + 0.5
    return histogram


@kernel
def histogram_distance(a: Histogram, b: Histogram) -> float:
    """Give the city-block distance, from 0 to 2."""
    total = 0
    for k in range(BINS):
        total += abs(int(np.int32(a[k]) - np.int32(b[k])))
    return total / _WHOLE


@subroutine
def turned_histogram(histogram: Histogram, angle: float) -> Histogram:
    """Turn a histogram anticlockwise by the whole number of directions nearest to an angle."""
    shift = int(np.rint(angle / (2 * np.pi) * _DIRECTIONS)) * _MAGNITUDES
    turned = np.empty(BINS, np.uint16)
    for k in range(BINS):
        turned[k - k % _CELLS + (k + shift) % _CELLS] = histogram[k]
    return turned


_histogram_of = kernel(histogram_of)
HISTOGRAM = Comparator("histogram", lambda pen: _histogram_of(motion_of(pen)), histogram_distance)


@subroutine(vectorised=True)
def _polar(x: Floats, y: Floats, contact: Floats) -> tuple[NDArray[np.uint32], Floats]:
    """Share each vector among the four nearest cells, so that a small change moves little of it.

    All shares sum to a half. Direction is measured round a diamond, which needs no arctangent.
    """
    count = len(x)
    lengths, time, travel = np.empty(count), 1e-12, 1e-12
    for i in range(count):
        lengths[i] = math.sqrt(x[i] ** 2 + y[i] ** 2)
        time, travel = time + contact[i], travel + contact[i] * lengths[i]
    cells, shares = np.empty((4, count), np.uint32), np.empty((4, count))
    for i in range(count):
        quarter = y[i] / (abs(x[i]) + abs(y[i]) + 1e-12)
        direction = (2 - quarter if x[i] < 0 else 4 + quarter) / 4 * _DIRECTIONS
        direction = direction if lengths[i] > _LEAST_LENGTH else 0.0
        magnitude = min(lengths[i] * (time / (_TOP * travel)), 0.999) * (_MAGNITUDES - 1)
        row, column = np.uint32(direction), np.uint32(magnitude)
        across, along, weight = direction - row, magnitude - column, contact[i] / (2 * time)
        for step in range(2):
            turned = row + step - (_DIRECTIONS if row + step >= _DIRECTIONS else 0)
            share = weight * (across if step else 1 - across)
            cells[2 * step, i] = turned * _MAGNITUDES + column
            cells[2 * step + 1, i] = turned * _MAGNITUDES + column + 1
            shares[2 * step, i], shares[2 * step + 1, i] = share * (1 - along), share * along
    return cells, shares
