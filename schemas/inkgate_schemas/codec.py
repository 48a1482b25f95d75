"""Events to and from the bytes of a record."""

from datetime import UTC, datetime, timedelta
from hashlib import blake2b
from typing import Generic, TypeVar

import msgspec

from inkgate_schemas.errors import InkgateError
from inkgate_schemas.limits import MAX_EVENT_BYTES

E = TypeVar("E")

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
_LAST_MS = (datetime.max.replace(tzinfo=UTC) - _EPOCH) // _MILLISECOND
_MAX_REASON_LENGTH = 200
# A schema registry's serializer puts a zero, which no JSON begins with, and a schema's id first.
_REGISTRY_MAGIC, _REGISTRY_FRAME_BYTES = b"\0", 5

encode = msgspec.json.Encoder().encode


class InvalidEventError(InkgateError):
    """A record's value is no valid event. The message names the field."""


class Decoder(Generic[E]):
    """Reads and validates one type of event, whatever the bytes hold."""

    def __init__(self, event_type: type[E], max_bytes: int = MAX_EVENT_BYTES) -> None:
        self._decode = msgspec.json.Decoder(event_type).decode
        self._max_bytes = max_bytes

    def decode(self, value: bytes | None) -> E:
        """Return the event, or raise `InvalidEventError`."""
        if value is None:
            raise InvalidEventError("The record has no value")
        if len(value) > self._max_bytes:
            raise InvalidEventError(f"The event is over the limit of {self._max_bytes} bytes")
        if value[:1] == _REGISTRY_MAGIC:
            value = value[_REGISTRY_FRAME_BYTES:]
        try:
            return self._decode(value)
        except msgspec.DecodeError as error:
            # A wrong value may be quoted at any length, and the field's path comes last.
            cause, at, path = str(error).rpartition(" - at ")
            raise InvalidEventError(f"{cause[:_MAX_REASON_LENGTH]}{at}{path}") from None
        except UnicodeDecodeError:
            raise InvalidEventError("The event is not UTF-8") from None
        except RecursionError:
            raise InvalidEventError("The event is nested too deeply") from None


def event_id(*identity: object) -> str:
    """Name an output by what it is about, so that it has that name whenever it is sent."""
    return blake2b(encode(identity), digest_size=16).hexdigest()


def to_epoch_ms(moment: datetime) -> int:
    """Count the milliseconds from 1970 to a moment that has a time zone."""
    return (moment - _EPOCH) // _MILLISECOND


def from_epoch_ms(epoch_ms: int) -> datetime:
    """Give the moment in UTC, held within 1970 to 9999 since a till's clock may say anything."""
    held_ms = 0 if epoch_ms < 0 else _LAST_MS if epoch_ms > _LAST_MS else epoch_ms
    return _EPOCH + _MILLISECOND * held_ms
