"""The handlers of the /v1 routes, which run once the caller has been authenticated."""

import hashlib
import secrets
from typing import TypeVar

from aiohttp import web

from inkgate_core.formats import parse_json_ink
from inkgate_schemas.codec import Decoder, InvalidEventError, encode
from inkgate_schemas.errors import InkgateError
from inkgate_schemas.events import Command, Decision, PenSamples
from inkgate_schemas.http import (
    VERIFIER_COMMANDS,
    CommandStored,
    Role,
    SignatureAnswer,
    SignatureRequest,
    SignatureStored,
)
from inkgate_schemas.limits import MAX_ID_LENGTH
from inkgate_schemas.reasons import Reason
from inkgate_schemas.results import BriefVerdict, Outcome, UserRecord
from inkgate_streams.gateway.link import Link
from inkgate_streams.gateway.logins import Login
from inkgate_streams.gateway.messages import Messages
from inkgate_streams.gateway.problems import ProblemError, invalid, json_response

T = TypeVar("T")

COMMAND_TIMEOUT_S = 10
GUEST_ATTEMPTS = 3

_SIGNATURE, _COMMAND = Decoder(SignatureRequest), Decoder(Command)


class Routes:
    """The handlers. Each takes the request, its login and its body."""

    def __init__(self, link: Link, messages: Messages, answer_timeout_s: float) -> None:
        self._link = link
        self._messages = messages
        self._answer_timeout_s = answer_timeout_s

    async def judge(self, request: web.Request, login: Login, body: bytes) -> web.Response:
        """Pass a signature to the gate, and tell the till only what it must do next."""
        sent = _decode(_SIGNATURE, body)
        if sent.user_id is not None:
            _check_user(login, sent.user_id)
        result = await self._link.ask(_event(sent, login.name), self._answer_timeout_s)
        if result is None:
            return json_response(SignatureStored(sent.signature_id), 202)
        if result.verdict is None:
            raise ProblemError(409, field="signature_id")
        return self._answer(sent, result.verdict, request.headers.get("Accept-Language", ""))

    async def command(self, request: web.Request, login: Login, body: bytes) -> web.Response:
        """Carry out a command that the caller's role allows."""
        command = _decode(_COMMAND, body)
        _check_user(login, command.user_id)
        if Role.SUPPORT not in login.roles and command.command not in VERIFIER_COMMANDS:
            raise ProblemError(403, f"Only the support role may {command.command}", "command")
        command.command_id = command.command_id or secrets.token_hex(16)
        if result := await self._link.ask(command, COMMAND_TIMEOUT_S):
            return json_response(result)
        return json_response(CommandStored(command.command_id), 202)

    async def user(self, request: web.Request, login: Login, body: bytes) -> web.Response:
        """Give all that is kept about a user."""
        return json_response(await self._show(request, login, triplet_only=False))

    async def triplet(self, request: web.Request, login: Login, body: bytes) -> web.Response:
        """Give a user's triplet."""
        if triplet := (await self._show(request, login, triplet_only=True)).triplet:
            return json_response(triplet)
        raise ProblemError(404, "The user has no triplet", "user_id")

    async def _show(self, request: web.Request, login: Login, triplet_only: bool) -> UserRecord:
        """Fetch the record of the user in the path, by sending a `show` command."""
        user_id = request.match_info["user_id"]
        if len(user_id) > MAX_ID_LENGTH or not request.raw_path.isascii():
            message = f"`user_id` must be percent-encoded, and at most {MAX_ID_LENGTH} characters"
            raise ProblemError(400, message, "user_id")
        _check_user(login, user_id)
        show = Command(user_id, "show", command_id=secrets.token_hex(16), triplet_only=triplet_only)
        result = await self._link.ask(show, COMMAND_TIMEOUT_S)
        if result is None:
            raise ProblemError(503, "The gate did not answer in time")
        if result.outcome is Outcome.REFUSED:
            raise ProblemError(500, result.reason or "")
        if result.user is None:
            raise ProblemError(404, "Nothing is kept about this user", "user_id")
        return result.user

    def _answer(
        self, sent: SignatureRequest, verdict: BriefVerdict, languages: str
    ) -> web.Response:
        """Make a till's response from a verdict, with the message in the customer's language."""
        answer = SignatureAnswer(
            sent.signature_id, verdict.decision, verdict.reason, None, verdict.attempt
        )
        if sent.user_id is None and sent.attempt:
            answer.attempt = sent.attempt
            has_failed = answer.decision is Decision.REACQUIRE and answer.reason is not Reason.EMPTY
            if has_failed and sent.attempt >= GUEST_ATTEMPTS:
                answer.decision = Decision.REFER
        if answer.reason is None or sent.queued:
            return json_response(answer)
        code = "refer" if answer.decision is Decision.REFER else answer.reason
        pointer = "finger" if sent.pointer == "touch" else sent.pointer
        language, answer.message = self._messages.find(code, pointer, languages)
        response = json_response(answer)
        response.headers["Content-Language"] = language
        return response


def _event(sent: SignatureRequest, device_id: str) -> PenSamples:
    """Turn a till's request into one pen-sample event that holds the whole signature."""
    try:
        ink = parse_json_ink(sent.ink)
    except InkgateError as error:
        raise invalid(error, within="ink") from None
    return PenSamples(
        user_id=sent.user_id or _guest_key(device_id, sent.signature_id),
        guest=sent.user_id is None,
        signature_id=sent.signature_id,
        device_id=device_id,
        seq=0,
        last=True,
        t=ink.t,
        x=ink.x,
        y=ink.y,
        stroke=ink.stroke,
        pressure=ink.pressure,
        units_per_mm=ink.units_per_mm,
        y_axis=ink.y_axis,
        sample_rate_hz=ink.sample_rate_hz,
        captured_at=sent.captured_at,
        session_id=sent.session_id,
        device_model=sent.device_model,
        queued=sent.queued,
        age_ms=sent.age_ms,
        request_id=secrets.token_hex(16),
    )


def _guest_key(device_id: str, signature_id: str) -> str:
    """Make a guest's key, which spreads guests over partitions and keeps tills' ids apart."""
    return "guest-" + hashlib.blake2b(encode((device_id, signature_id)), digest_size=16).hexdigest()


def _decode(decoder: Decoder[T], body: bytes) -> T:
    try:
        return decoder.decode(body)
    except InvalidEventError as error:
        raise invalid(error) from None


def _check_user(login: Login, user_id: str) -> None:
    if login.user not in (None, user_id):
        raise ProblemError(403, "The token is bound to another user", "user_id")
