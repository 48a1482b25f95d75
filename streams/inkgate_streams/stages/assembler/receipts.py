"""Receipts, by which a signature or a command that is sent again is known."""

from contextlib import suppress
from zlib import crc32

from msgspec import Struct
from msgspec.msgpack import Decoder
from msgspec.structs import replace

from inkgate_schemas.events import Command, DeadLetterCode, PenSamples
from inkgate_schemas.results import BriefVerdict, Outcome
from inkgate_streams.stages import keys
from inkgate_streams.stages.state import State, pack
from inkgate_streams.stages.timers import Timer, Wait


class RefusedError(Exception):
    """A well-formed event that cannot be part of its signature."""

    def __init__(self, code: DeadLetterCode, reason: str) -> None:
        super().__init__(reason)
        self.code = code


class Receipt(Struct, array_like=True, gc=False):
    """Proof that a signature has had its verdict, so that events sent again are dropped.

    `checksums` has four bytes for each event, up to the first that is missing. Single samples
    could be worked out from those, so an erasure leaves only the first, which shows when the id
    is used again. `answer` is kept for a signature that had a `request_id`.
    """

    closed_at_ms: int
    is_whole: bool
    checksums: bytes
    timed_out: bool = False
    answer: BriefVerdict | None = None

    def timer(self, key: bytes) -> Timer:
        """Give the timer that deletes it."""
        wait = Wait.GUEST if key.startswith(keys.GUEST) else Wait.RECEIPT
        return Timer(wait, self.closed_at_ms, key)

    def without_samples(self) -> "Receipt":
        """Give what may be kept of a guest's or an erased user's receipt."""
        return Receipt(self.closed_at_ms, False, self.checksums[:4], answer=self.answer)

    def check(self, event: PenSamples, packed: bytes) -> None:
        """Refuse a further event of the signature, unless it may be dropped in silence."""
        if checksum := self.checksums[4 * event.seq : 4 * event.seq + 4]:
            check_repeat(event, packed, int.from_bytes(checksum))
        elif self.is_whole:
            raise RefusedError("conflict", f"`seq` {event.seq} is beyond the event marked `last`")
        elif self.timed_out:
            raise RefusedError("late", f"`seq` {event.seq} came after the signature had timed out")


class CommandReceipt(Struct, array_like=True, gc=False):
    """The first result of a command that had a `command_id`, without any id of the user's."""

    at_ms: int
    checksum: int
    event_id: str
    outcome: Outcome
    reason: str | None
    actor: str | None
    ink_gone_by_ms: int

    def timer(self, key: bytes) -> Timer:
        """Give the timer that deletes it."""
        return Timer(Wait.COMMAND, self.at_ms, key)


_RECEIPT, _COMMAND_RECEIPT = Decoder(Receipt), Decoder(CommandReceipt)


def decode_command_receipt(row: bytes | None) -> CommandReceipt | None:
    """Read a command's receipt, unless it is absent or damaged."""
    with suppress(ValueError):
        return _COMMAND_RECEIPT.decode(row or b"")
    return None


def checksum_of(command: Command) -> int:
    """Give what tells a command from another with the same `command_id`."""
    return crc32(pack((command.command, command.signature_id)))


def guest_key(user_id: str, signature_id: str) -> bytes:
    """Give the key of a guest's receipt, which no customer's erasure or restore concerns."""
    return keys.GUEST + keys.digest(f"{len(user_id)} {user_id}{signature_id}")


def check(state: State, key: bytes, event: PenSamples, packed: bytes) -> bytes | None:
    """Check an event against its signature's receipt, and give that receipt's key if it has one."""
    # Only the event with `seq` 0 says whether the signature is a guest's.
    row = state.get(key) if event.seq or not event.guest else None
    if row is None and (event.seq or event.guest):
        row = state.get(key := guest_key(event.user_id, event.signature_id))
    if row is None:
        return None
    decode_receipt(row).check(event, packed)
    return key


def drop_samples(state: State, user_key: bytes) -> None:
    """Leave nothing in a user's receipts from which a sample could be worked out."""
    for key, row in [*state.scan(user_key + keys.RECEIPT)]:
        if len((receipt := decode_receipt(row)).checksums) > 4 or receipt.timed_out:
            state.put(key, receipt.without_samples())


def decode_receipt(row: bytes) -> Receipt:
    """Read a receipt. A damaged one still proves the verdict, and has expired."""
    try:
        return _RECEIPT.decode(row)
    except ValueError:
        return Receipt(0, False, b"")


def packed_for_checksum(event: PenSamples) -> bytes:
    """Pack an event. A whole signature leaves out what may differ when a till sends it again."""
    if event.age_ms is not None:
        event = replace(event, age_ms=None)
    if event.last and not event.seq:
        if event.request_id:
            event = replace(event, request_id=None, captured_at=None, session_id=None)
            event.device_model, event.queued = None, False
        elif event.queued:
            event = replace(event, queued=False)
    return pack(event)


def check_repeat(event: PenSamples, packed: bytes, checksum: int) -> None:
    """Refuse an event whose `seq` has come before with another checksum."""
    if crc32(packed) != checksum:
        raise RefusedError("conflict", f"`seq` {event.seq} came before with other content")
