"""The embedded gate behind a gateway. Events that arrive together are committed together."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import msgspec

from inkgate_core.policy import Policy
from inkgate_core.quality.model import Model
from inkgate_core.quality.warm_up import warm_up
from inkgate_schemas import topics
from inkgate_schemas.events import Command, PenSamples, Verdict
from inkgate_schemas.results import JUDGE, BriefVerdict, Outcome, Result
from inkgate_streams.embedded import EmbeddedGate
from inkgate_streams.metrics import Metrics
from inkgate_streams.settings import Lifetimes


class EmbeddedLink:
    """Hands events to the gate."""

    def __init__(self, gate: EmbeddedGate) -> None:
        self._gate = gate

    async def ask(self, event: PenSamples | Command, timeout_s: float) -> Result | None:
        """Return an event's result."""
        for sent in self._gate.send([event], time.time_ns() // 10**6):
            if sent.topic is topics.QUALITY and isinstance(event, PenSamples):
                verdict = msgspec.json.decode(sent.value or b"", type=Verdict)
                return Result(
                    event_id=verdict.event_id,
                    command_id=event.request_id,
                    user_id=event.user_id,
                    command=JUDGE,
                    outcome=Outcome.APPLIED,
                    verdict=BriefVerdict(verdict.decision, next(iter(verdict.reasons), None), 1),
                )
        return None

    async def run(self) -> None:
        """Let time pass."""
        while True:
            await asyncio.sleep(1)
            self._gate.advance(time.time_ns() // 10**6)

    def problems(self) -> list[str]:
        """A gate that cannot store an event ends the process, so there is nothing to say."""
        return []


@asynccontextmanager
async def embedded_link(
    policy: Policy, model: Model, lifetimes: Lifetimes, folder: Path | None, metrics: Metrics | None
) -> AsyncIterator[EmbeddedLink]:
    """Open the gate, with its kernels compiled so that the first customer does not wait."""
    warm_up(policy)
    yield EmbeddedLink(EmbeddedGate(policy, model, lifetimes))
