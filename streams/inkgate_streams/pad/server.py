"""Serves the pad's page beside a gateway, with the routes that a shop's back end would have."""

import secrets
import time
from contextlib import AbstractAsyncContextManager
from importlib.resources import files

from aiohttp import web
from aiohttp.typedefs import Handler

from inkgate_schemas.events import Command, CommandName
from inkgate_schemas.http import Role
from inkgate_schemas.reasons import Note
from inkgate_schemas.results import Outcome, Result, UserRecord
from inkgate_streams.gateway import Link, Logins, build_app, issue_token, listen, new_key
from inkgate_streams.gateway.problems import ProblemError, json_response
from inkgate_streams.settings import Gateway

DEVICE_ID = "pad"
# The page waits a little longer than this.
ANSWER_TIMEOUT_S = 4
PAGE = {
    "/": ("index.html", "text/html"),
    "/pad.css": ("pad.css", "text/css"),
    "/pad.js": ("pad.js", "text/javascript"),
    "/icon.svg": ("icon.svg", "image/svg+xml"),
}
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self';"
        " connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
}


class BackEnd:
    """The routes for the pad's one user, each of which needs the passcode.

    The page gets only a till's token: one that could erase could also confirm a held signature.
    """

    def __init__(self, link: Link, key: bytes, user_id: str) -> None:
        self.passcode = secrets.token_hex(8)
        self._link = link
        self._key = key
        self._user_id = user_id
        # Every open page polls these two, which costs the gate nothing.
        self._revision = 0
        self._wiped_at = 0.0

    async def session(self, request: web.Request) -> web.Response:
        """Give a fresh token that is bound to the user, and say what a page must catch up with."""
        self._log_in(request)
        token = issue_token(self._key, Role.TILL, DEVICE_ID, self._user_id)
        return json_response(
            {
                "user_id": self._user_id,
                "token": token,
                "ready": not self._link.problems(),
                "revision": self._revision,
                "wiped_at": self._wiped_at,
            }
        )

    async def record(self, request: web.Request) -> web.Response:
        """Give the user's triplet, if any, and recent verdicts, whose scores no till is told."""
        self._log_in(request)
        user = (await self._command("show")).user or UserRecord(user_id=self._user_id)
        marks = {past.signature_id for past in user.verdicts if Note.SIMPLE in past.notes}
        return json_response(
            {
                "triplet": user.triplet.signatures if user.triplet else [],
                "verdicts": user.verdicts,
                "has_name": any(member.signature_id not in marks for member in user.pool),
            }
        )

    async def forget(self, request: web.Request) -> web.Response:
        """Erase the user, and succeed only once the gate has confirmed that nothing is left."""
        return await self._wipe(request, "erase")

    async def reset(self, request: web.Request) -> web.Response:
        """Let the user enrol anew, as after a change of name."""
        return await self._wipe(request, "reset")

    async def note_change(self, request: web.Request, response: web.StreamResponse) -> None:
        """Count each post that may have changed the record."""
        if request.method == "POST" and response.status not in range(400, 500):
            self._revision += 1

    async def _wipe(self, request: web.Request, name: CommandName) -> web.Response:
        self._log_in(request)
        try:
            result = await self._command(name)
        finally:
            # A command that is not answered in time may still be carried out.
            self._wiped_at = time.monotonic()
        if result.outcome is Outcome.REFUSED:
            raise ProblemError(503, f"The gate refused to {name} the user")
        return json_response({"wiped_at": self._wiped_at})

    def _log_in(self, request: web.Request) -> None:
        shown = request.headers.get("Authorization", "")
        if not (shown.isascii() and secrets.compare_digest(shown, f"Bearer {self.passcode}")):
            raise ProblemError(401, "Open the whole address that `inkgate pad` printed")

    async def _command(self, name: CommandName) -> Result:
        command = Command(self._user_id, name, command_id=secrets.token_hex(16), actor=DEVICE_ID)
        if result := await self._link.ask(command, ANSWER_TIMEOUT_S):
            return result
        raise ProblemError(503, "The gate did not answer in time")


async def serve(
    opening: AbstractAsyncContextManager[Link], user_id: str, settings: Gateway
) -> None:
    """Serve until cancelled. The key and the passcode last only as long as this process."""
    async with opening as link:
        key = new_key()
        back_end = BackEnd(link, key, user_id)
        app = build_app(link, Logins(key), settings)
        app.router.add_get("/pad/session", back_end.session)
        app.router.add_get("/pad/record", back_end.record)
        app.router.add_post("/pad/forget", back_end.forget)
        app.router.add_post("/pad/reset", back_end.reset)
        app.on_response_prepare.append(back_end.note_change)
        for path, (name, content_type) in PAGE.items():
            app.router.add_get(path, _page_file(name, content_type))
        async with listen(app, settings) as url:
            print(f"Sign at {url}/#{back_end.passcode} (Ctrl+C stops)", flush=True)
            await link.run()


def _page_file(name: str, content_type: str) -> Handler:
    text = (files("inkgate_streams.pad") / "page" / name).read_text(encoding="utf-8")

    async def handler(_: web.Request) -> web.Response:
        return web.Response(text=text, content_type=content_type, headers=HEADERS)

    return handler
