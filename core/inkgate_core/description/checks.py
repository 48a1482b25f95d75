"""The capture checks, as one table. Profiles, device files and verdicts all follow from it.

To add a check, add its entry, and raise PROFILE_VERSION.
"""

from collections.abc import Callable
from typing import NamedTuple

from inkgate_core.description import fidelity
from inkgate_core.trace import Floats, Indices
from inkgate_schemas.reasons import Reason

_FEW_SAMPLES_A_SWEEP = 5.0
_MAX_STRAY = 0.1


class Capture(NamedTuple):
    """The device's own samples, and what is known of them before any check."""

    t_ms: Floats
    x: Floats
    y: Floats
    starts: Indices
    strokes: Indices  # Those that are no dots.
    size: float
    tick_ms: float
    sweeps: float


class Check(NamedTuple):
    """A capture has the fault `reason` if its `measure` is over the limit.

    A device file can change the limit, under the name `setting`. A check that `needs_time` is not
    assessed on untimed ink.
    """

    name: str
    reason: Reason
    measure: Callable[[Capture], float]
    setting: str
    limit: float
    needs_time: bool


def _step_ms(ink: Capture) -> float:
    # Pauses lengthen the mean interval, and a coarse clock the tick. A low rate does both, and
    # matters less the more samples a slow hand leaves in each sweep.
    step_ms = min(fidelity.mean_step_ms(ink.t_ms, ink.starts), ink.tick_ms)
    return step_ms * min(1.0, _FEW_SAMPLES_A_SWEEP * ink.sweeps / len(ink.x))


def _gap_share(ink: Capture) -> float:
    return fidelity.gap_share(ink.t_ms, ink.x, ink.y, ink.starts, ink.size)


def _jump(ink: Capture) -> float:
    return fidelity.worst_jump(ink.t_ms, ink.x, ink.y, ink.starts) / ink.size


def _dots(ink: Capture) -> float:
    return _MAX_STRAY * fidelity.excess_of_dots(ink.x, ink.y, ink.starts, ink.strokes)


def _jolt(ink: Capture) -> float:
    return fidelity.worst_jolt(ink.t_ms, ink.x, ink.y, ink.starts, ink.size)


# Causes come before the faults that they can mimic.
CHECKS = (
    Check("rate", Reason.LOW_SAMPLE_RATE, _step_ms, "max_step_ms", 58.0, needs_time=True),
    Check("gaps", Reason.GAPS, _gap_share, "max_gap_share", 0.3, needs_time=True),
    Check("jump", Reason.STRAY_TOUCH, _jump, "max_stray", _MAX_STRAY, needs_time=True),
    Check("dots", Reason.STRAY_TOUCH, _dots, "max_stray", _MAX_STRAY, needs_time=False),
    Check("jolt", Reason.JOLT, _jolt, "max_jolt", 0.04, needs_time=True),
)
JOLT = [check.name for check in CHECKS].index("jolt")
CAPTURE_FAULTS = frozenset(check.reason for check in CHECKS)

Measures = tuple[float | None, ...]
"""A capture's measure for each of CHECKS, or None where it was not assessed."""


def measure_capture(capture: Capture, *, is_timed: bool) -> Measures:
    """Take every measure that the ink allows."""
    return tuple([c.measure(capture) if is_timed or not c.needs_time else None for c in CHECKS])
