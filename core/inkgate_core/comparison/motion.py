"""The pen's motion as one unbroken path, from which both comparators start."""

from typing import NamedTuple

import numpy as np

from inkgate_core.jit import kernel, subroutine
from inkgate_core.trace import STEP_MS, USUAL_LIFT_MS, Floats, Indices, Trace, last_reached

# Longer lifts are hesitation, and shorter ones would look like flicks of the pen.
SHORTEST_LIFT_MS = 40.0
LONGEST_LIFT_MS = 200.0


class Motion(NamedTuple):
    """The pen's position, velocity and acceleration through one signature.

    Each is a column at 100 Hz, low-passed at about 15 Hz. The pen crosses each lift in a straight
    line.

    A signer who joins two strokes one day and lifts the pen the next thus moves alike on both.
    Velocities and accelerations are per step, in units of the mean speed. `contact` is 1 on the
    pad and 0 in the air, and `places` says where each step falls among the trace's samples.
    """

    x: Floats
    y: Floats
    vx: Floats
    vy: Floats
    ax: Floats
    ay: Floats
    contact: Floats
    places: Floats


def motion_of(samples: Trace) -> Motion:
    """Follow the pen through a trace, which need not have been resampled."""
    return _follow_pen(samples.t_ms, samples.x, samples.y, samples.stroke_starts)


@subroutine(vectorised=True)
def slope(values: Floats) -> Floats:
    """Give central differences, and one-sided ones at the ends."""
    count = len(values)
    slopes = np.zeros(count)
    for i in range(count - 2):
        slopes[i + 1] = (values[i + 2] - values[i]) / 2
    if count > 1:
        slopes[0], slopes[-1] = values[1] - values[0], values[-1] - values[-2]
    return slopes


@subroutine(vectorised=True)
def smooth(values: Floats) -> Floats:
    """Apply a binomial filter of five steps, holding the values at the ends."""
    count = len(values)
    held = np.empty(count + 4)
    for i in range(count):
        held[i + 2] = values[i]
    held[0] = held[1] = values[0]
    held[-1] = held[-2] = values[-1]
    smoothed = np.empty(count)
    for i in range(count):
        smoothed[i] = (
            held[i] + 4 * held[i + 1] + 6 * held[i + 2] + 4 * held[i + 3] + held[i + 4]
        ) / 16
    return smoothed


@subroutine
def follow_pen(t_ms: Floats, x: Floats, y: Floats, starts: Indices) -> Motion:
    """Do what `motion_of` does, for a kernel that has the trace's columns."""
    path_x, path_y, contact, places = _bridged(t_ms, x, y, starts)
    vx, vy = smooth(slope(path_x)), smooth(slope(path_y))
    travel = 1e-100
    for i in range(len(vx)):
        travel += np.sqrt(vx[i] ** 2 + vy[i] ** 2)
    scale = len(vx) / travel
    for i in range(len(vx)):
        vx[i] *= scale
        vy[i] *= scale
    return Motion(path_x, path_y, vx, vy, slope(vx), slope(vy), smooth(contact), places)


_follow_pen = kernel(follow_pen)


@subroutine
def least_lift_ms(t_ms: Floats, starts: Indices) -> float:
    """Give the usual time of a lift if the pad's clock stops in the air, and otherwise 0."""
    longest_ms = 0.0
    for start in starts[1:]:
        longest_ms = max(longest_ms, t_ms[start] - t_ms[start - 1])
    return 0.0 if longest_ms * len(t_ms) > 2 * t_ms[-1] else USUAL_LIFT_MS


@subroutine
def _bridged(
    t_ms: Floats, x: Floats, y: Floats, starts: Indices
) -> tuple[Floats, Floats, Floats, Floats]:
    last = len(x) - 1
    lifted = np.zeros(last + 1)
    for stroke in range(1, len(starts)):
        lifted[starts[stroke] - 1] = 1
    shortest_ms = max(SHORTEST_LIFT_MS, least_lift_ms(t_ms, starts))
    clock = np.zeros(last + 1)
    for i in range(last):
        gap_ms = t_ms[i + 1] - t_ms[i]
        if lifted[i]:
            gap_ms = min(max(gap_ms, shortest_ms), LONGEST_LIFT_MS)
        clock[i + 1] = clock[i] + gap_ms / STEP_MS
    count = int(clock[last] + 0.45) + 1
    path_x, path_y = np.empty(count), np.empty(count)
    contact, places = np.empty(count), np.empty(count)
    for k, i in enumerate(last_reached(clock, count)):
        after = min(i + 1, last)
        share = (k - clock[i]) / (clock[after] - clock[i]) if i < last else 0.0
        path_x[k] = x[i] + share * (x[after] - x[i])
        path_y[k] = y[i] + share * (y[after] - y[i])
        contact[k] = 1 - lifted[i] * min(1.0, k - clock[i], clock[after] - k) if i < last else 1.0
        places[k] = i + share
    return path_x, path_y, contact, places
