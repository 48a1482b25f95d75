"""The gateway's link to a gate in its own process."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from pathlib import Path

from prometheus_client import CollectorRegistry

from inkgate_core.policy import Policy
from inkgate_core.quality.model import Model
from inkgate_schemas import topics
from inkgate_schemas.events import Command, PenSamples
from inkgate_schemas.results import Result
from inkgate_streams.clients.awaited import AwaitedResults
from inkgate_streams.clock import Machine
from inkgate_streams.embedded import EmbeddedGate
from inkgate_streams.gateway.data_folder import open_data_folder
from inkgate_streams.gateway.link import unconfirmed
from inkgate_streams.gateway.outputs.from_store import StoreReader
from inkgate_streams.gateway.outputs.kept import KeptOutputs
from inkgate_streams.gateway.outputs.pages import Stream
from inkgate_streams.gateway.problems import ProblemError
from inkgate_streams.metrics import Metrics
from inkgate_streams.settings import Lifetimes
from inkgate_streams.stages.records import Fact
from inkgate_streams.stages.state import MemoryStore
from inkgate_streams.store import DiskStore
from inkgate_streams.warm_up import warm_up

_TICK_S = 1


class _StoppedError(Exception):
    """The gate stopped while an event was waiting, or was being written."""


class EmbeddedLink:
    """A link that runs the gate on the event loop.

    Requests that arrive while it works form the next batch, and share one write to the disk.
    """

    def __init__(self, gate: EmbeddedGate, kept: KeptOutputs) -> None:
        self._gate = gate
        self._readers = {stream: StoreReader(kept, stream) for stream in Stream}
        self._results = AwaitedResults()
        self._waiting: list[PenSamples | Command] = []
        self._has_work = asyncio.Event()
        self._has_stopped = False
        gate.advance()  # Input that a restore has brought goes before any request.

    async def ask(self, event: PenSamples | Command, timeout_s: float) -> Result:
        """Return an event's result, which comes with the write that stores it."""
        if self._has_stopped:
            raise ProblemError(503, "The gate has stopped")
        with self._results.expect(event) as result:
            self._waiting.append(event)
            self._has_work.set()
            try:
                return await result
            except _StoppedError:
                raise unconfirmed(event, "The gate has stopped") from None

    def outputs(self, stream: Stream) -> StoreReader:
        """Give the reader of the feed, or of the verdicts."""
        return self._readers[stream]

    async def run(self) -> None:
        """Judge waiting events, run the gate's timers, and purge erased ink from the files."""
        tasks = [asyncio.create_task(work) for work in (self._judge(), self._tick(), self._purge())]
        try:
            await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()
            self._has_stopped = True
            self._results.fail(_StoppedError())

    def problems(self) -> list[str]:
        """Say whether the gate has stopped, as it does when the disk refuses a write."""
        return ["The gate has stopped"] if self._has_stopped else []

    async def _judge(self) -> None:
        while True:
            await self._has_work.wait()
            self._has_work.clear()
            events, self._waiting = self._waiting, []
            for sent in self._gate.send(events):
                if sent.topic is topics.RESULTS and sent.value:
                    self._results.deliver(sent.value)
            self._results.fail(ProblemError(500, "The gate could not handle this request"))
            self._wake_readers()

    async def _tick(self) -> None:
        while True:
            await asyncio.sleep(_TICK_S)
            if self._gate.advance():
                self._wake_readers()

    def _wake_readers(self) -> None:
        for reader in self._readers.values():
            reader.notify()

    async def _purge(self) -> None:
        while isinstance(store := self._gate.store, DiskStore):
            await asyncio.sleep(_TICK_S)
            if store.needs_purge:
                await asyncio.to_thread(store.purge)


@asynccontextmanager
async def embedded_link(
    policy: Policy,
    model: Model,
    lifetimes: Lifetimes,
    folder: Path | None,
    registry: CollectorRegistry | None,
) -> AsyncIterator[EmbeddedLink]:
    """Open the gate, with its kernels compiled so that the first customer does not wait."""
    metrics = Metrics(registry)

    def observe(facts: list[Fact]) -> None:
        metrics.count(facts, time.time_ns() // 10**6)
        metrics.pause_expiry(0, bool(gate.clock and gate.clock.is_expiry_paused))

    with open_data_folder(folder) if folder else nullcontext(MemoryStore()) as store:
        warm_up(policy)
        kept = KeptOutputs(store, policy)
        gate = EmbeddedGate(
            policy,
            model,
            lifetimes,
            store=store,
            observer=observe,
            machine=Machine(),
            keep_outputs=kept.keep,
        )
        yield EmbeddedLink(gate, kept)
