"""Sends input events with the key and the partition that the gate expects."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from aiokafka import AIOKafkaProducer

from inkgate_schemas import topics
from inkgate_schemas.codec import Decoder, InvalidEventError, encode
from inkgate_schemas.events import Command, PenSamples
from inkgate_schemas.limits import MAX_RECORD_BYTES
from inkgate_streams.kafka.admin import count_partitions
from inkgate_streams.kafka.connection import client_options, connected, partition_of
from inkgate_streams.settings import Connection

_DECODERS: dict[topics.Topic, Decoder[Any]] = {
    topics.PEN_SAMPLES: Decoder(PenSamples),
    topics.COMMANDS: Decoder(Command),
}


class Sender:
    """A producer that keeps each user's events in order."""

    def __init__(self, producer: AIOKafkaProducer, prefix: str, partitions: int) -> None:
        self._producer = producer
        self._prefix = prefix
        self._partitions = partitions
        self._turns: dict[tuple[topics.Topic, int], asyncio.Lock] = defaultdict(asyncio.Lock)

    def partition(self, user_id: str) -> int:
        """The partition that a user has in every topic keyed by user."""
        return partition_of(user_id.encode(), self._partitions)

    async def send(self, event: PenSamples | Command) -> asyncio.Future[Any]:
        """Queue an event, and return the future of the broker's acknowledgement.

        An event that would only become a dead letter raises `InvalidEventError` here.
        """
        return await self.send_encoded(_topic_of(event), event.user_id, encode_valid(event))

    async def send_encoded(
        self, topic: topics.Topic, user_id: str, value: bytes
    ) -> asyncio.Future[Any]:
        """Do as `send`, with the result of `encode_valid`."""
        name, number = topic.under(self._prefix), self.partition(user_id)
        # While a send waits for room in a batch, aiokafka would let a later one overtake it.
        async with self._turns[topic, number]:
            stored: asyncio.Future[Any] = await self._producer.send(
                name, value, user_id.encode(), number
            )
        return stored


def encode_valid(event: PenSamples | Command) -> bytes:
    """Encode an event, or raise `InvalidEventError` if it would only become a dead letter."""
    try:
        value = encode(event)
    except UnicodeEncodeError:
        raise InvalidEventError("An id is not valid Unicode") from None
    _DECODERS[_topic_of(event)].decode(value)
    return value


def _topic_of(event: PenSamples | Command) -> topics.Topic:
    return topics.COMMANDS if isinstance(event, Command) else topics.PEN_SAMPLES


@asynccontextmanager
async def open_sender(connection: Connection, *needed: topics.Topic) -> AsyncIterator[Sender]:
    """Connect, having checked that the needed topics exist. Leaving waits for what is queued."""
    partitions = await count_partitions(connection, needed)
    producer = AIOKafkaProducer(
        **client_options(connection),
        acks="all",
        max_batch_size=2**18,
        max_request_size=MAX_RECORD_BYTES,
    )
    async with connected(producer, connection):
        for topic in _DECODERS.keys() & needed:  # Or the first send would wait for this.
            await producer.partitions_for(topic.under(connection.prefix))
        yield Sender(producer, connection.prefix, partitions)
