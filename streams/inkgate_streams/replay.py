"""JSON Lines in and out of the embedded gate."""

from collections.abc import Iterator
from io import BufferedIOBase
from typing import Any

import msgspec

from inkgate_schemas import topics
from inkgate_schemas.codec import Decoder, InvalidEventError
from inkgate_schemas.limits import MAX_EVENT_BYTES
from inkgate_streams.embedded import EmbeddedGate
from inkgate_streams.lines import output_line
from inkgate_streams.stages.batch import Outgoing, Record

_CHUNK_BYTES = 2**19
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"


class _Kind(msgspec.Struct):
    seq: Any = None


_KIND = Decoder(_Kind)


def replay(source: BufferedIOBase, gate: EmbeddedGate, prefix: str) -> Iterator[bytes]:
    """Yield the lines of output as the input comes. A record's offset is its line number."""
    samples, commands = topics.PEN_SAMPLES.under(prefix), topics.COMMANDS.under(prefix)
    for lines in _numbered_lines(source):
        records = [
            Record(commands if _is_command(line) else samples, 0, number, 0, None, line)
            for number, line in lines
        ]
        yield _printed(gate.feed(records), prefix)
    yield _printed(gate.finish(), prefix)


def _printed(outputs: list[Outgoing], prefix: str) -> bytes:
    return b"".join([output_line(o.topic.under(prefix), o.key, o.value) for o in outputs])


def _numbered_lines(source: BufferedIOBase) -> Iterator[list[tuple[int, bytes]]]:
    """Yield what has arrived so far, keeping of an endless line only enough to refuse it."""
    number, rest = 1, b""
    while chunk := source.read1(_CHUNK_BYTES):
        first, *lines = chunk.split(b"\n")
        rest += first[: MAX_EVENT_BYTES + 4 - len(rest)]
        if lines:
            lines, rest = [rest, *lines[:-1]], lines[-1]
            yield _numbered(lines, number)
            number += len(lines)
    yield _numbered([rest], number)


def _numbered(lines: list[bytes], first: int) -> list[tuple[int, bytes]]:
    lines[0] = lines[0].removeprefix(_BYTE_ORDER_MARK)
    return [(n, line) for n, line in enumerate(lines, first) if line and not line.isspace()]


def _is_command(line: bytes) -> bool:
    if b'"command"' not in line:
        return False
    try:
        kind = _KIND.decode(line)
    except InvalidEventError:
        return False
    return kind.seq is None
