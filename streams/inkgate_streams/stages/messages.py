"""What passes from stage to stage. Each stage adds its results to the same objects."""

from typing import NamedTuple

from msgspec import Struct

from inkgate_core.profile import Profile
from inkgate_core.quality.gate import VerdictBody
from inkgate_schemas.events import Command, Reference
from inkgate_schemas.reasons import Reason
from inkgate_schemas.results import Outcome, UserRecord
from inkgate_streams.stages.records import Record
from inkgate_streams.stages.timers import NEVER

# The offset of a record that came by way of another partition, and may have been overtaken.
DETOUR = -1
# The offset of an import, which follows any erasure that its own topic has before it.
IN_TURN = NEVER - 1


class Stored(NamedTuple):
    """When and where the broker stored an event, which shows if an erasure has overtaken it."""

    at_ms: int = NEVER
    offset: int = IN_TURN


class Message(Struct, kw_only=True):
    """Anything that concerns one user, or that must keep its place among what does."""

    user_id: str
    key: bytes  # The prefix of the user's rows.
    received_at_ms: int
    source: Record | None = None  # The record that caused it, if any did.

    @property
    def name(self) -> tuple[object, ...]:
        """What tells this message from the others of its batch, however often that is run."""
        source = self.source
        return type(self), self.key, source and (source.topic, source.partition, source.offset)


class Signature(Message, kw_only=True):
    """A signature from a till, which needs a verdict."""

    signature_id: str
    device_id: str
    captured_at_ms: int  # By the till's clock, if it gave a date.
    started_at_ms: int  # When its first event arrived.
    written_at_ms: int | None  # None if it is as new as can be.
    visit_at_ms: int  # What groups it with others into a visit.
    stored: Stored = Stored()
    session_id: str | None = None
    device_model: str | None = None
    fault: Reason | None = None
    ink: Reference | None = None  # It has arrays for columns, and is None where there is a fault.
    is_guest: bool = False
    is_queued: bool = False
    request_id: str | None = None
    receipt_key: bytes = b""

    # From the features stage.
    profile: Profile | None = None

    # From the quality stage, which gives no verdict if the id is already in use.
    verdict: VerdictBody | None = None
    is_kept: bool = False  # Whether it was judged by its customer's record, and noted there.
    is_erased: bool = False  # Whether it is from before an erasure.

    @property
    def name(self) -> tuple[object, ...]:
        return Signature, self.key, self.signature_id, self.is_guest, self.received_at_ms


class RepeatedSignature(Message, kw_only=True):
    """A signature whose id has come before, and whose sender waits for the first answer."""

    signature_id: str
    request_id: str
    receipt_key: bytes | None  # None if the id was used for other ink.


class Done(NamedTuple):
    """What a command did."""

    outcome: Outcome
    reason: str | None = None
    record: UserRecord | None = None
    last_import_ms: int = 0


class CommandMessage(Message, kw_only=True):
    """A command. Its type says which, and the quality stage adds what it has `done`."""

    event: Command
    receipt_key: bytes | None = None  # Where its result is kept, if it has a `command_id`.
    done: Done | None = None


class RepeatedCommand(CommandMessage, kw_only=True):
    """A command whose `command_id` has come before."""


class Confirm(CommandMessage, kw_only=True):
    """Admit a held signature."""


class Revoke(CommandMessage, kw_only=True):
    """Drop a signature."""


class Reset(CommandMessage, kw_only=True):
    """Drop all signatures."""


class Show(CommandMessage, kw_only=True):
    """Report what is kept."""


class Erase(CommandMessage, kw_only=True):
    """Forget a customer, and refuse what the broker had stored for them by then."""

    covers: Stored


class Import(CommandMessage, kw_only=True):
    """Admit a signature from an archive. The features stage adds its `profile`."""

    ink: Reference | None  # None if it has no samples.
    written_at_ms: int
    stored: Stored
    profile: Profile | None = None


AnyCommand = Confirm | Revoke | Reset | Show | Erase | Import


class Due(Message, kw_only=True):
    """One of a customer's timers has run out. Only their record knows their id."""

    has_expired: bool = False


class CloseLog(Message, kw_only=True):
    """Kafka compacts a segment only once a later record closes it, so `enrol-ready` needs one."""


AnyMessage = Signature | RepeatedSignature | AnyCommand | RepeatedCommand | Due | CloseLog
