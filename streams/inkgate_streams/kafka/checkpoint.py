"""The row that says how far a partition's state has read each input."""

from msgspec import Struct
from msgspec.msgpack import Decoder

from inkgate_streams.stages import keys
from inkgate_streams.stages.state import Store

CHECKPOINT_KEY = keys.CHECKPOINT
UNKNOWN = -1


class Progress(Struct, array_like=True, frozen=True, gc=False):
    """The next offset to read, and the offset and timestamp of the last record before it.

    An offset means nothing in a topic that was created anew, or in another cluster's. It is
    trusted only if that last record is still there, or retention has since deleted it.
    """

    offset: int = 0
    last_offset: int = UNKNOWN
    last_timestamp: int = UNKNOWN


_CHECKPOINT = Decoder(dict[str, Progress])


def read_checkpoint(store: Store) -> dict[str, Progress]:
    """Read the progress in each input, by the topic's name without its prefix."""
    row = store.get(CHECKPOINT_KEY)
    return _CHECKPOINT.decode(row) if row else {}
