"""Takes a command from the command line to the gate: through the broker, or through a gateway."""

from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

import msgspec

from inkgate_schemas.codec import InvalidEventError, encode
from inkgate_schemas.errors import InkgateError
from inkgate_schemas.events import Command
from inkgate_schemas.http import POST_COMMAND, Problem
from inkgate_schemas.results import NoResultError, Result
from inkgate_schemas.topics import COMMANDS
from inkgate_streams.cli.loop import on_kafka
from inkgate_streams.settings import Connection, Delivery

if TYPE_CHECKING:
    import aiohttp


def deliver(
    command: Command, connection: Connection, delivery: Delivery, wait: bool = True
) -> Result | None:
    """Return a command's result, or None if the caller does not wait for it."""
    try:
        encode(command)
    except UnicodeEncodeError:
        raise InvalidEventError("An id is not valid Unicode") from None
    if delivery.gateway:
        result = on_kafka(_through_gateway(command, delivery))
        if result is None and wait:
            raise NoResultError(command)
        return result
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
                return await requester.carry_out(command, delivery.timeout_s)
            except MessageSizeTooLargeError:
                raise InvalidEventError("The command is too large for the broker") from None

        async with open_requester(connection, COMMANDS) as requester:
            yield through_broker
        return

    import asyncio

    # Requests can overtake each other, so each user's go one at a time.
    turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def carry_out(command: Command) -> Result:
        async with turns.setdefault(command.user_id, asyncio.Lock()):
            if result := await _post(session, command, delivery):
                return result
        raise NoResultError(command)

    async with _session(delivery) as session:
        yield carry_out


async def _through_gateway(command: Command, delivery: Delivery) -> Result | None:
    async with _session(delivery) as session:
        return await _post(session, command, delivery)


def _session(delivery: Delivery) -> "aiohttp.ClientSession":
    import aiohttp

    headers = {"Authorization": f"Bearer {delivery.token}", "Content-Type": "application/json"}
    return aiohttp.ClientSession(headers=headers, timeout=aiohttp.ClientTimeout(delivery.timeout_s))


async def _post(
    session: "aiohttp.ClientSession", command: Command, delivery: Delivery
) -> Result | None:
    """Send a command to the gateway, as slowly as its rate limit demands."""
    import asyncio

    import aiohttp

    url = f"{delivery.gateway}".rstrip("/") + POST_COMMAND.path
    try:
        while True:
            async with session.post(url, data=encode(command)) as response:
                body = await response.read()
            if response.status != 429:
                break
            await asyncio.sleep(int(response.headers.get("Retry-After", 1)))
        if response.status == 200:
            return msgspec.json.decode(body, type=Result)
        if response.status == 413:
            raise InvalidEventError("The command is too large for the gateway")
        if response.status == 202:
            return None
        cause = as_text(msgspec.json.decode(body, type=Problem).message)
    except (aiohttp.ClientError, TimeoutError, ValueError) as error:
        cause = f"no proper answer ({type(error).__name__})"
    raise InkgateError(f"The gateway at {delivery.gateway}: {cause}")
