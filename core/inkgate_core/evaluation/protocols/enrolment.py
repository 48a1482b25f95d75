"""Protocol E: how often a triplet enrols, and how well it verifies the signatures that follow."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import msgspec
import numpy as np

from inkgate_core.comparison.verifier import verify
from inkgate_core.evaluation.enrolment_check import enrolment_limit, farthest_pair, runs_of_three
from inkgate_core.evaluation.measures import Estimate, bootstrap, equal_error_rate, pooled_rate
from inkgate_core.evaluation.protocols.results import Enrolled
from inkgate_core.evaluation.protocols.subjects import Subject, with_at_least
from inkgate_core.trace import Floats

CHECKPOINTS = (5, 8, 11, 14, 17)
FOLLOWING = 3
BASELINE = "first three"
GATE = "the gate"

Chooser = Callable[[int], tuple[int, ...]]
"""Gives the triplet after so many signatures."""


class _Trial(NamedTuple):
    """The outcome of enrolling one signer from one triplet, and of verifying later signatures."""

    triplets: list[tuple[int, ...]]
    failed: list[bool]
    genuine: Floats
    forged: Floats


def enrolment(subjects: list[Subject]) -> list[Enrolled]:
    """Set the gate's triplet beside the first three, the last three and the paper's lowest COV."""
    subjects = with_at_least(subjects, genuine=CHECKPOINTS[0] + FOLLOWING, forgeries=1)
    paper = msgspec.structs.replace(subjects[0].policy, strategy="method1-lowest-all")
    choosers: dict[str, list[Chooser]] = {
        BASELINE: [lambda count: (0, 1, 2)] * len(subjects),
        "last three": [lambda count: tuple(range(count - 3, count))] * len(subjects),
        "the gate, lowest COV": [partial(_live, replace(s, policy=paper)) for s in subjects],
        "the gate, without COV": [partial(_live, _without_features(s)) for s in subjects],
        GATE: [partial(_live, s) for s in subjects],
    }
    results = []
    for judge in subjects[0].judges:
        limit = enrolment_limit([runs_of_three(s.judges[judge], s.genuine) for s in subjects])
        trials = {
            name: [_trial(s, judge, limit, one) for s, one in zip(subjects, own, strict=True)]
            for name, own in choosers.items()
        }
        results += [
            Enrolled(
                judge=judge,
                triplet=name,
                failures=bootstrap(own, _failures),
                eer=bootstrap(own, _eer),
                failures_ratio=_ratio(own, trials[BASELINE], _failures),
                eer_ratio=_ratio(own, trials[BASELINE], _eer),
                same_as_gate=_agreement(own, trials[GATE]),
            )
            for name, own in trials.items()
        ]
    return results


def _live(subject: Subject, count: int) -> tuple[int, ...]:
    return subject.steps[count - 1].triplet


def _without_features(subject: Subject) -> Subject:
    """Give every signature the same features, so that all triplets have the same COV."""
    same = max((profile.features for profile in subject.profiles), key=len)
    return replace(
        subject, profiles=[msgspec.structs.replace(p, features=same) for p in subject.profiles]
    )


def _agreement(own: list[_Trial], others: list[_Trial]) -> Estimate:
    pairs = [
        list(zip(a.triplets, b.triplets, strict=True)) for a, b in zip(own, others, strict=True)
    ]
    return pooled_rate([(sum(a == b for a, b in signer), len(signer)) for signer in pairs])


def _trial(subject: Subject, judge: str, limit: float, chooser: Chooser) -> _Trial:
    """Enrol from a triplet, and verify the signatures that follow.

    A triplet that fails to enrol still verifies, so that failing cannot improve the EER.
    """
    matrix = subject.judges[judge]
    triplets, failed, genuine, forged = [], [], [np.empty(0)], [np.empty(0)]
    for count in CHECKPOINTS:
        if count + FOLLOWING > subject.genuine:
            break
        triplet = chooser(count)
        triplets.append(triplet)
        failed.append(not triplet or farthest_pair(matrix, triplet) > limit)
        if triplet:
            distances = verify(matrix, np.arange(len(matrix)), np.array(triplet))
            genuine.append(distances[count : count + FOLLOWING])
            forged.append(distances[subject.genuine :])
    return _Trial(triplets, failed, np.concatenate(genuine), np.concatenate(forged))


def _failures(trials: list[_Trial]) -> float:
    return sum(sum(trial.failed) for trial in trials) / sum(len(trial.failed) for trial in trials)


def _eer(trials: list[_Trial]) -> float:
    return equal_error_rate(
        genuine=np.concatenate([trial.genuine for trial in trials]),
        forged=np.concatenate([trial.forged for trial in trials]),
    )


def _ratio(
    own: list[_Trial], baseline: list[_Trial], measure: Callable[[list[_Trial]], float]
) -> Estimate:
    def ratio(places: list[int]) -> float:
        below = measure([baseline[place] for place in places])
        return measure([own[place] for place in places]) / below if below else np.nan

    return bootstrap(range(len(own)), ratio)
