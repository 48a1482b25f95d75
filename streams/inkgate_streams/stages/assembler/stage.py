"""The assembler stage turns records into whole signatures, typed commands and timers' messages.

It owns the open signatures and the receipts, and knows nothing of any customer's hand.
"""

from typing import Any

from msgspec import Struct
from msgspec.msgpack import Decoder as PackedDecoder

from inkgate_schemas import topics
from inkgate_schemas.codec import Decoder, InvalidEventError
from inkgate_schemas.events import Command, PenSamples
from inkgate_schemas.limits import MAX_CLOCK_SKEW_MS, MAX_UNPACKED_BYTES
from inkgate_schemas.reasons import Reason
from inkgate_streams.stages import keys, timers
from inkgate_streams.stages.assembler import receipts
from inkgate_streams.stages.assembler.carried import take_carried
from inkgate_streams.stages.assembler.clock import InputTime
from inkgate_streams.stages.assembler.draft import Draft, Header
from inkgate_streams.stages.assembler.drafts import Drafts
from inkgate_streams.stages.assembler.joining import join, typed
from inkgate_streams.stages.assembler.receipts import RefusedError
from inkgate_streams.stages.batch import Batch, Context, name_of
from inkgate_streams.stages.dating import Times
from inkgate_streams.stages.messages import (
    DETOUR,
    CloseLog,
    Due,
    RepeatedCommand,
    RepeatedSignature,
    Show,
    Signature,
    Stored,
)
from inkgate_streams.stages.records import Record, Unreadable
from inkgate_streams.stages.state import State, pack
from inkgate_streams.stages.timers import NEVER, Timer, Wait

# So that a backlog of timers holds up no customer.
_TIMERS_PER_BATCH = 500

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


class Assembler:
    """One partition's time and open signatures."""

    _batch: Batch

    def __init__(self, state: State, context: Context) -> None:
        self._state = state
        self._owns = context.owns
        self._timeout_ms = round(context.lifetimes.signature_timeout_s * 1000)
        self._periods = timers.periods_ms(context.lifetimes.expiry_ms, context.policy.hold_hours)
        self._commands = topics.COMMANDS.under(context.prefix)
        self._rerouted = topics.REROUTED.under(context.prefix)
        self._time = InputTime(state)
        self._drafts = Drafts(state)
        self._has_carried = True
        self._timers_until_ms = NEVER  # No timer counts from a later time.

    def run(self, batch: Batch) -> None:
        """Handle each record, and whatever falls due before, between and after them."""
        time, latest_ms, records = self._time, batch.input.latest_ms, batch.input.records
        self._begin(batch)
        if self._has_carried and not batch.has_carried:
            records = [*take_carried(batch), *records]
            self._has_carried = batch.has_carried
        self._pass_time(time.now_ms)
        for record in records:
            time_ms = record.timestamp
            if time_ms != time.now_ms:
                time_ms = time.time_of(time_ms, latest_ms)
                self._pass_time(time_ms)
            batch.current = record
            if batch.failed and (reason := batch.failed.get(name_of(record))):
                batch.outputs.refuse(record, "internal", reason)
            elif record.topic == self._rerouted:
                self._take(_REROUTED.decode(record.value or b"").record, time_ms, is_rerouted=True)
            else:
                self._take(record, time_ms)
            batch.current = None
        if not batch.has_carried and batch.input.now_ms <= latest_ms:
            self._pass_time(batch.input.now_ms)
        self._drafts.save()
        batch.has_timers_due = self._timers_left < _TIMERS_PER_BATCH
        if self._state.changes or not all(isinstance(one, Show) for one in batch.messages):
            time.save()

    def _begin(self, batch: Batch) -> None:
        """Follow a clock that has been put right, and tell the later stages what is known of it."""
        taken, time, state = batch.input, self._time, self._state
        self._batch, self._timers_left, self._command_keys = batch, _TIMERS_PER_BATCH, set[bytes]()
        self._sure_ms = NEVER if taken.sure_ms is None else taken.sure_ms
        self._next_due_ms = timers.next_due_ms(state, self._periods)
        if time.set_back(taken.latest_ms):
            self._drafts.set_back(time.now_ms)
        doubted_ms = self._sure_ms if taken.latest_ms < self._sure_ms < NEVER else 0
        batch.times = Times(batch.context.today_ms, taken.latest_ms, time.set_back_ms, doubted_ms)
        until_ms = max(taken.latest_ms, doubted_ms)
        if until_ms < self._timers_until_ms - MAX_CLOCK_SKEW_MS:
            for timer in timers.take_impossible(state, until_ms, self._timers_left):
                if timer.wait in (Wait.EXPIRY, Wait.HOLD, Wait.ERASED):
                    self._fire([timer])  # The customer's record corrects its own times.
                else:
                    self._timers_left -= 1
                    self._start(Timer(timer.wait, time.set_back_ms, timer.subject))
        if self._timers_left:
            self._timers_until_ms = until_ms

    def _pass_time(self, time_ms: int) -> None:
        """Move the time on, time out silent drafts, and fire the timers that are surely due."""
        now_ms = self._time.now_ms = max(self._time.now_ms, time_ms)
        for draft in self._drafts.silent_since(now_ms - self._timeout_ms):
            self._time_out(draft)
        if self._next_due_ms <= (sure_ms := min(now_ms, self._sure_ms)) and self._timers_left:
            self._fire(timers.take_due(self._state, self._periods, sure_ms, self._timers_left))
            self._next_due_ms = timers.next_due_ms(self._state, self._periods)

    def _fire(self, due: list[Timer]) -> None:
        now_ms, messages = min(self._time.now_ms, self._sure_ms), self._batch.messages
        self._timers_left -= len(due)
        for timer in due:
            wait, subject = timer.wait, timer.subject
            if wait in (Wait.RECEIPT, Wait.GUEST, Wait.COMMAND):
                self._state.delete(subject)
            else:
                kind = CloseLog if wait is Wait.COMPACTION else Due
                messages.append(kind(user_id="", key=subject, received_at_ms=now_ms))
            if wait is Wait.EXPIRY:
                self._start(Timer(Wait.COMPACTION, now_ms))

    def _start(self, timer: Timer) -> None:
        timer.start(self._state)
        self._next_due_ms = min(self._next_due_ms, timer.since_ms + self._periods[timer.wait])

    def _take(self, record: Record, time_ms: int, is_rerouted: bool = False) -> None:
        """Decode one record and handle its event, or else send its dead letter."""
        try:
            decoder = _COMMAND if record.topic == self._commands else _PEN_SAMPLES
            event = decoder.decode(record.value)
            if not self._owns(event.user_id):
                self._reroute(record, event.user_id)
            elif not isinstance(event, PenSamples):
                self._pass_on(event, record, time_ms, is_rerouted)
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
        try:
            taken = self._collect(event, record, time_ms, is_rerouted)
        except RefusedError:
            taken = None  # The sender is told, so its ink need not become a dead letter.
        if not isinstance(taken, Signature):
            repeat = RepeatedSignature(
                user_id=event.user_id,
                key=keys.user_key(event.user_id),
                received_at_ms=time_ms,
                source=record,
                signature_id=event.signature_id,
                request_id=event.request_id or "",
                receipt_key=taken,
            )
            self._batch.messages.append(repeat)

    def _collect(
        self, event: PenSamples, record: Record, time_ms: int, is_rerouted: bool
    ) -> Signature | bytes | None:
        """Return the signature that an event closes, or the key of the receipt that it meets."""
        packed = receipts.packed_for_checksum(event)
        draft = self._drafts.open.get((event.user_id, event.signature_id))
        if draft is None:
            key, digest = keys.user_key(event.user_id), keys.digest(event.signature_id)
            if receipt_key := receipts.check(
                self._state, key + keys.RECEIPT + digest, event, packed
            ):
                return receipt_key
            if (event.seq or not event.last) and (crowding := self._drafts.make_room(event)):
                self._time_out(crowding)
            header = Header(event.user_id, event.signature_id, event.device_id, time_ms)
            header.stored = _stored(record, is_rerouted)
            self._drafts.begin(draft := Draft(header, key, digest))
        elif event.seq in draft.checksums:
            receipts.check_repeat(event, packed, draft.checksums[event.seq])
            return None
        finished = self._drafts.add(draft, event, packed)
        draft.header.received_at_ms, draft.header.touched_at_ms = time_ms, self._time.now_ms
        if not finished:
            return None
        (signature := self._close(finished, None)).source = record
        return signature

    def _pass_on(self, event: Command, record: Record, time_ms: int, is_rerouted: bool) -> None:
        """Pass a command on, unless it has come before. An erasure begins here."""
        batch, key, receipt_key = self._batch, keys.user_key(event.user_id), None
        if event.command_id and event.command != "show":
            receipt_key = key + keys.COMMAND + keys.digest(event.command_id)
        fields: dict[str, Any] = {"user_id": event.user_id, "key": key, "source": record}
        fields |= {"received_at_ms": time_ms, "receipt_key": receipt_key}
        if receipt_key and (receipt_key in self._command_keys or self._state.get(receipt_key)):
            batch.messages.append(RepeatedCommand(event=event, **fields))
            return
        self._command_keys.add(receipt_key or b"")
        if event.command == "erase":
            for draft in self._drafts.of(event.user_id):
                self._close(draft, Reason.ABANDONED)
            receipts.drop_samples(self._state, key)
            self._start(Timer(Wait.COMPACTION, self._time.now_ms))
        batch.messages.append(typed(event, _stored(record, is_rerouted), batch, **fields))
        batch.outputs.facts.append(event.command)

    def _time_out(self, draft: Draft) -> None:
        fault = Reason.ABANDONED if draft.header.is_replaced else Reason.UNFINISHED
        self._close(draft, fault, timed_out=True)

    def _close(self, draft: Draft, fault: Reason | None, timed_out: bool = False) -> Signature:
        """Turn a draft into a signature for the later stages, and leave its receipt."""
        events, receipt = self._drafts.close(draft), draft.receipt(self._time.now_ms, timed_out)
        signature = join(draft, events, fault, self._batch.times)
        self._state.put(signature.receipt_key, receipt)
        self._start(receipt.timer(signature.receipt_key))
        self._batch.messages.append(signature)
        return signature


def _stored(record: Record, is_rerouted: bool) -> Stored:
    return Stored(record.timestamp, DETOUR if is_rerouted else record.offset)
