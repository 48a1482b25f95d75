"""Takes a command from the command line to the gate: through the broker, or through a gateway."""

import getpass
import os
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager, suppress
from typing import Any
from weakref import WeakValueDictionary

from msgspec.structs import replace

from inkgate_schemas.codec import InvalidEventError, encode
from inkgate_schemas.events import Command
from inkgate_schemas.results import NoResultError, Result
from inkgate_schemas.topics import COMMANDS
from inkgate_streams.cli.loop import on_kafka
from inkgate_streams.settings import Connection, Delivery


def deliver(
    command: Command, connection: Connection, delivery: Delivery, wait: bool = True
) -> Result | None:
    """Return a command's result, or None if the caller does not wait for it."""
    try:
        encode(command)
    except UnicodeEncodeError:
        raise InvalidEventError("An id or the comment is not valid Unicode") from None
    if delivery.gateway:
        result = on_kafka(_through_gateway(command, delivery))
        if result is None and wait:
            raise NoResultError(command)
        return result
    command = _signed(command, connection)
    return on_kafka(_through_broker(command, connection, delivery.timeout_s if wait else None))


def as_text(value: str) -> str:
    """Escape the characters of an id that a terminal would obey instead of showing."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in value)


async def _through_broker(
    command: Command, connection: Connection, timeout_s: float | None
) -> Result | None:
    from inkgate_streams.clients.requester import open_requester
    from inkgate_streams.clients.sender import open_sender

    if timeout_s is None:
        async with open_sender(connection, COMMANDS) as sender:
            await (await sender.send(command))
        return None
    async with open_requester(connection, COMMANDS) as requester:
        return await requester.carry_out(command, timeout_s)


@asynccontextmanager
async def open_delivery(
    connection: Connection, delivery: Delivery
) -> AsyncIterator[Callable[[Command], Coroutine[Any, Any, Result]]]:
    """Give a function that returns a command's result, for many commands at once.

    It raises `InvalidEventError` where only that one command is at fault.
    """
    if not delivery.gateway:
        from aiokafka.errors import MessageSizeTooLargeError

        from inkgate_streams.clients.requester import open_requester

        async def through_broker(command: Command) -> Result:
            try:
                return await requester.carry_out(_signed(command, connection), delivery.timeout_s)
            except MessageSizeTooLargeError:
                raise InvalidEventError("The command is too large for the broker") from None

        async with open_requester(connection, COMMANDS) as requester:
            yield through_broker
        return

    import asyncio

    from inkgate_streams.clients.gateway import GatewayClient

    # Requests can overtake each other, so each user's go one at a time.
    turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def carry_out(command: Command) -> Result:
        async with turns.setdefault(command.user_id, asyncio.Lock()):
            if result := await gateway.command(command):
                return result
        raise NoResultError(command)

    async with GatewayClient(delivery) as gateway:
        yield carry_out


async def _through_gateway(command: Command, delivery: Delivery) -> Result | None:
    from inkgate_streams.clients.gateway import GatewayClient

    async with GatewayClient(delivery) as gateway:
        return await gateway.command(command)


def _signed(command: Command, connection: Connection) -> Command:
    """Name the actor of a command for the broker: the login there, or else on this machine."""
    with suppress(KeyError, OSError):  # A container's user may have no name.
        return replace(command, actor=connection.sasl_username or getpass.getuser())
    return replace(command, actor=f"uid {os.getuid()}")
