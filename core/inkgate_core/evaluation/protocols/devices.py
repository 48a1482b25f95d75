"""Protocol V: the same signatures from other devices must get the same verdicts."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import msgspec
import numpy as np

from inkgate_core.evaluation.measures import pooled_rate
from inkgate_core.evaluation.protocols.results import DeviceChange
from inkgate_core.evaluation.protocols.subjects import Subject, with_at_least
from inkgate_core.profile import describe
from inkgate_core.synthetic.harmless import SCREEN_WIDTH_PX, at_rate, in_pixels
from inkgate_schemas.ink import Ink


def devices(subjects: list[Subject]) -> list[DeviceChange]:
    """Stream each signer again from each other device, and compare verdict with verdict."""
    subjects = with_at_least(subjects, genuine=1)
    inks = [specimen.ink for subject in subjects for specimen in subject.signer.genuine]
    pixel = float(np.median([np.ptp(ink.x) for ink in inks])) / SCREEN_WIDTH_PX or 1.0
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


def _agreement(name: str, change: Callable[[Ink], Ink], subjects: list[Subject]) -> DeviceChange:
    close, same = [], []
    for subject in subjects:
        profiles = [describe(change(specimen.ink)) for specimen in subject.signer.genuine]
        steps = zip(subject.steps, replace(subject, profiles=profiles).steps, strict=True)
        pairs = [(before.verdict, after.verdict) for before, after in steps]
        close.append((sum(abs((a.score or 0) - (b.score or 0)) <= 1 for a, b in pairs), len(pairs)))
        same.append((sum(a.decision is b.decision for a, b in pairs), len(pairs)))
    return DeviceChange(name, pooled_rate(close), pooled_rate(same))
