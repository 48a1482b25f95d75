"""A batch of one partition's records, on its way through the four stages."""

import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from inkgate_core.policy import Policy
from inkgate_core.profile import Profile
from inkgate_core.quality.model import Model
from inkgate_schemas import topics
from inkgate_schemas.limits import MAX_RECORD_BYTES
from inkgate_streams.settings import Lifetimes
from inkgate_streams.stages.customer import Customer
from inkgate_streams.stages.dating import Times
from inkgate_streams.stages.messages import AnyMessage, Message
from inkgate_streams.stages.records import Outputs, Record
from inkgate_streams.stages.state import State
from inkgate_streams.stages.timers import NEVER

# This bounds the records that are in memory at once. Turns of 32 cost a worker 4% more.
_TURN = 256


@dataclass(frozen=True)
class Context:
    """What the stages know besides their state."""

    policy: Policy
    model: Model
    lifetimes: Lifetimes = field(default_factory=Lifetimes)
    prefix: str = topics.DEFAULT_PREFIX
    owns: Callable[[str], bool] = lambda user_id: True  # Whether a user is this partition's.
    max_record_bytes: int = MAX_RECORD_BYTES
    clock_skew_ms: int = 0  # How far apart the clocks may be that stamp the inputs.
    unread: Collection[topics.Topic] = ()  # Outputs on which the stages need spend no work.
    # A gate that is never told the time needs this to tell which dates lie in the future.
    today_ms: int = field(default_factory=lambda: time.time_ns() // 10**6)


class Input(NamedTuple):
    """Records in the order in which they take effect, and what the runner knows of the time."""

    records: Sequence[Record]
    now_ms: int = 0  # No record from before this is left to read.
    latest_ms: int = NEVER  # Any later time is from a wrong clock.
    samples_end: int = 0  # Pen samples from this offset on were stored after these commands.
    sure_ms: int | None = None  # What the time is without the leaps that are still in doubt.


@dataclass
class Batch:
    """The input, and all that the stages have made of it so far.

    The last two stages work on the same record of a customer, so they take the messages in turns
    that have each customer once at most.
    """

    input: Input
    state: State
    context: Context
    outputs: Outputs
    failed: dict[tuple[object, ...], str] = field(default_factory=dict)  # Reasons, by name.
    messages: list[AnyMessage] = field(default_factory=list)
    # What earlier runs of this batch have measured, by name.
    profiles: dict[tuple[object, ...], Profile] = field(default_factory=dict)
    customers: dict[bytes, Customer] = field(default_factory=dict)
    times: Times = field(default_factory=Times)
    turn: slice = field(default_factory=lambda: slice(0, 0))
    current: Record | Message | None = None  # What is blamed if a stage raises.
    has_timers_due: bool = False  # These two tell the runner to go on, even without input.
    has_carried: bool = False

    def each(self, messages: Iterable[AnyMessage]) -> Iterator[AnyMessage]:
        """Yield messages, and note which one is in hand."""
        for message in messages:
            self.current = message
            yield message
        self.current = None

    def next_turn(self) -> list[AnyMessage]:
        """Begin a turn, which ends before the second message for any customer."""
        start, users = self.turn.stop, set[bytes]()
        for message in self.messages[start : start + _TURN]:
            if message.key in users:
                break
            users.add(message.key)
        self.turn = slice(start, start + len(users))
        return self.messages[self.turn]

    @property
    def has_turns_left(self) -> bool:
        """Whether some messages have yet to reach the quality stage."""
        return bool(self.turn.stop < len(self.messages))

    @cached_property
    def last_messages(self) -> dict[bytes, AnyMessage]:
        """Each customer's last message, once the assembler has made them all."""
        return {message.key: message for message in self.messages}

    def customer(self, key: bytes) -> Customer:
        """Give a customer's record, which is loaded once for the batch."""
        if key not in self.customers:
            self.customers[key] = Customer(self.state, key, self.context.policy)
        return self.customers[key]


def name_of(item: Record | Message) -> tuple[object, ...]:
    """Name a record or a message within its batch."""
    return item.name if isinstance(item, Message) else (item.topic, item.partition, item.offset)
