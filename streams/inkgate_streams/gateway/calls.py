"""One request to a /v1 route, from the checks that come before its handler to its audit line."""

import asyncio
import secrets
import time
from collections.abc import Awaitable, Callable, Iterable
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from typing import Any

import msgspec
from aiohttp import web
from aiohttp.http import HttpProcessingError

from inkgate_schemas.codec import Decoder
from inkgate_schemas.events import Command
from inkgate_schemas.http import CommandRequest, Role, Route
from inkgate_schemas.limits import MAX_BODY_BYTES, MAX_ID_LENGTH
from inkgate_schemas.results import Outcome, UserRecord
from inkgate_streams.gateway.audit import UNKNOWN, AuditLog, Draft, Entry
from inkgate_streams.gateway.claims import Login
from inkgate_streams.gateway.link import Link
from inkgate_streams.gateway.logins import LapsedError, Logins
from inkgate_streams.gateway.problems import ProblemError, decode, invalid
from inkgate_streams.gateway.shares import Share, Shares

BODY_TIMEOUT_S = 60
COMMAND_TIMEOUT_S = 10

_COMMAND = Decoder(CommandRequest)


@dataclass
class Call:
    """What a handler is given. `query` is of its route's type, and `user_id` is from the path.

    A handler that gives ink of other users than the one in `entry` lists them in `readers_of`.
    """

    request: web.Request
    login: Login
    share: Share
    entry: Entry
    audit: AuditLog | None
    began: float = field(default_factory=time.monotonic)
    query: Any = None
    user_id: str = ""
    body: bytes = b""
    readers_of: Iterable[str] | None = None
    draft: Draft | None = None

    def check_user(self, user_id: str | None) -> None:
        """Refuse a token that is bound to another user. None stands for all users."""
        if self.login.user not in (None, user_id):
            raise ProblemError(403, "The token is bound to another user", user_id and "user_id")

    def act_as(self, allowed: Iterable[Role], what: str, field: str | None = None) -> None:
        """Note the role in which the caller acts, or refuse one who has none of these."""
        roles = [*allowed]
        if (role := next((role for role in roles if role in self.login.roles), None)) is None:
            needs = f"{what} is for the role {' or '.join(roles)}"
            lack = f"which the token's claim `{self.login.role_claim}` does not give"
            raise ProblemError(403, f"{needs}, {lack}", field)
        self.entry.role = role

    def read_command(self) -> Command:
        """Decode the body as a command in the caller's name, and note it for the audit log."""
        command = Command(**msgspec.structs.asdict(decode(_COMMAND, self.body)))
        command.actor = self.login.name
        command.command_id = command.command_id or secrets.token_hex(16)
        self.entry.action, self.entry.user_id = command.command, command.user_id
        self.entry.signature_id, self.entry.command_id = command.signature_id, command.command_id
        return command

    async def announce(self) -> None:
        """Make sure that an action is in the audit log before it is taken."""
        if self.audit:
            self.draft = await self.audit.begin(self.entry)

    async def show(self, link: Link, **options: Any) -> UserRecord:
        """Fetch the record of the user in the path. `options` are fields of the `show` command."""
        show = Command(
            self.user_id, "show", command_id=secrets.token_hex(16), actor=self.login.name, **options
        )
        async with self.share.turn(None):
            result = await link.ask(show, COMMAND_TIMEOUT_S)
        if result is None:
            raise ProblemError(503, "The gate did not answer in time")
        if result.outcome is Outcome.REFUSED:
            raise ProblemError(500, result.reason or "")
        if result.user is None:
            self.entry.outcome = Outcome.UNKNOWN_USER
            raise ProblemError(404, "Nothing is kept about this user", "user_id")
        return result.user


Action = Callable[[Call], Awaitable[web.Response]]


class Guard:
    """What stands between a request and its handler: logins, shares and the audit log."""

    def __init__(self, logins: Logins, shares: Shares, audit: AuditLog | None) -> None:
        self._logins, self._shares, self._audit = logins, shares, audit

    async def serve(
        self, route: Route, action: Action, request: web.Request, request_id: str
    ) -> web.Response:
        """Run a handler if the caller may. Its answer leaves only once it is in the audit log."""
        audit = None if Role.TILL in route.roles else self._audit
        entry = Entry(route=route.name, request_id=request_id)
        if route.method == "GET":
            entry.action = "show"
            if request.raw_path.isascii():
                entry.user_id = request.match_info.get("user_id", "")[:MAX_ID_LENGTH] or None
        call = None
        try:
            login = await self._log_in(request, entry)
            with self._shares.admit(login.token_id) as share:
                call = Call(request, login, share, entry, audit)
                response = await _run(route, action, call)
        except Exception as error:
            if audit:
                entry.status = error.status if isinstance(error, ProblemError) else 500
                await _record_failure(audit, entry, call.draft if call else None)
            raise
        if audit:
            entry.status = response.status
            if entry.outcome == UNKNOWN:
                entry.outcome = Outcome.APPLIED
            if call.draft:
                await audit.complete(call.draft, entry)
            else:
                users = [entry.user_id] if call.readers_of is None else call.readers_of
                await audit.record(entry, users)
        return response

    async def _log_in(self, request: web.Request, entry: Entry) -> Login:
        try:
            login = await self._logins.log_in(request.headers.get("Authorization", ""))
        except LapsedError as error:
            entry.actor, entry.role = error.login.name, error.login.role
            raise
        entry.actor, entry.role = login.name, login.role
        return login


async def _record_failure(audit: AuditLog, entry: Entry, draft: Draft | None) -> None:
    # A command that was passed on and met a fault of ours may have been carried out.
    may_have_happened = draft is not None and (entry.status or 0) >= 500
    if entry.outcome == UNKNOWN and not may_have_happened:
        entry.outcome = Outcome.REFUSED
    if draft:
        await audit.complete(draft, entry)
    elif entry.status == 404:  # That tells the caller something about a user, as a read does.
        await audit.record(entry, [entry.user_id])
    else:
        await audit.record_refusal(entry)


async def _run(route: Route, action: Action, call: Call) -> web.Response:
    """Run a handler for a caller who has one of its route's roles."""
    try:
        call.act_as(route.roles, "This route")
    except ProblemError:
        if call.audit and route.body:
            # The refusal's audit line should say what was tried.
            with suppress(ProblemError):
                await _prepare(call, route)
                call.read_command()
        raise
    await _prepare(call, route)
    return await action(call)


async def _prepare(call: Call, route: Route) -> None:
    """Read the body, or else the path and the query."""
    request = call.request
    if route.body:
        call.body = await _read_body(request, call.share)
        return
    call.user_id = request.match_info.get("user_id", "")
    if len(call.user_id) > MAX_ID_LENGTH or not request.raw_path.isascii():
        message = f"`user_id` must be percent-encoded, and at most {MAX_ID_LENGTH} characters"
        raise ProblemError(400, message, "user_id")
    call.check_user(call.user_id or None)
    if route.query:
        if twice := [name for name in request.query if len(request.query.getall(name)) > 1]:
            raise ProblemError(400, f"`{twice[0]}` is given more than once", twice[0])
        try:
            call.query = msgspec.convert(dict(request.query), route.query, strict=False)
        except msgspec.ValidationError as error:
            raise invalid(error) from None


async def _read_body(request: web.Request, share: Share) -> bytes:
    """Read a JSON body within the limits on its size and time, taking room for it as it comes."""
    encoding = request.headers.get("Content-Encoding", "identity")
    if request.content_type != "application/json" or encoding != "identity":
        raise ProblemError(415)
    # `request.read()` would keep the body, and so its ink, for as long as the connection idles.
    body, content = bytearray(), request.content
    try:
        async with nullcontext() if content.is_eof() else asyncio.timeout(BODY_TIMEOUT_S):
            while True:
                if (size := max(len(body), request.content_length or 0)) > MAX_BODY_BYTES:
                    raise ProblemError(413)
                share.hold(size)
                if content.at_eof():
                    return bytes(body)
                body += await content.readany()
    except TimeoutError:
        raise ProblemError(408) from None
    except (ConnectionError, HttpProcessingError, web.RequestPayloadError) as error:
        # The reader keeps its error, whose traceback keeps the reader and the ink in its buffer.
        error.__traceback__ = None
        raise ProblemError(400, "The body was cut short") from None
    finally:
        body.clear()
