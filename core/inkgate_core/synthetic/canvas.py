"""Views any ink, real or synthetic, as arrays that junk and faults can be drawn on."""

from collections.abc import Callable
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from inkgate_core.synthetic.lognormal import Floats, Points
from inkgate_schemas.ink import Ink

Spoiler = Callable[[Ink, np.random.Generator], Ink]


def points_of(ink: Ink) -> Points:
    """Positions as complex numbers."""
    return np.asarray(np.array(ink.x) + 1j * np.array(ink.y), np.complex128)


def times_of(ink: Ink) -> Floats:
    """Milliseconds, at 100 Hz where the ink says nothing of time."""
    if ink.t is not None:
        return np.array(ink.t, float)
    return np.arange(len(ink.x)) * 1000.0 / (ink.sample_rate_hz or 100)


def strokes_of(ink: Ink) -> list[NDArray[np.int64]]:
    """The places of each stroke's samples."""
    return np.split(np.arange(len(ink.x)), np.flatnonzero(np.diff(ink.stroke)) + 1)


def size_of(points: Points) -> float:
    """The diagonal of the bounding box."""
    return float(np.hypot(np.ptp(points.real), np.ptp(points.imag))) or 1.0


def select(ink: Ink, indices: NDArray[np.intp]) -> Ink:
    """Keep these samples, each at its own time."""
    timed = ink.t is not None or ink.sample_rate_hz is not None
    return replace(
        ink,
        t=like(ink.t, times_of(ink)[indices]) if timed else None,
        x=np.array(ink.x)[indices].tolist(),
        y=np.array(ink.y)[indices].tolist(),
        stroke=np.array(ink.stroke)[indices].tolist(),
        pressure=None if ink.pressure is None else np.array(ink.pressure)[indices].tolist(),
    )


def redraw(ink: Ink, points: Points) -> Ink:
    """Move each sample, keeping all else."""
    return replace(ink, x=like(ink.x, points.real), y=like(ink.y, points.imag))


def like(column: list[float] | None, values: NDArray[Any]) -> list[float]:
    """Round to whole numbers if the device that sent this column does."""
    whole = column is not None and all(float(value).is_integer() for value in column[:8])
    return list((np.rint(values).astype(np.int64) if whole else values).tolist())
