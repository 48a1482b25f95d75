"""What people draw instead of signing. Each takes its device, place and size from a signature."""

from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from inkgate_core.synthetic.canvas import Spoiler, like, points_of, size_of, times_of
from inkgate_core.synthetic.lognormal import Floats
from inkgate_schemas.ink import Ink


def dot(ink: Ink, rng: np.random.Generator) -> Ink:
    """A tap, or a pen that rests for up to half a second."""
    progress = _progress(ink, rng.uniform(1, 500))
    return _drawn(ink, rng, progress * rng.uniform(0, 0.01) * _heading(rng.uniform(0, 2 * np.pi)))


def line(ink: Ink, rng: np.random.Generator) -> Ink:
    """One stroke, straight or slightly bowed, and mostly level."""
    progress = _progress(ink, rng.uniform(200, 1500))
    bow = rng.normal(0, 0.04) * np.sin(np.pi * progress)
    return _drawn(
        ink, rng, (progress + 1j * bow) * rng.uniform(0.3, 1) * _heading(rng.normal(0, 0.4))
    )


def loop(ink: Ink, rng: np.random.Generator) -> Ink:
    """One circle or oval, a little open or a little overdrawn."""
    progress = _progress(ink, rng.uniform(350, 1500))
    angle = (
        rng.uniform(0, 2 * np.pi) + rng.choice((-2, 2)) * np.pi * rng.uniform(0.9, 1.2) * progress
    )
    oval = np.cos(angle) + 1j * rng.uniform(0.45, 1) * np.sin(angle) + rng.normal(0, 0.2) * progress
    return _drawn(ink, rng, oval * rng.uniform(0.1, 0.35) * _heading(rng.normal(0, 0.5)))


def tick(ink: Ink, rng: np.random.Generator) -> Ink:
    """A short stroke down and a long one up, without a lift."""
    down = _progress(ink, rng.uniform(100, 350)) * rng.uniform(0.25, 0.5)
    up = _progress(ink, rng.uniform(150, 500))
    first = down * _heading(rng.normal(-1.0, 0.2))
    shape = np.concatenate((first, first[-1] + up * _heading(rng.normal(0.9, 0.2))))
    return _drawn(ink, rng, (shape if ink.y_axis == "up" else shape.conj()) * rng.uniform(0.2, 0.6))


JUNK: dict[str, Spoiler] = {"dot": dot, "line": line, "loop": loop, "tick": tick}


def _heading(angle: float) -> complex:
    return complex(np.cos(angle), np.sin(angle))


def _period_ms(ink: Ink) -> float:
    steps = np.diff(times_of(ink)[:50])
    return float(np.median(steps[steps > 0])) if (steps > 0).any() else 10.0


def _progress(ink: Ink, duration_ms: float) -> Floats:
    """From 0 to 1 with the least jerk, as a hand moves between two rests."""
    s = np.linspace(0, 1, int(duration_ms / _period_ms(ink)) + 1)
    return s**3 * (10 - 15 * s + 6 * s * s)


def _drawn(ink: Ink, rng: np.random.Generator, shape: NDArray[Any]) -> Ink:
    """Draw one stroke, given in units of the signature's size, with a slightly unsteady hand."""
    points, count = points_of(ink), len(shape)
    wander = 0.0004 * (rng.standard_normal(count) + 1j * rng.standard_normal(count)).cumsum()
    moved = points.mean() + size_of(points) * (shape - shape.mean() + wander)
    t = times_of(ink)[0] + np.arange(count) * _period_ms(ink)
    pressure = None
    if ink.pressure is not None:
        swell = np.sin(np.linspace(0.15, np.pi - 0.15, count)) ** 0.4
        pressure = like(ink.pressure, float(np.median(ink.pressure)) * swell)
    return replace(
        ink,
        t=None if ink.t is None else like(ink.t, t),
        x=like(ink.x, moved.real),
        y=like(ink.y, moved.imag),
        stroke=[0] * count,
        pressure=pressure,
    )
