"""A client of the gateway's routes, for verifiers and for the command line."""

import asyncio
import logging
from collections.abc import AsyncIterator
from typing import Self, TypeVar

import aiohttp
import msgspec

from inkgate_schemas.codec import InvalidEventError, encode
from inkgate_schemas.errors import InkgateError
from inkgate_schemas.events import Command, EnrolReady, JudgedSignature, Verdict
from inkgate_schemas.feed import FeedPage
from inkgate_schemas.http import Problem
from inkgate_schemas.results import Result
from inkgate_streams.clients.verifier import Pairing
from inkgate_streams.settings import Delivery

log = logging.getLogger(__name__)

T = TypeVar("T")

_WAIT_S = 25
_JUDGED, _ENROL_READY = msgspec.json.Decoder(JudgedSignature), msgspec.json.Decoder(EnrolReady)
_VERDICT = msgspec.json.Decoder(Verdict)


class MissedEventsError(InkgateError):
    """A cursor cannot be continued, so its reader must start again without one."""


class GatewayAwayError(InkgateError):
    """The gateway, or the gate behind it, does not answer. That may change if one waits."""


class GatewayClient:
    """A connection to a gateway, opened with `async with`. It keeps to the token's rate limit."""

    def __init__(self, delivery: Delivery) -> None:
        self._delivery = delivery

    async def __aenter__(self) -> Self:
        token = f"{self._delivery.token}".strip()
        if not (token.isascii() and token.isprintable()):
            raise InkgateError("The token has characters that no token has: copy it again")
        self._session = aiohttp.ClientSession(headers={"Authorization": f"Bearer {token}"})
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._session.close()

    async def command(self, command: Command) -> Result | None:
        """Return a command's result, or None if it is stored but has none yet."""
        return await self._call("/v1/commands", Result, body=encode(command))

    async def pages(
        self, after: str = "", *, follow: bool = True, route: str = "feed"
    ) -> AsyncIterator[FeedPage]:
        """Yield the pages of the `feed` or the `verdicts`, up to the first empty one or for ever.

        Once it has had an answer, a follower waits for a gateway that is away.
        """
        is_patient, wait_s = False, 0
        while True:
            try:
                query = {"after": after, "wait_s": str(wait_s)}
                page = await self._call(f"/v1/{route}", FeedPage, query, wait_s=wait_s)
            except GatewayAwayError:
                if not is_patient:
                    raise
                await asyncio.sleep(1)
                continue
            assert page is not None
            yield page
            if not (page.events or follow):
                return
            after, is_patient, wait_s = page.cursor, follow, 0 if page.events else _WAIT_S

    async def signatures(self, from_start: bool = False) -> AsyncIterator[Pairing]:
        """Yield each new signature with the triplet to verify it against, as `Verifier` does.

        With `from_start`, begin with those that are still kept.
        """
        while True:
            triplets: dict[str, bytes] = {}
            try:
                async for page in self.pages():
                    from_start = from_start or not page.events
                    for event in page.events:
                        if event.kind == "triplet":
                            triplets[event.user_id] = bytes(event.data)
                        elif event.kind == "withdrawn":
                            triplets.pop(event.user_id, None)
                        elif event.kind == "signature" and from_start:
                            yield _paired(_JUDGED.decode(event.data), triplets.get(event.user_id))
            except MissedEventsError as error:
                log.warning("%s", error)

    async def _call(
        self,
        path: str,
        answer: type[T],
        query: dict[str, str] | None = None,
        body: bytes | None = None,
        wait_s: float = 0,
    ) -> T | None:
        where = f"The gateway at {self._delivery.gateway}"
        try:
            while True:
                async with self._session.request(
                    "GET" if body is None else "POST",
                    f"{self._delivery.gateway}".rstrip("/") + path,
                    params=query,
                    data=body,
                    headers={"Content-Type": "application/json"} if body else None,
                    timeout=aiohttp.ClientTimeout(self._delivery.timeout_s + wait_s),
                ) as response:
                    text = await response.read()
                if response.status != 429:
                    break
                await asyncio.sleep(int(response.headers.get("Retry-After", 1)))
            if response.status == 200:
                return msgspec.json.decode(text, type=answer)
            if response.status == 202:
                return None
            if response.status == 413:
                raise InvalidEventError("The command is too large for the gateway")
            cause = msgspec.json.decode(text, type=Problem).message
        except (aiohttp.ClientError, TimeoutError, ValueError) as error:
            raise GatewayAwayError(f"{where}: no proper answer ({type(error).__name__})") from None
        kind = {410: MissedEventsError, 503: GatewayAwayError}.get(response.status, InkgateError)
        raise kind(f"{where}: {cause if cause.isprintable() else ascii(cause)}")


def _paired(judged: JudgedSignature, latest: bytes | None) -> Pairing:
    triplet = _ENROL_READY.decode(latest) if latest else None
    return Pairing(
        judged, triplet if triplet and triplet.version == judged.triplet_version else None
    )


async def read_verdicts(delivery: Delivery) -> AsyncIterator[Verdict]:
    """Yield every verdict that the gate behind a gateway still keeps."""
    async with GatewayClient(delivery) as gateway:
        async for page in gateway.pages(follow=False, route="verdicts"):
            for event in page.events:
                yield _VERDICT.decode(event.data)
