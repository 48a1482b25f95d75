"""The timers by which the gate forgets.

A timer's key has its kind and the time that it counts from, and not the time at which it is due.
So a period that the operator changes applies at once to every timer.
"""

import math
from collections.abc import Iterator
from enum import Enum
from itertools import islice

from msgspec import Struct

from inkgate_schemas.topics import COMPACTION_LAG_MS, DAY_MS, HOUR_MS
from inkgate_streams.stages import keys
from inkgate_streams.stages.state import State

NEVER = 2**63

RECEIPT_LIFETIME_MS = 7 * DAY_MS
GUEST_LIFETIME_MS = 90 * 60_000
# How long erasures and commands are remembered. A row's tombstone takes eight more days to go,
# and all must be gone by an erasure's `gone_by`.
MEMORY_MS = 21 * DAY_MS


class Wait(bytes, Enum):
    """What a timer waits for."""

    EXPIRY = b"e"  # A customer has not signed for `--expiry-days`.
    HOLD = b"h"  # Their oldest held signature is `--hold-hours` old.
    ERASED = b"x"  # An erased customer's mark is old enough to merge into their bucket.
    RECEIPT = b"r"
    GUEST = b"g"
    COMMAND = b"k"
    COMPACTION = b"c"  # Kafka may now compact away the triplets of an erased customer.


class Timer(Struct, frozen=True, gc=False):
    """A timer. `subject` is a customer's key, a receipt's, or empty."""

    wait: Wait
    since_ms: int
    subject: bytes = b""

    @property
    def key(self) -> bytes:
        """The key of its row."""
        return keys.TIMER + self.wait + self.since_ms.to_bytes(8) + self.subject

    def start(self, state: State) -> None:
        """Write its row."""
        state.changes[self.key] = b"\xc0"
        if self.since_ms < state.earliest_timers.get(self.wait, 0):
            state.earliest_timers[self.wait] = self.since_ms


def periods_ms(expiry_ms: int, hold_hours: float | None) -> dict[Wait, int]:
    """Say how long each kind of timer runs."""
    return {
        Wait.EXPIRY: expiry_ms,
        Wait.HOLD: math.ceil(hold_hours * HOUR_MS) if hold_hours else NEVER,
        Wait.ERASED: MEMORY_MS,
        Wait.RECEIPT: RECEIPT_LIFETIME_MS,
        Wait.GUEST: GUEST_LIFETIME_MS,
        Wait.COMMAND: MEMORY_MS,
        Wait.COMPACTION: COMPACTION_LAG_MS,
    }


def next_due_ms(state: State, periods: dict[Wait, int]) -> int:
    """Give a time before which no timer is due."""
    earliest = state.earliest_timers
    return min([earliest.get(wait, 0) + period for wait, period in periods.items()])


def take_due(state: State, periods: dict[Wait, int], now_ms: int, most: int) -> list[Timer]:
    """Remove up to so many timers that are due, and return them in the order of falling due."""
    earliest, found = state.earliest_timers, list[Timer]()
    for wait, period in periods.items():
        if (since_ms := earliest.get(wait, 0)) + period <= now_ms:
            earliest[wait] = NEVER
            for timer in _timers(state, wait, since_ms):
                if timer.since_ms + period > now_ms or len(found) == most:
                    earliest[wait] = timer.since_ms
                    break
                found.append(timer)
    state.apply(dict.fromkeys(timer.key for timer in found))
    return sorted(found, key=lambda timer: timer.since_ms + periods[timer.wait])


def take_impossible(state: State, latest_ms: int, most: int) -> list[Timer]:
    """Remove up to so many timers that count from a time yet to come, as a wrong clock leaves."""
    found = [*islice((t for wait in Wait for t in _timers(state, wait, latest_ms + 1)), most)]
    state.apply(dict.fromkeys(timer.key for timer in found))
    return found


def stop_all(state: State, subject: bytes) -> None:
    """Remove a customer's timers where their record cannot say which they are. This is slow."""
    state.apply(dict.fromkeys([key for key, _ in state.scan(keys.TIMER) if key.endswith(subject)]))


def _timers(state: State, wait: Wait, from_ms: int) -> Iterator[Timer]:
    prefix = keys.TIMER + wait
    for key, _ in state.scan(prefix, prefix + from_ms.to_bytes(8)):
        rest = key[len(prefix) :]
        yield Timer(wait, int.from_bytes(rest[:8]), rest[8:])
