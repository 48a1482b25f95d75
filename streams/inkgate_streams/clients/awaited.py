"""Pairs the records of `results` with the callers who wait for them."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec

from inkgate_schemas.codec import Decoder
from inkgate_schemas.events import Command, PenSamples
from inkgate_schemas.limits import MAX_RECORD_BYTES
from inkgate_schemas.results import JUDGE, Result, UserRecord


class _Request(msgspec.Struct, frozen=True, gc=False):
    """The key that matches a result to its caller.

    Callers choose their own command ids, so the id alone would not be enough.
    """

    command_id: str | None
    user_id: str
    command: str
    signature_id: str | None = None


_REQUEST, _RESULT = Decoder(_Request, MAX_RECORD_BYTES), Decoder(Result, MAX_RECORD_BYTES)


class AwaitedResults:
    """The results that this process waits for."""

    def __init__(self) -> None:
        self._waiting: dict[_Request, list[asyncio.Future[Result]]] = {}
        self._parts: dict[_Request, list[UserRecord]] = {}

    @contextmanager
    def expect(self, event: PenSamples | Command) -> Iterator[asyncio.Future[Result]]:
        """Yield the future result of an event that has an id, and is about to be sent."""
        if isinstance(event, Command):
            request = _Request(event.command_id, event.user_id, event.command, event.signature_id)
        else:
            request = _Request(event.request_id, event.user_id, JUDGE, event.signature_id)
        future = asyncio.get_running_loop().create_future()
        (futures := self._waiting.setdefault(request, [])).append(future)
        try:
            yield future
        finally:
            futures.remove(future)
            if not futures:
                del self._waiting[request]
                self._parts.pop(request, None)

    def deliver(self, value: bytes | None) -> None:
        """Hand a record of `results` to its callers, or raise `InvalidEventError`.

        It is decoded in full only if one waits.
        """
        request = _REQUEST.decode(value)
        if request not in self._waiting:
            return
        result = _RESULT.decode(value)
        if result.user and result.is_partial:
            self._parts.setdefault(request, []).append(result.user)
            return
        if result.user:
            for part in self._parts.pop(request, ()):
                result.user.pool += part.pool
                result.user.held += part.held
                result.user.candidates += part.candidates
                result.user.references += part.references
        for future in self._waiting[request]:
            if not future.done():
                future.set_result(result)

    def fail(self, error: Exception) -> None:
        """Raise an error in every caller that is waiting."""
        for futures in self._waiting.values():
            for future in futures:
                if not future.done():
                    future.set_exception(error)
