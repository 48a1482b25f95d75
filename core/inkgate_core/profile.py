"""A profile holds all that the gate needs to know of one signature, measured once from its ink."""

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import NDArray

from inkgate_core.comparison.dtw import live_series
from inkgate_core.comparison.histograms import Histogram, histogram_of
from inkgate_core.comparison.motion import follow_pen
from inkgate_core.comparison.outline import outline_of
from inkgate_core.comparison.warping import Series
from inkgate_core.description import character
from inkgate_core.description.abruptness import abruptness_of, hardest_push
from inkgate_core.description.checks import JOLT, Capture, Measures, measure_capture
from inkgate_core.description.fidelity import COARSE_MS, size_of
from inkgate_core.description.sketch import Bytes, path_of, sketch_of
from inkgate_core.description.spacing import is_off_the_clock
from inkgate_core.features.table_2006 import NEEDS_TIME, measure_2006
from inkgate_core.jit import kernel, subroutine
from inkgate_core.trace import Floats, Indices, UnusableInkError, repair, resampled
from inkgate_schemas.ink import Ink
from inkgate_schemas.reasons import Reason

# Raise this whenever `describe` changes, so that stored profiles are rebuilt from their ink.
# Model files do not depend on it.
PROFILE_VERSION = 3

# Keeps features finite as float32, and their squares finite as float64.
_LARGEST = 1e30
_LEAST_SIZE_MM = 1.0
_SWEEPS_OF_A_NAME = 7.0
# A hand repeats a form more closely than it repeats a movement.
_INTRICACY_OF_FORM = 0.8


class Profile(Struct, frozen=True, array_like=True, gc=False):
    """A signature's measures. Arrays are bytes, and are empty where there is a `fault`.

    A `fault` leaves nothing to compare: the ink is missing, a dot or a straight line.
    Whether `capture` shows a fault depends on the device's limits. `series` and `outline` are int8,
    `path` and `sketch` uint8, `histogram` uint16 and `features` float32. An untimed signature has
    no series, histogram or abruptness, and its features that need time are NaN.
    """

    fault: Reason | None = None
    capture: Measures = ()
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
    is_untimed: bool = False
    abruptness: float = 0.0

    @property
    def is_simple(self) -> bool:
        """Whether the signature is a simple mark, such as a cross or an initial."""
        return not self.fault and self.sweeps < character.LEAST_SWEEPS

    @property
    def intricacy(self) -> float:
        """How hard the signature is to write twice alike, from 0 to a full name's 1."""
        share = _INTRICACY_OF_FORM if self.is_untimed else 1.0
        return share * min(1.0, self.sweeps / _SWEEPS_OF_A_NAME)


def describe(ink: Ink) -> Profile:
    """Measure any valid ink. Pressure plays no part, as few tills report it well."""
    try:
        trace = repair(ink, with_pressure=False)
    except UnusableInkError as error:
        return Profile(error.reason)
    t_ms, x, y, _, starts, units_per_mm, tick_ms, is_timed = trace
    if is_timed and is_off_the_clock(t_ms, x, y, starts):
        return describe(replace(ink, t=None, sample_rate_hz=None))
    least_size = _LEAST_SIZE_MM * (units_per_mm or 1 / _LARGEST)
    strokes, size, sweeps, features = _measure_character(
        t_ms, x, y, starts, units_per_mm or 1.0, least_size, is_timed
    )
    if not len(strokes):
        return Profile(Reason.TOO_SIMPLE, sweeps=sweeps, is_untimed=not is_timed)
    capture = Capture(t_ms, x, y, starts, strokes, size, tick_ms, sweeps)
    outline, path, sketch = _measure_form(t_ms, x, y, starts, strokes)
    measures = measure_capture(capture, is_timed=is_timed)
    series, histogram, abruptness = b"", b"", 0.0
    if is_timed:
        functions, counts, push = _measure_motion(t_ms, x, y, starts, float(tick_ms), sweeps)
        series, histogram = functions.tobytes(), counts.tobytes()
        abruptness = abruptness_of(push, measures[JOLT] or 0.0)
    else:
        features[NEEDS_TIME] = np.nan
    return Profile(
        capture=measures,
        is_coarse=tick_ms >= COARSE_MS,
        sweeps=sweeps,
        strokes=len(strokes),
        samples=len(x),
        series=series,
        histogram=histogram,
        outline=outline.tobytes(),
        features=features.tobytes(),
        path=path.tobytes(),
        sketch=sketch.tobytes(),
        is_untimed=not is_timed,
        abruptness=abruptness,
    )


# Passing arrays between Python and a kernel costs as much as most measures do, hence so few.
@kernel
def _measure_character(
    t_ms: Floats,
    x: Floats,
    y: Floats,
    starts: Indices,
    units_per_mm: float,
    least_size: float,
    is_timed: bool,
) -> tuple[Indices, float, float, NDArray[np.float32]]:
    """Give the strokes, the size, the sweeps and the features. A dot or a line has no strokes."""
    even_ms, even_x, even_y, _, even_starts = resampled(t_ms, x, y, starts)
    # A terminal's own points may be only corners, which say little of where the ink lies.
    ink_x, ink_y, ink_starts = (x, y, starts) if is_timed else (even_x, even_y, even_starts)
    length, breadth = character.extents(ink_x, ink_y)
    size = size_of(t_ms[-1], length, breadth)
    features = _as_float32(measure_2006(even_ms, even_x, even_y, even_starts, units_per_mm))
    strokes = character.strokes_without_dots(x, y, starts, length, breadth)
    sweeps = character.sweeps(even_x, even_y, even_starts, size)
    is_dot = size < least_size or not character.spans_units(x, y, size, character.LEAST_UNITS)
    is_dot = is_dot or (is_timed and character.is_tap(t_ms, x, y, starts, sweeps))
    if is_dot or not len(strokes) or character.is_jitter(t_ms, x, y, size, sweeps):
        return strokes[:0], size, 0.0, features
    written = strokes
    if not is_timed:
        written = character.strokes_without_dots(ink_x, ink_y, ink_starts, length, breadth)
    if not len(written) or character.is_straight(ink_x, ink_y, written, sweeps):
        return strokes[:0], size, 1.0, features
    return strokes, size, sweeps, features


@subroutine
def _as_float32(exact: Floats) -> NDArray[np.float32]:
    features = np.empty(len(exact), np.float32)
    for k in range(len(exact)):
        features[k] = min(max(exact[k], -_LARGEST), _LARGEST)
    return features


@kernel
def _measure_form(
    t_ms: Floats, x: Floats, y: Floats, starts: Indices, strokes: Indices
) -> tuple[Series, Bytes, Bytes]:
    """Give the outline, the path and the sketch."""
    path = path_of(t_ms, x, y)
    return outline_of(t_ms, x, y, strokes), path, sketch_of(path, t_ms, x, y, starts)


@kernel
def _measure_motion(
    t_ms: Floats, x: Floats, y: Floats, starts: Indices, tick_ms: float, sweeps: float
) -> tuple[Series, Histogram, float]:
    motion = follow_pen(t_ms, x, y, starts)
    push = hardest_push(t_ms, x, y, starts, tick_ms, sweeps)
    return live_series(motion), histogram_of(motion), push
