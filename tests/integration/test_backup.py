"""`inkgate backup`, `erasures` and `restore` on Kafka, and between Kafka and a data folder."""

import asyncio
import subprocess
import threading
from collections import Counter

import orjson
import pytest
from confluent_kafka import TopicPartition

from inkgate_core.policy import Policy
from inkgate_schemas import topics
from inkgate_schemas.codec import encode
from inkgate_schemas.errors import InkgateError
from inkgate_schemas.events import Command
from inkgate_streams.backups.data_folder import back_up_folder, restore_folder
from inkgate_streams.backups.file import open_backup
from inkgate_streams.backups.from_kafka import back_up_kafka
from inkgate_streams.backups.to_kafka import restore_kafka
from inkgate_streams.embedded import EmbeddedGate
from inkgate_streams.gateway.data_folder import open_data_folder
from inkgate_streams.kafka.checkpoint import CHECKPOINT_KEY, Progress
from inkgate_streams.kafka.connection import partition_of
from inkgate_streams.stages import keys
from inkgate_streams.stages.state import pack
from inkgate_streams.stages.stored_ink import pack_ink, unpack_ink
from tests.rig.cluster import Cluster
from tests.rig.processes import INKGATE, environment
from tests.tills import read, signed, triplet, visit
from tests.unit.streams.test_backups import folder_with, now_ms

USERS = [f"user-{number}" for number in range(8)]
EAGER = ("--strategy", "last-all")


def whole(takes, *users):
    return [event for user in users for event in visit(takes, user, by="signature")]


def back_up(cluster, path):
    return asyncio.run(back_up_kafka(cluster.connection, path))


def restore(cluster, path, report=lambda line: None):
    with open_backup(path) as backup:
        work = restore_kafka(cluster.connection, backup, (), Policy(), path.parent, report)
        return asyncio.run(work)


def published(cluster):
    """Each record of enrol-ready, as its user, its version and its event."""
    return [
        (m.key().decode(), int(dict(m.headers())["version"]), m.value() and orjson.loads(m.value()))
        for m in sorted(cluster.messages(topics.ENROL_READY), key=lambda m: m.partition())
    ]


def latest(cluster):
    return {user: (version, event) for user, version, event in published(cluster)}


def judged(cluster):
    return Counter((v["user_id"], v["signature_id"]) for v in cluster.events(topics.QUALITY))


@pytest.fixture
def small_backup(tmp_path):
    """A backup of a data folder in which each of the users has a triplet."""
    back_up_folder(folder_with(tmp_path / "small", whole(range(3), *USERS)), tmp_path / "small.bak")
    return tmp_path / "small.bak"


def test_a_gate_moves_to_other_partitions_with_none_of_the_losses_of_copied_changelogs(
    cluster, broker, tmp_path
):
    file, erasures = tmp_path / "gate.backup", tmp_path / "erasures.jsonl"
    worker = cluster.worker(*EAGER)
    *begun, last = signed(0, "open", by="sample")
    cluster.send([*whole(range(3), *USERS, "erased", "returned"), *begun])
    cluster.settle()
    cluster.send([Command("returned", "erase")])
    cluster.settle()
    cluster.send([e for take in (4, 5, 6) for e in signed(take, "returned", captured_at=None)])
    cluster.settle()
    at_backup = latest(cluster)
    assert worker.stop() == 0
    cluster.send([*whole(range(3), "waiting"), *whole([3], "erased"), Command("user-7", "reset")])
    (misplaced,) = whole([0], "misplaced")
    wrong = (partition_of(b"misplaced", 3) + 1) % 3
    cluster.send_raw(topics.PEN_SAMPLES, encode(misplaced), partition=wrong)
    cluster.send_raw(topics.PEN_SAMPLES, b"{broken")
    cluster.flush()
    assert "Users: 10. Waiting records: 7." in cluster.inkgate("backup", file).stdout
    assert file.stat().st_mode & 0o777 == 0o600

    worker.start()
    cluster.send([*whole(range(3, 9), "user-0"), *whole(range(5), "newcomer")])
    cluster.send([Command("erased", "erase")])
    cluster.settle()
    seen = {user: version for user, (version, _) in latest(cluster).items()}
    assert seen["user-0"] > at_backup["user-0"][0]
    assert "2, of which new: 2" in cluster.inkgate("erasures", erasures).stdout
    worker.kill()

    with Cluster(broker, tmp_path / "target", partitions=2) as target:
        # More offsets than the source had read, so that trusting its own would skip some.
        early = whole(range(40), "early")
        target.send([*early, last, *whole(range(3), "newcomer")])
        assert (
            "Erased: 1." in target.inkgate("restore", file, "--erasures", erasures, *EAGER).stdout
        )
        restored = latest(target)
        for user in (*USERS, "returned"):
            for field in ("signatures", "cov", "strategy"):
                assert restored[user][1][field] == at_backup[user][1][field]
        assert not any(
            key.startswith(keys.user_key("erased") + keys.INK) for _, key in target.table()
        )

        new = target.worker(*EAGER)
        target.send([*whole(range(4), "user-1"), *whole(range(3), "erased")])
        target.settle()
        expected = {
            (e.user_id, e.signature_id) for e in early + whole(range(3), "waiting", "newcomer")
        }
        expected |= {("open", "s0"), ("misplaced", "s0"), ("user-1", "s3")}
        assert judged(target) == Counter(expected)
        assert not any("unfinished" in v["reasons"] for v in target.events(topics.QUALITY))
        assert [letter["code"] for letter in target.events(topics.DEAD_LETTER)] == ["malformed"]
        assert new.metric("inkgate_input_losses_total") == 0
        for user, version, event in published(target):
            assert version > seen.get(user, 0), user
            assert not (user == "erased" and event)
            seen[user] = version
        now = latest(target)
        assert now["erased"][1] is now["user-7"][1] is None
        assert triplet(now["user-1"][1]) == ["s1", "s2", "s3"]
        assert triplet(now["newcomer"][1]) == triplet(now["waiting"][1]) == ["s0", "s1", "s2"]
    assert not [*tmp_path.glob(".inkgate-work-*")]


def test_backups_taken_under_load_lead_to_the_same_state_as_the_workers_reach(cluster, tmp_path):
    cluster.worker().wait_until_ready()
    users = [f"busy-{number}" for number in range(6)]
    load = [event for take in range(12) for user in users for event in signed(take, user)]
    sent, has_enough = [], threading.Event()
    wrong = (partition_of(users[0].encode(), 3) + 1) % 3

    def keep_sending():
        for number, event in enumerate(load):
            # One user's events all go to the wrong partition.
            where = {"partition": wrong} if event.user_id == users[0] else {}
            cluster.send_raw(topics.PEN_SAMPLES, encode(event), event.user_id, **where)
            cluster.flush()
            sent.append(event)
            has_enough.wait(0.02 * (number > 60))

    def inks(rows):
        """A score depends on the order of signatures, which a detour does not keep."""
        detoured = keys.user_key(users[0])
        return {
            key: pack_ink(unpack_ink(row)) if key.startswith(detoured) else row
            for key, row in rows
            if is_ink(key)
        }

    sender = threading.Thread(target=keep_sending)
    sender.start()
    stored = []
    for number in range(3):
        stored.append(len(sent))
        back_up(cluster, tmp_path / f"{number}.backup")
    has_enough.set()
    sender.join()
    cluster.settle()
    expected = inks((key, row) for (_, key), row in cluster.table().items())
    assert len(expected) > 3 * len(users)

    for number, count in enumerate(stored):
        with open_backup(tmp_path / f"{number}.backup") as backup:
            restore_folder(tmp_path / f"folder-{number}", backup, ())
        with open_data_folder(tmp_path / f"folder-{number}") as store:
            gate = EmbeddedGate(store=store)
            # What was stored before the backup began is not sent again.
            outputs = gate.advance(0) + gate.send(load[count:], now_ms())
            assert read(outputs, topics.DEAD_LETTER) == []
            assert inks(store.scan(keys.USER)) == expected


def is_ink(key):
    return key.startswith(keys.USER) and key[keys.USER_KEY_BYTES :].startswith(keys.INK)


def test_a_lost_changelog_is_restored_in_place_and_catches_up_without_repeating_old_commands(
    broker, tmp_path
):
    with Cluster(broker, tmp_path, partitions=1) as cluster:
        worker = cluster.worker()
        for events in (whole([9], "user-1"), [Command("user-1", "erase")]):
            cluster.send(events)
            cluster.settle()
        cluster.send([e for take in range(3) for e in signed(take, captured_at=None)])
        cluster.settle()
        back_up(cluster, tmp_path / "gate.backup")
        cluster.send(whole(range(3), "later"))
        cluster.settle()
        before = latest(cluster)
        assert worker.stop() == 0
        cluster.admin.delete_topics([cluster.name(topics.STATE)])[
            cluster.name(topics.STATE)
        ].result()
        cluster.inkgate("topics", "create")

        restore(cluster, tmp_path / "gate.backup")
        assert latest(cluster)["later"][1] is None
        worker.start()
        cluster.send([Command("user-1", "show")])
        results = cluster.wait_for(topics.RESULTS, 2)
        assert [result["command"] for result in results] == ["erase", "show"]
        assert triplet(results[1]["user"]["triplet"]) == ["s0", "s1", "s2"]
        for user, (version, event) in latest(cluster).items():
            assert version > before[user][0]
            assert event["signatures"] == before[user][1]["signatures"]


def test_a_damaged_backup_and_a_target_with_state_are_refused_before_anything_is_written(
    cluster, small_backup, tmp_path
):
    damaged = bytearray(small_backup.read_bytes())
    damaged[-100] ^= 1
    (tmp_path / "damaged").write_bytes(damaged)
    refused = cluster.inkgate("restore", tmp_path / "damaged", "--no-erasures", check=False)
    assert (refused.returncode, "is damaged" in refused.stderr) == (1, True)
    assert not any(cluster.ends(topics.TOPICS).values())

    assert restore(cluster, small_backup).users == len(USERS)
    table, ready = cluster.table(), published(cluster)
    with pytest.raises(InkgateError, match="has state already"):
        restore(cluster, small_backup)
    assert (cluster.table(), published(cluster)) == (table, ready)


def test_a_restore_that_is_killed_is_served_on_no_partition_until_it_is_repeated(
    cluster, small_backup, tmp_path
):
    cluster.send(whole([3], *USERS))
    where = ["--broker", cluster.broker, "--prefix", cluster.prefix]
    command = [*INKGATE, "restore", str(small_backup), "--no-erasures", *where]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment()) as first:
        assert any(line.startswith(b"Partition 0") for line in first.stdout)
        first.kill()
    worker = cluster.worker()
    assert worker.process.wait(180) == 1
    assert "run `inkgate restore` again" in worker.log
    assert cluster.events(topics.QUALITY) == []
    with pytest.raises(InkgateError, match="half loaded"):
        back_up(cluster, tmp_path / "half.backup")
    assert not (tmp_path / "half.backup").exists()

    restore(cluster, small_backup)
    assert not [*tmp_path.glob(".inkgate-work-*")]
    assert {user for user, (_, event) in latest(cluster).items() if event} == set(USERS)
    worker.start()
    cluster.wait_for(topics.QUALITY, len(USERS))
    assert judged(cluster) == Counter((user, "s3") for user in USERS)


@pytest.mark.parametrize("last_offset", [5, 1], ids=["last record there", "last record deleted"])
def test_a_worker_trusts_no_offset_that_was_copied_from_another_cluster(
    broker, small_backup, tmp_path, last_offset
):
    with Cluster(broker, tmp_path, partitions=1) as cluster:
        restore(cluster, small_backup)
        cluster.send(whole(range(10), "waiting"))
        deleted = TopicPartition(cluster.name(topics.PEN_SAMPLES), 0, 2)
        cluster.admin.delete_records([deleted])[deleted].result()
        foreign = {topics.PEN_SAMPLES.name: Progress(6, last_offset, 1_700_000_000_000)}
        cluster.send_raw(topics.STATE, pack(foreign), CHECKPOINT_KEY, partition=0)
        cluster.flush()
        cluster.worker()
        cluster.settle()
        assert judged(cluster) == Counter(("waiting", f"s{take}") for take in range(2, 10))
