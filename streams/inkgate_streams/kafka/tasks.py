"""Running tasks and aiokafka clients that may have to be dropped at any moment."""

import asyncio
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager
from typing import Any

_stopping: set[asyncio.Task[None]] = set()


async def race(*work: Coroutine[Any, Any, object]) -> None:
    """Run coroutines until one ends, cancel the others, and raise what that one raised."""
    tasks = [*map(asyncio.create_task, work)]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    for task in done:
        task.result()


@asynccontextmanager
async def running(client: Any, within_s: float = 30) -> AsyncIterator[Any]:
    """Start a client, and afterwards stop it in the background.

    Stopping waits for a broker that may be gone, and swallows a cancellation meanwhile.
    """
    try:
        async with asyncio.timeout(within_s):
            await client.start()
        yield client
    finally:
        _stopping.add(task := asyncio.create_task(client.stop()))
        task.add_done_callback(_stopping.discard)


async def let_clients_stop(within_s: float) -> None:
    """Give the clients that are stopping a moment, as a consumer needs to leave its group."""
    if _stopping:
        await asyncio.wait(_stopping, timeout=within_s)
