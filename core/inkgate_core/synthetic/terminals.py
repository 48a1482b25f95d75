"""What payment terminals keep of a signature: whole pixels, with no time and no rate.

Each function takes timed ink, and the size of a pixel in its units.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from msgspec.structs import replace

from inkgate_core.synthetic.canvas import points_of, select, strokes_of
from inkgate_core.synthetic.harmless import SCREEN_RATE_HZ, at_rate, in_pixels, moves_over
from inkgate_core.synthetic.lognormal import Points
from inkgate_schemas.ink import Ink

_STEP_PX = 3
_TOLERANCE_PX = 1


def on_a_clock(ink: Ink, pixel: float) -> Ink:
    """Keep a point at each tick of a 60 Hz clock."""
    return without_time(in_pixels(at_rate(ink, SCREEN_RATE_HZ), pixel))


def after_each_move(ink: Ink, pixel: float) -> Ink:
    """Keep a point whenever the pen has moved 3 pixels."""
    return without_time(moves_over(in_pixels(ink, pixel), _STEP_PX - 1e-9))


def corners_only(ink: Ink, pixel: float, tolerance_px: float = _TOLERANCE_PX) -> Ink:
    """Keep the points that the Douglas-Peucker algorithm does."""
    ink = in_pixels(ink, pixel)
    points = points_of(ink)
    corners = partial(_corners, points, tolerance_px)
    kept = {k for own in strokes_of(ink) for k in corners(own[0], own[-1])}
    return without_time(select(ink, np.array(sorted(kept))))


def at_even_steps(ink: Ink, pixel: float, step_px: float = _STEP_PX) -> Ink:
    """Put a point at every 3 pixels along each stroke, and at its end."""
    ink = in_pixels(ink, pixel)
    points, strokes = points_of(ink), []
    for own in strokes_of(ink):
        lengths = np.append(0, np.abs(np.diff(points[own])).cumsum())
        even = np.append(np.arange(0, lengths[-1], step_px), lengths[-1])
        strokes.append(np.interp(even, lengths, points[own]).round())
    drawn = np.concatenate(strokes)
    stroke: list[float] = [number for number, own in enumerate(strokes) for _ in own]
    return Ink(x=drawn.real.tolist(), y=drawn.imag.tolist(), stroke=stroke, y_axis=ink.y_axis)


TERMINALS: dict[str, Callable[[Ink, float], Ink]] = {
    kind.__name__: kind for kind in (on_a_clock, after_each_move, corners_only, at_even_steps)
}


def without_time(ink: Ink) -> Ink:
    """Keep only the points and the lifts."""
    return replace(ink, t=None, sample_rate_hz=None, pressure=None)


def _corners(points: Points, tolerance: float, first: int, last: int) -> list[int]:
    run, chord = points[first : last + 1] - points[first], points[last] - points[first]
    along = np.clip((run * chord.conjugate()).real / (abs(chord) ** 2 or 1), 0, 1)
    gaps = np.abs(run - along * chord)
    if gaps.max() <= tolerance:
        return [first, last]
    corner = first + int(gaps.argmax())
    return _corners(points, tolerance, first, corner) + _corners(points, tolerance, corner, last)
