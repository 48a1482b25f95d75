"""Carries out many commands at once, through the broker or through a gateway."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable
from typing import Any, TypeVar

from inkgate_schemas.events import Command
from inkgate_schemas.results import Result

T = TypeVar("T")

CarryOut = Callable[[Command], Coroutine[Any, Any, Result]]

# This bounds the client's memory, and the backlog that a customer at a till can meet.
UNDER_WAY = 256


async def carry_out_all(
    commands: Iterable[tuple[T, Command | None]], carry_out: CarryOut
) -> AsyncIterator[tuple[T, Result | None]]:
    """Yield each item with its command's result, in the order given."""
    waiting: deque[tuple[T, asyncio.Task[Result] | None]] = deque()
    try:
        for item, command in commands:
            waiting.append((item, asyncio.create_task(carry_out(command)) if command else None))
            if len(waiting) % (UNDER_WAY // 8) == 0:
                await asyncio.sleep(0)  # Lets these be sent while the next are read.
            if len(waiting) == UNDER_WAY:
                while len(waiting) > UNDER_WAY * 3 // 4:
                    first, task = waiting.popleft()
                    yield first, await task if task else None
        while waiting:
            first, task = waiting.popleft()
            yield first, await task if task else None
    finally:
        tasks = [task for _, task in waiting if task]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
