"""A verification service's client: follow triplets and signatures, and answer with commands."""

import asyncio
import contextlib
import time
from collections.abc import AsyncGenerator
from dataclasses import dataclass
from typing import NamedTuple, Self

from inkgate_schemas import topics
from inkgate_schemas.codec import Decoder
from inkgate_schemas.events import Command, EnrolReady, JudgedSignature
from inkgate_schemas.limits import MAX_RECORD_BYTES
from inkgate_schemas.results import Result
from inkgate_streams.clients.requester import Requester, open_requester
from inkgate_streams.clients.sender import open_sender
from inkgate_streams.clients.triplets import Triplets, version_of
from inkgate_streams.kafka.reading import Log, open_log
from inkgate_streams.settings import Connection

_ENROL_READY = Decoder(EnrolReady, MAX_RECORD_BYTES)
_JUDGED = Decoder(JudgedSignature, MAX_RECORD_BYTES)
# What one transaction wrote to two topics has reached a reader of both within this time.
_MAX_TOPIC_LAG_S = 30


@dataclass(frozen=True)
class Update:
    """A user's newest triplet. `event` is None if it is withdrawn: delete their template."""

    user_id: str
    version: int
    event: EnrolReady | None


class Pairing(NamedTuple):
    """A signature, and its user's triplet as it stood before it.

    `triplet` is None if they had none. It is None although `judged.triplet_version` is set if the
    triplet has since been withdrawn, or was replaced so long ago that the topic has lost it.
    """

    judged: JudgedSignature
    triplet: EnrolReady | None


class Verifier:
    """A verification service's connection, opened with `async with`."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._exits = contextlib.AsyncExitStack()
        self._requester: Requester | None = None
        self._opening = asyncio.Lock()

    async def __aenter__(self) -> Self:
        opening = open_sender(self._connection, topics.COMMANDS, topics.ENROL_READY)
        self._sender = await self._exits.enter_async_context(opening)
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._exits.aclose()

    async def updates(self, follow: bool = True) -> AsyncGenerator[Update, None]:
        """Yield each user's newest event once; then, if following, each newer one as it comes.

        The topic is read twice at the start, first for versions alone, so that superseded
        triplets are skipped without holding every user's ink in memory.
        """
        async with open_log(self._connection, topics.ENROL_READY) as log:
            wanted: dict[bytes, int] = {}
            async for record in log.read(from_start=True, follow=False):
                wanted[record.key] = max(wanted.get(record.key, 0), version_of(record))
            async for record in log.read(from_start=True, follow=follow):
                # The gate closes a quiet log with a tombstone that has an empty key.
                if record.key and (version := version_of(record)) >= wanted.get(record.key, 0):
                    wanted[record.key] = version + 1
                    event = None if record.value is None else _ENROL_READY.decode(record.value)
                    yield Update(record.key.decode(), version, event)

    async def signatures(
        self, from_start: bool = False, follow: bool = True
    ) -> AsyncGenerator[Pairing, None]:
        """Yield each new signature with the triplet to verify it against, in each user's order.

        The current triplet would not do, for a signature that has just joined it matches itself.
        With `from_start`, begin with those that the topic still holds.
        """
        triplets = Triplets()
        # Since when every signature has been read, or None while one is in hand.
        idle_since: float | None = None if from_start else time.monotonic() - _MAX_TOPIC_LAG_S

        async def keep_triplets(log: Log, from_start: bool) -> None:
            async for record in log.read(from_start=from_start, follow=not from_start):
                triplets.add(record)
                if idle_since is not None and time.monotonic() - idle_since >= _MAX_TOPIC_LAG_S:
                    triplets.release(record.partition, record.timestamp)

        async with (
            open_log(self._connection, topics.JUDGED) as judged_log,
            open_log(self._connection, topics.ENROL_READY) as ready_log,
        ):
            await keep_triplets(ready_log, from_start=True)
            keeping = asyncio.create_task(keep_triplets(ready_log, from_start=False))
            try:
                idle_since = time.monotonic()
                async for record in judged_log.read(from_start=from_start, follow=follow):
                    idle_since, judged, value = None, _JUDGED.decode(record.value), None
                    if version := judged.triplet_version:
                        value = await triplets.find(judged.user_id, version, _MAX_TOPIC_LAG_S)
                    if keeping.done():
                        keeping.result()
                    triplets.release(record.partition, record.timestamp)
                    yield Pairing(judged, _ENROL_READY.decode(value) if value else None)
                    idle_since = time.monotonic()
            finally:
                keeping.cancel()
                await asyncio.gather(keeping, return_exceptions=True)

    async def confirm(
        self, user_id: str, signature_id: str, timeout_s: float | None = 30
    ) -> Result | None:
        """Vouch for a held signature, so that it joins the user's pool. See `command`."""
        return await self.command(Command(user_id, "confirm", signature_id), timeout_s)

    async def revoke(
        self, user_id: str, signature_id: str, timeout_s: float | None = 30
    ) -> Result | None:
        """Have a signature dropped, and the triplet chosen again. See `command`."""
        return await self.command(Command(user_id, "revoke", signature_id), timeout_s)

    async def command(self, command: Command, timeout_s: float | None = 30) -> Result | None:
        """Return a command's result, or raise `NoResultError` if none comes in time.

        With `timeout_s=None`, return None as soon as the broker has the command.
        """
        if timeout_s is None:
            await (await self._sender.send(command))
            return None
        async with self._opening:  # Only a verifier that waits for results has to read them.
            if self._requester is None:
                opening = open_requester(self._connection, topics.COMMANDS)
                self._requester = await self._exits.enter_async_context(opening)
        return await self._requester.carry_out(command, timeout_s)
