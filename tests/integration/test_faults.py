"""Three brokers: the fault suite, a bootstrap address that is down, and wrong clocks."""

import time
from pathlib import Path

import pytest
from confluent_kafka.admin import NewTopic

from inkgate_schemas import topics
from inkgate_schemas.events import Command
from inkgate_streams.stages import keys
from tests.faults.suite import run_suite
from tests.programs import missing
from tests.rig.cluster import Cluster
from tests.rig.processes import wait_until
from tests.rig.proxy import brokers_behind_links
from tests.tills import signed, triplet, visit

# `make faults` strikes every kind, many times.
FAULTS = (
    "kill -9 after sending",
    "a transaction's coordinator killed",
    "kill -9 after committing",
    "cut off",
    "a stage raises",
    "too few replicas",
    "data folder stale",
)


@pytest.fixture(scope="module")
def three(kafka_installed, tmp_path_factory):
    with brokers_behind_links(tmp_path_factory.mktemp("brokers")) as started:
        yield started


def test_faults_leave_outputs_and_rows_as_in_the_embedded_run(three, tmp_path):
    counts = run_suite(
        tmp_path, *three, seed=7, faults=FAULTS, signatures=500, rate=30, report=print
    )
    assert counts["quality"] == counts["signatures"] >= 500


def test_workers_rebalance_and_answer_while_the_one_broker_that_they_know_is_down(three, tmp_path):
    brokers, _ = three
    node = brokers.nodes[3]
    with Cluster(brokers.address, tmp_path, partitions=2) as cluster:
        first, second = (cluster.worker(broker=node.address) for _ in range(2))
        wait_until(lambda: first.owns == second.owns == 1, "fair shares", 180)
        node.stop()
        assert second.stop() == 0
        cluster.send([event for n in range(8) for event in signed(0, f"user-{n}")])
        cluster.wait_for(topics.QUALITY, 8)
        wait_until(lambda: first.owns == 2, "it to own both", 180)


@pytest.fixture(scope="module")
def set_clock(three):
    """Run the third broker on a clock of its own, and give the function that shifts it."""
    brokers, _ = three
    library = [*Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1")] or missing("faketime")
    node = brokers.nodes[3]
    shift = node.folder / "clock"
    shift.write_text("+0")
    node.stop()
    node.variables = {
        "LD_PRELOAD": str(library[0]),
        "FAKETIME_TIMESTAMP_FILE": str(shift),
        "FAKETIME_CACHE_DURATION": "1",
        "FAKETIME_DONT_FAKE_MONOTONIC": "1",
        "FAKETIME_FORCE_MONOTONIC_FIX": "0",
    }
    node.start()
    brokers.wait_until_in_sync()

    def set_to(seconds):
        shift.write_text(f"{seconds:+}")
        time.sleep(2.5)

    return set_to


def led_by_the_third(brokers, folder, *led):
    """Topics with one partition, on the first broker but for those given."""
    cluster = Cluster(brokers.address, folder, partitions=1, create=False)
    new = [
        NewTopic(
            cluster.name(topic),
            num_partitions=1,
            replica_assignment=[[3 if topic in led else 1]],
            config={setting: str(value) for setting, value in topic.config.items()},
        )
        for topic in topics.TOPICS
    ]
    for done in cluster.admin.create_topics(new).values():
        done.result()
    return cluster


def test_an_erasure_wins_although_its_leaders_clock_is_a_minute_behind(three, set_clock, tmp_path):
    set_clock(-60)
    with led_by_the_third(three[0], tmp_path, topics.COMMANDS) as cluster:
        cluster.send(visit(range(4)))
        cluster.send([Command("user-1", "erase")])
        (erase,), signatures = cluster.records(topics.COMMANDS), cluster.records(topics.PEN_SAMPLES)
        assert erase.timestamp < signatures[0].timestamp - 50_000
        cluster.worker()
        cluster.settle()
        assert len(cluster.events(topics.QUALITY)) == 4
        assert not any(cluster.events(topics.ENROL_READY))
        assert not any(key[17:18] == keys.INK for _, key in cluster.table() if key[:1] == keys.USER)

        cluster.send(visit(range(4, 7), captured_at=None))
        cluster.settle()
        assert triplet(cluster.events(topics.ENROL_READY)[-1]) == ["s4", "s5", "s6"]


def test_a_clock_that_jumps_a_year_erases_nobody_and_stops_no_time_out(three, set_clock, tmp_path):
    set_clock(0)
    with led_by_the_third(three[0], tmp_path, topics.PEN_SAMPLES, topics.STATE) as cluster:
        worker = cluster.worker("--expiry-days", 30, "--signature-timeout-s", 2)
        cluster.send(visit(range(3)))
        cluster.wait_for(topics.ENROL_READY, 1)
        set_clock(365 * 86_400)
        cluster.send(signed(0, "user-2", by="signature"))
        assert cluster.records(topics.PEN_SAMPLES)[-1].timestamp / 1000 > time.time() + 10**7
        cluster.wait_for(topics.QUALITY, 4)
        set_clock(0)
        assert worker.stop() == 0
        worker.start()
        cluster.send(signed(0, "user-3", by="sample")[:5])
        assert cluster.wait_for(topics.QUALITY, 5)[-1]["reasons"] == ["unfinished"]
        assert None not in cluster.events(topics.ENROL_READY)
