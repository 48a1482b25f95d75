"""All that the gate needs to know of one signature, worked out once from its ink."""

import numpy as np
from msgspec import Struct

from inkgate_core.comparison.dtw import live_series
from inkgate_core.comparison.histograms import histogram_of
from inkgate_core.comparison.motion import motion_of
from inkgate_core.features import features_2006
from inkgate_core.quality.character import LEAST_SWEEPS, is_jitter, sweeps
from inkgate_core.quality.copies import path_of, sketch_of
from inkgate_core.quality.fidelity import capture_faults, size_of
from inkgate_core.quality.lurches import moves_of
from inkgate_core.trace import UnusableInkError, repair, resample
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
        samples = repair(ink, with_pressure=False)
    except UnusableInkError as error:
        return Profile(error.reason)
    size = size_of(samples.t_ms, samples.x, samples.y)
    if size < _LEAST_SIZE_MM * (ink.units_per_mm or 1 / _LARGEST):
        return Profile(Reason.TOO_SIMPLE, 0.0)
    faults = capture_faults(samples, size)
    fault = next((reason for reason, severity in faults.items() if severity > 1), None)
    if fault is not Reason.LOW_SAMPLE_RATE and is_jitter(samples.x, samples.y, size):
        return Profile(Reason.TOO_SIMPLE, 0.0)
    trace = resample(samples)
    severity = max(faults.values())
    writing = sweeps(trace.x, trace.y, trace.stroke_starts, size)
    if fault or writing < LEAST_SWEEPS:
        # The corner of a tick is as sharp as a jolt.
        plain = fault is None or (fault is Reason.JOLT and writing < LEAST_SWEEPS)
        return Profile(Reason.TOO_SIMPLE if plain else fault, severity, writing)
    motion = motion_of(samples)
    path = path_of(samples.t_ms, samples.x, samples.y)
    return Profile(
        severity=severity,
        sweeps=writing,
        strokes=len(samples.stroke_starts),
        series=live_series(motion).tobytes(),
        histogram=histogram_of(motion).tobytes(),
        moves=moves_of(motion.x, motion.y, motion.contact).tobytes(),
        features=features_2006(trace).clip(-_LARGEST, _LARGEST).astype(np.float32).tobytes(),
        path=path.tobytes(),
        sketch=sketch_of(path, samples.t_ms, samples.x, samples.y, samples.stroke_starts).tobytes(),
    )
