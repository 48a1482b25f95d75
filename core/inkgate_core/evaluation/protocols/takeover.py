"""Protocol T: a triplet must follow its owner, and neither a forger nor a replayed capture."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from msgspec.structs import replace

from inkgate_core.evaluation.measures import Estimate, bootstrap, pooled_rate
from inkgate_core.evaluation.protocols.results import Takeover
from inkgate_core.evaluation.protocols.subjects import Subject, with_at_least
from inkgate_core.profile import Profile, describe
from inkgate_core.synthetic import FAULTS
from inkgate_core.synthetic.canvas import points_of, redraw, size_of, times_of
from inkgate_core.synthetic.harmless import at_rate
from inkgate_schemas.reasons import Note

GENUINE_FIRST = 8
# The standard deviation of the noise on a copy, as a share of its size.
_JITTER = 0.004


def takeover(subjects: list[Subject]) -> Takeover:
    """Count the signers taken over, stuck in their first session, or enrolled with a copy."""
    subjects = with_at_least(subjects, genuine=GENUINE_FIRST, forgeries=1)
    returning = [s for s in subjects if s.sessions[-1] != s.sessions[0]]
    odd, even = (
        count_of([reaches_triplet(s, s.profiles[s.genuine + first :: 2]) for s in subjects])
        for first in (0, 1)
    )
    return Takeover(
        signers=len(subjects),
        taken_over=odd,
        taken_over_by_even=even,
        stuck=count_of([_is_stuck(s) for s in returning]) if returning else None,
        stuck_unnoticed=count_of([_is_stuck_unnoticed(s) for s in returning])
        if returning
        else None,
        with_a_copy=count_of([reaches_triplet(s, _copies(s)) for s in subjects]),
        genuine_not_admitted=pooled_rate(
            [(sum(not step.verdict.admitted for step in s.steps), s.genuine) for s in subjects]
        ),
        triplet_changes=pooled_rate([_changes(s) for s in subjects]),
    )


def reaches_triplet(subject: Subject, intruders: Sequence[Profile]) -> bool:
    """Tell whether any of some signatures, sent after eight genuine ones, enters the triplet."""
    user = subject.after(GENUINE_FIRST)
    for number, profile in enumerate(intruders, subject.genuine):
        user.sign(number, profile, subject.sessions[-1] + 1)
        if number in user.triplet:
            return True
    return False


def _is_stuck(subject: Subject) -> bool:
    """Tell whether the triplet has failed to follow the signer into a later session.

    A signer with no triplet at all counts too.
    """
    return all(subject.sessions[n] == subject.sessions[0] for n in subject.steps[-1].triplet)


def _is_stuck_unnoticed(subject: Subject) -> bool:
    return _is_stuck(subject) and all(Note.DRIFTED not in s.verdict.notes for s in subject.steps)


def _changes(subject: Subject) -> tuple[int, int]:
    changed = [a.triplet != b.triplet for a, b in pairwise(subject.steps) if a.triplet]
    return sum(changed), len(changed)


def _copies(subject: Subject) -> list[Profile]:
    rng = np.random.default_rng(0)
    ink = FAULTS["shifted_copy"](subject.signer.genuine[GENUINE_FIRST - 1].ink, rng)
    points, t_ms = points_of(ink), times_of(ink)
    noise = _JITTER * size_of(points) * (rng.standard_normal((len(points), 2)) @ (1, 1j))
    slowed = replace(ink, t=(1.2 * t_ms).tolist())
    copies = (
        ink,
        redraw(ink, 0.5 * points),
        redraw(ink, points + noise),
        replace(ink, t=None, sample_rate_hz=100),
        at_rate(ink, 60),
        at_rate(slowed, 60),
    )
    return [describe(copy) for copy in copies]


def count_of(flags: list[bool]) -> Estimate:
    """Count the signers of whom something is true."""
    return bootstrap(flags, sum)
