"""The triplets that a verifier's client keeps, so as to pair each signature with the right one."""

import asyncio
from collections import defaultdict, deque

from aiokafka import ConsumerRecord

from inkgate_schemas import topics
from inkgate_schemas.limits import MAX_CLOCK_SKEW_MS

# The two topics are written in one transaction, but may be stamped by different brokers.
_MARGIN_MS = 2 * MAX_CLOCK_SKEW_MS


def version_of(record: ConsumerRecord) -> int:
    """Read the version of a record of enrol-ready, which a tombstone has too."""
    return int(dict(record.headers)[topics.VERSION_HEADER])


class Triplets:
    """Each user's current triplet, and earlier ones for as long as a signature may need them."""

    def __init__(self) -> None:
        self._values: dict[bytes, dict[int, bytes]] = {}
        self._newest: dict[bytes, int] = {}
        self._replaced: dict[int, deque[tuple[int, bytes, int]]] = defaultdict(deque)
        self._changed = asyncio.Event()

    def add(self, record: ConsumerRecord) -> None:
        """Take a record of enrol-ready. A tombstone drops all of the user's ink at once."""
        key, version = record.key, version_of(record)
        before = self._newest.get(key, 0)
        if version <= before:
            return
        self._newest[key] = version
        if record.value is None:
            self._values.pop(key, None)
        else:
            self._values.setdefault(key, {})[version] = record.value
            if before:
                self._replaced[record.partition].append((record.timestamp, key, before))
        self._changed.set()

    async def find(self, user_id: str, version: int, timeout_s: float) -> bytes | None:
        """Wait for a version, and give its event unless that is withdrawn or compacted away."""
        key = user_id.encode()
        try:
            async with asyncio.timeout(timeout_s):
                while self._newest.get(key, 0) < version:
                    self._changed.clear()
                    await self._changed.wait()
        except TimeoutError:
            return None
        return self._values.get(key, {}).get(version)

    def release(self, partition: int, read_until_ms: int) -> None:
        """Drop what was replaced before the time up to which a partition's signatures are read."""
        replaced = self._replaced[partition]
        while replaced and replaced[0][0] < read_until_ms - _MARGIN_MS:
            _, key, version = replaced.popleft()
            self._values.get(key, {}).pop(version, None)
