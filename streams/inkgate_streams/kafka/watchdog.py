"""Keeps an eye on a worker's agents, for the health checks and the gauges."""

import asyncio
import contextlib
import time

from aiokafka import errors

from inkgate_streams.kafka.transport import FoldingApp
from inkgate_streams.metrics import Metrics

_LOOK_EVERY_S = 0.5
_BROKER_SILENCE_S = 5


class Watchdog:
    """Its checks are called from the metrics thread, so they only read."""

    def __init__(self, metrics: Metrics, stuck_after_s: float) -> None:
        self._metrics = metrics
        self._stuck_after_s = stuck_after_s
        self._heard_at: dict[FoldingApp, float] = {}
        self._looked_at: float | None = None

    def health(self) -> list[str]:
        """Name the agents that are stuck. Waiting for the broker at the start is no fault."""
        return [f"{app.table.stage.name} is stuck" for app in [*self._heard_at] if self._stuck(app)]

    def readiness(self) -> list[str]:
        """Name whatever keeps this worker from answering signatures now."""
        problems = self.health() if self._heard_at else ["starting, or waiting for the broker"]
        for app, heard_at in [*self._heard_at.items()]:
            name = app.table.stage.name
            if app.rebalancing or not app.rebalancing_count:
                problems.append(f"{name} is waiting for its partitions")
            elif app.table.recovering:
                problems.append(f"{name} is recovering {app.table.recovering} partitions")
            elif time.monotonic() - heard_at > _BROKER_SILENCE_S:
                problems.append(f"{name} cannot reach the broker")
        return problems

    async def watch(self, apps: list[FoldingApp]) -> None:
        """Run until cancelled, or until Faust has crashed an app."""
        self._heard_at = dict.fromkeys(apps, 0.0)
        for app in apps:
            self._declare_gauges(app)
        await asyncio.gather(self._look(apps), *map(self._probe, apps))

    async def _look(self, apps: list[FoldingApp]) -> None:
        while True:
            self._looked_at = time.monotonic()
            for app in apps:
                if app.crash_reason:
                    raise app.crash_reason
            await asyncio.sleep(_LOOK_EVERY_S)

    async def _probe(self, app: FoldingApp) -> None:
        lag = self._metrics.lag.labels(app.table.stage.name)
        while True:
            with contextlib.suppress(errors.KafkaError):
                lag.set(await app.table.intake.probe())
                self._heard_at[app] = time.monotonic()
            await asyncio.sleep(_LOOK_EVERY_S)

    def _stuck(self, app: FoldingApp) -> bool:
        """Either a step does not end, or the whole loop has stopped turning."""
        limit = time.monotonic() - self._stuck_after_s
        return any(t is not None and t < limit for t in (app.table.busy_since, self._looked_at))

    def _declare_gauges(self, app: FoldingApp) -> None:
        table, name = app.table, app.table.stage.name
        partitions = self._metrics.partitions
        partitions.labels(name, "active").set_function(lambda: len(table.intake.shards))
        partitions.labels(name, "recovering").set_function(lambda: table.recovering)
        self._metrics.healthy.labels(name).set_function(lambda: not self._stuck(app))
