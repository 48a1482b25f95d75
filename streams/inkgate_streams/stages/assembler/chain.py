"""The head of a partition's chain: its clock, and the serial numbers of what it sends."""

from typing import Literal

from msgspec import Struct
from msgspec.msgpack import Decoder

from inkgate_schemas import topics
from inkgate_streams.stages.batch import Outputs, Record
from inkgate_streams.stages.messages import Message, Order
from inkgate_streams.stages.state import State, pack

_KEY = b"chain"


class Head(Struct, array_like=True):
    """`rerouted` holds the last offset taken from each other partition."""

    now_ms: int = 0
    serial: int = 0
    rerouted: dict[str, int] = {}


_HEAD = Decoder(Head)


class Chain:
    """Collects one batch's outputs."""

    def __init__(self, state: State, now_ms: int) -> None:
        self._state = state
        self._head = state.get(_KEY, _HEAD) or Head()
        self._rerouted = False
        self.now_ms = max(self._head.now_ms, now_ms)
        self.outputs = Outputs()

    def next_serial(self) -> int:
        """Take a number above every earlier one.

        Numbers follow the clock, so that they would go on rising even if this table were lost.
        """
        self._head.serial = max(self._head.serial + 1, self.now_ms << 12)
        return self._head.serial

    def send(self, message: Message) -> None:
        """Send a message down the chain."""
        self.outputs.send(topics.SIGNATURES, message.user_id, pack(message))

    def order(
        self,
        user_id: str,
        command: Literal["confirm", "revoke", "erase", "tidy"],
        signature_id: str | None = None,
    ) -> None:
        """Send an order down the chain."""
        self.send(Order(self.next_serial(), user_id, command, signature_id, self.now_ms))

    def is_new(self, rerouted: Record) -> bool:
        """Say whether a record from another partition is here for the first time."""
        source = f"{rerouted.topic}/{rerouted.partition}"
        if rerouted.offset <= self._head.rerouted.get(source, -1):
            return False
        self._head.rerouted[source] = rerouted.offset
        self._rerouted = True
        return True

    def close(self) -> Outputs:
        """End the batch. One in which nothing happened leaves no change."""
        if self._state.changes or self.outputs.records or self._rerouted:
            self._head.now_ms = self.now_ms
            self._state.put(_KEY, self._head)
        return self.outputs
