"""The ids, date and device that a JSON file or a manifest gives for a signature."""

from codecs import BOM_UTF8
from datetime import UTC, datetime
from typing import Any

import msgspec
from msgspec.structs import asdict, replace

from inkgate_schemas.errors import InkgateError

FORGED = dict.fromkeys(["1", "true", "yes", "y", "forged", "forgery"], True) | dict.fromkeys(
    ["0", "false", "no", "n", "genuine"], False
)


class Labels(msgspec.Struct, frozen=True, gc=False):
    """The ids, date and device that are given for one signature.

    The fields have the contract's names, and are checked only by those who use them.
    """

    user_id: Any = None
    signature_id: Any = None
    device_id: Any = None
    device_model: Any = None
    session_id: Any = None
    captured_at: Any = None
    seq: Any = None
    last: Any = None
    forged: Any = None

    def over(self, others: "Labels") -> "Labels":
        """Fill in what these labels lack from others."""
        own = {name: value for name, value in asdict(self).items() if value not in (None, "")}
        return replace(others, **own)

    def text(self, name: str) -> str | None:
        """Give an id, which a database may have written as a number."""
        value = getattr(self, name)
        if value is not None and type(value) not in (str, int):
            raise InkgateError(f"`{name}` is not text")
        return None if value in (None, "") else str(value)

    def is_forged(self) -> bool | None:
        """Tell whether the signature is marked as a forgery or as genuine, if it is marked."""
        if self.forged in (None, ""):
            return None
        if (word := str(self.forged).casefold()) not in FORGED:
            raise InkgateError("`forged` is none of yes, no, true, false, 1, 0")
        return FORGED[word]

    def date(self) -> datetime | None:
        """Give the time of capture, which is in UTC unless it names a zone."""
        if self.captured_at in (None, ""):
            return None
        try:
            moment = datetime.fromisoformat(self.captured_at)
        except (TypeError, ValueError):
            raise InkgateError("`captured_at` is not an ISO 8601 date, like 2024-03-31") from None
        return moment.replace(tzinfo=moment.tzinfo or UTC)


class _Wrapper(Labels, frozen=True, gc=False):
    """A command or an event of `judged` has further labels beside its ink."""

    signature: msgspec.Raw = msgspec.Raw(b"null")


_WRAPPER: msgspec.json.Decoder[_Wrapper | list[_Wrapper]]
_WRAPPER = msgspec.json.Decoder(_Wrapper | list[_Wrapper])


def read_labels(data: bytes) -> Labels:
    """Read the labels of a JSON object, or of an array of one. Any other file has none."""
    if b'_id"' not in data and b'"captured_at"' not in data:
        return Labels()
    try:
        found = _WRAPPER.decode(data.removeprefix(BOM_UTF8))
    except (ValueError, msgspec.DecodeError, RecursionError):
        return Labels()
    if isinstance(found, list):
        found = found[0] if len(found) == 1 else _Wrapper()
    outer = Labels(*(getattr(found, name) for name in Labels.__struct_fields__))
    return read_labels(bytes(found.signature)).over(outer)
