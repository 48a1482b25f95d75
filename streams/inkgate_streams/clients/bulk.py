"""Carries out many commands at once, with a bounded number under way."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable
from typing import Any, TypeVar

Item, Done = TypeVar("Item"), TypeVar("Done")

# This bounds the client's memory, and the backlog that a customer at a till can meet.
UNDER_WAY = 256
_SENT_TOGETHER = 64


async def in_order(
    items: Iterable[Item], carry_out: Callable[[Item], Coroutine[Any, Any, Done]]
) -> AsyncIterator[Done]:
    """Start the work for each item in turn, and yield what comes of it in the same order."""
    waiting: deque[asyncio.Task[Done]] = deque()
    try:
        for number, item in enumerate(items, 1):
            waiting.append(asyncio.create_task(carry_out(item)))
            if number % _SENT_TOGETHER == 0:
                await asyncio.sleep(0)
                while len(waiting) > UNDER_WAY - _SENT_TOGETHER:
                    yield await waiting.popleft()
        while waiting:
            yield await waiting.popleft()
    finally:
        for task in waiting:
            task.cancel()
        await asyncio.gather(*waiting, return_exceptions=True)
