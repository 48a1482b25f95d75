"""The pad's two ways to a gate: inside this process, or through a broker."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Protocol

import msgspec

from inkgate_schemas.events import Command, EnrolReady, PenSamples, Verdict
from inkgate_streams.clients import Connection, Till, Verifier
from inkgate_streams.embedded import EmbeddedGate
from inkgate_streams.stages.records import Outgoing

DEVICE_ID = "pad"
VERDICT_TIMEOUT_S = 4

# None withdraws the triplet.
Listener = Callable[[Verdict | EnrolReady | None], Awaitable[None]]


class Link(Protocol):
    """A gate, as one user sees it."""

    name: str

    async def send(self, event: PenSamples | Command, listener: Listener) -> None:
        """Hand over an event, and pass on the answers that it brings at once."""

    async def follow(self, user_id: str, listener: Listener) -> None:
        """Pass on all other answers, until cancelled."""


class EmbeddedLink:
    """The four stages in this process. Nothing is stored."""

    name = "embedded gate"

    def __init__(self, gate: EmbeddedGate) -> None:
        self._gate = gate

    async def send(self, event: PenSamples | Command, listener: Listener) -> None:
        await _pass_on(self._gate.send([event], _now_ms()), listener)

    async def follow(self, user_id: str, listener: Listener) -> None:
        while True:
            await asyncio.sleep(0.5)
            await _pass_on(self._gate.advance(_now_ms()), listener)


class BrokerLink:
    """A till's client for the verdicts, and a verifier's for the triplet."""

    def __init__(self, till: Till, verifier: Verifier, name: str) -> None:
        self.name = name
        self._till = till
        self._verifier = verifier

    async def send(self, event: PenSamples | Command, listener: Listener) -> None:
        if isinstance(event, Command):
            await (await self._till.sender.send(event))
        elif not event.last:
            await self._till.post(event)
        elif verdict := (await self._till.conclude(event, VERDICT_TIMEOUT_S)).verdict:
            await listener(verdict)

    async def follow(self, user_id: str, listener: Listener) -> None:
        async for update in self._verifier.updates():
            if update.user_id == user_id:
                await listener(update.event)


@asynccontextmanager
async def broker_link(connection: Connection) -> AsyncIterator[BrokerLink]:
    """Connect both clients."""
    async with Till(connection, DEVICE_ID) as till, Verifier(connection) as verifier:
        yield BrokerLink(till, verifier, f"broker {connection.broker}")


def _now_ms() -> int:
    return time.time_ns() // 10**6


async def _pass_on(records: list[Outgoing], listener: Listener) -> None:
    for record in records:
        if record.topic.event in (Verdict, EnrolReady):
            event = msgspec.json.decode(record.value or b"null", type=record.topic.event | None)
            await listener(event)
