"""Finds the highest threshold that keeps requests to sign again within a budget."""

from bisect import bisect_right
from collections import defaultdict
from dataclasses import replace
from functools import cache
from statistics import mode

import msgspec

from inkgate_core.corpus import Corpus, Signer
from inkgate_core.evaluation.measures import pooled_rate
from inkgate_core.evaluation.protocols.discard import THRESHOLDS
from inkgate_core.evaluation.protocols.results import Budget, Returns
from inkgate_core.evaluation.protocols.returns import first_tries_refused, returns
from inkgate_core.evaluation.protocols.subjects import Subject, UnsupportedError, is_refused
from inkgate_core.policy import Policy
from inkgate_core.profile import describe
from inkgate_core.quality.model import Model
from inkgate_core.training.calibration import LEAST_REQUESTS, DeviceResult
from inkgate_schemas.reasons import Reason

_ALL_THRESHOLDS = range(1, 101)
_UNUSABLE = (Reason.EMPTY, Reason.TOO_LONG)


class _Refusals:
    """The tries that each threshold refuses. The gate runs for each, as it also changes the pools.

    The tries are the first ones of return visits, because signatures of one sitting are more alike
    than a customer's real ones. In a corpus without return visits they are all genuine signatures.
    """

    def __init__(self, subjects: list[Subject]) -> None:
        self._subjects = subjects
        self.of_return_visits = any(map(first_tries_refused, subjects))
        self.counts = cache(self._counts)
        self.tries = sum(total for _, total in self.counts(subjects[0].policy.threshold))

    def share(self, threshold: int) -> float:
        return sum(refused for refused, _ in self.counts(threshold)) / self.tries

    def threshold_for(self, share: float) -> int | None:
        if self.tries * share < LEAST_REQUESTS:
            raise UnsupportedError(
                f"a budget of {100 * share:g}% needs {LEAST_REQUESTS / share:.0f} tries, and the"
                f" corpus has {self.tries}"
            )
        return bisect_right(_ALL_THRESHOLDS, share, key=self.share) or None

    def _counts(self, threshold: int) -> list[tuple[int, int]]:
        refusals_of = first_tries_refused if self.of_return_visits else _signatures_refused
        policy = msgspec.structs.replace(self._subjects[0].policy, threshold=threshold)
        refusals = (refusals_of(replace(subject, policy=policy)) for subject in self._subjects)
        return [(sum(refused), len(refused)) for refused in refusals if refused]


def threshold_for_budget(subjects: list[Subject], share: float) -> Budget:
    """Find the threshold by bisection, and give the requests at it and at several others."""
    if subjects[0].model.device(None).threshold:
        raise UnsupportedError("--devices already sets the threshold")
    refusals = _Refusals(subjects)
    found = refusals.threshold_for(share)
    shown = {*THRESHOLDS, subjects[0].policy.threshold, found or 1, (found or 0) + 1}
    requests = {own: pooled_rate(refusals.counts(own)) for own in _ALL_THRESHOLDS if own in shown}
    return Budget(share, refusals.of_return_visits, found, requests)


def returns_at(subjects: list[Subject], budget: Budget | None) -> Returns:
    """Run protocol R at the threshold that a budget allows."""
    if not (budget and budget.threshold):
        raise UnsupportedError("no threshold was found for the budget")
    policy = msgspec.structs.replace(subjects[0].policy, threshold=budget.threshold)
    return returns([replace(subject, policy=policy) for subject in subjects])


def calibrate_corpus(
    corpus: Corpus, policy: Policy, model: Model, share: float
) -> list[DeviceResult]:
    """Find each device model's threshold as `evaluate` does. A signer goes with their usual one."""
    policy = msgspec.structs.replace(policy, shadow=False)
    by_device: defaultdict[str, list[Subject]] = defaultdict(list)
    for signer in corpus.signers:
        described = [(one, describe(one.ink)) for one in signer.genuine]
        if usable := [(one, own) for one, own in described if own.fault not in _UNUSABLE]:
            genuine, profiles = [one for one, _ in usable], [own for _, own in usable]
            device_model = mode(one.labels.text("device_model") or "" for one in genuine)
            subject = Subject(Signer(signer.id, genuine), profiles, {}, policy, model)
            by_device[device_model].append(subject)
    results = []
    for device_model, subjects in by_device.items():
        refusals = _Refusals(subjects)
        try:
            found = refusals.threshold_for(share)
        except UnsupportedError:
            found = None
        asked, faults = refusals.share(policy.threshold), refusals.share(1)
        then = refusals.share(found) if found else None
        results.append(DeviceResult(device_model, refusals.tries, asked, faults, found, then))
    return sorted(results, key=lambda result: (-result.faults, -result.first_tries))


def _signatures_refused(subject: Subject) -> list[bool]:
    return [is_refused(step.verdict) for step in subject.steps]
