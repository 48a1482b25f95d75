"""Splits a file of events, in JSON Lines or as one JSON array, into numbered events."""

from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from functools import partial
from io import BufferedIOBase
from itertools import chain

import msgspec

from inkgate_schemas.errors import InkgateError
from inkgate_schemas.limits import MAX_EVENT_BYTES

# An array is held in memory, where JSON Lines are not.
MAX_ARRAY_BYTES = 256 * 2**20
_CHUNK_BYTES = 2**19

Numbered = list[tuple[int, bytes]]


def read_events(source: BufferedIOBase) -> Iterator[Numbered]:
    """Yield the events as they arrive, each with its line number or its place in the array."""
    chunks = iter(partial(source.read1, _CHUNK_BYTES), b"")
    head = b""
    for chunk in chunks:
        head = (head + chunk).removeprefix(BOM_UTF8)
        if (head.strip() and not BOM_UTF8.startswith(head)) or len(head) > _CHUNK_BYTES:
            break
    if b"\0" in head[:4]:
        raise InkgateError("the events are not in UTF-8: save the file as UTF-8")
    if head.lstrip().startswith(b"["):
        return _array(chain([head], chunks))
    return _lines(chain([head], chunks))


def _array(chunks: Iterator[bytes]) -> Iterator[Numbered]:
    data = bytearray()
    for chunk in chunks:
        data += chunk
        if len(data) > MAX_ARRAY_BYTES:
            raise InkgateError(
                f"a JSON array of events is limited to {MAX_ARRAY_BYTES // 2**20} MiB:"
                " write one event on each line"
            )
    try:
        events = msgspec.json.decode(data, type=list[msgspec.Raw])
    except (msgspec.DecodeError, RecursionError) as error:
        if (
            not data.lstrip().partition(b"\n")[0].rstrip().endswith(b"]")
            or b"\n" not in data.strip()
        ):
            raise InkgateError(f"the array of events cannot be read: {error}") from None
        # These are JSON Lines after all, and the first is no event.
        yield from _lines([bytes(data)])
        return
    for first in range(0, len(events), 1000):
        yield list(enumerate(map(bytes, events[first : first + 1000]), first + 1))


def _lines(chunks: Iterable[bytes]) -> Iterator[Numbered]:
    """Yield what has arrived so far, keeping of an endless line only enough to refuse it."""
    number, rest = 1, b""
    for chunk in chunks:
        first, *lines = chunk.split(b"\n")
        rest += first[: max(0, MAX_EVENT_BYTES + 4 - len(rest))]
        if lines:
            lines, rest = [rest, *lines[:-1]], lines[-1]
            yield _numbered(lines, number)
            number += len(lines)
    yield _numbered([rest], number)


def _numbered(lines: list[bytes], first: int) -> Numbered:
    # Files that were joined end to end keep their byte order marks.
    bare = (line.removeprefix(BOM_UTF8) for line in lines)
    return [(n, line) for n, line in enumerate(bare, first) if line and not line.isspace()]
