"""Sends events to the gate, and waits for their results."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from aiokafka.errors import KafkaTimeoutError
from msgspec.structs import replace

from inkgate_schemas import topics
from inkgate_schemas.codec import InvalidEventError
from inkgate_schemas.events import Command, PenSamples
from inkgate_schemas.results import NoResultError, Result
from inkgate_streams.clients.awaited import AwaitedResults
from inkgate_streams.clients.sender import Sender, open_sender
from inkgate_streams.kafka.reading import Log, open_log
from inkgate_streams.settings import Connection


class Requester:
    """A client that sends an event, and waits for its record on `results`.

    It follows that topic from before it sends anything. The task `reading` ends only if that fails.
    """

    def __init__(self, sender: Sender, log: Log, on_skip: Callable[[], None]) -> None:
        self._on_skip = on_skip
        self.log = log
        self._sender = sender
        self._results = AwaitedResults()
        self.reading = asyncio.create_task(self._read())

    async def ask(self, event: PenSamples | Command, timeout_s: float) -> Result | None:
        """Return the result of an event with an id, or None if it is stored but has none in time.

        If the broker may not have the event, this raises a `KafkaError`.
        """
        if self.reading.done():
            self.reading.result()
        is_stored = False
        with self._results.expect(event) as result:
            try:
                async with asyncio.timeout(timeout_s):
                    await (await self._sender.send(event))
                    is_stored = True
                    return await result
            except TimeoutError:
                if not is_stored:
                    raise KafkaTimeoutError("The broker did not take the event in time") from None
                return None

    async def carry_out(self, command: Command, timeout_s: float) -> Result:
        """Return a command's result, or raise `NoResultError`."""
        command = replace(command, command_id=command.command_id or secrets.token_hex(16))
        if result := await self.ask(command, timeout_s):
            return result
        raise NoResultError(command)

    async def _read(self) -> None:
        try:
            async for record in self.log.read(from_start=False, follow=True):
                try:
                    self._results.deliver(record.value)
                except InvalidEventError:
                    self._on_skip()
        except Exception as error:
            self._results.fail(error)
            raise


@asynccontextmanager
async def open_requester(
    connection: Connection, *inputs: topics.Topic, on_skip: Callable[[], None] = lambda: None
) -> AsyncIterator[Requester]:
    """Connect, in order to send to the given topics. `on_skip` hears of each unreadable result."""
    async with (
        open_log(connection, topics.RESULTS) as log,
        open_sender(connection, *inputs) as sender,
    ):
        requester = Requester(sender, log, on_skip)
        try:
            yield requester
        finally:
            requester.reading.cancel()
            await asyncio.gather(requester.reading, return_exceptions=True)
