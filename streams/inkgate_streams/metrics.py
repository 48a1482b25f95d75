"""The Prometheus metrics. Labels come from small fixed sets, whatever devices send."""

import re
from collections.abc import Iterable
from functools import cache
from typing import get_args

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    disable_created_metrics,
)

from inkgate_schemas.events import CommandName, DeadLetter, DeadLetterCode, Decision
from inkgate_schemas.reasons import Note, Reason
from inkgate_streams.stages.records import Fact, TripletChanged, VerdictSent

MAX_DEVICE_MODELS = 32

_MODEL_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9 ._+/-]{0,39}")
_SECONDS = (0.002, 0.005, 0.01, 0.015, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 600)
_NEVER_AWAITED = frozenset({Reason.UNFINISHED, Reason.ABANDONED})
_COVS = (25, 50, 75, 100, 125, 150, 200, 250, 300, 400, 600, 1000)


class Metrics:
    """One worker's metrics. Facts are counted after their commit, so none is counted twice."""

    def __init__(self, registry: CollectorRegistry | None = None) -> None:
        self.registry = registry = registry or CollectorRegistry()
        disable_created_metrics()  # type: ignore[no-untyped-call]
        ProcessCollector(registry=registry)
        self._models: set[str] = set()

        def counter(name: str, text: str, *labels: str) -> Counter:
            return Counter(name, text, labels, "inkgate", registry=registry)

        def gauge(name: str, text: str, *labels: str) -> Gauge:
            return Gauge(name, text, labels, "inkgate", registry=registry)

        def histogram(name: str, text: str, buckets: Iterable[float]) -> Histogram:
            return Histogram(name, text, (), "inkgate", buckets=[*buckets], registry=registry)

        # Looking a label up costs more than counting, so each look-up is cached.
        self._verdicts = cache(
            counter(
                "verdicts",
                "Verdicts; in shadow mode, by the decision that was withheld.",
                "decision",
                "device_model",
            ).labels
        )
        self._reasons = cache(
            counter(
                "reasons",
                "Verdicts other than accept, by their first reason.",
                "decision",
                "reason",
                "device_model",
            ).labels
        )
        self._notes = cache(
            counter("notes", "Notes on verdicts, such as copy.", "note", "device_model").labels
        )
        self._copies = counter("copies", "Replays of an earlier capture.")
        self._bins = cache(counter("bins", "Verdicts by bin, or none.", "bin").labels)
        self._admissions = cache(
            counter(
                "admissions", "Verdicts: admitted, held, held_untimed or kept_out.", "outcome"
            ).labels
        )
        self._second_tries = cache(
            counter("second_tries", "Verdicts that follow a first request.", "decision").labels
        )
        self._enrolments = cache(
            counter("enrolments", "Triplets: first, changed or withdrawn.", "change").labels
        )
        self._dead_letters = cache(counter("dead_letters", "Dead letters.", "code").labels)
        self._commands = cache(
            counter("commands", "Commands, and users who expire.", "command").labels
        )
        self._rerouted = counter("rerouted", "Records that arrived on the wrong partition.")
        self._scores = histogram("score", "Scores.", range(5, 101, 5))
        self._covs = histogram("triplet_cov", "Summed COV of each new triplet.", _COVS)
        self._latency = histogram(
            "verdict_latency_seconds",
            "From the broker storing a signature's last event to the commit of its verdict.",
            _SECONDS,
        )
        self._oversized = counter("oversized", "Signatures or outputs too large for a record.")
        self._internal = counter("internal_errors", "Records on which a stage kept raising.")
        self.records = counter("records", "Input records handled.")
        self.rebalances = counter("rebalances", "Assignments of partitions received.")
        self.restarts = counter("restarts", "Partitions restarted after a failure or a fence.")
        self.input_losses = counter("input_losses", "Times that unread input was found deleted.")
        self.lag = gauge("lag_records", "Records waiting in this worker's partitions.")
        self.partitions = gauge(
            "partitions", "Partitions: active, recovering, standby or warming.", "state"
        )
        self.healthy = gauge("healthy", "1 unless /healthz fails.")
        self._paused: set[int] = set()
        text = "1 while expiry waits, because the clock has leapt ahead."
        gauge("expiry_paused", text).set_function(lambda: bool(self._paused))
        self._start_at_zero()

    def pause_expiry(self, partition: int, is_paused: bool) -> None:
        """Note whether a partition's expiry is waiting."""
        (self._paused.add if is_paused else self._paused.discard)(partition)

    def count(self, facts: Iterable[Fact], sent_at_ms: int) -> None:
        """Count a batch's facts. `sent_at_ms` is when it was committed."""
        for fact in facts:
            if isinstance(fact, VerdictSent):
                self._count_verdict(fact, sent_at_ms)
            elif isinstance(fact, TripletChanged):
                self._count_triplet(fact)
            elif isinstance(fact, DeadLetter):
                self._dead_letters(fact.code).inc()
                self._internal.inc(fact.code == "internal")
            elif fact == "oversized":
                self._oversized.inc()
            elif fact == "reroute":
                self._rerouted.inc()
            else:
                self._commands(fact).inc()

    def _count_verdict(self, sent: VerdictSent, sent_at_ms: int) -> None:
        verdict = sent.verdict
        decision = verdict.shadow_decision or verdict.decision
        model = self._model_label(sent)
        self._verdicts(decision, model).inc()
        if decision is not Decision.ACCEPT and verdict.reasons:
            self._reasons(decision, verdict.reasons[0], model).inc()
        for note in verdict.notes:
            self._notes(note, model).inc()
            self._copies.inc(note is Note.COPY)
        self._bins(verdict.bin or "none").inc()
        outcome = "admitted" if verdict.admitted else "held" if verdict.held else "kept_out"
        if verdict.held and Note.UNTIMED in verdict.notes:
            outcome = "held_untimed"  # Form alone admits nothing, so this is no cause for alarm.
        self._admissions(outcome).inc()
        if verdict.attempt == 2:
            self._second_tries(decision).inc()
        if verdict.score is not None:
            self._scores.observe(verdict.score)
        if Reason.INTERNAL in verdict.reasons:
            self._internal.inc()
        if _NEVER_AWAITED.isdisjoint(verdict.reasons):
            self._latency.observe(max(0, sent_at_ms - sent.received_at_ms) / 1000)

    def _count_triplet(self, change: TripletChanged) -> None:
        if change.cov is None:
            self._enrolments("withdrawn").inc()
        else:
            self._enrolments("changed" if change.had_triplet else "first").inc()
            self._covs.observe(change.cov)

    def _model_label(self, sent: VerdictSent) -> str:
        """Keep the first few plain model names that do not give away a user or a device."""
        model = sent.verdict.device_model
        if not model:
            return "unknown"
        if model in self._models:
            return model
        ids = (sent.verdict.user_id, sent.verdict.device_id)
        if (
            len(self._models) >= MAX_DEVICE_MODELS
            or not _MODEL_NAME.fullmatch(model)
            or any(id_ == model or (len(id_) > 2 and id_.lower() in model.lower()) for id_ in ids)
        ):
            return "other"
        self._models.add(model)
        return model

    def _start_at_zero(self) -> None:
        """Create the fixed series, as Prometheus sees no rise in one that is born at 1."""
        for series, values in (
            (self._bins, (1, 2, 3, 4, "none")),
            (self._admissions, ("admitted", "held", "held_untimed", "kept_out")),
            (self._second_tries, Decision),
            (self._enrolments, ("first", "changed", "withdrawn")),
            (self._dead_letters, get_args(DeadLetterCode)),
            (self._commands, (*get_args(CommandName), "expire")),
        ):
            for value in values:
                series(value)
