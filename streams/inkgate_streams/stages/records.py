"""The records that a batch reads and sends, and the facts that metrics count."""

from dataclasses import dataclass, field
from typing import Literal

from msgspec import Struct

from inkgate_schemas import topics
from inkgate_schemas.codec import encode, event_id
from inkgate_schemas.events import CommandName, DeadLetter, DeadLetterCode, Source, Verdict
from inkgate_schemas.limits import MAX_EVENT_BYTES, MAX_ID_LENGTH, MAX_RECORD_BYTES

# Room in a record for its key and headers, and for an event's fields other than its ink.
ENVELOPE_BYTES = 2**14


class Record(Struct, gc=False):
    """A record that was read. aiokafka's records have these fields, and are passed as they are."""

    topic: str
    partition: int
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None


class Unreadable(Record, gc=False):
    """The place of a record whose compressed batch is too large to unpack."""


class Outgoing(Struct, gc=False):
    """A record to send."""

    topic: topics.Topic
    key: bytes | None
    value: bytes | None
    headers: tuple[tuple[str, bytes], ...] = ()


class VerdictSent(Struct, gc=False):
    """A verdict, and when the last event of its signature arrived."""

    verdict: Verdict
    received_at_ms: int


class TripletChanged(Struct, gc=False):
    """A change of triplet. `cov` is None where the user is left without one."""

    cov: float | None
    had_triplet: bool


Fact = (
    VerdictSent
    | TripletChanged
    | DeadLetter
    | CommandName
    | Literal["expire", "reroute", "oversized"]
)


@dataclass
class Outputs:
    """The records that a batch sends, and the facts to count once they are committed."""

    max_record_bytes: int = MAX_RECORD_BYTES
    records: list[Outgoing] = field(default_factory=list)
    facts: list[Fact] = field(default_factory=list)
    # For each user whom the batch erased, how many of its records came before that.
    erased: dict[str, int] = field(default_factory=dict)

    def fits(self, value: bytes) -> bool:
        """Say whether the broker takes a record with this value."""
        return len(value) <= self.max_record_bytes - ENVELOPE_BYTES // 2

    def send(self, topic: topics.Topic, key: str, value: bytes) -> None:
        """Add a record. One that the broker would refuse is only counted, so it blocks nobody."""
        if self.fits(value):
            self.records.append(Outgoing(topic, key.encode(), value))
        else:
            self.facts.append("oversized")

    def refuse(self, record: Record, code: DeadLetterCode, reason: str) -> None:
        """Add the dead letter for a record, with as much of its value as fits in base64."""
        room = min(MAX_EVENT_BYTES, (self.max_record_bytes - ENVELOPE_BYTES) * 3 // 4)
        source = (record.topic, record.partition, record.offset)
        letter = DeadLetter(
            event_id=event_id("dead-letter", *source, record.timestamp),
            code=code,
            reason=reason,
            source=Source(*source),
            original=record.value and record.value[:room],
        )
        key = record.key and record.key[: 4 * MAX_ID_LENGTH]
        self.records.append(Outgoing(topics.DEAD_LETTER, key, encode(letter)))
        self.facts.append(letter)
