"""What goes into a stage, and what comes out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from msgspec import Struct

from inkgate_core.policy import Policy
from inkgate_core.quality.model import Model
from inkgate_schemas import topics
from inkgate_schemas.codec import encode, event_id
from inkgate_schemas.events import DeadLetter, DeadLetterCode, Source, Verdict
from inkgate_schemas.limits import MAX_EVENT_BYTES, MAX_ID_LENGTH
from inkgate_streams.settings import Lifetimes


class Record(Struct, gc=False):
    """A record that was read. aiokafka's records have these fields, and are passed as they are."""

    topic: str
    partition: int
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None


class Batch(NamedTuple):
    """Records in order. With none, `now_ms` is a time up to which no record is missing."""

    records: Sequence[Record]
    now_ms: int = 0


@dataclass(frozen=True)
class Context:
    """What a stage knows besides its state. `owns` says whether a user is this partition's."""

    policy: Policy
    model: Model
    lifetimes: Lifetimes = field(default_factory=Lifetimes)
    prefix: str = topics.DEFAULT_PREFIX
    owns: Callable[[str], bool] = lambda user_id: True


class Outgoing(Struct, gc=False):
    """A record to send."""

    topic: topics.Topic
    key: bytes | None
    value: bytes | None
    headers: tuple[tuple[str, bytes], ...] = ()


class Judged(Struct, gc=False):
    """A verdict, with what metrics need to know of its circumstances."""

    verdict: Verdict
    device_model: str | None
    attempt: int
    received_at_ms: int


class Chosen(Struct, gc=False):
    """A change of triplet. `cov` is None where the user is left without one."""

    cov: float | None
    had_triplet: bool


Fact = Judged | Chosen | DeadLetter | Literal["confirm", "revoke", "erase", "expire", "reroute"]


@dataclass
class Outputs:
    """The records that a batch sends, and the facts to count once they are safely sent."""

    records: list[Outgoing] = field(default_factory=list)
    facts: list[Fact] = field(default_factory=list)

    def send(self, topic: topics.Topic, key: str, value: bytes) -> None:
        """Add a record."""
        self.records.append(Outgoing(topic, key.encode(), value))

    def refuse(self, record: Record, code: DeadLetterCode, reason: str) -> None:
        """Add the dead letter for a record."""
        letter = DeadLetter(
            event_id=event_id("dead-letter", record.topic, record.partition, record.offset),
            code=code,
            reason=reason,
            source=Source(record.topic, record.partition, record.offset),
            original=record.value and record.value[:MAX_EVENT_BYTES],
        )
        key = record.key and record.key[: 4 * MAX_ID_LENGTH]
        self.records.append(Outgoing(topics.DEAD_LETTER, key, encode(letter)))
        self.facts.append(letter)
