"""This verifier has no part in the gate's training or scores, so its results do not flatter it.

It counts the raw steps between samples, pen lifts included, in fixed bins. The gate's own
histograms share no code with it.
"""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.distance import cdist

from inkgate_core.trace import Floats, clean
from inkgate_schemas.ink import Ink

NAME = "step counts"


def matrix(inks: Sequence[Ink]) -> Floats:
    """Give the city-block distance between each two signatures' histograms."""
    traces = [clean(ink) for ink in inks]
    counts = np.array([_motion_counts(trace.x + 1j * trace.y) for trace in traces])
    pressures = [trace.pressure for trace in traces if trace.pressure is not None]
    if len(pressures) == len(traces):
        counts = np.hstack([counts, [_shares(_binned(p, 16), 16) for p in pressures]])
    return np.asarray(cdist(counts, counts, "cityblock"))


def _motion_counts(points: np.ndarray) -> Floats:
    steps, changes = np.diff(points), np.diff(points, 2)
    half = len(steps) // 2
    joint_steps, joint_changes = (4 * _heading(v, 8) + _length(v, 4) for v in (steps, changes))
    return np.concatenate(
        [
            _shares(_heading(steps, 16), 16),
            _shares(_heading(changes, 24), 24),
            *(_shares(_length(vectors, 16), 16) for vectors in (steps, changes)),
            *(_shares(b, 32) for b in (joint_steps[:half], joint_steps[half:], joint_changes)),
        ]
    )


def _heading(vectors: np.ndarray, bins: int) -> np.ndarray:
    return _binned(np.angle(vectors) / (2 * np.pi) + 0.5, bins)


def _length(vectors: np.ndarray, bins: int) -> np.ndarray:
    """Bin vectors by length. The bins span three times the mean length."""
    lengths = np.abs(vectors)
    return _binned(lengths * len(lengths) / (3 * lengths.sum() or 1), bins)


def _binned(shares: Floats, bins: int) -> np.ndarray:
    return np.minimum((shares * bins).astype(np.int64), bins - 1)


def _shares(binned: np.ndarray, bins: int) -> Floats:
    return np.bincount(binned, minlength=bins) / max(1, len(binned))
