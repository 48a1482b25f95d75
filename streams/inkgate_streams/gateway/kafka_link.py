"""The gateway's link to workers on Kafka. It sends to their inputs, and reads `results`."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from aiokafka.errors import KafkaError, MessageSizeTooLargeError, RecordListTooLargeError
from prometheus_client import CollectorRegistry, Counter

from inkgate_schemas import topics
from inkgate_schemas.codec import InvalidEventError
from inkgate_schemas.events import Command, PenSamples
from inkgate_schemas.results import Result
from inkgate_streams.clients.requester import Requester, open_requester
from inkgate_streams.gateway.link import unconfirmed
from inkgate_streams.gateway.outputs.from_topics import TopicReader
from inkgate_streams.gateway.outputs.pages import Stream
from inkgate_streams.gateway.problems import ProblemError, invalid
from inkgate_streams.kafka.connection import BrokerAbsentError
from inkgate_streams.kafka.tasks import let_clients_stop
from inkgate_streams.settings import Connection

log = logging.getLogger(__name__)

_PROBE_EVERY_S = 2
_PROBE_TIMEOUT_S = 3


class KafkaLink:
    """A link that turns Kafka's errors into HTTP errors, and probes whether the broker is up."""

    def __init__(self, requester: Requester, readers: dict[Stream, TopicReader]) -> None:
        self._requester = requester
        self._readers = readers
        self._is_reachable = True
        self._logged_error = ""

    async def ask(self, event: PenSamples | Command, timeout_s: float) -> Result | None:
        """Return an event's result, or None if it is stored but has none in time."""
        try:
            return await self._requester.ask(event, timeout_s)
        except InvalidEventError as error:
            raise invalid(error) from None
        except (MessageSizeTooLargeError, RecordListTooLargeError):
            raise ProblemError(413, "The signature is too large for the broker", "ink") from None
        except KafkaError as error:
            if (name := type(error).__name__) != self._logged_error:
                self._logged_error = name
                log.warning("The broker did not confirm an event: %s", name)
            raise unconfirmed(event, "The broker did not confirm it") from None

    def outputs(self, stream: Stream) -> TopicReader:
        """Give the reader of the feed, or of the verdicts."""
        return self._readers[stream]

    async def run(self) -> None:
        """Probe the broker, until cancelled or until `results` can no longer be read."""
        reading = self._requester.reading
        while not reading.done():
            was_reachable = self._is_reachable
            self._is_reachable = await self._requester.log.is_reachable(_PROBE_TIMEOUT_S)
            if self._is_reachable != was_reachable:
                log.warning("The broker is %s", "back" if self._is_reachable else "away")
                self._logged_error = ""
            await asyncio.wait([reading], timeout=_PROBE_EVERY_S)
        reading.result()

    def problems(self) -> list[str]:
        """Say whether the broker failed the last probe."""
        return [] if self._is_reachable else ["The broker cannot be reached"]


@asynccontextmanager
async def kafka_link(
    connection: Connection, registry: CollectorRegistry | None
) -> AsyncIterator[KafkaLink]:
    """Connect, waiting for a broker that is absent."""
    skipped = Counter(
        "inkgate_gateway_skipped_results",
        "Records on `results` that are no result.",
        registry=registry,
    )
    async with AsyncExitStack() as exits:
        cause = ""
        while True:
            try:
                opening = open_requester(connection, *topics.INPUTS, on_skip=skipped.inc)
                requester = await exits.enter_async_context(opening)
                break
            except BrokerAbsentError as error:
                if cause != (cause := str(error)):
                    log.warning("%s. Waiting for it.", cause)
                await asyncio.sleep(_PROBE_EVERY_S)
        readers = {stream: TopicReader(connection, stream) for stream in Stream}
        exits.push_async_callback(let_clients_stop, within_s=1)
        for reader in readers.values():
            exits.push_async_callback(reader.close)
        yield KafkaLink(requester, readers)
