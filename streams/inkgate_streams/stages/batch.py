"""A batch of one partition's records, on its way through the four stages."""

import time
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from inkgate_core.policy import Policy
from inkgate_core.quality.model import Model
from inkgate_schemas import topics
from inkgate_schemas.limits import MAX_RECORD_BYTES
from inkgate_streams.settings import Lifetimes
from inkgate_streams.stages.messages import CommandMessage, Signature
from inkgate_streams.stages.records import Outputs, Record
from inkgate_streams.stages.state import State

NEVER = 2**63


@dataclass(frozen=True)
class Context:
    """What the stages know besides their state.

    `owns` says whether a user is this partition's. `clock_skew_ms` is how far apart the clocks
    may be that stamp the inputs, which is 0 where a single clock stamps them all. `unread`
    names outputs that nobody will read, on which the stages need spend no work. `today_ms`
    is asked only by a gate whose clock was never set, to tell which dates lie in the future.
    """

    policy: Policy
    model: Model
    lifetimes: Lifetimes = field(default_factory=Lifetimes)
    prefix: str = topics.DEFAULT_PREFIX
    owns: Callable[[str], bool] = lambda user_id: True
    max_record_bytes: int = MAX_RECORD_BYTES
    clock_skew_ms: int = 0
    unread: Collection[topics.Topic] = ()
    today_ms: Callable[[], int] = lambda: time.time_ns() // 10**6


class Input(NamedTuple):
    """Records in the order in which they take effect, and what the runner knows of the time.

    No record from before `now_ms` is left to read after these. A timestamp beyond `latest_ms`
    comes from a wrong clock. Pen samples from the offset `samples_end` on were stored after every
    command among these records.
    """

    records: Sequence[Record]
    now_ms: int = 0
    latest_ms: int = NEVER
    samples_end: int = 0


@dataclass
class Batch:
    """The input, and all that the stages have made of it so far.

    `current` is the record or message in hand, which is blamed if a stage raises. `failed` maps
    the names of those that were blamed in earlier runs of this batch to the reason. The last
    two fields tell the runner that there is more to do, even without further input.
    """

    input: Input
    state: State
    context: Context
    outputs: Outputs
    failed: dict[tuple[object, ...], str] = field(default_factory=dict)
    messages: list[Signature | CommandMessage] = field(default_factory=list)
    current: Record | Signature | CommandMessage | None = None
    has_timers_due: bool = False
    has_carried: bool = False

    def each_message(self) -> Iterator[Signature | CommandMessage]:
        """Yield the messages in order, and note which one is in hand."""
        for message in self.messages:
            self.current = message
            yield message
        self.current = None


def name_of(item: Record | Signature | CommandMessage) -> tuple[object, ...]:
    """Name a record or a message within its batch."""
    if isinstance(item, Signature | CommandMessage):
        return item.name
    return item.topic, item.partition, item.offset
