"""The handlers of the /v1 routes, which run once the caller has been authenticated."""

import hashlib
import secrets
import time

import msgspec
from aiohttp import web

from inkgate_core.formats import parse_json_ink
from inkgate_core.reading import Format, Reading
from inkgate_schemas.codec import Decoder, encode
from inkgate_schemas.errors import InkgateError
from inkgate_schemas.events import Decision, PenSamples
from inkgate_schemas.http import (
    COMMANDS_HEADER,
    COMMANDS_OF,
    CommandStored,
    SignatureAnswer,
    SignatureRequest,
    SignatureStored,
)
from inkgate_schemas.reasons import Reason
from inkgate_schemas.results import BriefVerdict
from inkgate_streams.gateway.calls import COMMAND_TIMEOUT_S, Call
from inkgate_streams.gateway.link import Link
from inkgate_streams.gateway.messages import Messages
from inkgate_streams.gateway.problems import ProblemError, decode, invalid, json_response

GUEST_ATTEMPTS = 3

_SIGNATURE = Decoder(SignatureRequest)
_QUICK_BYTES = 2**15
_LONGEST_KEY = 64
# A greater age says no more, and adding to it could pass the bound on `age_ms`.
_AGE_TO_ADD_TO_MS = 10**12


class Routes:
    """The handlers of signatures, commands and users' records."""

    def __init__(self, link: Link, messages: Messages, answer_timeout_s: float) -> None:
        self._link = link
        self._messages = messages
        self._answer_timeout_s = answer_timeout_s

    async def judge(self, call: Call) -> web.Response:
        """Pass a signature to the gate, and tell the till only what it must do next."""
        sent = decode(_SIGNATURE, call.body)
        if sent.user_id is not None:
            call.check_user(sent.user_id)
        event = await call.share.parse(lambda: _event(sent, call.login.name), _is_quick(sent.ink))
        async with call.share.turn(event):
            if event.age_ms is not None and event.age_ms < _AGE_TO_ADD_TO_MS:
                event.age_ms += round(1000 * (time.monotonic() - call.began))
            result = await self._link.ask(event, self._answer_timeout_s)
        if result is None:
            return json_response(SignatureStored(sent.signature_id), 202)
        if result.verdict is None:
            raise ProblemError(409, field="signature_id")
        return self._answer(sent, result.verdict, call.request.headers.get("Accept-Language", ""))

    async def command(self, call: Call) -> web.Response:
        """Carry out a command that the caller's role allows, in the caller's name."""
        command = call.read_command()
        roles = [role for role, names in COMMANDS_OF.items() if command.command in names]
        call.act_as(roles, f"`{command.command}`", "command")
        call.check_user(command.user_id)
        if command.command != "show":
            await call.announce()
        async with call.share.turn(command.signature):
            result = await self._link.ask(command, COMMAND_TIMEOUT_S)
        call.entry.outcome = result.outcome if result else "stored"
        if result is None:
            return json_response(CommandStored(command.command_id or ""), 202)
        response = json_response(result)
        held = (names for role, names in COMMANDS_OF.items() if role in call.login.roles)
        response.headers[COMMANDS_HEADER] = ", ".join(sorted(set().union(*held)))
        return response

    async def user(self, call: Call) -> web.Response:
        """Give all that is kept about a user."""
        return json_response(await call.show(self._link))

    async def triplet(self, call: Call) -> web.Response:
        """Give a user's triplet."""
        if triplet := (await call.show(self._link, triplet_only=True)).triplet:
            return json_response(triplet)
        raise ProblemError(404, "The user has no triplet", "user_id")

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


def _is_quick(ink: msgspec.Raw) -> bool:
    """Say whether ink is a little JSON of numbers. Text, such as SVG, can be small and costly."""
    if len(ink) > _QUICK_BYTES or b"\\" in (text := bytes(ink)):
        return False
    return max(map(len, text.split(b'"')[1::2]), default=0) <= _LONGEST_KEY


def _event(sent: SignatureRequest, device_id: str) -> PenSamples:
    """Turn a till's request into one pen-sample event that holds the whole signature."""
    try:
        reading = msgspec.convert(sent, Reading, from_attributes=True)
    except msgspec.ValidationError:
        raise ProblemError(400, f"`format` must be one of {', '.join(Format)}", "format") from None
    try:
        ink = parse_json_ink(sent.ink, reading)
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
