"""Erasure, standbys, and the copies of state that outlive a worker."""

import shutil
import signal

import orjson

from inkgate_schemas import topics
from inkgate_schemas.events import Command
from inkgate_streams.stages import keys
from tests.faults.oracle import check_against_embedded
from tests.rig.cluster import Cluster
from tests.rig.processes import INKGATE, wait_until
from tests.tills import signed, triplet, visit
from tests.unit.streams.test_store import MARK, in_files

# Random-looking, so that compression in the store's files cannot hide them.
ERASED, KEPT = "Zq7xWk2vJ9pR", "Hn4bYt8cLm3d"


def marked(events):
    """The device id is stored beside the ink, so it shows where the ink is."""
    for event in events:
        event.device_id = MARK
    return events


def test_erasing_clears_tables_and_disk_and_survives_a_restart_and_a_redelivery(cluster):
    worker = cluster.worker("--session-timeout-s", 2)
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
    rows = cluster.table()
    assert not any(s.encode() in row for row in rows.values() for s in (ERASED, MARK))
    with_ink = {key[:17] for _, key in rows if key[:1] + key[17:18] == keys.USER + keys.INK}
    assert with_ink == {keys.user_key(KEPT)}
    newest = {record.key.decode(): record.value for record in cluster.records(topics.ENROL_READY)}
    assert newest[ERASED] is None
    assert triplet(orjson.loads(newest[KEPT])) == ["s0", "s1", "s2"]

    cluster.send(visit(range(10, 13), ERASED, signer=3, captured_at=None))
    cluster.settle()
    check_against_embedded(cluster)
    assert ["s10", "s11", "s12"] in [triplet(e) for e in cluster.events(topics.ENROL_READY) if e]


def test_compaction_removes_erased_ink_and_a_table_recovers_from_what_is_left(cluster):
    compacted = (topics.ENROL_READY, topics.STATE)
    for topic in compacted:
        cluster.configure(topic, max_compaction_lag_ms=200)
    worker = cluster.worker("--session-timeout-s", 2)
    cluster.send(marked(visit(range(5), ERASED)) + visit(range(15), KEPT, signer=2))
    cluster.settle()
    assert any(MARK.encode() in record.value for record in cluster.records(topics.ENROL_READY))

    def compacted_away():
        cluster.send(signed(next(takes), ERASED, captured_at=None))
        cluster.send([Command(ERASED, "erase")])  # Each is a later record, which closes a segment.
        values = [record.value for topic in compacted for record in cluster.records(topic)]
        return not any(MARK.encode() in value for value in values if value)

    takes = iter(range(100, 1000))
    wait_until(compacted_away, "compaction")
    worker.kill()
    shutil.rmtree(worker.data_dir)
    worker.start()
    cluster.send(signed(15, KEPT, signer=2))
    cluster.settle()
    (verdict,) = (v for v in cluster.events(topics.QUALITY) if v["signature_id"] == "s15")
    assert verdict["components"]["consistency"] is not None


def test_without_standbys_a_worker_deletes_its_copy_of_a_partition_that_moves_away(cluster):
    workers = [cluster.worker("--standbys", 0).wait_until_ready() for _ in range(2)]

    def copies():
        return sorted(c.name for w in workers for c in (w.data_dir / cluster.prefix).glob("[0-9]"))

    wait_until(lambda: all(w.owns for w in workers) and copies() == [*"012"], "one copy of each")


def test_a_standby_is_purged_too_and_takes_over_without_reading_the_changelog_again(
    broker, tmp_path
):
    with Cluster(broker, tmp_path, partitions=1) as cluster:
        owner = cluster.worker("--session-timeout-s", 2).wait_until_ready()
        cluster.send(marked(visit(range(3), ERASED)) + visit(range(5), KEPT, signer=2))
        cluster.settle()
        standby = cluster.worker("--session-timeout-s", 2)
        standby.wait_for(lambda: standby.metric("inkgate_partitions", state="standby"), "warmth")
        assert standby.stop() == 0
        assert in_files(standby.data_dir, MARK)
        standby.start()
        cluster.send([Command(ERASED, "erase")])
        wait_until(lambda: not in_files(standby.data_dir, MARK), "the ink to leave the standby")

        owner.kill()
        cluster.send(signed(5, KEPT, signer=2))
        cluster.settle()
        assert "Rebuilding" not in standby.log
        assert check_against_embedded(cluster)["quality"] == 9


def test_a_damaged_block_or_folder_is_rebuilt_and_a_full_disk_gets_one_line(broker, tmp_path):
    with Cluster(broker, tmp_path, partitions=1) as cluster:
        worker = cluster.worker()
        cluster.send([e for n in range(20) for e in marked(visit(range(3), f"user-{n}"))])
        cluster.settle()
        assert worker.stop() == 0
        for file in worker.data_dir.rglob("*.sst"):
            file.write_bytes(file.read_bytes().replace(MARK.encode(), KEPT.encode()))
        worker.start()
        cluster.send([event for n in range(20) for event in signed(3, f"user-{n}")])
        cluster.settle()
        assert "Rebuilding" in worker.log
        assert check_against_embedded(cluster)["quality"] == 80
        assert worker.stop() == 0

        # Files may not grow past 100 KiB, and the signal that would say so is ignored.
        full = ("bash", "-c", f"trap '' {signal.SIGXFSZ.name} && ulimit -f 100 && exec \"$@\"", "-")
        cramped = cluster.worker(command=(*full, *INKGATE))
        cluster.send([Command("user-0", "erase")])
        assert cramped.process.wait(120) == 1
        assert "Cannot use the store" in cramped.log.splitlines()[-1]
        assert len(cramped.log.splitlines()) <= 3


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
        for take in range(8):  # The new changelog grows past the offsets of the old copy.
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
