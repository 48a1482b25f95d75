"""Character: whether there is enough writing to be a signature, at any size or direction."""

import math

import numpy as np

from inkgate_core.jit import kernel
from inkgate_core.trace import Floats, Indices, stroke_end

# A line has 1 sweep, a tick 2, a loop 3, and most signatures 7 or more.
LEAST_SWEEPS = 4.3
_AXES = 4
# In samples at 100 Hz: no hand sweeps faster.
_QUICKEST_SWEEP = 6
# The pen must come back by this share of the signature's size for a new sweep to count.
_REVERSAL = 0.04
# How closely the smoothed pen follows each sample at 100 Hz.
_FOLLOW = 0.5
# A resting pen flickers over a few of the device's units, or wanders with no direction.
_LEAST_UNITS = 8
_WANDER_LENGTH, _MOST_WANDERING = 0.02, 0.28


@kernel
def sweeps(x: Floats, y: Floats, starts: Indices, size: float) -> float:
    """Count a resampled trace's runs one way along an axis, averaged over four axes 45° apart."""
    least = _REVERSAL * size
    count = 0
    for axis in range(_AXES):
        cosine, sine = math.cos(np.pi * axis / _AXES), math.sin(np.pi * axis / _AXES)
        for stroke in range(len(starts)):
            heading = 0
            low = high = along = cosine * x[starts[stroke]] + sine * y[starts[stroke]]
            for i in range(starts[stroke], stroke_end(starts, stroke, len(x))):
                along += _FOLLOW * (cosine * x[i] + sine * y[i] - along)
                low, high = min(low, along), max(high, along)
                if heading <= 0 and along - low > least:
                    heading, high, count = 1, along, count + 1
                elif heading >= 0 and high - along > least:
                    heading, low, count = -1, along, count + 1
    return min(count / _AXES, len(x) / _QUICKEST_SWEEP)


@kernel
def is_jitter(x: Floats, y: Floats, size: float) -> bool:
    """Tell whether raw samples are mere noise round a dot, which looks intricate once enlarged."""
    shortest, before, moves, wandering = size, 0.0, 0, 0
    a = b = 0
    for c in range(1, len(x)):
        length = math.sqrt((x[c] - x[b]) ** 2 + (y[c] - y[b]) ** 2)
        if length > 0:
            # Two steps of writing add up, and those to a second finger and back cancel.
            net = math.sqrt((x[c] - x[a]) ** 2 + (y[c] - y[a]) ** 2)
            turned = 0.15 < net / (before + length) < 0.72
            wandering += turned and min(before, length) > _WANDER_LENGTH * size
            shortest = min(shortest, length, net if net > 0 else size)
            before, moves = length, moves + 1
            a, b = b, c
    return size <= _LEAST_UNITS * shortest or wandering > _MOST_WANDERING * moves
