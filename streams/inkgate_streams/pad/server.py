"""Serves the page, and relays one user's events between it and a gate over a WebSocket."""

import asyncio
from contextlib import AbstractAsyncContextManager, suppress
from importlib.resources import files

import msgspec
from aiohttp import WSMsgType, web
from aiohttp.typedefs import Handler
from aiokafka.errors import KafkaError

from inkgate_schemas.codec import Decoder, encode
from inkgate_schemas.errors import InkgateError
from inkgate_schemas.events import Command, EnrolReady, PenSamples, Verdict
from inkgate_schemas.limits import MAX_EVENT_BYTES
from inkgate_streams.clients import Answer
from inkgate_streams.pad.links import DEVICE_ID, Link

HOST = "127.0.0.1"
PAGE = files("inkgate_streams.pad") / "page"
CONTENT_TYPES = {
    "html": "text/html",
    "css": "text/css",
    "js": "text/javascript",
    "svg": "image/svg+xml",
}
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self';"
        " connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


class _Kind(msgspec.Struct):
    command: str | None = None


class Relay:
    """The open pages of one user. None of them can send or see another user's events."""

    def __init__(self, link: Link, user_id: str) -> None:
        self._link = link
        self._user_id = user_id
        self._pages: set[web.WebSocketResponse] = set()
        self._triplet: EnrolReady | None = None

    async def serve_page(self, request: web.Request) -> web.WebSocketResponse:
        """Pass a page's events to the gate until the page closes."""
        page = web.WebSocketResponse(max_msg_size=MAX_EVENT_BYTES, compress=False)
        await page.prepare(request)
        self._pages.add(page)
        try:
            ids = {"user_id": self._user_id, "device_id": DEVICE_ID}
            await _tell(page, "hello", {"ids": ids, "gate": self._link.name})
            await _tell(page, "triplet", self._triplet)
            async for message in page:
                if message.type is WSMsgType.TEXT:
                    try:
                        await self._link.send(self._decode(message.data.encode()), self.announce)
                    except (InkgateError, KafkaError) as error:
                        await _tell(page, "error", str(error))
        finally:
            self._pages.discard(page)
        return page

    async def announce(self, answer: Verdict | EnrolReady | None) -> None:
        """Pass one of the gate's answers to every open page."""
        news: tuple[str, object]
        if isinstance(answer, Verdict):
            news = "verdict", {"verdict": answer, "message": Answer(answer).message}
        else:
            self._triplet = answer
            news = "triplet", answer
        for page in list(self._pages):
            await _tell(page, *news)

    async def close_pages(self, _: web.Application) -> None:
        """Let the server stop without waiting for the pages."""
        await asyncio.gather(*(page.close() for page in list(self._pages)))

    def _decode(self, text: bytes) -> PenSamples | Command:
        event: PenSamples | Command
        if Decoder(_Kind).decode(text).command is None:
            event = Decoder(PenSamples).decode(text)
        elif (event := Decoder(Command).decode(text)).command != "erase":
            raise InkgateError("A signer cannot confirm or revoke a signature")
        if event.user_id != self._user_id:
            raise InkgateError("This pad serves another user")
        return event


async def serve(opening: AbstractAsyncContextManager[Link], user_id: str, port: int) -> None:
    """Listen on loopback until cancelled."""
    async with opening as link:
        relay = Relay(link, user_id)
        app = web.Application(middlewares=[_own_origin_only])
        app.router.add_get("/events", relay.serve_page)
        app.router.add_get("/{name:[^/]*}", _page_file)
        app.on_shutdown.append(relay.close_pages)
        runner = web.AppRunner(app, access_log=None)
        await runner.setup()
        try:
            await web.TCPSite(runner, HOST, port).start()
            print(f"Sign at http://{HOST}:{runner.addresses[0][1]} (Ctrl+C stops)", flush=True)
            await link.follow(user_id, relay.announce)
        finally:
            await runner.cleanup()


@web.middleware
async def _own_origin_only(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Any site can aim a WebSocket at loopback, or point its own name there (DNS rebinding)."""
    host = request.headers.get("Host", "")
    # Any port will do, so that the pad can be reached through a tunnel.
    if host.partition(":")[0] not in (HOST, "localhost"):
        raise web.HTTPForbidden(text="Open the pad as 127.0.0.1 or localhost.")
    if request.headers.get("Origin", f"http://{host}") != f"http://{host}":
        raise web.HTTPForbidden(text="Requests from other origins are refused.")
    return await handler(request)


async def _page_file(request: web.Request) -> web.Response:
    name = request.match_info["name"] or "index.html"
    for file in PAGE.iterdir():
        if file.name == name:
            return web.Response(
                text=file.read_text(encoding="utf-8"),
                content_type=CONTENT_TYPES[name.rpartition(".")[2]],
                headers=HEADERS,
            )
    raise web.HTTPNotFound


async def _tell(page: web.WebSocketResponse, kind: str, value: object) -> None:
    # The page may have been closed a moment ago.
    with suppress(ConnectionError):
        await page.send_str(encode({"kind": kind, "value": value}).decode())
