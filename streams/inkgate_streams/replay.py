"""Runs a file of events through the embedded gate, and words its outputs as JSON Lines."""

from collections.abc import Iterator
from datetime import UTC, datetime
from io import BufferedIOBase
from typing import Any

import msgspec

from inkgate_schemas import topics
from inkgate_schemas.codec import Decoder, InvalidEventError, to_epoch_ms
from inkgate_streams.embedded import EmbeddedGate
from inkgate_streams.event_file import read_events
from inkgate_streams.lines import output_line
from inkgate_streams.stages.records import Outgoing, Outputs, Record


class _Kind(msgspec.Struct):
    seq: Any = None
    received_at: Any = None


_KIND = Decoder(_Kind)


def replay(source: BufferedIOBase, gate: EmbeddedGate, prefix: str) -> Iterator[bytes]:
    """Yield the lines of output as the input comes. A record's offset is its line number."""
    samples, commands = topics.PEN_SAMPLES.under(prefix), topics.COMMANDS.under(prefix)
    now_ms = 0
    for lines in read_events(source):
        records: list[Record] = []
        sent: list[Outgoing] = []
        for number, line in lines:
            topic = commands if _is_command(line) else samples
            try:
                received_ms = _received_ms(line)
            except ValueError:
                sent += gate.feed(records) + _refused(Record(topic, 0, number, now_ms, None, line))
                records = []
                continue
            if received_ms > now_ms:
                # What falls due in between happens after the lines above, and before this one.
                sent += gate.feed(records) + gate.advance(received_ms)
                records, now_ms = [], received_ms
            records.append(Record(topic, 0, number, now_ms, None, line))
        yield _printed(sent + gate.feed(records), prefix)
    yield _printed(gate.finish(), prefix)


def _refused(record: Record) -> list[Outgoing]:
    outputs = Outputs()
    outputs.refuse(record, "malformed", "Expected an ISO 8601 time - at `$.received_at`")
    return outputs.records


def _printed(outputs: list[Outgoing], prefix: str) -> bytes:
    return b"".join([output_line(o.topic.under(prefix), o.key, o.value) for o in outputs])


def _received_ms(line: bytes) -> int:
    """Give a line's `received_at`, or 0 if it has none. Raises ValueError if it is no time."""
    if b'"received_at"' not in line:
        return 0
    try:
        received_at = _KIND.decode(line).received_at
    except InvalidEventError:
        return 0
    if received_at is None:
        return 0
    moment = datetime.fromisoformat(received_at if isinstance(received_at, str) else "")
    return to_epoch_ms(moment.replace(tzinfo=moment.tzinfo or UTC))


def _is_command(line: bytes) -> bool:
    if b'"command"' not in line:
        return False
    try:
        kind = _KIND.decode(line)
    except InvalidEventError:
        return False
    return kind.seq is None
