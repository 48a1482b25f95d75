"""Plamondon's sigma-lognormal model: handwriting as overlapping movements between targets.

Each movement follows a circular arc at a speed that is lognormal in time. The pen's position is
the sum of all movements so far. Points of the plane are complex numbers, with y up.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Points = NDArray[np.complex128]

# A movement is over once this many more have begun, which keeps the cost linear in time.
OVERLAPPING = 4
# A movement's median time, counted from its command, in intervals to the next command.
MEDIAN = 1.35


class Plan(NamedTuple):
    """The movements that make a signature.

    For each movement: its target, its turn in radians, its time and whether the pen is down.
    """

    target: Points
    turn: Floats
    interval_ms: Floats
    down: NDArray[np.bool_]


def perform(plan: Plan, sigma: float, period_ms: float) -> tuple[Floats, Points, NDArray[np.intp]]:
    """Sample a plan. Return the time, position and movement of each sample that is in contact.

    The first movement only brings the pen to its start. A larger `sigma` rounds the corners.
    """
    chord = plan.target - np.concatenate((plan.target[:1], plan.target[:-1]))
    ends = plan.interval_ms.cumsum()
    latency = MEDIAN * plan.interval_ms.mean()
    command = ends - plan.interval_ms / 2 - latency
    t = np.arange(ends[0], ends[-1] + period_ms, period_ms)
    current = np.minimum(ends.searchsorted(t, side="right"), len(ends) - 1)
    t, current = t[plan.down[current]], current[plan.down[current]]

    first = np.clip(current - OVERLAPPING // 2, 0, max(len(ends) - OVERLAPPING - 1, 0))
    active = first + np.arange(min(OVERLAPPING + 1, len(ends)))[:, None]
    elapsed = np.maximum(t - command[active], 1e-3).astype(np.float32)
    z = np.log(elapsed / np.float32(latency)) / np.float32(sigma)
    # The normal distribution function to within 0.0002, as NumPy has no erf.
    progress = 0.5 + 0.5 * np.tanh(z * (0.7979 + 0.0357 * z * z))

    turn = np.where(np.abs(plan.turn) < 0.05, 0.05, plan.turn)
    radius = chord / (np.exp(1j * turn) - 1)
    angle = turn.astype(np.float32)[active] * progress
    moved = radius[active] * (np.cos(angle) - 1 + 1j * np.sin(angle))
    return t, (plan.target - chord)[first] + moved.sum(axis=0), current
