"""Thresholds for a budget of requests, found from the verdicts of real traffic alone."""

import math
from collections import Counter, defaultdict
from datetime import datetime, timedelta
from typing import NamedTuple

from inkgate_schemas.events import Decision, Verdict
from inkgate_schemas.reasons import NO_ATTEMPT, Note, Reason

# A threshold is set only from enough tries that about this many lie within the budget.
LEAST_REQUESTS = 5
# Up to this fidelity, a check of the capture is over its limit, even if that was excused.
FAULTY_FIDELITY = 50
# A customer who signs again within this time has not come back, but is still there.
SITTING = timedelta(minutes=10)


class DeviceResult(NamedTuple):
    """A device model's first tries, with the shares asked again.

    `faults` is the share that is asked again whatever the threshold. `threshold` is the highest
    that keeps within the budget, and is None if there are too few tries to tell. `faulty` is the
    share of all its captures that are faulty, with those that were excused as a habit.
    """

    device_model: str
    first_tries: int
    asked: float
    faults: float
    threshold: int | None
    asked_at_threshold: float | None
    faulty: float | None = None


class Asked(NamedTuple):
    """How many of a till's or a customer's signatures were not accepted, and the usual reason.

    `faulty` counts the captures with a fault, with those that were excused as a habit.
    """

    name: str
    asked: int
    signatures: int
    reason: Reason | None
    faulty: int


class Calibration:
    """Counts verdicts as they come, and keeps none of them."""

    def __init__(self) -> None:
        # A score of 0 stands for a fault.
        self._scores: defaultdict[str, Counter[int]] = defaultdict(Counter)
        self._asked: Counter[str] = Counter()
        self._last_seen: dict[str, datetime] = {}
        self._in_sittings = 0
        self._device_models, self.tills, self.customers = Tally(), Tally(), Tally()
        self.models: set[str] = set()

    def add(self, verdict: Verdict) -> None:
        """Count one verdict. In shadow mode, it counts by the decision that was withheld."""
        if Reason.INTERNAL in verdict.reasons or NO_ATTEMPT.intersection(verdict.reasons):
            return
        is_asked = (verdict.shadow_decision or verdict.decision) is not Decision.ACCEPT
        reason = next(iter(verdict.reasons), Reason.LOW_QUALITY) if is_asked else None
        is_faulty = (verdict.components.get("fidelity") or 100) <= FAULTY_FIDELITY
        device_model = verdict.device_model or ""
        self._device_models.add(device_model, reason, is_faulty)
        self.tills.add(verdict.device_id, reason, is_faulty)
        self.customers.add(verdict.user_id, reason, is_faulty)
        if verdict.attempt == 1 and Note.COPY not in verdict.notes:
            is_fault = reason is not None and reason is not Reason.LOW_QUALITY
            self._scores[device_model][0 if is_fault else verdict.score or 0] += 1
            self._asked[device_model] += is_asked
            self.models.add(verdict.model)
            if now := verdict.received_at:
                before = self._last_seen.get(verdict.user_id)
                self._in_sittings += before is not None and abs(now - before) < SITTING
                self._last_seen[verdict.user_id] = now

    @property
    def is_from_sittings(self) -> bool:
        """Whether most tries directly followed the customer's last, as in a replayed corpus."""
        return 2 * self._in_sittings > sum(scores.total() for scores in self._scores.values())

    def devices(self, budget: float) -> list[DeviceResult]:
        """Give each device model's result: the most troubled first, and then the busiest."""
        results = [self._device(name, budget) for name in self._scores]
        trouble = self._device_models.trouble
        return sorted(
            results, key=lambda r: (-trouble(r.device_model), -r.first_tries, r.device_model)
        )

    def _device(self, name: str, budget: float) -> DeviceResult:
        scores = self._scores[name]
        tries = scores.total()
        asked, faults = self._asked[name] / tries, scores[0] / tries
        row = self._device_models.row(name)
        faulty = row.faulty / row.signatures
        if tries * budget < LEAST_REQUESTS:
            return DeviceResult(name, tries, asked, faults, None, None, faulty)
        threshold, below = 1, scores[0]
        while threshold < 100 and below + scores[threshold] <= max(budget * tries, scores[0]):
            below += scores[threshold]
            threshold += 1
        return DeviceResult(name, tries, asked, faults, threshold, below / tries, faulty)


class Tally:
    """Counts signatures, requests and faulty captures by device model, by till or by customer."""

    def __init__(self) -> None:
        self._signatures: Counter[str] = Counter()
        self._faulty: Counter[str] = Counter()
        self._troubled: Counter[str] = Counter()
        self._reasons: defaultdict[str, Counter[Reason]] = defaultdict(Counter)

    def add(self, name: str, reason: Reason | None, is_faulty: bool) -> None:
        self._signatures[name] += 1
        if reason or is_faulty:
            self._troubled[name] += 1
            self._faulty[name] += is_faulty
            self._reasons[name].update([reason] if reason else [])

    def trouble(self, name: str) -> float:
        """Give the least share of signatures that are refused or faulty, with 95% confidence.

        This is Wilson's lower bound. By it a quiet pad that is broken ranks above a busy one that
        is sound, and one bad signature of one does not.
        """
        count, total, z = self._troubled[name], self._signatures[name], 1.96
        margin = z * math.sqrt(count * (total - count) / total + z * z / 4)
        return (count + z * z / 2 - margin) / (total + z * z) if count else 0

    def row(self, name: str) -> Asked:
        reasons = self._reasons.get(name, Counter())
        usual = max(reasons, key=reasons.__getitem__, default=None)
        return Asked(name, reasons.total(), self._signatures[name], usual, self._faulty[name])

    def most_troubled(self, count: int) -> list[Asked]:
        """List those whose signatures are most often refused or faulty."""
        names = sorted(self._troubled, key=lambda name: (-self.trouble(name), name))
        return [self.row(name) for name in names[:count]]

    def asked_most(self, count: int) -> list[Asked]:
        """List those with the most requests, and among equals those with the higher share."""
        rows = [row for row in map(self.row, self._troubled) if row.asked]
        return sorted(rows, key=lambda row: (-row.asked, row.signatures, row.name))[:count]
