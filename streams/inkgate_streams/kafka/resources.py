"""What the agents of one worker share."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from inkgate_streams.kafka.writer import Write
from inkgate_streams.metrics import Metrics
from inkgate_streams.settings import Connection, Worker
from inkgate_streams.stages.batch import Context


@dataclass(frozen=True)
class Resources:
    """`ended` is done when the worker should stop, and has an exception if that is the reason.

    `takers` has, for each inner topic that this worker reads, the way to hand its agent a write.
    """

    connection: Connection
    settings: Worker
    context: Context
    partitions: int
    metrics: Metrics
    ended: asyncio.Future[None]
    takers: dict[str, Callable[[Write], None]] = field(default_factory=dict)

    @contextmanager
    def ending_on_error(self) -> Iterator[None]:
        """Stop the worker on an unexpected error, where Faust would skip the batch and go on."""
        try:
            yield
        except Exception as error:
            if not self.ended.done():
                self.ended.set_exception(error)
