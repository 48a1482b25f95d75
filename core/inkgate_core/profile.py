"""A profile holds all that the gate needs to know of one signature, measured once from its ink."""

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from inkgate_core.comparison.dtw import live_series
from inkgate_core.comparison.histograms import Histogram, histogram_of
from inkgate_core.comparison.motion import follow_pen
from inkgate_core.comparison.outline import outline_of
from inkgate_core.comparison.warping import Series
from inkgate_core.description import character
from inkgate_core.description.fidelity import COARSE_MS, Measures, measure_capture, size_of
from inkgate_core.description.sketch import Bytes, path_of, sketch_of
from inkgate_core.features.table_2006 import measure_2006
from inkgate_core.jit import kernel, subroutine
from inkgate_core.trace import Floats, Indices, UnusableInkError, repair, resampled
from inkgate_schemas.ink import Ink
from inkgate_schemas.reasons import Reason

# Raise this whenever `describe` changes, so that stored profiles are rebuilt from their ink.
PROFILE_VERSION = 2

# Keeps features finite as float32, and their squares finite as float64.
_LARGEST = 1e30
_LEAST_SIZE_MM = 1.0
_SWEEPS_OF_A_NAME = 7.0


class Profile(Struct, frozen=True, omit_defaults=True, gc=False):
    """A signature's measures. Arrays are bytes, and are empty where there is a `fault`.

    A `fault` leaves nothing to compare: the ink is missing, untimed, a dot or a straight line.
    Whether `capture` shows a fault depends on the device's limits. `series` and `outline` are int8,
    `path` and `sketch` uint8, `histogram` uint16 and `features` float32.
    """

    fault: Reason | None = None
    capture: Measures = (0.0, 0.0, 0.0, 0.0)
    is_coarse: bool = False
    sweeps: float = 0.0
    strokes: int = 0
    samples: int = 0
    series: bytes = b""
    histogram: bytes = b""
    outline: bytes = b""
    features: bytes = b""
    path: bytes = b""
    sketch: bytes = b""

    @property
    def is_simple(self) -> bool:
        """Whether the signature is a simple mark, such as a cross or an initial."""
        return not self.fault and self.sweeps < character.LEAST_SWEEPS

    @property
    def intricacy(self) -> float:
        """How hard the signature is to write twice alike, from 0 to a full name's 1."""
        return min(1.0, self.sweeps / _SWEEPS_OF_A_NAME)


def describe(ink: Ink) -> Profile:
    """Measure any valid ink. Pressure plays no part, as few tills report it well."""
    try:
        t_ms, x, y, _, starts, units_per_mm, tick_ms = repair(ink, with_pressure=False)
    except UnusableInkError as error:
        return Profile(error.reason)
    least_size = _LEAST_SIZE_MM * (units_per_mm or 1 / _LARGEST)
    strokes, size, sweeps, features = _measure_character(
        t_ms, x, y, starts, units_per_mm or 1.0, least_size
    )
    if not len(strokes):
        return Profile(Reason.TOO_SIMPLE, sweeps=sweeps)
    capture = measure_capture(t_ms, x, y, starts, strokes, size, tick_ms, sweeps)
    series, histogram, outline, path, sketch = _prepare_for_comparison(t_ms, x, y, starts, strokes)
    return Profile(
        capture=capture,
        is_coarse=tick_ms >= COARSE_MS,
        sweeps=sweeps,
        strokes=len(strokes),
        samples=len(x),
        series=series.tobytes(),
        histogram=histogram.tobytes(),
        outline=outline.tobytes(),
        features=features.tobytes(),
        path=path.tobytes(),
        sketch=sketch.tobytes(),
    )


# Passing arrays between Python and a kernel costs as much as most measures do, hence so few.
@kernel
def _measure_character(
    t_ms: Floats, x: Floats, y: Floats, starts: Indices, units_per_mm: float, least_size: float
) -> tuple[Indices, float, float, NDArray[np.float32]]:
    """Give the strokes, the size, the sweeps and the features. A dot or a line has no strokes."""
    length, breadth = character.extents(x, y)
    size = size_of(t_ms[-1], length, breadth)
    even_ms, even_x, even_y, _, even_starts = resampled(t_ms, x, y, starts)
    features = _as_float32(measure_2006(even_ms, even_x, even_y, even_starts, units_per_mm))
    strokes = character.strokes_without_dots(x, y, starts, length, breadth)
    sweeps = character.sweeps(even_x, even_y, even_starts, size)
    if size < least_size or not len(strokes) or character.is_jitter(t_ms, x, y, size, sweeps):
        return strokes[:0], size, 0.0, features
    if character.is_straight(x, y, strokes, sweeps):
        return strokes[:0], size, 1.0, features
    return strokes, size, sweeps, features


@subroutine
def _as_float32(exact: Floats) -> NDArray[np.float32]:
    features = np.empty(len(exact), np.float32)
    for k in range(len(exact)):
        features[k] = min(max(exact[k], -_LARGEST), _LARGEST)
    return features


@kernel
def _prepare_for_comparison(
    t_ms: Floats, x: Floats, y: Floats, starts: Indices, strokes: Indices
) -> tuple[Series, Histogram, Series, Bytes, Bytes]:
    """Give the series, the histogram, the outline, the path and the sketch."""
    motion, path = follow_pen(t_ms, x, y, starts), path_of(t_ms, x, y)
    return (
        live_series(motion),
        histogram_of(motion),
        outline_of(t_ms, x, y, strokes),
        path,
        sketch_of(path, t_ms, x, y, starts),
    )
