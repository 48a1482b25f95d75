"""Input that is late, misplaced, held in a transaction, deleted or large."""

import signal
import time

import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.admin import NewTopic

from inkgate_core.synthetic import SyntheticSigner
from inkgate_schemas import limits, topics
from inkgate_schemas.codec import encode
from inkgate_schemas.events import Command
from inkgate_streams.settings import Lifetimes
from tests.faults.oracle import check_against_embedded
from tests.rig.cluster import Cluster
from tests.rig.processes import wait_until
from tests.tills import signed, triplet, visit


@pytest.fixture
def single(broker, tmp_path):
    """Topics with one partition."""
    with Cluster(broker, tmp_path, partitions=1) as made:
        yield made


def test_a_worker_that_falls_behind_times_out_only_what_really_was_unfinished(cluster):
    worker = cluster.worker("--signature-timeout-s", 4).wait_until_ready()
    *begun, last = signed(0, by="sample")
    cluster.send(begun)
    worker.process.send_signal(signal.SIGSTOP)
    cluster.send([last, *signed(1, by="sample")[:5]])
    time.sleep(4.5)  # The time-out passes.
    worker.process.send_signal(signal.SIGCONT)
    assert [v["reasons"] for v in cluster.wait_for(topics.QUALITY, 2)] == [[], ["unfinished"]]
    check_against_embedded(cluster, Lifetimes(signature_timeout_s=4))


def test_on_a_backlog_an_erasure_falls_between_the_signatures_before_and_after_it(single):
    later = visit(range(3, 6), captured_at=None)
    for events in (visit(range(3)), [Command("user-1", "erase")], later):
        single.send(events)
        time.sleep(0.01)
    single.worker()
    first, tombstone, second = single.wait_for(topics.ENROL_READY, 3)
    assert (triplet(first)[0], tombstone, triplet(second)[0]) == ("s0", None, "s3")


def test_another_producers_open_transaction_is_a_backlog(single):
    worker = single.worker("--signature-timeout-s", 3).wait_until_ready()
    first, *rest = signed(0, by="sample")
    other = single.new_producer(**{"transactional.id": single.prefix})
    other.init_transactions(60)
    other.begin_transaction()
    single.send([first])
    other.produce(single.name(topics.PEN_SAMPLES), encode(*signed(0, "other", by="signature")))
    other.flush(60)
    single.send(rest)
    worker.wait_for(lambda: worker.metric("inkgate_lag_records") == 1 + len(rest), "the lag")
    time.sleep(4)  # The time-out passes.
    other.commit_transaction(60)
    assert [verdict["admitted"] for verdict in single.wait_for(topics.QUALITY, 2)] == [True] * 2


def test_broken_and_misplaced_records_from_an_outside_client_split_no_state(cluster):
    cluster.worker()
    cluster.producer = cluster.new_producer(**{"compression.type": "zstd"})
    users = [f"user-{n}" for n in range(12)]
    for take in range(3):
        for n, user in enumerate(users):
            for event in signed(take, user, signer=n):
                # librdkafka's own partitioner, then no key, then another's key.
                cluster.send_raw(topics.PEN_SAMPLES, encode(event), [user, None, "till"][take])
    for broken in (None, b"", b"\xff", b"[" * 100_000):
        cluster.send_raw(topics.PEN_SAMPLES, broken, "user-1", timestamp=2**50)
        cluster.send_raw(topics.COMMANDS, broken, "user-1", timestamp=1)
    cluster.flush()
    cluster.settle()
    assert cluster.records(topics.REROUTED)
    assert len(cluster.events(topics.DEAD_LETTER)) == 8
    assert len(cluster.records(topics.QUALITY)) == 36
    assert sorted(ready["user_id"] for ready in cluster.events(topics.ENROL_READY)) == sorted(users)


def test_a_triplet_of_the_longest_signatures_is_sent(cluster):
    cluster.worker()
    signer = SyntheticSigner(1, length=30, sample_rate_hz=600)
    for take in range(3):
        ink = signer.sign(1, take)
        assert 20_000 < len(ink.x) <= limits.MAX_SAMPLES
        ink.t, ink.x, ink.y = ([v + 1 / 3 for v in column] for column in (ink.t, ink.x, ink.y))
        cluster.send(signed(take, ink=ink, by="signature"))
    cluster.settle()
    (ready,) = cluster.records(topics.ENROL_READY)
    assert len(ready.value) > 3 * 2**20


def create_anew(cluster, topic):
    name = cluster.name(topic)
    cluster.admin.delete_topics([name])[name].result()
    config = {setting: str(value) for setting, value in topic.config.items()}
    new = NewTopic(name, cluster.partitions, 1, config=config)
    wait_until(lambda: not cluster.admin.create_topics([new])[name].exception(), "the new topic")
    cluster.producer = cluster.new_producer(partitioner="murmur2_random")


def test_input_in_a_topic_that_was_created_anew_is_all_judged(cluster):
    def send_to_one_partition(takes):
        """Some of these users are of other partitions, so that their records are rerouted."""
        for event in (e for n in range(6) for e in visit(takes, f"user-{n}", by="signature")):
            cluster.send_raw(topics.PEN_SAMPLES, encode(event), partition=0)
        cluster.flush()

    worker = cluster.worker()
    send_to_one_partition(range(2))
    cluster.wait_for(topics.QUALITY, 12)
    create_anew(cluster, topics.PEN_SAMPLES)
    send_to_one_partition(range(2, 3))
    cluster.wait_for(topics.QUALITY, 18)
    assert worker.stop() == 0

    create_anew(cluster, topics.PEN_SAMPLES)
    send_to_one_partition(range(3, 6))  # More than the stored offset, which so looks valid.
    worker.start()
    assert len(cluster.wait_for(topics.QUALITY, 36)) == 36
    assert "has been created anew" in worker.log


def test_input_that_expired_unread_is_logged_and_counted(single):
    assert single.config(topics.COMMANDS)["retention.ms"] == str(30 * topics.DAY_MS)
    single.send([Command("user-1", "erase")])
    expired = TopicPartition(single.name(topics.COMMANDS), 0, 1)
    single.admin.delete_records([expired])[expired].result()
    worker = single.worker().wait_until_ready()
    assert worker.metric("inkgate_input_losses_total") == 1
    assert "commands partition 0 has deleted records that were never read" in worker.log
