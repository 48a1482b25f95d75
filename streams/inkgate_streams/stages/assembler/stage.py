"""The assembler stage. All input comes in through it, and it is the only stage with a clock."""

from msgspec import Struct
from msgspec.msgpack import Decoder as PackedDecoder

from inkgate_schemas import topics
from inkgate_schemas.codec import Decoder, InvalidEventError
from inkgate_schemas.events import Command, PenSamples
from inkgate_schemas.limits import MAX_UNPACKED_BYTES
from inkgate_schemas.reasons import Reason
from inkgate_schemas.results import BriefVerdict, Outcome
from inkgate_streams.stages import keys
from inkgate_streams.stages.assembler.carried import take_carried
from inkgate_streams.stages.assembler.clock import Clock
from inkgate_streams.stages.assembler.draft import Draft, Header
from inkgate_streams.stages.assembler.drafts import Drafts
from inkgate_streams.stages.assembler.guests import GuestReceipts
from inkgate_streams.stages.assembler.joining import imported, join
from inkgate_streams.stages.assembler.receipts import (
    RefusedError,
    check_repeat,
    decode_receipt,
    packed_for_checksum,
)
from inkgate_streams.stages.assembler.users import Users
from inkgate_streams.stages.batch import Batch, Context, name_of
from inkgate_streams.stages.messages import CommandMessage, Signature
from inkgate_streams.stages.records import Record, Unreadable
from inkgate_streams.stages.results import send_result
from inkgate_streams.stages.state import State, pack

# Rows that one batch's timers may look at, so that a backlog of them holds up no customer.
_TIMER_ROWS_PER_BATCH = 1000

_PEN_SAMPLES = Decoder(PenSamples)
_COMMAND = Decoder(Command)


class Rerouted(Struct, array_like=True, tag="rerouted.1"):
    """A record that arrived on a partition other than its user's."""

    record: Record


_REROUTED = PackedDecoder(Rerouted)


def assemble(batch: Batch) -> None:
    """Collect pen samples into signatures, and pass commands on in order with them."""
    if batch.state.memo is None:
        batch.state.memo = Assembler(batch.state, batch.context)
    assembler: Assembler = batch.state.memo
    assembler.run(batch)
    if batch.failed:
        batch.messages = [m for m in batch.messages if _survives_failure(m, batch)]


def _survives_failure(message: Signature | CommandMessage, batch: Batch) -> bool:
    """Send a signature on which a stage has raised to a `refer`, and refuse such a command."""
    if (reason := batch.failed.get(message.name)) is None:
        return True
    if isinstance(message, Signature) and message.command:
        message = message.command
    if isinstance(message, Signature):
        message.fault, message.ink, message.is_alone = Reason.INTERNAL, None, True
        return True
    if message.source:
        batch.outputs.refuse(message.source, "internal", reason)
        message.outcome, message.reason = Outcome.REFUSED, f"{reason}."
        send_result(message, batch.outputs)
    return False


class Assembler:
    """One partition's clock, open signatures and users."""

    _batch: Batch

    def __init__(self, state: State, context: Context) -> None:
        self._state = state
        self._owns = context.owns
        self._skew_ms = context.clock_skew_ms
        self._timeout_ms = round(context.lifetimes.signature_timeout_s * 1000)
        self._commands = topics.COMMANDS.under(context.prefix)
        self._rerouted = topics.REROUTED.under(context.prefix)
        self._clock = Clock(state)
        self._drafts = Drafts(state)
        self._users = Users(state, context)
        self._guests = GuestReceipts(state)
        self._has_carried = True

    def run(self, batch: Batch) -> None:
        """Handle each record, and whatever falls due before, between and after them."""
        self._batch, self._timer_budget = batch, _TIMER_ROWS_PER_BATCH
        self._unanswered: dict[tuple[str, str, bool], Signature] = {}
        clock, latest_ms = self._clock, batch.input.latest_ms
        records = batch.input.records
        if self._has_carried:
            records = [*take_carried(batch), *records]
            self._has_carried = batch.has_carried
        self._pass_time(clock.now_ms)
        for record in records:
            time_ms = record.timestamp
            if time_ms != clock.now_ms:
                time_ms = clock.time_of(time_ms, latest_ms)
                self._pass_time(time_ms)
            batch.current = record
            if batch.failed and (reason := batch.failed.get(name_of(record))):
                batch.outputs.refuse(record, "internal", reason)
            elif record.topic == self._rerouted:
                self._take(_REROUTED.decode(record.value or b"").record, time_ms, is_rerouted=True)
            else:
                self._take(record, time_ms)
            batch.current = None
        if not batch.has_carried:
            self._pass_time(batch.input.now_ms)
        self._drafts.save()
        has_old_guests = self._guests.sweep(clock.now_ms, _TIMER_ROWS_PER_BATCH)
        batch.has_timers_due = has_old_guests or self._users.first_due_ms <= clock.now_ms
        if self._state.changes:
            clock.save()

    def _pass_time(self, time_ms: int) -> None:
        """Move the clock on, time out silent drafts, and run the users' timers that are due."""
        now_ms = self._clock.now_ms = max(self._clock.now_ms, time_ms)
        for draft in self._drafts.silent_since(now_ms - self._timeout_ms):
            self._time_out(draft)
        if self._users.first_due_ms <= now_ms and self._timer_budget > 0:
            self._timer_budget = self._users.run_timers(now_ms, self._timer_budget, self._batch)

    def _take(self, record: Record, time_ms: int, is_rerouted: bool = False) -> None:
        """Decode one record and handle its event, or else send its dead letter."""
        try:
            decoder = _COMMAND if record.topic == self._commands else _PEN_SAMPLES
            event = decoder.decode(record.value)
            if not self._owns(event.user_id):
                self._reroute(record, event.user_id)
            elif isinstance(event, Command):
                self._carry_out(event, record, time_ms, is_rerouted)
            elif event.request_id and event.last and not event.seq:
                self._request(event, record, time_ms, is_rerouted)
            else:
                self._collect(event, record, time_ms, is_rerouted)
        except InvalidEventError as error:
            if isinstance(record, Unreadable):
                reason = f"The record's batch unpacks to over {MAX_UNPACKED_BYTES} bytes"
                self._batch.outputs.refuse(record, "limit", reason)
            else:
                self._batch.outputs.refuse(record, "malformed", str(error))
        except RefusedError as error:
            self._batch.outputs.refuse(record, error.code, str(error))

    def _reroute(self, record: Record, user_id: str) -> None:
        where = (record.topic, record.partition, record.offset, record.timestamp)
        moved = pack(Rerouted(Record(*where, user_id.encode(), record.value)))
        if not self._batch.outputs.fits(moved):
            raise RefusedError(
                "limit", "The event is on the wrong partition, and too large to move"
            )
        self._batch.outputs.send(topics.REROUTED, user_id, moved)
        self._batch.outputs.facts.append("reroute")

    def _request(self, event: PenSamples, record: Record, time_ms: int, is_rerouted: bool) -> None:
        """Take a whole signature whose sender waits for an answer, even if it has come before."""
        name, first = (event.user_id, event.signature_id, event.guest), None
        try:
            taken = self._collect(event, record, time_ms, is_rerouted)
        except RefusedError:
            pass  # The sender is told, so its ink need not become a dead letter.
        else:
            if isinstance(taken, Signature):
                self._unanswered[name] = taken
                return
            first = taken or self._unanswered.get(name)
        repeat = CommandMessage(
            user_id=event.user_id,
            command="repeat",
            signature_id=event.signature_id,
            command_id=event.request_id,
            first=first,
            received_at_ms=time_ms,
            source=record,
        )
        self._batch.messages.append(repeat)

    def _collect(
        self, event: PenSamples, record: Record, time_ms: int, is_rerouted: bool
    ) -> Signature | BriefVerdict | None:
        """Return the signature that an event closes, or the kept answer of one that it repeats."""
        packed = packed_for_checksum(event)
        draft = self._drafts.open.get((event.user_id, event.signature_id))
        if draft is None:
            key, digest = keys.user_key(event.user_id), keys.digest(event.signature_id)
            if row := self._receipt_row(event, key + keys.RECEIPT + digest):
                (receipt := decode_receipt(row)).check(event, packed)
                return receipt.answer
            if (event.seq or not event.last) and (crowding := self._drafts.make_room(event)):
                self._time_out(crowding)
            header = Header(event.user_id, event.signature_id, event.device_id, time_ms)
            header.is_alone = self._is_erased(key, record, is_rerouted)
            self._drafts.begin(draft := Draft(header, key, digest))
        elif event.seq in draft.checksums:
            check_repeat(event, packed, draft.checksums[event.seq])
            return None
        finished = self._drafts.add(draft, event, packed)
        draft.header.received_at_ms, draft.header.touched_at_ms = time_ms, self._clock.now_ms
        if not finished:
            return None
        (signature := self._close(finished, None)).source = record
        return signature

    def _receipt_row(self, event: PenSamples, key: bytes) -> bytes | None:
        """Only the event with `seq` 0 says whether the signature is a guest's."""
        row = self._state.get(key) if event.seq or not event.guest else None
        if row is None and (event.seq or event.guest):
            return self._guests.find(event.user_id, event.signature_id, self._clock.now_ms)
        return row

    def _is_erased(self, key: bytes, record: Record, is_rerouted: bool) -> bool:
        """Say whether a record may have been stored before an erasure that is already carried out.

        A detour through another partition can delay it, and so can clocks that disagree.
        """
        if not is_rerouted and not self._skew_ms:
            return False
        user = self._users.get(key)
        was_there = is_rerouted or record.offset < user.erased_before_offset
        return was_there and record.timestamp <= user.erased_until_ms

    def _carry_out(self, event: Command, record: Record, time_ms: int, is_rerouted: bool) -> None:
        """Do the assembler's part of a command, and pass it on to the later stages."""
        key, is_erasure = keys.user_key(event.user_id), event.command == "erase"
        for draft in self._drafts.of(event.user_id) if is_erasure else ():
            self._close(draft, Reason.ABANDONED)
        user = self._users.get(key)
        command = CommandMessage(
            user_id=event.user_id,
            command=event.command,
            signature_id=event.signature_id,
            command_id=event.command_id,
            triplet_only=event.triplet_only,
            last_seen_ms=user.seen_at_ms,
            last_import_ms=user.imported_at_ms,
            received_at_ms=time_ms,
            source=record,
        )
        if event.command == "import" and event.signature:
            signature = imported(command, event.signature)
            signature.is_erased = is_rerouted and self._is_erased(key, record, is_rerouted)
            self._users.note_signature(key, signature, self._clock.now_ms)
            self._batch.messages.append(signature)
            self._batch.outputs.facts.append(event.command)
            return
        if user.user_id is None:
            was_erased = is_erasure and user.was_known
            command.outcome = Outcome.UNCHANGED if was_erased else Outcome.UNKNOWN_USER
        elif event.signature_id:
            receipt_key = key + keys.RECEIPT + keys.digest(event.signature_id)
            command.has_receipt = self._state.get(receipt_key) is not None
        if event.command == "reset" and user.user_id is not None:
            self._users.reset(key, time_ms)
        if is_erasure:
            sent_at_ms = min(record.timestamp, time_ms) if is_rerouted else time_ms
            until_ms = sent_at_ms + self._skew_ms
            self._users.erase(key, self._clock.now_ms, until_ms, self._batch.input.samples_end)
        self._batch.messages.append(command)
        self._batch.outputs.facts.append(event.command)
        self._pass_time(time_ms)

    def _time_out(self, draft: Draft) -> None:
        fault = Reason.ABANDONED if draft.header.is_replaced else Reason.UNFINISHED
        self._close(draft, fault, timed_out=not draft.header.is_alone)

    def _close(self, draft: Draft, fault: Reason | None, timed_out: bool = False) -> Signature:
        """Turn a draft into a signature for the later stages, and leave its receipt."""
        now_ms = self._clock.now_ms
        signature = join(draft, self._drafts.close(draft, now_ms, timed_out), fault)
        self._batch.messages.append(signature)
        if signature.request_id:
            signature.receipt_key = draft.receipt_key(now_ms)
        if not signature.is_guest:
            self._users.note_signature(draft.user_key, signature, now_ms)
        if signature.is_erased:
            signature.is_alone, key = True, draft.receipt_key(now_ms)
            self._state.put(key, decode_receipt(self._state.get(key) or b"").without_samples())
        return signature
