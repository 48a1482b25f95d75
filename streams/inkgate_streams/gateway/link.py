"""The interface between the gateway and a gate, which is in this process or behind Kafka."""

from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from prometheus_client import CollectorRegistry

from inkgate_core.policy import Policy
from inkgate_schemas.events import Command, PenSamples
from inkgate_schemas.results import Result
from inkgate_streams.gateway.outputs.pages import Reader, Stream
from inkgate_streams.gateway.problems import ProblemError
from inkgate_streams.settings import Connection, Lifetimes

if TYPE_CHECKING:
    from inkgate_core.quality.model import Model


class Link(Protocol):
    """A connection to a gate, which answers each event with its result."""

    async def ask(self, event: PenSamples | Command, timeout_s: float) -> Result | None:
        """Return an event's result, or None if it is stored but has none in time.

        An event that may not be stored raises a `ProblemError`.
        """

    def outputs(self, stream: Stream) -> Reader:
        """Give the reader of the feed, or of the verdicts."""

    async def run(self) -> None:
        """Do the link's work until cancelled. It raises if the gate cannot go on."""

    def problems(self) -> list[str]:
        """Say what keeps events from being stored, if anything."""


def unconfirmed(event: PenSamples | Command, cause: str) -> ProblemError:
    """Make the error for an event of which it is not known whether it was stored."""
    if isinstance(event, Command):
        if event.command == "show":
            return ProblemError(503, cause)
        advice = f"with the `command_id` {event.command_id}"
    else:
        advice = "with its `signature_id`"
    return ProblemError(
        503, f"{cause}. It may have been stored. Sending it again {advice} is safe."
    )


def open_embedded(
    policy: Policy,
    model: "Model",
    lifetimes: Lifetimes,
    folder: Path | None = None,
    registry: CollectorRegistry | None = None,
) -> AbstractAsyncContextManager[Link]:
    """Run the gate in this process, on a data folder or else in memory."""
    from inkgate_streams.gateway.embedded_link import embedded_link

    return embedded_link(policy, model, lifetimes, folder, registry)


def open_kafka(
    connection: Connection, registry: CollectorRegistry | None = None
) -> AbstractAsyncContextManager[Link]:
    """Reach the workers through their topics. This loads none of the gate's kernels."""
    from inkgate_streams.gateway.kafka_link import kafka_link

    return kafka_link(connection, registry)
