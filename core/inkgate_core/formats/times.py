"""Times as files write them: numbers in some unit, or ISO 8601 text."""

from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import pairwise

import numpy as np

from inkgate_core.formats.headings import MS
from inkgate_core.formats.hints import HintedError
from inkgate_schemas.errors import InkgateError
from inkgate_schemas.limits import MAX_DURATION_MS

COUNTER_WRAP_MS = 2**16
# Pads report between 2 and 4,000 samples a second.
PLAUSIBLE_STEP_MS = (0.25, 500)
LEAST_STEPS_TO_JUDGE = 10


def moment_ms(text: str, subject: str) -> float:
    """Read an ISO 8601 date and time, or a time of day. `subject` names it in the error."""
    try:
        moment = datetime.fromisoformat(text if "-" in text else f"1970-01-01T{text}")
    except ValueError:
        raise InkgateError(f"{subject} is neither a number nor an ISO 8601 time") from None
    return round(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1000, 3)


def in_milliseconds(t: list[float], unit: str | None, starts: Sequence[bool] | None) -> list[float]:
    """Convert times from their unit. Without one, check that they can be milliseconds."""
    if unit:
        return [value * MS.get(unit, 1) for value in t]
    check_milliseconds(t, starts[1:] if starts else None)
    return t


def on_one_clock(t: list[float], starts: Sequence[bool], began: list[float]) -> list[float]:
    """Add each stroke's start to times that count from it. Any other times are left as they are.

    The starts' unit is not stated, so it is the smallest in which no strokes overlap.
    """
    firsts = [at for at, start in enumerate(starts) if start]
    strokes = [t[a:b] for a, b in pairwise([*firsts, len(t)])]
    if len(strokes) != len(began) or all(a[0] < b[0] >= a[-1] for a, b in pairwise(strokes)):
        return t
    for size_ms in sorted(set(MS.values())):
        moved = [
            [(start - began[0]) * size_ms + value for value in stroke]
            for start, stroke in zip(began, strokes, strict=True)
        ]
        if all(0 <= b[0] - a[-1] < MAX_DURATION_MS for a, b in pairwise(moved)):
            return [value for stroke in moved for value in stroke]
    return t


@np.errstate(all="ignore")  # Values out of range are refused later, by name.
def check_milliseconds(t: Sequence[float], lifted: Sequence[bool] | None) -> None:
    """Refuse times whose steps are those of no pad. `lifted` marks the steps between strokes."""
    times = np.fromiter(t, float, len(t))
    steps = times[1:] - times[:-1]
    if lifted is not None:
        steps = steps[~np.frombuffer(bytes(lifted), bool)]
    advancing = steps[steps > 0]
    if len(steps) <= LEAST_STEPS_TO_JUDGE or not len(advancing):
        return
    advancing.sort()
    shortest, longest = PLAUSIBLE_STEP_MS
    # Samples that share a timestamp share its step.
    usual = advancing[len(advancing) // 2] * len(advancing) / len(steps)
    if advancing.sum() / len(steps) < shortest or usual > longest:
        raise HintedError(
            "the times do not look like milliseconds: name their unit, as in `t_s`",
            ", or give --time-unit",
        )
