"""The events of the `results` topic: what became of a command, and what is kept about a user."""

from datetime import datetime
from enum import StrEnum

from msgspec import Struct

from inkgate_schemas.errors import InkgateError
from inkgate_schemas.events import Command, Decision, EnrolReady, Id, Output, Reference, Score
from inkgate_schemas.reasons import Reason

# The `command` of the result that answers a signature with a `request_id`.
JUDGE = "judge"


class Outcome(StrEnum):
    """What a command did. `unchanged` means that what it asks for already held."""

    APPLIED = "applied"
    UNCHANGED = "unchanged"
    UNKNOWN_USER = "unknown_user"
    UNKNOWN_SIGNATURE = "unknown_signature"
    REFUSED = "refused"


class BriefVerdict(Struct, frozen=True, gc=False):
    """The part of a verdict that a till may know: no score, and nothing about the pool."""

    decision: Decision
    reason: Reason | None
    attempt: int


class PastVerdict(Struct, kw_only=True, gc=False):
    """One of a user's recent verdicts."""

    signature_id: Id
    device_id: Id
    received_at: datetime
    decision: Decision
    reasons: list[Reason]
    notes: list[str]
    score: int | None
    threshold: int
    attempt: int
    admitted: bool
    held: bool


class PastCommand(Struct, kw_only=True, gc=False):
    """One of the recent commands that were meant to change a user's record."""

    command: str
    command_id: Id | None = None
    signature_id: Id | None = None
    actor: str | None = None
    comment: str | None = None
    outcome: Outcome
    reason: str | None = None
    at: datetime


class ScoredReference(Reference, kw_only=True, gc=False):
    """An admitted signature. `score` is its verdict's, and null if that is not known."""

    score: Score | None = None


class Status(StrEnum):
    """How a user stands. Only `drifted` and `struggling` call for staff to act."""

    HEALTHY = "healthy"
    ENROLLING = "enrolling"
    DRIFTED = "drifted"
    STRUGGLING = "struggling"


class UserRecord(Struct, kw_only=True):
    """All that the gate keeps about a user, with a plain `explanation` of how they stand.

    `candidates` have left the pool, but are kept because they may still serve in a triplet. Each
    list runs from the oldest to the newest. The user is erased at `expires_at` unless they sign.

    `advice` is the one thing for staff to do, if any. `confirmable` names the held signatures that
    a `confirm` would admit. `references` is filled only for a `show` that asks for them: the
    triplet, and then the newest admitted others of its kind.
    """

    user_id: Id
    explanation: list[str] = []
    last_seen_at: datetime | None = None
    last_session_id: str | None = None
    expires_at: datetime | None = None
    triplet: EnrolReady | None = None
    pool: list[Reference] = []
    held: list[Reference] = []
    candidates: list[Reference] = []
    verdicts: list[PastVerdict] = []
    commands: list[PastCommand] = []
    status: Status = Status.ENROLLING
    advice: str | None = None
    confirmable: list[Id] = []
    references: list[ScoredReference] = []


class Result(Output, kw_only=True):
    """What became of one command.

    `reason` says why it did not succeed, or why an `import` changed nothing.

    The result of `erase` is its receipt: the last copy of the user's ink will be gone by
    `ink_gone_by`, and the last record with their id by `gone_by`.

    The result of `show` has `user`. If that is too large for one record, the signatures of its
    lists come first, each in a result that `is_partial`.

    A signature with a `request_id` has a result too, whose `command` is `judge` and whose
    `command_id` is that id. It has the signature's first `verdict`, or else is `refused` because
    the signature's id was used for other ink.
    """

    command_id: Id | None
    user_id: Id
    command: str
    signature_id: Id | None = None
    outcome: Outcome
    reason: str | None = None
    at: datetime
    ink_gone_by: datetime | None = None
    gone_by: datetime | None = None
    user: UserRecord | None = None
    is_partial: bool = False
    verdict: BriefVerdict | None = None
    actor: str | None = None
    comment: str | None = None

    @property
    def succeeded(self) -> bool:
        """Whether the command took effect, or what it asks for already held."""
        return self.outcome in (Outcome.APPLIED, Outcome.UNCHANGED)


class NoResultError(InkgateError):
    """A command is stored and will be carried out, but its result did not come in time."""

    def __init__(self, command: Command) -> None:
        super().__init__(
            f"The {command.command} command is stored, but no result came in time."
            " It is carried out once a worker reaches it."
        )
