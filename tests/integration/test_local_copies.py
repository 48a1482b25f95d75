"""Erasure, and the copies of state that outlive a worker."""

import asyncio
import os
import resource
import shutil
import time
from types import SimpleNamespace

import orjson
import pytest
from aiokafka import TopicPartition
from aiokafka.client import AIOKafkaClient

from inkgate_schemas import topics
from inkgate_schemas.events import Command
from inkgate_streams.kafka.foreseen import Foreseen
from inkgate_streams.kafka.recovery import take_over
from inkgate_streams.kafka.store import LocalStore, Position
from inkgate_streams.kafka.writer import Writer
from inkgate_streams.metrics import Metrics
from inkgate_streams.settings import Connection
from inkgate_streams.stages.state import PURGE, digest
from tests.faults.oracle import check_against_embedded
from tests.rig.cluster import Cluster
from tests.rig.processes import INKGATE, wait_until
from tests.tills import signed, triplet, visit

# Random-looking, so that compression in the store's files cannot hide them.
ERASED, KEPT, MARK = "Zq7xWk2vJ9pR", "Hn4bYt8cLm3d", "Vf6gKs1wQe5u"


def in_files(folder, text):
    def holds(path):
        try:
            return path.is_file() and text.encode() in path.read_bytes()
        except FileNotFoundError:
            return False

    return any(map(holds, folder.rglob("*")))


def marked(events):
    """The device id is stored beside the ink, so it shows where the ink is."""
    for event in events:
        event.device_id = MARK
    return events


def test_erasing_clears_tables_and_disk_and_survives_a_restart_and_a_redelivery(cluster):
    worker = cluster.worker()
    signatures = marked(visit(range(5), ERASED) + signed(5, ERASED, by="sample")[:30])
    cluster.send(signatures + visit(range(3), KEPT, signer=2))
    cluster.settle()
    assert worker.stop() == 0
    assert in_files(worker.data_dir, MARK)

    worker.start()
    cluster.inkgate("erase", ERASED)
    cluster.settle()
    wait_until(lambda: not in_files(worker.data_dir, MARK), "the ink to leave the disk")
    wait_until(lambda: not in_files(worker.data_dir, ERASED), "the id to leave the disk")

    worker.kill()
    worker.start()
    cluster.send(signatures)
    cluster.settle()
    for agent in topics.AGENTS:
        rows = cluster.table(agent)
        assert not any(s.encode() in row for row in rows.values() for s in (ERASED, MARK))
        if agent in ("quality", "enrolment"):
            assert not any(digest(ERASED) in key for _, key in rows)
            assert any(digest(KEPT) in key for _, key in rows)
    newest = {record.key.decode(): record.value for record in cluster.records(topics.ENROL_READY)}
    assert newest[ERASED] is None
    assert triplet(orjson.loads(newest[KEPT])) == ["s0", "s1", "s2"]

    cluster.send(visit(range(10, 13), ERASED, signer=3))
    cluster.settle()
    check_against_embedded(cluster)
    assert ["s10", "s11", "s12"] in [triplet(e) for e in cluster.events(topics.ENROL_READY) if e]


def test_a_copy_that_was_offline_during_an_erasure_is_purged_when_it_catches_up(cluster):
    first = cluster.worker()
    cluster.send(marked(visit(range(3), ERASED)))
    cluster.settle()
    assert first.stop() == 0
    second = cluster.worker()
    cluster.send([Command(ERASED, "erase")])
    wait_until(lambda: None in cluster.events(topics.ENROL_READY), "the tombstone")
    assert second.stop() == 0
    assert in_files(first.data_dir, MARK)
    first.start()
    wait_until(lambda: not in_files(first.data_dir, MARK), "the ink to leave the disk")


def test_compaction_removes_erased_ink_and_a_table_recovers_from_what_is_left(cluster):
    compacted = (topics.ENROL_READY, *topics.CHANGELOGS.values())
    for topic in compacted:
        cluster.configure(topic, max_compaction_lag_ms=200)
    worker = cluster.worker("--session-timeout-s", 2)
    cluster.send(marked(visit(range(5), ERASED)) + visit(range(15), KEPT, signer=2))
    cluster.settle()
    assert any(MARK.encode() in record.value for record in cluster.records(topics.ENROL_READY))

    def compacted_away():
        cluster.send([Command(ERASED, "erase")])  # Each is a later record, which closes a segment.
        values = [record.value for topic in compacted for record in cluster.records(topic)]
        return not any(MARK.encode() in value for value in values if value)

    takes = iter(range(100, 1000))
    wait_until(lambda: cluster.send(signed(next(takes), ERASED)) or compacted_away(), "compaction")
    worker.kill()
    shutil.rmtree(worker.data_dir)
    worker.start()
    cluster.send(signed(15, KEPT, signer=2))
    cluster.settle()
    (verdict,) = (v for v in cluster.events(topics.QUALITY) if v["signature_id"] == "s15")
    assert verdict["components"]["consistency"] is not None


def test_a_worker_deletes_its_copy_of_a_partition_that_moves_away(cluster):
    first = cluster.worker().wait_until_ready()
    second = cluster.worker().wait_until_ready()

    def copies():
        folders = [w.data_dir / cluster.prefix / "quality" for w in (first, second)]
        return sorted(copy.name for folder in folders for copy in folder.glob("[0-9]"))

    wait_until(lambda: copies() == ["0", "1", "2"], "each partition to have one copy")
    assert (first.data_dir / cluster.prefix).stat().st_mode & 0o077 == 0


def test_a_data_folder_from_earlier_topics_of_the_same_name_is_not_trusted(broker, tmp_path):
    with Cluster(broker, tmp_path, partitions=1) as earlier:
        worker = earlier.worker()
        earlier.send(visit(range(3)))
        earlier.settle()
        assert worker.stop() == 0
    wait_until(
        lambda: not any(earlier.prefix in t for t in earlier.admin.list_topics().topics), "it"
    )

    with Cluster(broker, tmp_path / "later", partitions=1, prefix=earlier.prefix) as later:
        other = later.worker()
        for take in range(8):  # The new changelogs grow past the offsets of the old copy.
            later.send(signed(take, "user-2"))
            later.wait_for(topics.QUALITY, take + 1)
        later.settle()
        assert other.stop() == 0
        shutil.rmtree(other.data_dir)
        shutil.copytree(worker.data_dir, other.data_dir)
        other.start()
        later.send(visit(range(3)))
        later.settle()
        assert check_against_embedded(later)["quality"] == 11


def test_a_takeover_that_a_rebalance_cancels_never_goes_on(cluster):
    """aiokafka swallows a cancellation that comes while a consumer closes."""
    connection = Connection(broker=cluster.broker, prefix=cluster.prefix)
    changelog = TopicPartition(cluster.name(topics.CHANGELOGS["quality"]), 0)
    store = LocalStore(cluster.folder / "copy")

    async def cancel_at_each_turn_of_the_end():
        client = AIOKafkaClient(bootstrap_servers=cluster.broker)
        await client.bootstrap()
        shared = SimpleNamespace(connection=connection, partitions=3)
        writer = Writer(client, Metrics())
        cancelled = 0
        for turns in range(15):
            before = store.position.offset
            task = asyncio.create_task(take_over("quality", changelog, store, shared, writer))
            while store.position.offset <= before and not task.done():
                await asyncio.sleep(0)
            for _ in range(turns):
                await asyncio.sleep(0)
            if task.cancel():
                await asyncio.wait([task])
                assert task.cancelled()
                cancelled += 1
        await client.close()
        return cancelled

    assert asyncio.run(cancel_at_each_turn_of_the_end()) > 1


def test_a_damaged_local_copy_is_started_again(tmp_path):
    store = LocalStore(tmp_path / "0")
    store.apply({b"key": b"row"}, Position(b"origin", 5, 0))
    store.close()
    (tmp_path / "0" / "CURRENT").write_text("nonsense")
    store = LocalStore(tmp_path / "0")
    assert (store.position, store.get(b"key")) == (Position(), None)


def test_a_copy_has_its_filters_and_the_shared_cache_after_a_restart_too(tmp_path):
    for _ in range(2):
        store = LocalStore(tmp_path)
        store.apply({b"key": b"row"}, Position())
        store._db.flush()
        assert store._db.property_int_value("rocksdb.block-cache-capacity") == 32 * 2**20
        store.close()
        assert "filter_policy: bloomfilter" in (tmp_path / "LOG").read_text()


def test_a_damaged_row_is_the_machines_fault_and_never_reads_as_missing(tmp_path):
    store = LocalStore(tmp_path)
    store.apply({b"%d" % n: b"." * 2**14 for n in range(9)} | {b"5": MARK.encode()}, Position())
    store.close()
    (file,) = tmp_path.glob("*.sst")
    file.write_bytes(file.read_bytes().replace(MARK.encode(), KEPT.encode()))
    store = LocalStore(tmp_path)
    for read in (store.get_all, store.read_ahead, lambda keys: store.get(keys[1])):
        with pytest.raises(OSError, match="Cannot read"):
            read([b"1", b"5"])


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="Only Linux shows its limits")
def test_a_worker_may_open_as_many_files_as_the_system_allows(cluster):
    limited = ("bash", "-c", 'ulimit -Sn 512 && exec "$@"', "-", *INKGATE)
    worker = cluster.worker(command=limited).wait_until_ready()
    soft, hard = resource.prlimit(worker.process.pid, resource.RLIMIT_NOFILE)
    assert soft == hard > 512


def test_a_request_to_purge_outlasts_a_restart(tmp_path):
    for changes in ({b"key": MARK.encode()}, {b"key": None, PURGE + b"k": None}):
        store = LocalStore(tmp_path)
        store.apply(changes, Position())
        store.close()
    store = LocalStore(tmp_path)
    assert (store.needs_purge, in_files(tmp_path, MARK)) == (True, True)
    store.purge()
    store.close()
    assert (LocalStore(tmp_path).needs_purge, in_files(tmp_path, MARK)) == (False, False)


def test_deleted_rows_leave_the_disk_within_a_day(tmp_path):
    store = LocalStore(tmp_path)
    store.apply({b"key": MARK.encode()}, Position())
    store.close()
    store = LocalStore(tmp_path)
    store.apply({b"key": None}, Position())
    assert in_files(tmp_path, MARK)
    assert not store.needs_purge
    yesterday = time.time() - 86_401
    os.utime(tmp_path / "purged", (yesterday, yesterday))
    assert store.needs_purge
    store.purge()
    assert not store.needs_purge
    wait_until(lambda: not in_files(tmp_path, MARK), "the old file to go")


def test_rows_read_ahead_are_those_of_the_store_and_end_when_it_closes(tmp_path):
    store = LocalStore(tmp_path)
    store.apply({b"a": b"1", b"b": b"2"}, Position())
    foreseen = Foreseen(store)
    asyncio.run(foreseen.read(iter([[b"a"], [b"missing"]])))
    assert foreseen.get_all([b"missing", b"b", b"a"]) == [None, b"2", b"1"]
    store.close()
    asyncio.run(foreseen.read(iter([[b"b"]])))
    assert foreseen.get_all([b"a", b"missing"]) == [b"1", None]


def test_a_backlog_whose_rows_are_read_ahead_gives_the_embedded_result(cluster):
    worker = cluster.worker().wait_until_ready()
    assert worker.stop() == 0
    for takes in (range(4), range(4, 8)):
        cluster.send([e for user in range(100) for e in visit(takes, f"user-{user}")])
        worker.start()
        cluster.settle()
        assert worker.stop() == 0
    assert check_against_embedded(cluster)["quality"] == 800
