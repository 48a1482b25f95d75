"""The gateway's HTTP contract: its bodies, roles and routes."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Annotated, Literal, get_args

from msgspec import Meta, Raw, Struct

from inkgate_schemas.events import AgeMs, Command, CommandName, Decision, EnrolReady, Id, Label
from inkgate_schemas.feed import FeedPage, FeedQuery, References, ReferencesQuery
from inkgate_schemas.ink import SampleRate, UnitsPerMm, YAxis
from inkgate_schemas.limits import MAX_BODY_BYTES
from inkgate_schemas.reasons import Reason
from inkgate_schemas.results import Result, UserRecord

Pointer = Literal["finger", "touch", "pen", "mouse"]


class Role(StrEnum):
    """What a token's holder may do."""

    TILL = "till"
    VERIFIER = "verifier"
    SUPPORT = "support"
    VIEWER = "viewer"


COMMANDS_OF: dict[Role, tuple[str, ...]] = {
    Role.SUPPORT: get_args(CommandName),
    Role.VERIFIER: ("confirm", "revoke"),
    Role.VIEWER: ("show",),
}
# On a command's result, it lists the commands that the caller may give.
COMMANDS_HEADER = "Inkgate-Commands"
REQUEST_ID_HEADER = "X-Request-Id"


class SignatureRequest(Struct, kw_only=True, gc=False, forbid_unknown_fields=True):
    """A whole signature. Without `user_id` it is a guest's: it is judged alone, and not kept.

    `pointer` only chooses the wording of the message, and `touch` means `finger`. A `queued`
    signature comes from the till's outage queue, so it is no attempt and gets no message. The
    gate counts no attempts for a guest, so there the till gives the number in `attempt`.

    The fields from `format` on say what the ink does not say about itself, as the options of
    `inkgate score` do. `sample_rate_hz` is only for a device that samples on a clock.
    """

    signature_id: Id
    ink: Raw
    user_id: Id | None = None
    captured_at: Annotated[datetime, Meta(tz=True)] | None = None
    session_id: Label | None = None
    device_model: Label | None = None
    pointer: Pointer | None = None
    queued: bool = False
    age_ms: AgeMs | None = None
    attempt: Annotated[int, Meta(ge=1, le=1_000_000)] | None = None
    format: Label | None = None
    time_unit: Literal["s", "ms", "us", "ns"] | None = None
    sample_rate_hz: SampleRate | None = None
    units_per_mm: UnitsPerMm | None = None
    y_axis: YAxis | None = None
    byte_order: Literal["little", "big"] | None = None
    decimal_mark: Literal["point", "comma"] | None = None
    columns: Annotated[str, Meta(max_length=500)] | None = None


class CommandRequest(Command, forbid_unknown_fields=True):
    """A command about one user. Whatever `actor` says, the gateway sets it to the token's name.

    One that is sent again with its `command_id` gets its first result, and has no second effect.
    """


class SignatureAnswer(Struct, gc=False):
    """What a till is told. `message` is for the customer, and is null if none is due."""

    signature_id: Id
    decision: Decision
    reason: Reason | None
    message: str | None
    attempt: int


class SignatureStored(Struct):
    """A signature that is stored and will be judged. Sending it again asks for its answer."""

    signature_id: Id


class CommandStored(Struct):
    """A command that is stored and will be carried out, but has no result yet."""

    command_id: Id


class Problem(Struct):
    """An error. `message` is for developers, and `field` is the path of the field at fault."""

    error: str
    message: str
    field: str | None = None


# Each status has its code for `Problem.error`, and its meaning.
ERRORS = {
    400: ("invalid", "The request is malformed, or has an unknown field."),
    401: ("unauthorized", "The token is missing, invalid, expired or revoked."),
    403: ("forbidden", "The token is for another role or another user."),
    404: ("not_found", "There is no such user, triplet or route."),
    405: ("method_not_allowed", "The route does not take this method."),
    408: ("timeout", "The body did not arrive in time."),
    409: ("conflict", "The signature's id was used before, for other ink or by another till."),
    410: ("gone", "The cursor has missed events, or is another gate's. Start again without one."),
    413: ("too_large", f"The body is over {MAX_BODY_BYTES} bytes, or too large for the broker."),
    415: ("unsupported_media_type", "The body is not uncompressed application/json."),
    429: ("rate_limited", "The token is over its share. Try again after `Retry-After` seconds."),
    500: ("internal", "The gateway failed."),
    503: ("unavailable", "The gateway cannot do this now. Try again after `Retry-After` seconds."),
}


@dataclass(frozen=True, eq=False)
class Route:
    """A route that needs a token. `answers` has the body of each status that is no error.

    The fields of `query` are its query parameters.
    """

    name: str
    method: str
    path: str
    summary: str
    roles: tuple[Role, ...]
    answers: Mapping[int, type]
    errors: tuple[int, ...] = ()
    body: type | None = None
    query: type[Struct] | None = None


POST_SIGNATURE = Route(
    "judgeSignature",
    "POST",
    "/v1/signatures",
    "Judge a signature. A repeat gets the first answer.",
    (Role.TILL,),
    {200: SignatureAnswer, 202: SignatureStored},
    errors=(408, 409, 413, 415),
    body=SignatureRequest,
)
GET_TRIPLET = Route(
    "getTriplet",
    "GET",
    "/v1/users/{user_id}/triplet",
    "Get a user's current enrol-ready event.",
    (Role.VERIFIER, Role.SUPPORT, Role.VIEWER),
    {200: EnrolReady},
    errors=(404,),
)
GET_USER = Route(
    "showUser",
    "GET",
    "/v1/users/{user_id}",
    "Get all that is kept about a user.",
    (Role.SUPPORT, Role.VIEWER),
    {200: UserRecord},
    errors=(404,),
)
POST_COMMAND = Route(
    "runCommand",
    "POST",
    "/v1/commands",
    "Carry out a command. A verifier may only confirm and revoke, and a viewer only show.",
    (Role.VERIFIER, Role.SUPPORT, Role.VIEWER),
    {200: Result, 202: CommandStored},
    errors=(408, 413, 415),
    body=CommandRequest,
)
GET_REFERENCES = Route(
    "getReferences",
    "GET",
    "/v1/users/{user_id}/references",
    "Get a user's triplet and their newest other references.",
    (Role.VERIFIER, Role.SUPPORT, Role.VIEWER),
    {200: References},
    errors=(404,),
    query=ReferencesQuery,
)
GET_FEED = Route(
    "readFeed",
    "GET",
    "/v1/feed",
    "Read signatures, triplets and withdrawals from a cursor.",
    (Role.VERIFIER,),
    {200: FeedPage},
    errors=(410,),
    query=FeedQuery,
)
GET_VERDICTS = Route(
    "readVerdicts",
    "GET",
    "/v1/verdicts",
    "Read all verdicts, which hold no ink, from a cursor.",
    (Role.VERIFIER, Role.SUPPORT),
    {200: FeedPage},
    errors=(410,),
    query=FeedQuery,
)
ROUTES = (
    POST_SIGNATURE,
    GET_TRIPLET,
    GET_USER,
    POST_COMMAND,
    GET_REFERENCES,
    GET_FEED,
    GET_VERDICTS,
)
