"""The gate inside one process, with no broker: the same four stages, one after another."""

from collections.abc import Callable, Collection, Iterable
from itertools import count

from inkgate_core.policy import Policy
from inkgate_core.quality.model import Model
from inkgate_core.quality.model_file import load_model
from inkgate_schemas import topics
from inkgate_schemas.events import Command, PenSamples
from inkgate_schemas.limits import MAX_RECORD_BYTES
from inkgate_streams.clock import GateClock, Machine
from inkgate_streams.partition import MAX_BATCH_BYTES, MAX_BATCH_RECORDS, Partition, input_record
from inkgate_streams.settings import Lifetimes
from inkgate_streams.stages.assembler.clock import InputTime
from inkgate_streams.stages.batch import Context, Input
from inkgate_streams.stages.records import Fact, Outgoing, Record
from inkgate_streams.stages.state import MemoryStore, Store
from inkgate_streams.stages.wiring import Stage


class EmbeddedGate:
    """Takes events and returns the public records that they cause, with JSON values.

    Time passes only as far as its callers say, unless it is given a `machine` whose clocks to
    read. Each batch is one write to the `store`, after which `observer` hears the facts that
    metrics count. It may leave out the records of the `unread` topics: by default `judged`, as its
    caller has the ink already. `keep_outputs` runs after the four stages, and shares their write.
    """

    def __init__(
        self,
        policy: Policy | None = None,
        model: Model | None = None,
        lifetimes: Lifetimes | None = None,
        prefix: str = topics.DEFAULT_PREFIX,
        *,
        store: Store | None = None,
        observer: Callable[[list[Fact]], None] = lambda facts: None,
        max_record_bytes: int = MAX_RECORD_BYTES,
        unread: Collection[topics.Topic] = (topics.JUDGED,),
        keep_outputs: Stage | None = None,
        machine: Machine | None = None,
    ) -> None:
        self._context = Context(
            policy or Policy(),
            model or load_model(None),
            lifetimes or Lifetimes(),
            prefix,
            max_record_bytes=max_record_bytes,
            unread=unread,
        )
        self.store = MemoryStore() if store is None else store
        self.clock = machine and GateClock(self.store, self._context.lifetimes, machine=machine)
        self._partition = Partition(self.store, self._context)
        self._observer, self._keep_outputs = observer, keep_outputs
        self._offsets = count()
        self._now_ms = InputTime(self.store).now_ms

    def send(self, events: Iterable[PenSamples | Command], now_ms: int = 0) -> list[Outgoing]:
        """Handle events that arrive at `now_ms`, or at the gate's time if that is later."""
        prefix, now_ms = self._context.prefix, self._move_to(now_ms)
        return self.feed(input_record(e, prefix, next(self._offsets), now_ms) for e in events)

    def feed(self, records: Iterable[Record]) -> list[Outgoing]:
        """Handle raw records of pen-samples and commands, in the order given."""
        outputs: list[Outgoing] = []
        taken: list[Record] = []
        size = 0
        for record in records:
            taken.append(record)
            size += len(record.value or b"")
            if record.timestamp > self._now_ms:
                self._now_ms = record.timestamp
            if size >= MAX_BATCH_BYTES or len(taken) == MAX_BATCH_RECORDS:
                outputs += self._run(taken)
                taken, size = [], 0
        return outputs + self._run(taken) if taken else outputs

    def advance(self, now_ms: int = 0) -> list[Outgoing]:
        """Let time pass, so that signatures time out and users expire."""
        self._move_to(now_ms)
        return self._run([])

    def finish(self) -> list[Outgoing]:
        """Time out every unfinished signature."""
        timeout_ms = round(self._context.lifetimes.signature_timeout_s * 1000)
        return self.advance(self._now_ms + timeout_ms)

    def _move_to(self, now_ms: int) -> int:
        self._now_ms = self.clock.now_ms() if self.clock else max(self._now_ms, now_ms)
        return self._now_ms

    def _run(self, records: list[Record]) -> list[Outgoing]:
        taken = Input(records, self._now_ms)
        if clock := self.clock:
            taken = taken._replace(latest_ms=clock.latest_ms(), sure_ms=clock.sure_ms())
            if changes := clock.changes():
                self.store.apply(changes)
        outputs: list[Outgoing] = []
        while True:
            batch = self._partition.run(taken, self._keep_outputs)
            self._observer(batch.outputs.facts)
            outputs += batch.outputs.records
            if not (batch.has_timers_due or batch.has_carried):
                return outputs
            taken = taken._replace(records=[])
