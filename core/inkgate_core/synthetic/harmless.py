"""Changes that leave a signature as good as it was: habits of hands, screens and libraries.

Each takes ink in pixels, as `on_screen` gives it.
"""

import numpy as np
from msgspec.structs import replace

from inkgate_core.synthetic.canvas import (
    Spoiler,
    points_of,
    redraw,
    select,
    size_of,
    strokes_of,
    times_of,
)
from inkgate_core.trace import Indices, repair
from inkgate_schemas.ink import Ink

SCREEN_RATE_HZ = 60
SCREEN_WIDTH_PX = 300


def at_rate(ink: Ink, rate_hz: float) -> Ink:
    """Sample each stroke afresh, along straight lines between the samples that there are."""
    samples = repair(ink, with_pressure=False)
    strokes = np.split(samples.t_ms, samples.stroke_starts[1:])
    times = [np.arange(t_ms[0], t_ms[-1] + 1e-6, 1000 / rate_hz) for t_ms in strokes]
    t_ms = np.concatenate(times)
    return Ink(
        t=t_ms.tolist(),
        x=np.interp(t_ms, samples.t_ms, samples.x).tolist(),
        y=np.interp(t_ms, samples.t_ms, samples.y).tolist(),
        stroke=[stroke for stroke, own in enumerate(times) for _ in own],
        units_per_mm=ink.units_per_mm,
        y_axis="up",
    )


def in_pixels(ink: Ink, pixel: float) -> Ink:
    """Round to pixels of a size that the gate is not told."""
    x, y = ([round(value / pixel) for value in column] for column in (ink.x, ink.y))
    return replace(ink, x=x, y=y, units_per_mm=None)


def on_screen(ink: Ink) -> Ink:
    """Give the ink as a touch screen would: at 60 Hz, and 300 whole pixels across."""
    return in_pixels(at_rate(ink, SCREEN_RATE_HZ), pixel_of(ink))


def pixel_of(ink: Ink) -> float:
    """Give the size of a pixel, in the ink's units, on a screen that the ink just fills."""
    return float(max(np.ptp(ink.x), np.ptp(ink.y)) or 1.0) / SCREEN_WIDTH_PX


def repeated_point(ink: Ink, rng: np.random.Generator) -> Ink:
    """Each stroke ends with its third-last sample again, as in signature_pad 2."""
    return _kept(ink, [np.append(own, own[-3:-2]) for own in strokes_of(ink)])


def least_move(ink: Ink, rng: np.random.Generator) -> Ink:
    """No sample is reported within 5 pixels of the one before."""
    return moves_over(ink, 5)


def moves_over(ink: Ink, distance: float) -> Ink:
    """Keep each stroke's first sample, and those that lie further than this from the last kept."""
    points, kept = points_of(ink), []
    for first, *others in strokes_of(ink):
        kept.append(first)
        for sample in others:
            if abs(points[sample] - points[kept[-1]]) > distance:
                kept.append(sample)
    return select(ink, np.array(kept))


def touch_slop(ink: Ink, rng: np.random.Generator) -> Ink:
    """After touching down, nothing is reported until the finger has moved 15 pixels."""
    points, kept = points_of(ink), []
    for own in strokes_of(ink):
        has_left = np.logical_or.accumulate(np.abs(points[own] - points[own[0]]) > 15)
        kept += [own[:1], own[has_left]]
    return _kept(ink, kept)


def slow_terminal(ink: Ink, rng: np.random.Generator) -> Ink:
    """The device samples at 25 Hz."""
    return in_pixels(at_rate(ink, 25), 1)


def stall(ink: Ink, rng: np.random.Generator) -> Ink:
    """The program stalls for 100 to 300 ms, and stamps the samples that waited when it wakes."""
    t_ms = times_of(ink)
    start_ms = t_ms[_within_a_stroke(ink, rng)]
    end_ms = start_ms + rng.uniform(100, 300)
    waited = (start_ms < t_ms) & (t_ms < end_ms)
    t_ms[waited] = end_ms - 0.2 * np.arange(waited.sum(), 0, -1)
    return replace(ink, t=t_ms.tolist())


def coarse_clock(ink: Ink, rng: np.random.Generator) -> Ink:
    """The clock moves in steps of 100 ms, as in a browser that resists fingerprinting."""
    return replace(ink, t=((times_of(ink) + rng.uniform(0, 100)) // 100 * 100).tolist())


def turned(ink: Ink, rng: np.random.Generator) -> Ink:
    """The signature is written at any angle."""
    return redraw(ink, points_of(ink) * np.exp(2j * np.pi * rng.random()))


def slower(ink: Ink, rng: np.random.Generator) -> Ink:
    """The hand moves at a third of its pace."""
    return _at_pace(ink, 1 / 3)


def faster(ink: Ink, rng: np.random.Generator) -> Ink:
    """The hand moves at twice its pace."""
    return _at_pace(ink, 2)


def pause(ink: Ink, rng: np.random.Generator) -> Ink:
    """The pen rests on the pad for 0.3 to 1.5 s, within a stroke."""
    later = np.arange(len(ink.x)) > _within_a_stroke(ink, rng)
    return replace(ink, t=(times_of(ink) + rng.uniform(300, 1500) * later).tolist())


def dot_added(ink: Ink, rng: np.random.Generator) -> Ink:
    """A dot follows the signature, on the writing or near it."""
    points = points_of(ink)
    dot = rng.choice(points) + 0.2 * size_of(points) * np.exp(2j * np.pi * rng.random())
    return replace(
        ink,
        t=[*times_of(ink).tolist(), float(times_of(ink)[-1] + rng.uniform(100, 500))],
        x=[*ink.x, round(dot.real)],
        y=[*ink.y, round(dot.imag)],
        stroke=[*ink.stroke, max(ink.stroke) + 1],
        pressure=None,
    )


def dots_left_out(ink: Ink, rng: np.random.Generator) -> Ink:
    """Strokes of under 4% of the signature's size are missing."""
    points = points_of(ink)
    kept = [own for own in strokes_of(ink) if size_of(points[own]) >= 0.04 * size_of(points)]
    return _kept(ink, kept) if kept else ink


HARMLESS: dict[str, Spoiler] = {
    change.__name__: change
    for change in (
        *(repeated_point, least_move, touch_slop, slow_terminal, stall, coarse_clock),
        *(turned, slower, faster, pause, dot_added, dots_left_out),
    )
}


def _kept(ink: Ink, runs: list[Indices]) -> Ink:
    return select(ink, np.concatenate(runs))


def _within_a_stroke(ink: Ink, rng: np.random.Generator) -> int:
    """Choose a sample that its stroke goes on from, or the first if there is none."""
    samples = np.flatnonzero(np.diff(ink.stroke) == 0)
    return int(rng.choice(samples)) if len(samples) else 0


def _at_pace(ink: Ink, pace: float) -> Ink:
    retimed = replace(ink, t=(times_of(ink) / pace).tolist())
    return in_pixels(at_rate(retimed, SCREEN_RATE_HZ), 1)
