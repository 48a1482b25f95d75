"""Protocol J: junk and spoilt captures must not be accepted, and genuine signatures must."""

import numpy as np

from inkgate_core.evaluation.measures import pooled_rate
from inkgate_core.evaluation.protocols.results import Junk
from inkgate_core.evaluation.protocols.subjects import Subject, is_refused, with_at_least
from inkgate_core.profile import describe
from inkgate_core.synthetic import FAULTS, JUNK
from inkgate_core.synthetic.canvas import points_of, redraw, size_of, times_of
from inkgate_schemas.ink import Ink
from inkgate_schemas.reasons import Note

GOOD_FIRST = 6
TRIALS = 8
SPOILT = ("cut_short", "sparse", "second_finger", "palm", "jolt", "soft_knock")


def junk(subjects: list[Subject]) -> Junk:
    """Try junk as a first signature, and spoil the signatures that follow six good ones."""
    refused = [(sum(is_refused(step.verdict) for step in s.steps), s.genuine) for s in subjects]
    copies = [
        (sum(Note.COPY in step.verdict.notes for step in s.steps), s.genuine) for s in subjects
    ]
    worst_signer = max(count / total for count, total in refused)
    once_a_visit = pooled_rate([_once_a_visit(subject) for subject in subjects])
    subjects = with_at_least(subjects, genuine=GOOD_FIRST + 1)
    kinds = {
        kind: pooled_rate([_refused(subject, kind, seed) for seed, subject in enumerate(subjects)])
        for kind in (*JUNK, *SPOILT)
    }
    return Junk(kinds, pooled_rate(refused), once_a_visit, worst_signer, pooled_rate(copies))


def soft_knock(ink: Ink, rng: np.random.Generator) -> Ink:
    """Spoil a signature with a smooth knock.

    The pen swings out by 30% of the signature's size and back, smoothly, in 100 to 200 ms.
    """
    points, t_ms = points_of(ink), times_of(ink)
    peak_ms = t_ms[int(len(t_ms) * rng.uniform(0.2, 0.8))]
    phase = np.clip((t_ms - peak_ms) / rng.uniform(100, 200), -0.5, 0.5)
    throw = 0.3 * size_of(points) * np.exp(2j * np.pi * rng.random())
    return redraw(ink, points + throw * np.cos(np.pi * phase) ** 2)


_SPOILERS = JUNK | FAULTS | {"soft_knock": soft_knock}
SPOILT_IN_A_VISIT = [_SPOILERS[kind] for kind in SPOILT]


def _refused(subject: Subject, kind: str, seed: int) -> tuple[int, int]:
    rng = np.random.default_rng(seed)
    spoil, user = _SPOILERS[kind], subject.after(0 if kind in JUNK else GOOD_FIRST)
    trials = subject.signer.genuine[GOOD_FIRST : GOOD_FIRST + TRIALS]
    verdicts = [user.copy().sign(-1, describe(spoil(s.ink, rng)), s.session) for s in trials]
    return sum(map(is_refused, verdicts)), len(trials)


def _once_a_visit(subject: Subject) -> tuple[int, int]:
    user = subject.after(0)
    verdicts = [user.sign(n, subject.profiles[n], session=n) for n in range(subject.genuine)]
    return sum(map(is_refused, verdicts)), subject.genuine
