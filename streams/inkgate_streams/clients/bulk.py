"""Carries out many commands at once, with a bounded number under way."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable
from typing import Any, TypeVar

Item = TypeVar("Item")
Done = TypeVar("Done")

# This bounds the client's memory, and the backlog that a customer at a till can meet.
UNDER_WAY = 512
_STARTED_TOGETHER = 8


async def in_order(
    items: Iterable[Item], carry_out: Callable[[Item], Coroutine[Any, Any, Done]]
) -> AsyncIterator[Done]:
    """Start the work for each item in turn, and yield what comes of it in the same order."""
    waiting: deque[asyncio.Task[Done]] = deque()
    try:
        for number, item in enumerate(items, 1):
            waiting.append(asyncio.create_task(carry_out(item)))
            if number % _STARTED_TOGETHER == 0:
                await asyncio.sleep(0)  # The gate works on these while the next are read.
            if len(waiting) == UNDER_WAY:
                yield await waiting.popleft()
        while waiting:
            yield await waiting.popleft()
    finally:
        for task in waiting:
            task.cancel()
        await asyncio.gather(*waiting, return_exceptions=True)
