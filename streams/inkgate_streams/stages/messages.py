"""What passes from stage to stage. Each stage adds its results to the same objects."""

from typing import Literal

from msgspec import Struct

from inkgate_core.enrolment.live import Candidate
from inkgate_core.profile import PROFILE_VERSION, Profile
from inkgate_core.quality.gate import VerdictBody
from inkgate_schemas.events import CommandName, Reference
from inkgate_schemas.reasons import Reason
from inkgate_schemas.results import BriefVerdict, Outcome
from inkgate_streams.stages.records import Record

Action = CommandName | Literal["tidy", "repeat"]


class PoolChange(Struct, kw_only=True):
    """What one message did to a user's pool, for the enrolment stage to follow.

    `kept` names the signatures whose ink the quality stage needs afterwards, and `released` those
    that it no longer needs. `inks` has the rows of signatures that are not stored yet.
    `profile_version` is that by which the `joined` were measured.
    """

    joined: list[Candidate] = []
    withdrawn: list[str] = []
    kept: list[str] = []
    released: list[str] = []
    inks: dict[str, bytes] = {}
    profile_version: int = PROFILE_VERSION


class Message(Struct, kw_only=True):
    """A signature or a command. `source` is the record that caused it, or None for a timer."""

    user_id: str
    received_at_ms: int
    source: Record | None = None
    change: PoolChange | None = None

    @property
    def name(self) -> tuple[object, ...]:
        """What tells this message from the others of its batch, however often that is run."""
        raise NotImplementedError


class Signature(Message, kw_only=True):
    """A signature that needs a verdict. Its `ink` has arrays for columns, and is None on a `fault`.

    One that `is_alone` is judged against no history, and nothing of it is kept. The features stage
    adds the `profile`. The quality stage adds the `verdict`, unless the id is already in use.
    With a `request_id`, the enrolment stage adds the `answer`, and keeps that at `receipt_key`.

    The assembler says when it was written, and whether that was before an erasure (`is_erased`) or
    a reset (`is_stale`). An imported one has the `command` that brought it, whose result it gets
    in place of a verdict.
    """

    signature_id: str
    device_id: str
    captured_at_ms: int
    started_at_ms: int
    session_id: str | None
    device_model: str | None
    fault: Reason | None
    ink: Reference | None
    is_alone: bool = False
    is_guest: bool = False
    is_queued: bool = False
    written_at_ms: int = 0
    is_erased: bool = False
    is_stale: bool = False
    command: "CommandMessage | None" = None
    request_id: str | None = None
    receipt_key: bytes = b""
    profile: Profile | None = None
    verdict: VerdictBody | None = None
    answer: BriefVerdict | None = None

    @property
    def name(self) -> tuple[object, ...]:
        return self.command.name if self.command else (self.user_id, "signature", self.signature_id)

    @property
    def is_imported(self) -> bool:
        """Whether it comes from an archive, and not from a till."""
        return self.command is not None


class CommandMessage(Message, kw_only=True):
    """A command from the `commands` topic, or one of two that the assembler gives itself.

    `tidy` drops held signatures that are too old. `repeat` answers a signature whose id has come
    before: with the `first` answer, or that of the `first` signature in this batch, or a refusal.

    The assembler says when the user was last seen or imported, and if the signature `has_receipt`.
    Each stage then settles the `outcome` as far as it knows. For `show`, the quality stage names
    the signatures that are `pooled` and `held`, and the latest session.
    """

    command: Action
    signature_id: str | None = None
    command_id: str | None = None
    triplet_only: bool = False
    first: BriefVerdict | Signature | None = None
    last_seen_ms: int = 0
    last_import_ms: int = 0
    has_receipt: bool = False
    outcome: Outcome = Outcome.APPLIED
    reason: str | None = None
    pooled: list[str] = []
    held: list[str] = []
    session_id: str | None = None

    @property
    def name(self) -> tuple[object, ...]:
        return self.user_id, self.command, self.signature_id, self.command_id
