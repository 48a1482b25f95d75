"""Thresholds for a budget of requests, found from the verdicts of real traffic alone."""

from collections import Counter, defaultdict
from typing import NamedTuple

from inkgate_schemas.events import Decision, Verdict
from inkgate_schemas.reasons import NO_ATTEMPT, Note, Reason

# A threshold is set only from enough tries that about this many lie within the budget.
LEAST_REQUESTS = 5


class DeviceResult(NamedTuple):
    """A device model's first tries, with the shares asked again.

    `faults` is the share that is asked again whatever the threshold. `threshold` is the highest
    that keeps within the budget, and is None if there are too few tries to tell.
    """

    device_model: str
    first_tries: int
    asked: float
    faults: float
    threshold: int | None
    asked_at_threshold: float | None


class Asked(NamedTuple):
    """How many of a till's or a customer's signatures were not accepted, and the usual reason."""

    name: str
    asked: int
    signatures: int
    reason: Reason


class Calibration:
    """Counts verdicts as they come, and keeps none of them."""

    def __init__(self) -> None:
        # A score of 0 stands for a fault.
        self._scores: defaultdict[str, Counter[int]] = defaultdict(Counter)
        self._asked: Counter[str] = Counter()
        self.tills, self.customers = Tally(), Tally()
        self.models: set[str] = set()

    def add(self, verdict: Verdict) -> None:
        """Count one verdict. In shadow mode, it counts by the decision that was withheld."""
        if Reason.INTERNAL in verdict.reasons or NO_ATTEMPT.intersection(verdict.reasons):
            return
        is_asked = (verdict.shadow_decision or verdict.decision) is not Decision.ACCEPT
        reason = next(iter(verdict.reasons), Reason.LOW_QUALITY) if is_asked else None
        self.tills.add(verdict.device_id, reason)
        self.customers.add(verdict.user_id, reason)
        if verdict.attempt == 1 and Note.COPY not in verdict.notes:
            device_model = verdict.device_model or ""
            is_fault = reason is not None and reason is not Reason.LOW_QUALITY
            self._scores[device_model][0 if is_fault else verdict.score or 0] += 1
            self._asked[device_model] += is_asked
            self.models.add(verdict.model)

    def devices(self, budget: float) -> list[DeviceResult]:
        """Give each device model's result, the busiest first."""
        results = [self._device(name, budget) for name in self._scores]
        return sorted(results, key=lambda result: (-result.first_tries, result.device_model))

    def _device(self, name: str, budget: float) -> DeviceResult:
        scores = self._scores[name]
        tries = scores.total()
        asked, faults = self._asked[name] / tries, scores[0] / tries
        if tries * budget < LEAST_REQUESTS:
            return DeviceResult(name, tries, asked, faults, None, None)
        threshold, below = 1, scores[0]
        while threshold < 100 and below + scores[threshold] <= max(budget * tries, scores[0]):
            below += scores[threshold]
            threshold += 1
        return DeviceResult(name, tries, asked, faults, threshold, below / tries)


class Tally:
    """Counts signatures and requests by till or by customer."""

    def __init__(self) -> None:
        self._signatures: Counter[str] = Counter()
        self._reasons: defaultdict[str, Counter[Reason]] = defaultdict(Counter)

    def add(self, name: str, reason: Reason | None) -> None:
        self._signatures[name] += 1
        if reason:
            self._reasons[name][reason] += 1

    def asked_most(self, count: int) -> list[Asked]:
        """List those with the most requests, and among equals those with the higher share."""
        rows = [
            Asked(name, reasons.total(), self._signatures[name], reasons.most_common(1)[0][0])
            for name, reasons in self._reasons.items()
        ]
        return sorted(rows, key=lambda row: (-row.asked, row.signatures, row.name))[:count]
