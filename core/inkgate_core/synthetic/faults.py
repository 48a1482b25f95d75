"""What goes wrong in capturing a good signature. Each applies to real ink as to synthetic."""

import numpy as np
from msgspec.structs import replace

from inkgate_core.synthetic.canvas import Spoiler, like, points_of, redraw, select, size_of
from inkgate_core.synthetic.lognormal import Points
from inkgate_schemas.ink import Ink


def cut_short(ink: Ink, rng: np.random.Generator) -> Ink:
    """Keep only the first 40% of the samples."""
    return select(ink, np.arange(max(1, round(0.4 * len(ink.x)))))


def sparse(ink: Ink, rng: np.random.Generator) -> Ink:
    """Keep only every eighth sample."""
    return select(ink, np.arange(rng.integers(min(8, len(ink.x))), len(ink.x), 8))


def second_finger(ink: Ink, rng: np.random.Generator) -> Ink:
    """For a quarter of the signature or more, samples alternate with those of a resting finger."""
    points = points_of(ink)
    span = round(len(points) * rng.uniform(0.25, 1))
    start = rng.integers(len(points) - span + 1)
    rest = points.mean() + size_of(points) * rng.uniform(0.3, 0.8) * _any_direction(rng)
    taken = np.arange(start + 1, start + span, 2)
    points[taken] = rest + 0.002 * size_of(points) * _scatter(rng, len(taken))
    return redraw(ink, points)


def palm(ink: Ink, rng: np.random.Generator) -> Ink:
    """Between 4 and 12 stray samples from a palm that rests below and beside the writing."""
    points = points_of(ink)
    below = -1 if ink.y_axis == "up" else 1
    offset = complex(rng.uniform(0.2, 0.6), below * rng.uniform(0.5, 0.9))
    taken = rng.permutation(len(points))[: rng.integers(4, 13)]
    points[taken] = points.mean() + size_of(points) * (offset + 0.03 * _scatter(rng, len(taken)))
    return redraw(ink, points)


def jolt(ink: Ink, rng: np.random.Generator) -> Ink:
    """A knock throws the pen by 15-40% of the signature's size. It may come back, or not."""
    points = points_of(ink)
    since = np.maximum(np.arange(len(points)) - int(len(points) * rng.uniform(0.2, 0.8)), 0)
    thrown = np.minimum(since / rng.integers(1, 4), 1)
    if rng.random() < 0.5:
        thrown *= np.exp(-np.maximum(since - 3, 0) / rng.uniform(4, 20))
    throw = size_of(points) * rng.uniform(0.15, 0.4) * _any_direction(rng)
    return redraw(ink, points + thrown * throw)


def no_timing(ink: Ink, rng: np.random.Generator) -> Ink:
    """Neither times nor a sample rate."""
    return replace(ink, t=None, sample_rate_hz=None)


def shifted_copy(ink: Ink, rng: np.random.Generator) -> Ink:
    """Replay the same capture, later and elsewhere on the pad."""
    points = points_of(ink)
    moved = redraw(ink, points + np.round(0.1 * size_of(points) * _any_direction(rng)))
    if ink.t is None:
        return moved
    return replace(moved, t=like(ink.t, np.array(ink.t) + rng.integers(1_000, 1_000_000)))


FAULTS: dict[str, Spoiler] = {
    fault.__name__: fault
    for fault in (cut_short, sparse, second_finger, palm, jolt, no_timing, shifted_copy)
}


def _any_direction(rng: np.random.Generator) -> complex:
    return complex(np.exp(1j * rng.uniform(0, 2 * np.pi)))


def _scatter(rng: np.random.Generator, count: int) -> Points:
    return rng.standard_normal(count) + 1j * rng.standard_normal(count)
