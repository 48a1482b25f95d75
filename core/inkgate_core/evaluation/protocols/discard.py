"""Protocol D, and what else follows from utility: the choice of threshold and its prediction."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import msgspec
import numpy as np

from inkgate_core.evaluation.measures import (
    DiscardCurve,
    Estimate,
    bootstrap,
    error_versus_discard,
    pooled_rate,
)
from inkgate_core.evaluation.protocols.results import Discard, Threshold
from inkgate_core.evaluation.protocols.subjects import Subject, is_refused, with_at_least
from inkgate_core.trace import Floats, Indices
from inkgate_core.training.correlation import rank_correlation
from inkgate_core.training.targets import failure_shares, genuine_distances

# The fourth signature is the first that a triplet precedes.
FIRST_PROBE = 3
THRESHOLDS = (1, 26, 41, 51, 56, 61, 66)
_CURVE = np.arange(51) / 100


def discard(subjects: list[Subject]) -> list[Discard]:
    """Drop the signatures of lowest utility, and count the false rejects that go with them."""
    subjects = with_at_least(subjects, genuine=FIRST_PROBE + 1)
    results = []
    for judge in subjects[0].scorers:
        failures = _failures(subjects, judge)
        tables = [np.stack([_utilities(s), own]) for s, own in zip(subjects, failures, strict=True)]
        curve, best = _curve(tables), _curve([np.stack([-own, own]) for own in failures])
        results.append(
            Discard(
                judge=judge,
                fall_at_10=bootstrap(tables, lambda drawn: _curve(drawn).fall_at(0.1)),
                fall_at_20=bootstrap(tables, lambda drawn: _curve(drawn).fall_at(0.2)),
                best_fall_at_10=best.fall_at(0.1),
                partial_area=bootstrap(tables, lambda drawn: _curve(drawn).partial_area(0.2)),
                discarded=_CURVE.tolist(),
                errors=[curve.error_at(share) for share in _CURVE],
            )
        )
    return results


def thresholds(subjects: list[Subject], also: Iterable[int] = ()) -> list[Threshold]:
    """Run the gate at each threshold, as what it refuses also changes the pools."""
    subjects = with_at_least(subjects, genuine=FIRST_PROBE + 1)
    failures = {judge: _failures(subjects, judge) for judge in subjects[0].scorers}
    rows = []
    for threshold in sorted({*THRESHOLDS, *also, subjects[0].policy.threshold}):
        policy = msgspec.structs.replace(subjects[0].policy, threshold=threshold)
        refused = [
            np.array([is_refused(step.verdict) for step in replace(s, policy=policy).steps])
            for s in subjects
        ]
        avoided = {
            judge: pooled_rate(
                [(own @ r[FIRST_PROBE:], own.sum()) for own, r in zip(shares, refused, strict=True)]
            )
            for judge, shares in failures.items()
        }
        rows.append(
            Threshold(threshold, pooled_rate([(r.sum(), len(r)) for r in refused]), avoided)
        )
    return rows


def utility_correlation(subjects: list[Subject], bins: Sequence[Indices]) -> Estimate:
    """Rank predicted utility against the paper's overall bin, from the fourth signature on."""
    tables = [
        np.stack([_utilities(subject), own[FIRST_PROBE:]])
        for subject, own in zip(subjects, bins, strict=True)
    ]
    return bootstrap(tables, lambda drawn: rank_correlation(*np.hstack(drawn)))


def _failures(subjects: list[Subject], judge: str) -> list[Floats]:
    # Seeds that training does not use, so that it cannot have met the same triplets.
    return failure_shares(
        [
            genuine_distances(s.scorers[judge], s.genuine, seed)[FIRST_PROBE:]
            for seed, s in enumerate(subjects, 1_000_000)
        ]
    )


def _utilities(subject: Subject) -> Floats:
    return np.array([step.verdict.utility or 0.0 for step in subject.steps[FIRST_PROBE:]])


def _curve(tables: list[Floats]) -> DiscardCurve:
    quality, errors = np.hstack(tables)
    return error_versus_discard(quality=quality, errors=errors)
