"""The assembler stage. It is the gate's only door, and the only stage with a clock."""

from msgspec import Struct
from msgspec.msgpack import Decoder as PackedDecoder

from inkgate_schemas import topics
from inkgate_schemas.codec import Decoder, InvalidEventError
from inkgate_schemas.events import Command, PenSamples
from inkgate_schemas.reasons import Reason
from inkgate_streams.stages.assembler.chain import Chain
from inkgate_streams.stages.assembler.drafts import Draft, Drafts, RefusedError
from inkgate_streams.stages.assembler.joining import join
from inkgate_streams.stages.assembler.users import Users
from inkgate_streams.stages.batch import Batch, Context, Outputs, Record
from inkgate_streams.stages.state import State, pack

_PEN_SAMPLES = Decoder(PenSamples)
_COMMAND = Decoder(Command)


class Rerouted(Struct, array_like=True, tag="rerouted.1"):
    """A record that arrived on a partition other than its user's."""

    record: Record


_REROUTED = PackedDecoder(Rerouted)


def assemble(state: State, batch: Batch, context: Context) -> Outputs:
    """Collect pen samples into signatures, and pass commands on in order with them."""
    if state.memo is None:
        state.memo = Assembler(state, context)
    assembler: Assembler = state.memo
    return assembler.run(batch)


class Assembler:
    """One partition's open signatures and users."""

    def __init__(self, state: State, context: Context) -> None:
        self._state = state
        self._owns = context.owns
        self._commands = topics.COMMANDS.under(context.prefix)
        self._rerouted = topics.REROUTED.under(context.prefix)
        self._drafts = Drafts(state, round(context.lifetimes.signature_timeout_s * 1000))
        self._users = Users(state, context)

    def run(self, batch: Batch) -> Outputs:
        """Handle what has fallen due, and then each record."""
        chain = Chain(self._state, batch.now_ms)
        self._users.tend(chain)
        self._time_out(chain)
        for record in batch.records:
            if record.timestamp > chain.now_ms:
                # The clock is that of the records, so a backlog times nothing out.
                chain.now_ms = record.timestamp
                self._time_out(chain)
            if record.topic != self._rerouted:
                self._take(record, chain)
            elif chain.is_new(original := _REROUTED.decode(record.value or b"").record):
                self._take(original, chain, rerouted=True)
        self._drafts.save()
        return chain.close()

    def _take(self, record: Record, chain: Chain, rerouted: bool = False) -> None:
        try:
            decoder = _COMMAND if record.topic == self._commands else _PEN_SAMPLES
            event = decoder.decode(record.value)
            if not self._owns(event.user_id):
                self._reroute(record, event.user_id, chain.outputs)
            elif rerouted and self._users.was_erased_since(event.user_id, record.timestamp):
                self._discard(event, record.timestamp, chain)
            elif isinstance(event, Command):
                self._obey(event, record.timestamp, chain)
            elif draft := self._drafts.add(event, record.timestamp, chain):
                self._close(draft, chain)
        except InvalidEventError as error:
            chain.outputs.refuse(record, "malformed", str(error))
        except RefusedError as error:
            chain.outputs.refuse(record, error.code, str(error))

    def _reroute(self, record: Record, user_id: str, outputs: Outputs) -> None:
        where = (record.topic, record.partition, record.offset, record.timestamp)
        moved = Rerouted(Record(*where, user_id.encode(), record.value))
        outputs.send(topics.REROUTED, user_id, pack(moved))
        outputs.facts.append("reroute")

    def _obey(self, command: Command, sent_at_ms: int, chain: Chain) -> None:
        if command.command == "erase":
            for draft in self._drafts.of(command.user_id):
                self._close(draft, chain, Reason.ABANDONED)
            self._drafts.purge(command.user_id)
            self._users.erase(command.user_id, sent_at_ms, chain.now_ms)
        chain.order(command.user_id, command.command, command.signature_id)
        chain.outputs.facts.append(command.command)

    def _discard(self, event: PenSamples | Command, sent_at_ms: int, chain: Chain) -> None:
        """Give its verdict to a signature that an erasure overtook on its detour, and no more."""
        if isinstance(event, PenSamples) and (draft := self._drafts.find(event, sent_at_ms, chain)):
            self._drafts.close(draft, chain.now_ms)
            chain.send(join(draft, [event], Reason.ABANDONED, chain.next_serial(), chain.now_ms))
            self._users.saw(event.user_id, 0, chain.now_ms, anonymously=True)

    def _time_out(self, chain: Chain) -> None:
        for draft in self._drafts.overdue(chain.now_ms):
            newest = max(other.opened for other in self._drafts.of(draft.user_id))
            replaced = max(newest, self._users.newest_opened(draft.user_id)) > draft.opened
            self._close(draft, chain, Reason.ABANDONED if replaced else Reason.UNFINISHED)

    def _close(self, draft: Draft, chain: Chain, fault: Reason | None = None) -> None:
        events = self._drafts.close(draft, chain.now_ms)
        chain.send(join(draft, events, fault, chain.next_serial(), chain.now_ms))
        self._users.saw(draft.user_id, draft.opened, chain.now_ms)
