"""A verification service's client: follow enrol-ready, and answer with commands."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator
from dataclasses import dataclass
from typing import Self

from aiokafka import ConsumerRecord

from inkgate_schemas import topics
from inkgate_schemas.codec import Decoder
from inkgate_schemas.events import Command, EnrolReady
from inkgate_schemas.limits import MAX_RECORD_BYTES
from inkgate_schemas.results import Result
from inkgate_streams.clients.requester import Requester, open_requester
from inkgate_streams.clients.sender import open_sender
from inkgate_streams.kafka.reading import open_log
from inkgate_streams.settings import Connection

_ENROL_READY = Decoder(EnrolReady, MAX_RECORD_BYTES)


@dataclass(frozen=True)
class Update:
    """A user's newest triplet. `event` is None if it is withdrawn: delete their template."""

    user_id: str
    version: int
    event: EnrolReady | None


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
                wanted[record.key] = max(wanted.get(record.key, 0), _version(record))
            async for record in log.read(from_start=True, follow=follow):
                # The gate closes a quiet log with a tombstone that has an empty key.
                if record.key and (version := _version(record)) >= wanted.get(record.key, 0):
                    wanted[record.key] = version + 1
                    event = None if record.value is None else _ENROL_READY.decode(record.value)
                    yield Update(record.key.decode(), version, event)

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


def _version(record: ConsumerRecord) -> int:
    return int(dict(record.headers)[topics.VERSION_HEADER])
