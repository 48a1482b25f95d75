"""Finds where the pen was lifted: from events, from pen states, from pressure or from time."""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import groupby, pairwise
from typing import Any, TypeVar

import numpy as np

from inkgate_core.formats.columns import Values, pressed
from inkgate_core.formats.times import COUNTER_WRAP_MS

Key = TypeVar("Key")

EVENT_WORDS = {
    "down": "down start started begin began press pressed",
    "move": "move moved moving drag dragged stationary rawupdate",
    "up": "up end ended release released lift cancel canceled cancelled",
    "tap": "tap",
    "hover": "hover hovermove hoverenter hoverexit enter leave over out",
}
EVENTS = {word: event for event, words in EVENT_WORDS.items() for word in words.split()}
EVENT_SOURCE = re.compile(
    r"^(?:motionevent|action|pointtype|pointer|mouse|touch(?:es)?|pen|stylus|stroke)+"
)
# The constants of Android's MotionEvent.
ANDROID_EVENTS = {"0": "down", "1": "up", "2": "move", "3": "up"} | dict.fromkeys(
    ["7", "9", "10"], "hover"
)
MAX_COLUMNS_TRIED = 3
# A sensor at rest reads under this share of a firm stroke, the 90th percentile of pressure.
RESTING_PRESSURE = 0.05
BROKEN_PRESSURE = 2**31
# An unmarked lift takes this many of the device's usual intervals, or more.
LIFT_INTERVALS = 3
# Places that stand for a pen lift. No pad reaches these, but ink may run through the doubtful ones.
MARKERS = {(0xFFFF, 0xFFFF), (0, 0xFFFF), (0xFFFF, 0), (-10_000, -10_000)}
DOUBTFUL_MARKERS = ((0, 0), (-1, -1))
LARGEST_SHORT = 2**15 - 1


def event_of(word: object) -> str | None:
    """Read `ACTION_DOWN`, `pointermove`, `touchend` and the like as a key of `EVENT_WORDS`."""
    if not isinstance(word, str) or len(word) > 40 or not word[:1].isalpha():
        return None
    return EVENTS.get(EVENT_SOURCE.sub("", re.sub(r"[\W_]", "", word.casefold())))


def find_events(
    first_row: Mapping[Key, object], column: Callable[[Key], Iterable[object]]
) -> Key | None:
    """Find the column that holds events, whatever it is called."""
    likely = [key for key, word in first_row.items() if event_of(word)]
    for key in likely[:MAX_COLUMNS_TRIED]:
        words = {"move" if word in (None, "") else str(word) for word in column(key)}
        # One word throughout, such as `up`, is a label.
        if len(words) > 1 and all(map(event_of, words)):
            return key
    return None


def follow_events(events: Sequence[str | None]) -> tuple[list[bool], list[bool]]:
    """Return contact and stroke starts. A stroke runs from `down` to `up`, both included."""
    contact, starts = [], []
    if "tap" in events:
        events = _without_taps(events)
    # Some logs mark only the ends of strokes. In the others, a move after `up` is in the air.
    marks_starts = "down" in events
    touching = False
    for event in events:
        start = event == "down" or (event == "move" and not touching and not marks_starts)
        touching = touching or start
        starts.append(start)
        contact.append(touching and event != "hover")
        touching = touching and event != "up"
    return contact, starts


def _without_taps(events: Sequence[str | None]) -> list[str | None]:
    """Flutter's `signature` calls both ends of a stroke `tap`, and may leave out the last."""
    plain: list[str | None] = []
    for event, following in pairwise([*events, None]):
        ends = plain[-1:] in (["down"], ["move"]) and following != "move"
        plain.append(event if event != "tap" else "up" if ends else "down")
    return plain


def find_markers(
    x: Sequence[float | None], y: Sequence[float | None], *, doubtful: bool
) -> list[bool] | None:
    """Tell which points only mark a pen lift, or return None if none does."""
    suspects = [*MARKERS, *DOUBTFUL_MARKERS, *_odd_corners(x, y)] if doubtful else MARKERS
    xs = set(x)
    if not (suspects := [marker for marker in suspects if marker[0] in xs]):
        return None
    points = list(zip(x, y, strict=True))
    markers = {m for m in suspects if m in points and (m in MARKERS or _stands_apart(m, points))}
    return [point in markers for point in points] if markers else None


def _odd_corners(x: Sequence[Any], y: Sequence[Any]) -> list[tuple[Any, Any]]:
    """Find an app's own marker, such as (9999, 9999): a corner that recurs, or that is far out."""
    if not x or None in x or None in y:
        return []
    low, high = (min(x), min(y)), (max(x), max(y))
    corners = [low] * (low[0] == low[1] or max(low) <= 0) + [high] * (high[0] == high[1])
    path = [point for point, _ in groupby(zip(x, y, strict=True))] if corners else []
    return [c for c in corners if path.count(c) > 1 or abs(c[0]) >= LARGEST_SHORT]


def _stands_apart(marker: tuple[Any, Any], points: list[tuple[Any, Any]]) -> bool:
    """Whether the pen, as a rule, jumps to this place and away again."""
    path = [point for point, _ in groupby(points) if None not in point and point not in MARKERS]
    steps = sorted(math.dist(a, b) for a, b in pairwise(path) if marker not in (a, b))
    jumps = sorted(
        min(math.dist(marker, other) for other in path[max(at - 1, 0) : at + 2] if other != marker)
        for at, point in enumerate(path)
        if point == marker and steps
    )
    return bool(jumps) and jumps[len(jumps) // 2] > 2 * steps[len(steps) * 3 // 4]


def zero_opens_strokes(pressure: Values, x: Values, y: Values) -> bool:
    """Whether a pressure of 0 is no hover but a stroke's first sample, as on signotec's pads."""
    zeros = [at for at, force in enumerate(pressure) if force == 0]
    if zeros[:1] != [0] or zeros[-1] + 1 == len(x) or any(b - a == 1 for a, b in pairwise(zeros)):
        return False

    def step(at: int) -> float:
        return math.hypot(x[at + 1] - x[at], y[at + 1] - y[at])

    return 2 * sum(2 * step(at) < step(at - 1) for at in zeros[1:]) >= len(zeros) - 1


def above_rest(pressure: Values) -> list[bool] | None:
    """Tell contact from pressure, unless the device reports none at all.

    Zero is in the air. So is a run of faint readings, where the sensor does not rest at zero.
    """
    sound = sorted(force for force in pressure if 0 < force < BROKEN_PRESSURE)
    if not sound:
        return None
    floor = RESTING_PRESSURE * sound[len(sound) * 9 // 10]
    if 2 * pressure.count(0) >= sum(0 <= force < floor for force in pressure):
        return pressed(pressure)
    contact: list[bool] = []
    for faint, run in groupby(pressure, key=lambda force: 0 <= force < floor):
        forces = list(run)
        contact += [not faint or (len(forces) == 1 and forces[0] > 0)] * len(forces)
    return contact


@np.errstate(all="ignore")  # Values out of range are refused later, by name.
def starts_after_gaps(t: Values, x: Values, y: Values) -> list[bool]:
    """Start a stroke where samples stop for a while and resume elsewhere."""
    steps_ms = np.diff(np.array(t, float))
    steps_ms[steps_ms < -COUNTER_WRAP_MS / 2] += COUNTER_WRAP_MS
    advancing = np.sort(steps_ms[steps_ms > 0])
    if not len(advancing):
        return [False] * len(t)
    # The upper quartile, because some devices deliver their samples in bursts.
    usual_ms = advancing[len(advancing) * 3 // 4]
    moves = np.hypot(np.diff(np.array(x, float)), np.diff(np.array(y, float)))
    lifted = (steps_ms >= LIFT_INTERVALS * usual_ms) & (moves > np.sort(moves)[len(moves) // 2])
    return [False, *lifted.tolist()]


def marks_a_lift(contact: Sequence[bool] | None, starts: Sequence[bool] | None) -> bool:
    """Whether these marks make more than one stroke."""
    landings = sum(now and not before for before, now in pairwise([False, *(contact or ())]))
    return landings > 1 or sum(starts or ()) > 1
