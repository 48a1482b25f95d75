"""The DTW comparator: time functions of the pen's motion, aligned by dynamic time warping."""

import numpy as np

from inkgate_core.comparison.motion import Motion, motion_of, slope, smooth
from inkgate_core.comparison.verifier import Comparator
from inkgate_core.comparison.warping import ALONE, Lanes, Series, warp_each
from inkgate_core.jit import kernel, subroutine
from inkgate_core.trace import Floats, Trace

CHANNELS = 8
BAND, _LEAST_WINDOW = 0.12, 2
# The gate compares at 50 Hz.
LIVE_STRIDE = 2
# A longer series is squeezed to this length, which bounds the cost of a comparison.
MAX_STEPS = 1024
# A time function is stored as bytes, with this many levels to a standard deviation.
_LEVELS = 24
# A pen slower than this share of its mean speed has no clear direction.
_AT_REST = 0.1


@subroutine
def live_series(motion: Motion) -> Series:
    """Give the time functions that the gate keeps. They need no pressure, so devices can mix.

    The first four are two vectors, position and direction, so that the series can be turned.
    """
    functions = _time_functions(motion, CHANNELS)
    for i in range(len(motion.x)):
        functions[0, i], functions[1, i] = motion.x[i], motion.y[i]
    return _standardised(functions, LIVE_STRIDE, 2)


def full_series(samples: Trace) -> Series:
    """Give the time functions at 100 Hz, with pressure and its slope where there is any."""
    motion, pressure = motion_of(samples), np.empty(0)
    if samples.pressure is not None:
        pressure = np.interp(motion.places, np.arange(len(samples.x)), samples.pressure)
        pressure *= motion.contact
    return _full_series(motion, pressure)


@kernel
def _full_series(motion: Motion, pressure: Floats) -> Series:
    functions = _time_functions(motion, CHANNELS + 2 if len(pressure) else CHANNELS)
    if len(pressure):
        smoothed = smooth(pressure)
        slopes = slope(smoothed)
        for i in range(len(pressure)):
            functions[CHANNELS, i], functions[CHANNELS + 1, i] = smoothed[i], slopes[i]
    return _standardised(functions, 1, 0)


@kernel
def dtw_distance(a: Series, b: Series) -> float:
    """Give the warping cost over the summed lengths, for each channel that both have.

    It is 0 for a copy, about 0.2 between one person's signatures and 0.6 between strangers'.
    """
    return float(dtw_distances(a[: len(b)], [b], ALONE)[0])


@subroutine
def dtw_distances(own: Series, others: list[Series], lanes: Lanes) -> Floats:
    """Do what `dtw_distance` does for each of the others, on the channels that `own` has."""
    channels, steps = own.shape
    distances = warp_each(own, others, _LEAST_WINDOW, BAND, lanes)
    for k, other in enumerate(others):
        distances[k] /= (steps + other.shape[1]) * _LEVELS * np.sqrt(channels)
    return distances


DTW = Comparator("dtw", full_series, dtw_distance)


@subroutine(vectorised=True)
def _time_functions(motion: Motion, rows: int) -> Floats:
    """Give an array of so many rows, of which the first CHANNELS are filled."""
    y, vx, vy, ax, ay = motion.y, motion.vx, motion.vy, motion.ax, motion.ay
    functions = np.empty((rows, len(y)))
    height, rise, cosine, sine = functions[0], functions[1], functions[2], functions[3]
    speed, turning = functions[4], functions[5]
    for i in range(len(y)):
        speed[i] = np.sqrt(vx[i] ** 2 + vy[i] ** 2)
    for i in range(len(y)):
        cosine[i], sine[i] = vx[i] / (speed[i] + _AT_REST), vy[i] / (speed[i] + _AT_REST)
    for i in range(len(y)):
        turning[i] = cosine[i] * ay[i] - sine[i] * ax[i]
    speeding, jerk = slope(speed), slope(turning)
    for i in range(len(y)):
        height[i], rise[i], functions[6, i], functions[7, i] = y[i], vy[i], speeding[i], jerk[i]
    return functions


@subroutine(vectorised=True)
def _standardised(functions: Floats, stride: int, vectors: int) -> Series:
    """Average each `stride` steps, or more to keep within MAX_STEPS, and take z-scores.

    The first rows, in twos, are so many `vectors`, whose two parts share one scale.
    """
    channels, count = functions.shape
    steps = max(1, min(count // stride, MAX_STEPS))
    width = stride if steps == count // stride else count / steps
    means, squares = np.empty((channels, steps)), np.empty(channels)
    for channel in range(channels):
        own = means[channel]
        _average(functions[channel], width, own)
        total, square = 0.0, 1e-18
        for k in range(steps):
            total += own[k]
        for k in range(steps):
            own[k] -= total / steps
            square += own[k] ** 2
        squares[channel] = square
    series = np.empty((channels, steps), np.int8)
    for channel in range(channels):
        partner = channel ^ 1 if channel < 2 * vectors else channel
        scale = _LEVELS / np.sqrt((squares[channel] + squares[partner]) / (2 * steps))
        for k in range(steps):
            series[channel, k] = np.rint(min(max(means[channel, k] * scale, -127.0), 127.0))
    return series


@subroutine(vectorised=True)
def _average(values: Floats, width: float, means: Floats) -> None:
    """Average runs of `width` values. Offsets from the first keep a constant exactly zero."""
    origin = values[0]
    if width == 2:  # The live gate's usual case, in a form that vectorises.
        for k in range(len(means)):
            means[k] = ((values[2 * k] - origin) + (values[2 * k + 1] - origin)) / 2
        return
    for k in range(len(means)):
        first, end = int(k * width), min(int((k + 1) * width), len(values))
        total = 0.0
        for i in range(first, end):
            total += values[i] - origin
        means[k] = total / (end - first)
