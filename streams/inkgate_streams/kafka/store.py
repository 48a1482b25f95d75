"""A worker's copy of one partition of a table, in RocksDB.

Rows are written only after the changelog has them, together with the offset that they reflect,
so the copy is never ahead of the changelog. It needs no write-ahead log: whatever a crash
loses is read from the changelog again.
"""

import logging
import shutil
import threading
import time
from collections.abc import Iterator
from functools import cache
from itertools import pairwise, takewhile
from pathlib import Path

import rocksdict
from msgspec import Struct
from msgspec.msgpack import Decoder

from inkgate_schemas.topics import COMPACTION_LAG_MS
from inkgate_streams.stages.state import PURGE, Changes, pack

log = logging.getLogger(__name__)

_MIB = 2**20
_POSITION_KEY = b"\0position"
# Past this many ranges, compacting everything is less work.
_MOST_RANGES = 16
_FILES_AT_ONCE = 4


class Position(Struct, array_like=True):
    """Which changelog a copy follows, how far, and when it was last known to be whole."""

    origin: bytes = b""
    offset: int = 0
    whole_at_ms: int = 0


_POSITION = Decoder(Position)


class LocalStore:
    """Opens the copy in a folder, or starts an empty one if there is none that can be read."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._purged = folder / "purged"
        self._purging = threading.Lock()
        self._reading = threading.Lock()
        try:
            self._open()
        except Exception as error:  # rocksdict raises nothing narrower
            log.warning("Rebuilding %s, which cannot be opened: %s", folder, error)
            shutil.rmtree(folder, ignore_errors=True)
            self._open()

    def get(self, key: bytes) -> bytes | None:
        """Read a row."""
        try:
            return self._db.get(key)
        except Exception as error:
            raise OSError(f"Cannot read {self._folder}: {error}") from None

    def get_all(self, keys: list[bytes]) -> list[bytes | None]:
        """Read several rows."""
        try:
            return self._db.get(keys)  # type: ignore[arg-type, return-value]
        except Exception as error:
            raise OSError(f"Cannot read {self._folder}: {error}") from None

    def read_ahead(self, keys: list[bytes]) -> dict[bytes, bytes | None]:
        """Read rows in another thread, which lets Python run on while it waits for the disk."""
        with self._reading:
            return dict(zip(keys, self.get_all(keys), strict=True)) if self._is_open else {}

    def rows_from(self, start: bytes) -> Iterator[tuple[bytes, bytes]]:
        """Yield the rows whose key is `start` or later."""
        rows = self._db.iter()
        try:
            rows.seek(start)
            while rows.valid():
                yield rows.key(), rows.value()
                rows.next()
            rows.status()
        except Exception as error:
            raise OSError(f"Cannot read {self._folder}: {error}") from None

    def apply(self, changes: Changes, position: Position) -> None:
        """Write rows, delete those whose value is None, and move the position, all at once."""
        batch, requests = rocksdict.WriteBatch(raw_mode=True), []
        for key, value in changes.items():
            if value is not None:
                batch.put(key, value)
            elif key.startswith(PURGE):
                batch.put(key, b"")  # Until it is done, even across a restart.
                requests.append(key)
            else:
                batch.delete(key)
        batch.put(_POSITION_KEY, pack(position))
        self._db.write(batch, _without_log())
        self.position = position
        self._requests.update(requests)

    @property
    def needs_purge(self) -> bool:
        """Whether a user was erased, or it is a day since all old values were cleared out."""
        return bool(self._requests) or self._is_overdue()

    def purge(self) -> None:
        """Rewrite the files that may hold old values. It is slow, and may run in another thread.

        It goes a few files at a time, so that closing the store never has to wait for long.
        """
        requests = [self._requests.pop() for _ in range(len(self._requests))]
        everything = len(requests) > _MOST_RANGES or self._is_overdue()
        options = rocksdict.CompactOptions()
        options.set_bottommost_level_compaction(
            rocksdict.BottommostLevelCompaction.force_optimized()
        )
        with self._purging:
            if not self._is_open:
                return
            db = self._db
            db.flush()
            starts = sorted(file["start_key"] for file in db.live_files())
        if everything:
            ranges = list(pairwise([b"", *starts[_FILES_AT_ONCE::_FILES_AT_ONCE], b"\xff"]))
        else:
            ranges = [(key[len(PURGE) :], key[len(PURGE) :] + b"\xff" * 32) for key in requests]
        for start, end in ranges:
            with self._purging:
                if not self._is_open or db is not self._db:
                    return
                db.compact_range(start, end, options)
        with self._purging:
            if self._is_open and db is self._db:
                for key in set(requests) - self._requests:
                    db.delete(key, _without_log())
                if everything:
                    self._purged.touch()

    def wipe(self) -> None:
        """Start again from nothing."""
        self.close()
        shutil.rmtree(self._folder)
        self._open()

    def close(self) -> None:
        """Write out what is in memory, and let go of the folder."""
        self._is_open = False
        with self._purging, self._reading:
            self._db.close()

    def _is_overdue(self) -> bool:
        return (time.time() - self._purged.stat().st_mtime) * 1000 > COMPACTION_LAG_MS

    def _open(self) -> None:
        # Unless its options are named, an existing store opens with no filter and a small cache.
        self._db = rocksdict.Rdict(str(self._folder), _options(), {"default": _options()})
        self._is_open = True
        if not self._purged.exists():
            self._purged.touch()
        keys = (key for key, _ in self.rows_from(PURGE))
        self._requests = set(takewhile(lambda key: key.startswith(PURGE), keys))
        row = self.get(_POSITION_KEY)
        self.position = _POSITION.decode(row) if row else Position()


@cache
def _without_log() -> rocksdict.WriteOptions:
    options = rocksdict.WriteOptions()
    options.disable_wal = True  # type: ignore[assignment, method-assign]
    return options


@cache
def _options() -> rocksdict.Options:
    """Open files keep their index and filter in memory, which takes a 400th of their size.

    Users seldom sign twice in a row, so the block cache, which all stores share, can be small.
    """
    blocks = rocksdict.BlockBasedOptions()
    blocks.set_block_cache(rocksdict.Cache(32 * _MIB))
    blocks.set_bloom_filter(10, False)
    blocks.set_block_size(2**14)
    options = rocksdict.Options(raw_mode=True)
    options.set_block_based_table_factory(blocks)
    options.set_write_buffer_size(8 * _MIB)
    options.set_memtable_prefix_bloom_ratio(0.005)
    options.set_memtable_whole_key_filtering(True)
    options.set_max_bytes_for_level_base(128 * _MIB)
    options.set_target_file_size_base(32 * _MIB)
    # Packed ink and profiles shrink by only about a tenth.
    options.set_compression_type(rocksdict.DBCompressionType.none())
    options.set_max_open_files(384)
    options.set_keep_log_file_num(1)
    return options
