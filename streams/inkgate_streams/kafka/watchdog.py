"""A worker's health checks and gauges."""

import asyncio
import time
from collections import Counter

from inkgate_streams.kafka.group import Group
from inkgate_streams.metrics import Metrics

_LOOK_EVERY_S = 0.25
_BROKER_SILENCE_S = 5


class Watchdog:
    """The source of a worker's health checks and gauges.

    It inspects the replicas from the event loop, and the metrics thread reads what it last saw.
    """

    def __init__(self, metrics: Metrics, stuck_after_s: float) -> None:
        self._metrics = metrics
        self._stuck_after_s = stuck_after_s
        self._looked_at: float | None = None
        self._faults: list[str] = []
        self._delays = ["starting, or waiting for the broker"]
        metrics.healthy.set_function(lambda: not self.health())

    def health(self) -> list[str]:
        """Name what is stuck. Waiting for the broker at the start is no fault."""
        if self._looked_at and self._looked_at < time.monotonic() - self._stuck_after_s:
            return ["the worker is stuck"]
        return self._faults

    def readiness(self) -> list[str]:
        """Name whatever keeps this worker from answering signatures, or from taking over, now."""
        return self.health() + self._delays

    async def watch(self, group: Group) -> None:
        """Keep looking, until cancelled."""
        while True:
            self._look(group)
            await asyncio.sleep(_LOOK_EVERY_S)

    def _look(self, group: Group) -> None:
        self._looked_at = now = time.monotonic()
        if group.share is None:
            return
        faults, lag = [], 0
        # A rolling restart must not stop the next worker while this one could not replace it.
        warming = [number for number in group.share.standby if not group.is_warm(number)]
        delays = [f"partition {number} is warming" for number in {*warming, *group.share.promised}]
        states = Counter(standby=len(group.share.standby) - len(warming), warming=len(warming))
        for number in group.share.active:
            replica = group.replicas.get(number)
            inputs = replica.inputs if replica else None
            states["active" if inputs else "recovering"] += 1
            lag += inputs.lag if inputs else 0
            if inputs is None:
                delays.append(f"partition {number} is recovering")
            elif inputs.probed_at < now - _BROKER_SILENCE_S:
                delays.append(f"partition {number} cannot reach the broker")
            if replica and (replica.busy_since or now) < now - self._stuck_after_s:
                faults.append(f"partition {number} is stuck")
            if replica and (replica.failing_since or now) < now - self._stuck_after_s:
                faults.append(f"partition {number} keeps failing")
        self._faults, self._delays = faults, delays
        self._metrics.lag.set(lag)
        for state in ("active", "recovering", "standby", "warming"):
            self._metrics.partitions.labels(state).set(states[state])
