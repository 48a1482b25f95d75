"""The interface through which the gateway reads outputs, and the form of a cursor."""

import base64
import zlib
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Protocol, TypeVar

import msgspec

from inkgate_schemas.codec import encode
from inkgate_schemas.feed import FeedEvent, Kind
from inkgate_streams.gateway.problems import ProblemError

T = TypeVar("T")

# A page ends with the event that passes this size. That bounds its memory, and how long a till
# can wait behind it.
PAGE_BYTES = 2**20
_CURSOR_FORMAT = 1


class Stream(StrEnum):
    """What can be read: `judged` and enrol-ready merged into the feed, or `quality`."""

    FEED = "feed"
    VERDICTS = "verdicts"


@dataclass
class Page:
    """Events, and the cursor after them. With `has_more`, reading on at once makes progress."""

    limit: int
    events: list[FeedEvent] = field(default_factory=list)
    size: int = 0
    cursor: str = ""
    has_more: bool = False

    @property
    def is_full(self) -> bool:
        """Whether it takes no further event."""
        return len(self.events) >= self.limit or self.size >= PAGE_BYTES

    def add(self, kind: Kind, user_id: str, data: bytes) -> None:
        """Add an event, given as JSON."""
        self.events.append(FeedEvent(kind, user_id, msgspec.Raw(data)))
        self.size += len(data)

    def add_withdrawal(self, user_id: str, version: int) -> None:
        """Add the event for a tombstone."""
        self.add("withdrawn", user_id, encode({"version": version}))


class Reader(Protocol):
    """One stream of a gate's outputs. It keeps nothing about those who read it."""

    async def read(self, cursor: str, limit: int) -> Page:
        """Give the events after a cursor, which is empty for the start or `NOW` for the end."""

    async def wait(self, cursor: str) -> None:
        """Return once there may be events after a page's cursor."""


def write_cursor(origin: str, place: object) -> str:
    """Word a place in the stream that `origin` names, with a checksum against mistyping."""
    packed = msgspec.msgpack.encode((_CURSOR_FORMAT, zlib.crc32(origin.encode()), place))
    return base64.urlsafe_b64encode(packed + zlib.crc32(packed).to_bytes(4)).decode().rstrip("=")


def read_cursor(cursor: str, origin: str, kind: type[T]) -> T:
    """Give the place that a cursor stands for."""
    try:
        raw = base64.urlsafe_b64decode(cursor + "==")
        if zlib.crc32(raw[:-4]).to_bytes(4) != raw[-4:]:
            raise ValueError
        version, found, place = msgspec.msgpack.decode(raw[:-4], type=tuple[int, int, msgspec.Raw])
        if (version, found) != (_CURSOR_FORMAT, zlib.crc32(origin.encode())):
            raise foreign()
        return msgspec.msgpack.decode(place, type=kind)
    except (ValueError, RecursionError):
        raise ProblemError(400, "`after` is no cursor that a page has given", "after") from None


def foreign() -> ProblemError:
    """Make the error for a cursor that was not given for these outputs."""
    return _gone("The cursor is from another route or deployment, or from before a restore")


def missed() -> ProblemError:
    """Make the error for a cursor whose next events no longer exist."""
    return _gone("Events after the cursor are no longer kept")


def _gone(cause: str) -> ProblemError:
    return ProblemError(410, f"{cause}. Start again without `after`.", "after")
