"""A till's client: stream strokes as they are drawn, then await the verdict."""

import asyncio
import contextlib
import time
import uuid
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Self

from aiokafka import AIOKafkaConsumer, TopicPartition, errors
from msgspec.structs import replace

from inkgate_schemas import topics
from inkgate_schemas.codec import Decoder
from inkgate_schemas.events import Decision, PenSamples, Verdict, message_for
from inkgate_schemas.ink import Column
from inkgate_streams.clients.outbox import Outbox
from inkgate_streams.clients.sender import open_sender
from inkgate_streams.kafka.connection import BrokerAbsentError, client_options, connected
from inkgate_streams.settings import Connection

_VERDICT = Decoder(Verdict)


@dataclass(frozen=True)
class Answer:
    """What a till learns of a signature.

    `verdict` is None if none came in time, and then the sale should go on.
    """

    verdict: Verdict | None

    @property
    def ask_again(self) -> bool:
        """Whether to ask for another signature."""
        return self.verdict is not None and self.verdict.decision is Decision.REACQUIRE

    @property
    def message(self) -> str | None:
        """What to show the customer, if anything."""
        if self.verdict is None or self.verdict.decision is Decision.ACCEPT:
            return None
        return message_for(self.verdict.decision, self.verdict.reasons[0])


class Till:
    """One till's connection, opened with `async with`.

    It reads verdicts only from the signer's partition, and only from the moment that a signature
    ends until its verdict comes, so an idle till costs the broker nothing.

    `details` describe the device: `units_per_mm`, `y_axis`, `sample_rate_hz`, `device_model`.
    """

    def __init__(self, connection: Connection, device_id: str, **details: Any) -> None:
        self.device_id = device_id
        self._connection = connection
        self._details = details
        self._exits = contextlib.AsyncExitStack()
        self._idle_readers: list[AIOKafkaConsumer] = []

    async def __aenter__(self) -> Self:
        opening = open_sender(self._connection, topics.PEN_SAMPLES, topics.QUALITY)
        self.sender = await self._exits.enter_async_context(opening)
        self._outbox = await self._exits.enter_async_context(Outbox(self.sender))
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._exits.aclose()

    def begin(self, user_id: str, signature_id: str | None = None, **details: Any) -> "Signing":
        """Start a signature. `details` may add `session_id`, or date old ink by `captured_at`."""
        details = self._details | details
        return Signing(self, user_id, signature_id or uuid.uuid4().hex, details)

    @property
    def dropped(self) -> int:
        """How many events were given up, each with a warning in the log."""
        return self._outbox.dropped

    async def conclude(self, event: PenSamples, timeout_s: float = 2) -> Answer:
        """Send a signature's final event, and wait no longer than `timeout_s` for its verdict."""
        is_posted, began = False, time.monotonic()

        async def post() -> None:
            waited_ms = round((time.monotonic() - began) * 1000)
            age_ms = None if event.age_ms is None else event.age_ms + waited_ms
            await self.post(replace(event, age_ms=age_ms))

        try:
            async with asyncio.timeout(timeout_s):
                reader = (
                    self._idle_readers.pop() if self._idle_readers else await self._new_reader()
                )
                try:
                    await self._seek_end(reader, event.user_id)
                    is_posted = True
                    await post()
                    return Answer(await _verdict_of(event, reader))
                finally:
                    reader.pause(*reader.assignment())
                    self._idle_readers.append(reader)
        except (TimeoutError, errors.KafkaError, BrokerAbsentError):
            if not is_posted:
                # The signature should still be judged and enrolled once the broker is back.
                await post()
            return Answer(None)

    async def post(self, event: PenSamples) -> None:
        """Queue an event, which is sent until the broker has it. This never holds up a sale."""
        self._outbox.put(event)

    async def _new_reader(self) -> AIOKafkaConsumer:
        reader = AIOKafkaConsumer(
            **client_options(self._connection),
            isolation_level="read_committed",
            fetch_max_wait_ms=20,
        )
        return await self._exits.enter_async_context(connected(reader, self._connection))

    async def _seek_end(self, reader: AIOKafkaConsumer, user_id: str) -> None:
        verdicts = TopicPartition(
            topics.QUALITY.under(self._connection.prefix), self.sender.partition(user_id)
        )
        end = (await reader.end_offsets([verdicts]))[verdicts]
        reader.assign([verdicts])
        reader.seek(verdicts, end)


class Signing:
    """A signature that is being written. To abandon it, just begin another."""

    def __init__(self, till: Till, user_id: str, signature_id: str, details: dict[str, Any]):
        self.user_id = user_id
        self.signature_id = signature_id
        self._till = till
        self._is_live = details.get("captured_at") is None
        self._details: dict[str, Any] = {"captured_at": datetime.now(UTC)} | details
        self._seq = 0
        self._written_at = time.monotonic()

    async def stroke(
        self, *, x: Column, y: Column, t: Column | None = None, pressure: Column | None = None
    ) -> None:
        """Send one stroke, from pen down to pen up, without waiting for the broker."""
        event = self._event(t=t, x=x, y=y, pressure=pressure, stroke=[self._seq] * len(x))
        await self._till.post(event)
        self._seq += 1
        self._written_at = time.monotonic()

    async def finish(self, timeout_s: float = 2) -> Answer:
        """End the signature, and wait no longer than `timeout_s` for its verdict."""
        age_ms = round((time.monotonic() - self._written_at) * 1000) if self._is_live else None
        return await self._till.conclude(self._event(last=True, age_ms=age_ms), timeout_s)

    def _event(self, **fields: Any) -> PenSamples:
        return PenSamples(
            user_id=self.user_id,
            signature_id=self.signature_id,
            device_id=self._till.device_id,
            seq=self._seq,
            **fields,
            **(self._details if self._seq == 0 else {}),
        )


async def _verdict_of(event: PenSamples, reader: AIOKafkaConsumer) -> Verdict:
    key = event.user_id.encode()
    while True:
        record = await reader.getone()
        if record.key == key:
            verdict = _VERDICT.decode(record.value)
            if verdict.signature_id == event.signature_id:
                return verdict
