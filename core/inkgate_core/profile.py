"""All that the gate needs to know of one signature, worked out once from its ink."""

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from inkgate_core.comparison.dtw import live_series
from inkgate_core.comparison.histograms import Histogram, histogram_of
from inkgate_core.comparison.motion import follow_pen
from inkgate_core.comparison.warping import Series
from inkgate_core.features.table_2006 import measure_2006
from inkgate_core.jit import kernel
from inkgate_core.quality.character import LEAST_SWEEPS, is_jitter, sweeps
from inkgate_core.quality.copies import Bytes, path_of, sketch_of
from inkgate_core.quality.fidelity import CAPTURE_FAULTS, severities, size_of
from inkgate_core.quality.lurches import Moves, moves_of
from inkgate_core.trace import Floats, Indices, UnusableInkError, repair, resampled
from inkgate_schemas.ink import Ink
from inkgate_schemas.reasons import Reason

# Raise this whenever `describe` changes, so that stored profiles are rebuilt from their ink.
PROFILE_VERSION = 1

# Keeps features finite as float32, and their squares finite as float64.
_LARGEST = 1e30
_LEAST_SIZE_MM = 1.0


class Profile(Struct, frozen=True, omit_defaults=True, gc=False):
    """A signature's measures. Arrays are bytes, and are empty where there is a `fault`.

    `severity` is that of the worst capture fault, which is a fault above 1, and is None where
    nothing can be assessed. `series` and `moves` are int8, `path` and `sketch` uint8, `histogram`
    uint16 and `features` float32.
    """

    fault: Reason | None = None
    severity: float | None = None
    sweeps: float = 0.0
    strokes: int = 0
    series: bytes = b""
    histogram: bytes = b""
    moves: bytes = b""
    features: bytes = b""
    path: bytes = b""
    sketch: bytes = b""


def describe(ink: Ink) -> Profile:
    """Measure any valid ink. Pressure plays no part, as few tills report it well."""
    try:
        t_ms, x, y, _, starts, units_per_mm = repair(ink, with_pressure=False)
    except UnusableInkError as error:
        return Profile(error.reason)
    size, faults, jitter, writing, features = _inspect(t_ms, x, y, starts, units_per_mm or 1.0)
    if size < _LEAST_SIZE_MM * (units_per_mm or 1 / _LARGEST):
        return Profile(Reason.TOO_SIMPLE, 0.0)
    severity, fault = max(faults), None
    if severity > 1:
        fault = next(reason for reason, own in zip(CAPTURE_FAULTS, faults, strict=True) if own > 1)
    if jitter and fault is not Reason.LOW_SAMPLE_RATE:
        return Profile(Reason.TOO_SIMPLE, 0.0)
    if fault or writing < LEAST_SWEEPS:
        # The corner of a tick is as sharp as a jolt.
        plain = fault is None or (fault is Reason.JOLT and writing < LEAST_SWEEPS)
        return Profile(Reason.TOO_SIMPLE if plain else fault, severity, writing)
    series, histogram, moves, path, sketch = _for_comparing(t_ms, x, y, starts)
    return Profile(
        severity=severity,
        sweeps=writing,
        strokes=len(starts),
        series=series.tobytes(),
        histogram=histogram.tobytes(),
        moves=moves.tobytes(),
        features=features.tobytes(),
        path=path.tobytes(),
        sketch=sketch.tobytes(),
    )


# Passing arrays between Python and a kernel costs as much as most measures do, hence only two.
@kernel
def _inspect(
    t_ms: Floats, x: Floats, y: Floats, starts: Indices, units_per_mm: float
) -> tuple[float, tuple[float, ...], bool, float, NDArray[np.float32]]:
    """Give the size, the severities, whether the ink is jitter, its sweeps and its features."""
    size = size_of(t_ms, x, y)
    even_ms, even_x, even_y, _, even_starts = resampled(t_ms, x, y, starts)
    exact = measure_2006(even_ms, even_x, even_y, even_starts, units_per_mm)
    features = np.empty(len(exact), np.float32)
    for k in range(len(exact)):
        features[k] = min(max(exact[k], -_LARGEST), _LARGEST)
    writing = sweeps(even_x, even_y, even_starts, size)
    faults = severities(t_ms, x, y, starts, max(size, 1 / _LARGEST))
    return size, faults, is_jitter(x, y, size), writing, features


@kernel
def _for_comparing(
    t_ms: Floats, x: Floats, y: Floats, starts: Indices
) -> tuple[Series, Histogram, Moves, Bytes, Bytes]:
    motion, path = follow_pen(t_ms, x, y, starts), path_of(t_ms, x, y)
    moves = moves_of(motion.x, motion.y, motion.contact)
    sketch = sketch_of(path, t_ms, x, y, starts)
    return live_series(motion), histogram_of(motion), moves, path, sketch
