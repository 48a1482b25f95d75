"""A partition's three inputs, merged into the order in which the brokers stored them."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field

from inkgate_streams.partition import MAX_BATCH_BYTES, MAX_BATCH_RECORDS
from inkgate_streams.stages.records import Record

# A command is small, but its result may hold all of a user's ink.
_MAX_COMMANDS = 64


@dataclass(eq=False)
class Queue:
    """One input's records that are fetched and not yet taken, and their size in bytes.

    `position` is the next offset to fetch. Records before `end` are known to exist, so until they
    are here no other input may pass them.
    """

    is_commands: bool = False
    position: int = 0
    end: int = 0
    size: int = 0
    records: deque[Record] = field(default_factory=deque)

    @property
    def is_full(self) -> bool:
        """Whether it holds enough for a whole batch."""
        return self.size >= MAX_BATCH_BYTES or len(self.records) >= MAX_BATCH_RECORDS

    @property
    def is_awaited(self) -> bool:
        """Whether its next record is on the broker and not here."""
        return not self.records and self.position < self.end

    def extend(self, records: Sequence[Record]) -> None:
        """Add fetched records."""
        self.records += records
        self.size += sum([len(record.value) for record in records if record.value])


def merge(queues: Sequence[Queue], latest_ms: int) -> list[Record]:
    """Take a batch by timestamp, and among equals in the order of the queues.

    A sample that is stamped beyond `latest_ms` may be of any age, so no command goes before it.
    """

    def place(queue: Queue) -> int:
        time_ms = queue.records[0].timestamp
        return time_ms if time_ms <= latest_ms or queue.is_commands else -1

    taken: list[Record] = []
    size = commands = 0
    while size < MAX_BATCH_BYTES and len(taken) < MAX_BATCH_RECORDS and commands < _MAX_COMMANDS:
        filled = [queue for queue in queues if queue.records]
        if not filled or any(queue.is_awaited for queue in queues):
            break
        first, before = min(filled, key=place), size
        count = 1
        if first.is_commands:
            commands += 1
        elif len(filled) == 1:
            count = min(len(first.records), MAX_BATCH_RECORDS - len(taken))
        for _ in range(count):
            taken.append(record := first.records.popleft())
            size += len(record.value or b"")
            if size >= MAX_BATCH_BYTES:
                break
        first.size -= size - before
    return taken
