"""Finds the highest threshold that keeps requests to sign again within a budget."""

from bisect import bisect_right
from dataclasses import replace
from functools import cache

import msgspec

from inkgate_core.evaluation.measures import Estimate, pooled_rate
from inkgate_core.evaluation.protocols.discard import THRESHOLDS
from inkgate_core.evaluation.protocols.results import Budget
from inkgate_core.evaluation.protocols.returns import first_tries_refused
from inkgate_core.evaluation.protocols.subjects import Subject, UnsupportedError, is_refused
from inkgate_core.training.calibration import LEAST_REQUESTS

_ALL_THRESHOLDS = range(1, 101)


def threshold_for_budget(subjects: list[Subject], share: float) -> Budget:
    """Search by bisection, and run the gate at each step, as a threshold also changes the pools.

    The budget is a share of returning customers' first tries. In a corpus without return visits
    it is a share of all genuine signatures.
    """
    policy = subjects[0].policy
    if subjects[0].model.device(None).threshold:
        raise UnsupportedError("--devices already sets the threshold")
    has_returns = any(map(first_tries_refused, subjects))
    refusals_of = first_tries_refused if has_returns else _signatures_refused

    @cache
    def counts(threshold: int) -> list[tuple[int, int]]:
        own = msgspec.structs.replace(policy, threshold=threshold)
        refusals = (refusals_of(replace(subject, policy=own)) for subject in subjects)
        return [(sum(refused), len(refused)) for refused in refusals if refused]

    tries = sum(total for _, total in counts(policy.threshold))
    if tries * share < LEAST_REQUESTS:
        raise UnsupportedError(
            f"a budget of {100 * share:g}% needs {LEAST_REQUESTS / share:.0f} tries, and the corpus"
            f" has {tries}"
        )

    def asked(threshold: int) -> float:
        return sum(refused for refused, _ in counts(threshold)) / tries

    found = bisect_right(_ALL_THRESHOLDS, share, key=asked)
    shown = {*THRESHOLDS, policy.threshold, found, found + 1}.intersection(_ALL_THRESHOLDS)
    requests: dict[int, Estimate] = {own: pooled_rate(counts(own)) for own in sorted(shown)}
    return Budget(share, has_returns, found or None, requests)


def _signatures_refused(subject: Subject) -> list[bool]:
    return [is_refused(step.verdict) for step in subject.steps]
