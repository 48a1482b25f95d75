"""Protocol J: junk and spoilt captures must not be accepted, and genuine signatures must."""

import numpy as np

from inkgate_core.evaluation.measures import pooled_rate
from inkgate_core.evaluation.protocols.results import Junk
from inkgate_core.evaluation.protocols.subjects import Subject, is_refused, with_at_least
from inkgate_core.profile import describe
from inkgate_core.synthetic import FAULTS, JUNK

GOOD_FIRST = 6
TRIALS = 8
SPOILT = ("cut_short", "sparse", "second_finger", "palm", "jolt")


def junk(subjects: list[Subject]) -> Junk:
    """Try junk as a first signature, and spoil the signatures that follow six good ones."""
    genuine = pooled_rate(
        [(sum(is_refused(step.judgement) for step in s.steps), s.genuine) for s in subjects]
    )
    once_a_visit = pooled_rate([_once_a_visit(subject) for subject in subjects])
    subjects = with_at_least(subjects, genuine=GOOD_FIRST + 1)
    kinds = {
        kind: pooled_rate([_refused(subject, kind, seed) for seed, subject in enumerate(subjects)])
        for kind in (*JUNK, *SPOILT)
    }
    return Junk(kinds, genuine, once_a_visit)


def _refused(subject: Subject, kind: str, seed: int) -> tuple[int, int]:
    rng = np.random.default_rng(seed)
    spoil, user = (JUNK | FAULTS)[kind], subject.after(0 if kind in JUNK else GOOD_FIRST)
    trials = subject.signer.genuine[GOOD_FIRST : GOOD_FIRST + TRIALS]
    verdicts = [user.twin().sign(-1, describe(spoil(s.ink, rng)), s.session) for s in trials]
    return sum(map(is_refused, verdicts)), len(trials)


def _once_a_visit(subject: Subject) -> tuple[int, int]:
    user = subject.after(0)
    verdicts = [user.sign(n, subject.profiles[n], session=n) for n in range(subject.genuine)]
    return sum(map(is_refused, verdicts)), subject.genuine
