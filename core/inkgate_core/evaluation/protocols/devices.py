"""Protocol V: the same signatures from other devices must get the same verdicts."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import msgspec
import numpy as np

from inkgate_core.evaluation.measures import pooled_rate
from inkgate_core.evaluation.protocols.results import Device
from inkgate_core.evaluation.protocols.subjects import Subject, with_at_least
from inkgate_core.profile import describe
from inkgate_core.trace import repair
from inkgate_schemas.ink import Ink

# The width of the corpus's median signature on a small screen.
WIDTH_PIXELS = 300


def devices(subjects: list[Subject]) -> list[Device]:
    """Stream each signer again from each other device, and compare verdict with verdict."""
    subjects = with_at_least(subjects, genuine=1)
    inks = [specimen.ink for subject in subjects for specimen in subject.signer.genuine]
    pixel = float(np.median([np.ptp(ink.x) for ink in inks])) / WIDTH_PIXELS or 1.0
    changes: dict[str, Callable[[Ink], Ink]] = {
        "other units, origin and y direction": reframed,
        "60 Hz": partial(at_rate, rate_hz=60),
        "200 Hz": partial(at_rate, rate_hz=200),
        "whole pixels of unknown size": partial(in_pixels, pixel=pixel),
    }
    return [_agreement(name, change, subjects) for name, change in changes.items()]


def reframed(ink: Ink) -> Ink:
    """Give the ink in units 0.37 times as many, from another corner."""
    return msgspec.structs.replace(
        ink,
        x=[0.37 * x - 1234.5 for x in ink.x],
        y=[9876.5 - 0.37 * y for y in ink.y],
        y_axis="down" if ink.y_axis == "up" else "up",
        units_per_mm=ink.units_per_mm and 0.37 * ink.units_per_mm,
    )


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
    return msgspec.structs.replace(ink, x=x, y=y, units_per_mm=None)


def _agreement(name: str, change: Callable[[Ink], Ink], subjects: list[Subject]) -> Device:
    close, same = [], []
    for subject in subjects:
        profiles = [describe(change(specimen.ink)) for specimen in subject.signer.genuine]
        steps = zip(subject.steps, replace(subject, profiles=profiles).steps, strict=True)
        pairs = [(before.judgement, after.judgement) for before, after in steps]
        close.append((sum(abs((a.score or 0) - (b.score or 0)) <= 1 for a, b in pairs), len(pairs)))
        same.append((sum(a.decision is b.decision for a, b in pairs), len(pairs)))
    return Device(name, pooled_rate(close), pooled_rate(same))
