"""The public events of contract version 1. Readers ignore fields that they do not know."""

from datetime import MAXYEAR, MINYEAR, datetime
from enum import StrEnum
from typing import Annotated, Literal

from msgspec import Meta, Struct

from inkgate_schemas.codec import from_epoch_ms, to_epoch_ms
from inkgate_schemas.ink import Column, Ink, SampleRate, UnitsPerMm, YAxis, check_lengths
from inkgate_schemas.limits import MAX_ID_LENGTH, MAX_SAMPLES
from inkgate_schemas.reasons import MESSAGES, REFER_MESSAGE, Note, Reason

SCHEMA_VERSION = 1

Id = Annotated[str, Meta(min_length=1, max_length=MAX_ID_LENGTH)]
Label = Annotated[str, Meta(max_length=MAX_ID_LENGTH)]
Score = Annotated[int, Meta(ge=1, le=100)]
# A century is more than any till's queue holds, and keeps the arithmetic within 64 bits.
AgeMs = Annotated[float, Meta(ge=0, le=100 * 366 * 86_400_000)]
Comment = Annotated[str, Meta(max_length=500)]
MAX_REFERENCES = 32
CommandName = Literal["confirm", "revoke", "reset", "erase", "show", "import"]
SIGNATURE_COMMANDS = ("confirm", "revoke")
DeadLetterCode = Literal["malformed", "conflict", "late", "limit", "internal"]


class PenSamples(Struct, kw_only=True, omit_defaults=True, gc=False):
    """A run of consecutive in-contact samples: one sample, a stroke or a whole signature.

    `seq` counts a signature's events from 0, and `last` marks the final one. The fields from
    `captured_at` on are read from the event with `seq` 0, except `age_ms`, which belongs on the
    last. It is the time from the end of writing to this sending, and outweighs `captured_at`.

    A `guest`'s signature is judged alone and not kept. A `queued` one is forwarded after an
    outage, so it is no attempt and prompts nobody. A signature that comes whole in one event
    with a `request_id` is also answered on `results`, as often as it is sent.
    """

    user_id: Id
    signature_id: Id
    device_id: Id
    seq: Annotated[int, Meta(ge=0, le=2 * MAX_SAMPLES)]
    last: bool = False
    t: Column | None = None
    x: Column | None = None
    y: Column | None = None
    stroke: Column | None = None
    pressure: Column | None = None
    captured_at: Annotated[datetime, Meta(tz=True)] | None = None
    units_per_mm: UnitsPerMm | None = None
    y_axis: YAxis | None = None
    sample_rate_hz: SampleRate | None = None
    session_id: Label | None = None
    device_model: Label | None = None
    guest: bool = False
    queued: bool = False
    request_id: Id | None = None
    age_ms: AgeMs | None = None

    def __post_init__(self) -> None:
        check_lengths(len(self.x or ()), self.y or (), self.stroke or (), self.t, self.pressure)
        if self.captured_at and self.captured_at.year in (MINYEAR, MAXYEAR):
            # An unset clock with a time zone can lie outside the calendar in UTC.
            self.captured_at = from_epoch_ms(to_epoch_ms(self.captured_at))


class StoredSignature(Ink, kw_only=True, omit_defaults=True, gc=False):
    """A signature from an archive, with its full ink. One from a triplet will do."""

    signature_id: Id
    captured_at: Annotated[datetime, Meta(tz=True)]
    device_id: Id = "import"
    device_model: Label | None = None


class Command(Struct, omit_defaults=True):
    """A command about one user. Its event on `results` carries its `command_id`.

    `confirm` admits a held signature, and `revoke` drops one. `reset` drops them all, so that the
    user enrols afresh, and `erase` forgets the user. `show` reports what is kept about them, or
    with `triplet_only` just that, or with `references` just so many of those. `import` admits a
    trusted `signature`, unless the user has enough newer ones. It has no verdict, and prompts no
    till.

    A command that is sent again with its `command_id` gets its first result, and has no second
    effect. `actor` says who gave it: a gateway sets that to the name in the caller's token.
    """

    user_id: Id
    command: CommandName
    signature_id: Id | None = None
    command_id: Id | None = None
    triplet_only: bool = False
    signature: StoredSignature | None = None
    references: Annotated[int, Meta(ge=3, le=MAX_REFERENCES)] | None = None
    actor: Label | None = None
    comment: Comment | None = None

    def __post_init__(self) -> None:
        if self.command == "import":
            if self.signature is None:
                raise ValueError("`signature` is required to import")
            self.signature_id = self.signature.signature_id
        if self.command in SIGNATURE_COMMANDS and self.signature_id is None:
            raise ValueError(f"`signature_id` is required to {self.command}")


class Decision(StrEnum):
    """`refer` means stop asking, and use another check. It meets a copy, or a third poor try."""

    ACCEPT = "accept"
    REACQUIRE = "reacquire"
    REFER = "refer"


def message_for(decision: Decision, reason: Reason) -> str:
    """What to show a customer whose signature was not accepted, given its first reason."""
    return REFER_MESSAGE if decision is Decision.REFER else MESSAGES[reason]


class Output(Struct, kw_only=True):
    """What every output carries. `event_id` is the same whenever the event is sent again."""

    schema_version: int = SCHEMA_VERSION
    event_id: str


class Verdict(Output, kw_only=True):
    """The one judgement of a signature. It holds no ink.

    `score`, `bin` and `utility` are null where nothing can be assessed. `admitted` says whether
    the signature joined the user's pool, and `held` whether it awaits a `confirm`. In shadow mode
    `decision` is always `accept`, and `shadow_decision` is what the gate would have decided.

    `attempt` counts the tries in a row of this visit, and `threshold` is the lowest score that was
    accepted from its `device_model`. `triplet_version` is that of the user's triplet before this
    signature. With the note `turned`, `rotation_deg` is its anticlockwise angle from the pool.
    """

    user_id: Id
    signature_id: Id
    device_id: Id
    decision: Decision
    score: Score | None
    bin: Annotated[int, Meta(ge=1, le=4)] | None
    utility: float | None
    reasons: list[Reason]
    components: dict[str, float | None]
    admitted: bool
    held: bool
    model: str
    shadow_decision: Decision | None = None
    attempt: Annotated[int, Meta(ge=1)] = 1
    received_at: datetime | None = None
    threshold: Score | None = None
    device_model: Label | None = None
    triplet_version: int | None = None
    notes: list[Note] = []
    rotation_deg: Annotated[int, Meta(ge=-180, le=180)] | None = None


class Reacquire(Output, kw_only=True):
    """A request to a till to ask again, or to stop asking. `expires_at` is by the till's clock."""

    user_id: Id
    signature_id: Id
    device_id: Id
    decision: Decision
    attempt: Annotated[int, Meta(ge=1)]
    expires_at: datetime
    reason: Reason
    message: str


class Reference(Ink, kw_only=True, gc=False):
    """One signature of a triplet, with its full ink."""

    signature_id: Id
    device_id: Id
    captured_at: datetime


class JudgedSignature(Verdict, kw_only=True):
    """A verdict with its signature's ink. Verify it against the triplet of `triplet_version`.

    `ink_sha256` is a digest of the samples, by which a shop can later show which ink belonged to
    the sale that `session_id` names.
    """

    signature: Reference
    session_id: Label | None = None
    ink_sha256: str | None = None


class EnrolReady(Output, kw_only=True):
    """A user's best triplet. A tombstone withdraws it, and carries a `version` header.

    `notes` has `simple` if the triplet holds a simple mark, and `untimed` if its signatures have
    no times. Both are easier to forge. A triplet is all timed or all untimed.
    """

    user_id: Id
    version: Annotated[int, Meta(ge=1)]
    cov: float
    strategy: str
    signatures: Annotated[list[Reference], Meta(min_length=3, max_length=3)]
    notes: list[Note] = []


class Source(Struct, frozen=True):
    """Where a record was read."""

    topic: str
    partition: int
    offset: int


class DeadLetter(Output, kw_only=True):
    """A record that is no valid event. `original` is its bytes in base64, null for a tombstone."""

    code: DeadLetterCode
    reason: str
    source: Source
    original: bytes | None
