"""What the agents of one worker share."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Protocol

from inkgate_streams.kafka.writer import Write
from inkgate_streams.metrics import Metrics
from inkgate_streams.settings import Connection, Worker
from inkgate_streams.stages.batch import Context


class Taker(Protocol):
    """Hears of each write to its topic, before it is sent and afterwards."""

    def expect(self, write: Write) -> None: ...

    def take(self, write: Write) -> None: ...


@dataclass(frozen=True)
class Resources:
    """`ended` is done when the worker should stop, and has an exception if that is the reason.

    `takers` has the inbox of each inner topic that this worker reads.
    """

    connection: Connection
    settings: Worker
    context: Context
    partitions: int
    metrics: Metrics
    ended: asyncio.Future[None]
    takers: dict[str, Taker] = field(default_factory=dict)

    @contextmanager
    def ending_on_error(self) -> Iterator[None]:
        """Stop the worker on an unexpected error, where Faust would skip the batch and go on."""
        try:
            yield
        except Exception as error:
            if not self.ended.done():
                self.ended.set_exception(error)
