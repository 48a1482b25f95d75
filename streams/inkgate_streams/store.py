"""A store on disk, in RocksDB."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from itertools import pairwise
from pathlib import Path

import rocksdict

from inkgate_schemas.errors import InkgateError
from inkgate_schemas.topics import COMPACTION_LAG_MS
from inkgate_streams.stages.state import PURGE, Changes, Row

_MIB = 2**20
# Past this many ranges, compacting everything is less work.
_MOST_RANGES = 16
_FILES_AT_ONCE = 4
# RocksDB holds writers up from 20 files on.
_CROWDED_FIRST_LEVEL = 16
_SNAPSHOT_TRIES = 20


class StoreError(InkgateError):
    """The disk refuses a read or a write, as it does when it is full."""


class DamagedStoreError(StoreError):
    """A store's files are corrupt or incomplete."""


class DiskStore:
    """A store in a folder, which is made empty if the folder has none.

    In a `durable` store, each `apply` is on the disk when it returns. Any other keeps no log, so a
    crash may take it back to an earlier `apply`, which suits a copy of a changelog.
    """

    def __init__(self, folder: Path, *, durable: bool) -> None:
        self.folder = folder
        self._purged = folder / "purged"
        self._purging = threading.Lock()
        self._writing = rocksdict.WriteOptions()
        self._writing.disable_wal = not durable  # type: ignore[assignment, method-assign]
        self._writing.sync = durable
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with self._errors():
            # Unless its options are named, an existing store has no filter and a small cache.
            self._db = rocksdict.Rdict(str(folder), _options(), {"default": _options()})
        self._is_open = True
        try:
            if not self._purged.exists():
                self._purged.touch()
            self._requests = {key for key, _ in self.scan(PURGE)}
        except BaseException:
            self.close()
            raise

    def get(self, key: bytes) -> bytes | None:
        """Read a row."""
        try:
            return self._db.get(key)
        except Exception as error:
            raise self._explained(error) from None

    def get_all(self, keys: list[bytes]) -> list[bytes | None]:
        """Read several rows, which is faster than one by one."""
        try:
            return self._db.get(keys)  # type: ignore[arg-type, return-value]
        except Exception as error:
            raise self._explained(error) from None

    def scan(self, prefix: bytes, start: bytes = b"") -> Iterator[Row]:
        """Yield the rows under a prefix whose key is `start` or later."""
        with self._errors():
            rows = self._db.iter()
            try:
                rows.seek(max(prefix, start))
                while rows.valid() and (key := rows.key()).startswith(prefix):
                    yield key, rows.value()
                    rows.next()
                rows.status()
            finally:
                del rows  # A traceback would keep it, and with it the folder's lock.

    def apply(self, changes: Changes) -> None:
        """Write rows, and delete those whose value is None, all at once."""
        batch, requests = rocksdict.WriteBatch(raw_mode=True), []
        for key, value in changes.items():
            if value is not None:
                batch.put(key, value)
            elif key.startswith(PURGE):
                batch.put(key, b"")  # Until it is done, even across a restart.
                requests.append(key)
            else:
                batch.delete(key)
        with self._errors():
            self._db.write(batch, self._writing)
        self._requests.update(requests)

    @property
    def is_congested(self) -> bool:
        """Whether further writes in bulk would soon block until compaction has caught up."""
        count = self._db.property_int_value
        first_level = int(self._db.property_value("rocksdb.num-files-at-level0") or 0)
        is_behind = count("rocksdb.num-immutable-mem-table") or first_level >= _CROWDED_FIRST_LEVEL
        return bool(is_behind) and not count("rocksdb.background-errors")

    @property
    def needs_purge(self) -> bool:
        """Whether a user was erased, or it is a day since all old values were cleared out."""
        return bool(self._requests) or self._is_overdue()

    def purge(self) -> None:
        """Rewrite the files that may hold old values. It is slow, and may run in another thread.

        It goes a few files at a time, so that closing the store never has to wait for long.
        """
        requests = [self._requests.pop() for _ in range(len(self._requests))]
        options = rocksdict.CompactOptions()
        options.set_bottommost_level_compaction(
            rocksdict.BottommostLevelCompaction.force_optimized()
        )
        with self._purging, self._errors():
            if not self._is_open:
                return
            everything = len(requests) > _MOST_RANGES or self._is_overdue()
            self._db.flush()
            starts = sorted(file["start_key"] for file in self._db.live_files())
        if everything:
            ranges = list(pairwise([b"", *starts[_FILES_AT_ONCE::_FILES_AT_ONCE], b"\xff"]))
        else:
            ranges = [(key[len(PURGE) :], key[len(PURGE) :] + b"\xff" * 32) for key in requests]
        for start, end in ranges:
            with self._purging, self._errors():
                if not self._is_open:
                    return
                self._db.compact_range(start, end, options)
        with self._purging, self._errors():
            if self._is_open:
                for key in set(requests) - self._requests:
                    self._db.delete(key, self._writing)
                if everything:
                    self._purged.touch()

    def close(self) -> None:
        """Write out what is in memory if the disk allows, and let go of the folder."""
        was_open, self._is_open = self._is_open, False
        with self._purging:
            try:
                if was_open:
                    self._db.close()
            except Exception:  # What it could not write is in its log, or in the changelog.
                del self._db

    def _is_overdue(self) -> bool:
        return abs(time.time() - self._purged.stat().st_mtime) * 1000 > COMPACTION_LAG_MS

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # rocksdict raises nothing narrower
            raise self._explained(error) from None

    def _explained(self, error: Exception) -> StoreError:
        cause = " ".join(str(error).split())
        is_damaged = not cause.startswith("IO error") or "No such file" in cause
        kind = DamagedStoreError if is_damaged else StoreError
        return kind(f"Cannot use the store in {self.folder}: {cause}")


class Snapshot(DiskStore):
    """A durable store as it is at this moment, which another process may go on writing to."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._purging = folder, threading.Lock()
        options = _options.__wrapped__()
        options.set_max_open_files(-1)  # A file that is open outlasts its deletion.
        read_only = rocksdict.AccessType.read_only()
        for _ in range(_SNAPSHOT_TRIES):
            # The writer begins a new manifest before it deletes any file.
            before = self._manifests()
            try:
                with self._errors():
                    self._db = rocksdict.Rdict(
                        str(folder), options, {"default": options}, read_only
                    )
            except StoreError:
                if self._manifests() == before:
                    raise
            else:
                self._is_open = True
                if self._manifests() == before:
                    return
                self.close()
        raise StoreError(f"The files in {folder} change too fast to be read: try again")

    def _manifests(self) -> set[Path]:
        return set(self.folder.glob("MANIFEST-*"))


@cache
def _options() -> rocksdict.Options:
    """Open files keep their index and filter in memory, which takes a 400th of their size.

    Customers come weeks apart, so the block cache, which all stores share, holds only those in
    hand. One of 32 MiB costs a worker 5% more, as each block is then read into cold memory.
    """
    blocks = rocksdict.BlockBasedOptions()
    blocks.set_block_cache(rocksdict.Cache(_MIB))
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
    # RocksDB's log and manifest name keys, so neither may keep its history for long.
    options.set_keep_log_file_num(1)
    options.set_log_file_time_to_roll(COMPACTION_LAG_MS // 1000)
    options.set_max_manifest_file_size(1)
    return options
