"""One stage at work on one partition: what both runners share.

It merges the stage's inputs, cuts them into batches, keeps the checkpoint, and isolates a
record on which the stage raises. Sending and storing are the runner's part.
"""

import heapq
import logging
import traceback
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile
from operator import attrgetter

from msgspec import Struct
from msgspec.msgpack import Decoder

from inkgate_schemas.errors import InkgateError
from inkgate_schemas.limits import MAX_RECORD_BYTES
from inkgate_streams.stages.batch import Batch, Context, Outputs, Record
from inkgate_streams.stages.state import Foresight, State, Store, pack, user_key
from inkgate_streams.stages.wiring import Stage

log = logging.getLogger(__name__)

CHECKPOINT_KEY = b"checkpoint"
_MAX_BATCH_BYTES = 2**20
# Changes are stored as one record batch, together with a few that came just before them.
_MAX_CHANGE_BYTES = MAX_RECORD_BYTES // 2
_ATTEMPTS = 3


class Plan(Struct, array_like=True):
    """A batch: the offset at which it ends in each input, and its clock."""

    ends: dict[str, int]
    now_ms: int


class Checkpoint(Struct, array_like=True):
    """The offsets that the table reflects, and the batch that may have been partly sent since."""

    offsets: dict[str, int] = {}
    plan: Plan | None = None


_CHECKPOINT = Decoder(Checkpoint)


@dataclass(slots=True)
class Step:
    """A batch's result. Store `intent`, then send `outputs`, then store `changes`.

    A clocked stage could cut its batch differently after a crash, and then contradict what it
    had sent. So its plan is stored first, as `intent`, and the next owner repeats that plan.
    """

    intent: dict[bytes, bytes | None]
    outputs: Outputs
    changes: dict[bytes, bytes | None]
    change_bytes: int
    offsets: dict[str, int]
    records: int


class Partition:
    """`queues` holds each input's unread records; `lagging` names inputs with more to come."""

    def __init__(self, stage: Stage, store: Store, context: Context) -> None:
        self.stage = stage
        self._store = store
        self._context = context
        self._state = State(store)
        checkpoint = self._state.get(CHECKPOINT_KEY, _CHECKPOINT) or Checkpoint()
        self._plan = checkpoint.plan
        self._singly = 0  # How many more records to take one at a time.
        self.offsets = checkpoint.offsets
        self.queues: dict[str, list[Record]] = {t.under(context.prefix): [] for t in stage.inputs}
        self.lagging: set[str] = set()

    def step(self, now_ms: int | None = None) -> Step | None:
        """Run the next batch, if one can be cut. The store must have its changes by the next.

        `now_ms` is a time up to which every record has been queued.
        """
        if self._plan is None:
            taken = self._cut(now_ms)
            if any(self.queues.values()) or not self.stage.clocked:
                now_ms = None
            if not taken and now_ms is None:
                return None
        elif self._has_planned_records(self._plan):
            taken, now_ms = self._cut_as_planned(self._plan), self._plan.now_ms
        else:
            return None

        runs = list(taken.values())
        records = runs[0] if len(runs) == 1 else [*heapq.merge(*runs, key=attrgetter("timestamp"))]
        outputs = self._run(Batch(records, now_ms or 0))
        planned, self._plan = self._plan, None
        size = sum([len(key) + len(row or b"") for key, row in self._state.changes.items()])
        if outputs is None or (size > _MAX_CHANGE_BYTES and len(records) > 1):
            self._state, self._singly = State(self._store), len(records)
            return self.step()
        self._singly = max(0, self._singly - len(records))
        if not (records or planned or outputs.records or self._state.changes):
            return None
        return self._advance(taken, now_ms or 0, outputs, size)

    def foresee(self) -> Foresight:
        """Name rows that the next step is likely to read. No result depends on that."""
        if self.stage.foresee:
            keys = {record.key for run in self._cut(None).values() for record in run}
            # A row that cannot be decoded is left for the step, which finds the record to blame.
            with suppress(ValueError):
                yield from self.stage.foresee(
                    self._state, [user_key(k.decode()) for k in keys if k]
                )

    def _advance(
        self, taken: dict[str, list[Record]], now_ms: int, outputs: Outputs, size: int
    ) -> Step:
        ends = {topic: run[-1].offset + 1 for topic, run in taken.items()}
        intent: dict[bytes, bytes | None] = {}
        if self.stage.clocked and outputs.records:
            intent[CHECKPOINT_KEY] = pack(Checkpoint(self.offsets, Plan(ends, now_ms)))
        for topic, run in taken.items():
            del self.queues[topic][: len(run)]
        self.offsets = self.offsets | ends
        state = self._state
        state.put(CHECKPOINT_KEY, Checkpoint(self.offsets))
        records = sum(map(len, taken.values()))
        step = Step(intent, outputs, state.changes, size, self.offsets, records)
        state.changes = {}
        return step

    def _cut(self, now_ms: int | None) -> dict[str, list[Record]]:
        """Take the records that no unread record of another input could precede."""
        most = 1 if self._singly else self.stage.max_records
        runs = [(topic, _first(queue, most)) for topic, queue in self.queues.items()]
        if len(runs) == 1:
            return {topic: run for topic, run in runs if run}
        # A record's place is its time, and among equal times the rank of its input.
        horizons: list[tuple[int, float]] = [
            (run[-1].timestamp if run else -1, rank)
            for rank, (topic, run) in enumerate(runs)
            if topic in self.lagging or len(run) < len(self.queues[topic])
        ]
        if unsure := _first_unsure(runs[0][1], runs[-1][1], now_ms):
            horizons.append((unsure.timestamp, len(runs) - 1.5))
        if self._singly:
            horizons += [(run[0].timestamp, rank) for rank, (_, run) in enumerate(runs) if run]
        taken = {}
        for rank, (topic, run) in enumerate(runs):
            if horizons and (horizon := min(horizons))[1] != rank:
                last_ms = horizon[0] - (rank > horizon[1])
                run = list(takewhile(lambda record: record.timestamp <= last_ms, run))  # noqa: B023
            if run:
                taken[topic] = run
        return taken

    def _has_planned_records(self, plan: Plan) -> bool:
        return all(
            topic not in self.lagging or (queue and queue[-1].offset + 1 >= plan.ends[topic])
            for topic, queue in self.queues.items()
            if topic in plan.ends
        )

    def _cut_as_planned(self, plan: Plan) -> dict[str, list[Record]]:
        runs = {
            topic: [record for record in queue if record.offset < plan.ends.get(topic, 0)]
            for topic, queue in self.queues.items()
        }
        return {topic: run for topic, run in runs.items() if run}

    def _run(self, batch: Batch) -> Outputs | None:
        """Run the stage. If it keeps raising, return None, or a lone record's dead letter."""
        for _ in range(_ATTEMPTS):
            try:
                return self.stage.run(self._state, batch, self._context)
            except (OSError, MemoryError):
                raise  # The machine's fault, for which no record should be blamed.
            except Exception as error:
                # The error's text could quote ink, so only its type and place are told.
                failure = f"The {self.stage.name} stage raised {type(error).__name__}"
                log.error("%s\n%s", failure, "".join(traceback.format_tb(error.__traceback__)))
                self._state = State(self._store)
        if not batch.records:
            raise InkgateError(f"{failure} with no record to blame")
        self._run(Batch([]))  # Raises if the fault is there without these records.
        self._state = State(self._store)
        if len(batch.records) > 1:
            return None
        outputs = Outputs()
        outputs.refuse(batch.records[0], "internal", failure)
        return outputs


def _first_unsure(
    samples: list[Record], commands: list[Record], now_ms: int | None
) -> Record | None:
    """Find the first command that an unread sample might still precede.

    The two topics can have different leaders, so samples that seem to have been read to their end
    may only be slow. A later sample, or the clock, settles it.
    """
    sure_ms = max(-1 if now_ms is None else now_ms, samples[-1].timestamp - 1 if samples else -1)
    return next((command for command in commands if command.timestamp > sure_ms), None)


def _first(queue: Sequence[Record], most: int) -> list[Record]:
    """Take up to `most` records, stopping before one that would make the batch too large."""
    run = list(queue[:most])
    while len(run) > 1 and sum([len(r.value) for r in run if r.value]) > _MAX_BATCH_BYTES:
        del run[len(run) // 2 :]
    return run
