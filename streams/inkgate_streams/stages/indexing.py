"""The timers that follow from rows, for tables that are made by other means than the stages."""

from collections.abc import Iterator, Mapping

from inkgate_streams.stages import keys
from inkgate_streams.stages.assembler.receipts import decode_command_receipt, decode_receipt
from inkgate_streams.stages.record import read_row
from inkgate_streams.stages.timers import Timer


def timers_of(owner: bytes, rows: Mapping[bytes, bytes]) -> Iterator[Timer]:
    """Yield the timers for one user's rows, or for one row that stands by itself."""
    for key, row in rows.items():
        kind = keys.kind_of(key)
        if kind == keys.RECORD:
            yield from read_row(row)[0].timers(owner)
        elif kind == keys.RECEIPT or key.startswith(keys.GUEST):
            yield decode_receipt(row).timer(key)
        elif kind == keys.COMMAND and (receipt := decode_command_receipt(row)):
            yield receipt.timer(key)
