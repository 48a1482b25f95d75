"""Noticing that a topic has been deleted and created anew under its reader.

A fetch fails only if the new log is shorter than the reader's position, and aiokafka does not
speak the protocol that has topic ids. But the first record from a given time on never changes in
one log, until retention deletes it, and the broker finds it in one request without sending it.
"""

import time
from collections.abc import Mapping
from typing import NamedTuple

from aiokafka import AIOKafkaConsumer, TopicPartition

# Of a log that gives nothing to fetch. Any other is checked at each commit.
CHECK_EVERY_S = 5
# A landmark is kept recent, as a cluster may move old records to slow storage.
_RENEW_AFTER_S = 60


class _Landmark(NamedTuple):
    offset: int
    timestamp: int


class Landmarks:
    """One record of each log, by which to know that log again. An empty log has only its start."""

    def __init__(self, asker: AIOKafkaConsumer, starts: Mapping[TopicPartition, int]) -> None:
        self._asker = asker
        self._starts = dict(starts)
        self._known: dict[TopicPartition, _Landmark] = {}
        self._renew_at = dict.fromkeys(starts, 0.0)

    async def replaced(self, read_up_to: Mapping[TopicPartition, int]) -> list[TopicPartition]:
        """List the logs that are others than at the last call, given their last-read timestamps."""
        now = time.monotonic()
        # New landmarks come first, so that those which still stand afterwards vouch for them.
        newer = await self._find(
            {log: max(0, ms) for log, ms in read_up_to.items() if now >= self._renew_at[log]}
        )
        known = {log: self._known[log] for log in read_up_to if log in self._known}
        found = await self._find({log: mark.timestamp for log, mark in known.items()})
        replaced = []
        if doubtful := [log for log in read_up_to if found.get(log, ()) != known.get(log)]:
            for log, start in (await self._asker.beginning_offsets(doubtful)).items():
                if start < (known[log].offset + 1 if log in known else self._starts[log]):
                    replaced.append(log)
                self._known.pop(log, None)
                self._starts[log], self._renew_at[log] = start, 0
        for log in newer.keys() - replaced:
            self._known[log], self._renew_at[log] = newer[log], now + _RENEW_AFTER_S
        return replaced

    async def _find(self, times: dict[TopicPartition, int]) -> dict[TopicPartition, _Landmark]:
        found = await self._asker.offsets_for_times(times) if times else {}
        return {log: _Landmark(*record) for log, record in found.items() if record}
