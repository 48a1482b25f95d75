"""A till's events that the broker has not yet confirmed."""

import asyncio
import contextlib
import logging
import time
from typing import NamedTuple, Self

from aiokafka import errors
from msgspec.structs import replace

from inkgate_schemas import topics
from inkgate_schemas.codec import encode
from inkgate_schemas.events import PenSamples
from inkgate_streams.clients.sender import Sender, encode_valid

log = logging.getLogger(__name__)

KEEP_FOR_S = 300
MAX_BYTES = 64 * 2**20
_FLUSH_WITHIN_S = 30


class _Entry(NamedTuple):
    """A queued event. `last` is set for a signature's last one, whose `age_ms` goes on growing."""

    user_id: str
    value: bytes
    posted_at: float
    last: PenSamples | None

    def encoded(self) -> bytes:
        if self.last is None or self.last.age_ms is None:
            return self.value
        waited_ms = round((time.monotonic() - self.posted_at) * 1000)
        return encode(replace(self.last, age_ms=self.last.age_ms + waited_ms))


class Outbox:
    """A queue that sends each event again until it is stored. The gate drops any repeats.

    An event is given up only after `KEEP_FOR_S`, when the outbox is full or closed, or if the
    broker refuses it for good. Each such loss is logged, and counted in `dropped`.
    """

    def __init__(self, sender: Sender) -> None:
        self._sender = sender
        self._entries: list[_Entry] = []
        self._size = 0
        self._filled, self._emptied = asyncio.Event(), asyncio.Event()
        self._emptied.set()
        self.dropped = 0

    async def __aenter__(self) -> Self:
        self._task = asyncio.create_task(self._keep_sending())
        return self

    async def __aexit__(self, *exception: object) -> None:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._emptied.wait(), _FLUSH_WITHIN_S)
        self._task.cancel()
        self._drop(len(self._entries), "the till was closed")

    def put(self, event: PenSamples) -> None:
        """Queue an event, or raise `InvalidEventError`."""
        value = encode_valid(event)
        if self._size + len(value) > MAX_BYTES:
            self._drop(1, "too much is waiting for the broker")
            return
        last = event if event.last else None
        self._entries.append(_Entry(event.user_id, value, time.monotonic(), last))
        self._size += len(value)
        self._emptied.clear()
        self._filled.set()

    async def _keep_sending(self) -> None:
        while await self._filled.wait():
            entries = [*self._entries]
            failures = await self._send(entries)
            again = []
            for entry, error in zip(entries, failures, strict=True):
                if error is not None and _should_retry(error, entry):
                    again.append(entry)
                else:
                    self._size -= len(entry.value)
                    self._drop(error is not None, type(error).__name__)
            self._entries[: len(entries)] = again
            if again:
                await asyncio.sleep(0.25)
            elif not self._entries:
                self._filled.clear()
                self._emptied.set()

    async def _send(self, entries: list[_Entry]) -> list[BaseException | None]:
        """Send in order, and give each entry's error, or None if it is stored."""
        sending: list[asyncio.Future[object]] = []
        unsent: list[BaseException | None] = []
        try:
            for entry in entries:
                user_id, value = entry.user_id, entry.encoded()
                sending.append(await self._sender.send_encoded(topics.PEN_SAMPLES, user_id, value))
        except errors.KafkaError as error:
            unsent = [error] * (len(entries) - len(sending))
        results = await asyncio.gather(*sending, return_exceptions=True)
        return [each if isinstance(each, BaseException) else None for each in results] + unsent

    def _drop(self, count: int, cause: str) -> None:
        if count:
            self.dropped += count
            log.warning("Gave up on %d pen-sample events: %s", count, cause)


def _should_retry(error: BaseException, entry: _Entry) -> bool:
    is_transient = getattr(error, "retriable", False) or isinstance(error, errors.KafkaTimeoutError)
    return is_transient and time.monotonic() < entry.posted_at + KEEP_FOR_S
