"""The stores: on disk, in memory, and as a view with pending changes."""

import os
import subprocess
import sys
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inkgate_streams.stages.state import PURGE, MemoryStore, Overlay
from inkgate_streams.store import DamagedStoreError, DiskStore
from tests.rig.processes import wait_until

# Random-looking, so that compression in the store's files cannot hide it.
MARK = "Vf6gKs1wQe5u"


def in_files(folder, text):
    def holds(path):
        try:
            return path.is_file() and text.encode() in path.read_bytes()
        except FileNotFoundError:
            return False

    return any(map(holds, folder.rglob("*")))


def written(folder, *batches, durable=False):
    """Write each batch in a run of its own, and open the store once more."""
    for changes in batches:
        store = DiskStore(folder, durable=durable)
        store.apply(changes)
        store.close()
    return DiskStore(folder, durable=durable)


KEYS = st.text("abc", min_size=1, max_size=3).map(str.encode)
CHANGES = st.dictionaries(KEYS, st.none() | st.binary(max_size=2))


@given(batches=st.lists(CHANGES, max_size=4), pending=CHANGES, prefix=KEYS, start=KEYS)
def test_a_view_with_pending_changes_reads_as_a_plain_dictionary(batches, pending, prefix, start):
    store, model = MemoryStore(), {}
    for changes in batches:
        store.apply(changes)
        model |= changes
        assert dict(store.scan(b"")) == {k: row for k, row in model.items() if row is not None}
    view = Overlay(store)
    view.apply(pending)
    model |= pending
    assert view.get_all([*model]) == [*model.values()]
    assert [*view.scan(prefix[:1], start)] == sorted(
        (key, row)
        for key, row in model.items()
        if row is not None and key.startswith(prefix[:1]) and key >= start
    )


def test_a_durable_store_keeps_what_was_applied_just_before_a_crash(tmp_path):
    code = f"""
import os, pathlib
from inkgate_streams.store import DiskStore
store = DiskStore(pathlib.Path({str(tmp_path)!r}), durable=True)
store.apply({{b"key": b"row"}})
os.kill(os.getpid(), 9)
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == -9
    assert [*written(tmp_path).scan(b"k")] == [(b"key", b"row")]


def test_after_a_restart_too_a_missing_row_is_known_without_reading_its_block(tmp_path):
    written(tmp_path).close()
    written(tmp_path, {b"0": b"." * 2**15, b"a": MARK.encode(), b"c": b"row"}).close()
    (file,) = tmp_path.glob("*.sst")
    file.write_bytes(file.read_bytes().replace(MARK.encode(), MARK.encode()[::-1]))
    store = written(tmp_path)
    assert store.get(b"b") is None
    with pytest.raises(DamagedStoreError):
        store.get(b"c")


def test_damage_is_named_and_never_reads_as_a_missing_row(tmp_path):
    written(tmp_path, {b"%d" % n: b"." * 2**14 for n in range(9)} | {b"5": MARK.encode()}).close()
    (file,) = tmp_path.glob("*.sst")
    file.write_bytes(file.read_bytes().replace(MARK.encode(), MARK.lower().encode()))
    store = written(tmp_path)
    for read in (
        lambda: store.get(b"5"),
        lambda: store.get_all([b"5"]),
        lambda: [*store.scan(b"")],
    ):
        with pytest.raises(DamagedStoreError):
            read()
    store.close()
    (tmp_path / "CURRENT").write_text("nonsense")
    with pytest.raises(DamagedStoreError):
        written(tmp_path)


@pytest.mark.parametrize("durable", [False, True])
def test_a_request_to_purge_outlasts_a_restart(tmp_path, durable):
    erasure = {b"key": None, PURGE + b"k": None}
    store = written(tmp_path, {b"key": MARK.encode()}, erasure, durable=durable)
    assert (store.needs_purge, in_files(tmp_path, MARK)) == (True, True)
    store.purge()
    store.close()
    assert (written(tmp_path).needs_purge, in_files(tmp_path, MARK)) == (False, False)


def test_deleted_rows_leave_the_disk_within_a_day(tmp_path):
    store = written(tmp_path, {b"key": MARK.encode()})
    store.apply({b"key": None})
    assert (store.needs_purge, in_files(tmp_path, MARK)) == (False, True)
    yesterday = time.time() - 86_401
    os.utime(tmp_path / "purged", (yesterday, yesterday))
    assert store.needs_purge
    store.purge()
    assert not store.needs_purge
    wait_until(lambda: not in_files(tmp_path, MARK), "the old file to go")


def test_a_store_says_when_bulk_writes_are_ahead_of_its_disk(tmp_path):
    store = written(tmp_path)
    assert not store.is_congested

    def after_more():
        store.apply({os.urandom(8): bytes(2**20) for _ in range(9)})
        store.apply({b"key": b"row"})
        return store.is_congested

    wait_until(after_more, "congestion")
    wait_until(lambda: not store.is_congested, "the store to catch up")
