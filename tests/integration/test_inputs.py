"""Input that is late, misplaced, held in a transaction, deleted or large."""

import asyncio
import contextlib
import signal
import time

import aiokafka
import pytest
from aiokafka import AIOKafkaConsumer
from confluent_kafka import TopicPartition
from confluent_kafka.admin import NewTopic

from inkgate_core.policy import Policy
from inkgate_core.quality.model_file import load_model
from inkgate_core.synthetic import SyntheticSigner
from inkgate_schemas import limits, topics
from inkgate_schemas.codec import encode
from inkgate_schemas.events import Command
from inkgate_streams.backups.from_kafka import erasures_on_kafka
from inkgate_streams.embedded import EmbeddedGate
from inkgate_streams.kafka.connection import client_options
from inkgate_streams.kafka.inputs import open_inputs
from inkgate_streams.kafka.landmarks import Landmarks
from inkgate_streams.kafka.tasks import race, running
from inkgate_streams.partition import Partition
from inkgate_streams.stages.batch import Context
from inkgate_streams.stages.state import MemoryStore
from tests.rig.cluster import Cluster
from tests.rig.processes import wait_until
from tests.tills import read, signed, triplet, visit


@pytest.fixture
def single(broker, tmp_path):
    """Topics with one partition."""
    with Cluster(broker, tmp_path, partitions=1) as made:
        yield made


class Reader:
    """A partition's inputs and stages in this process, on a clock that only the test moves."""

    def __init__(self):
        self.time_ms, self.verdicts = time.time_ns() // 10**6, []
        self.inputs = self._partition = None
        self.dead_letters = []

    def now_ms(self):
        return self.time_ms

    def latest_ms(self):
        return self.time_ms + topics.HOUR_MS

    @contextlib.asynccontextmanager
    async def reading(self, cluster):
        context = Context(Policy(), load_model(), prefix=cluster.prefix)
        self._partition = Partition(MemoryStore(), context)
        async with open_inputs(cluster.connection, 0, self, pytest.fail) as self.inputs:
            await self.inputs.seek({})
            probing = asyncio.create_task(self.inputs.probe())
            yield self
            probing.cancel()

    async def run_until(self, condition, *, fetching=True):
        async def serve():
            while not condition():
                batch = self._partition.run(await self.inputs.take(wait=False))
                self.verdicts += read(batch.outputs.records)
                self.dead_letters += read(batch.outputs.records, topics.DEAD_LETTER)
                await asyncio.sleep(0.01)

        async with asyncio.timeout(120):
            await race(serve(), *([self.inputs.fetch()] if fetching else []))

    async def let_an_hour_pass(self, **options):
        """Go on until a probe that began at the new time has had its chance to move the clock."""
        self.time_ms += topics.HOUR_MS
        for _ in range(3):
            since = time.monotonic()
            await self.run_until(lambda since=since: self.inputs.probed_at > since, **options)


def test_a_worker_that_falls_behind_times_out_only_what_really_was_unfinished(single):
    async def fall_behind():
        *begun, last = signed(0, by="sample")
        single.send(begun)
        async with Reader().reading(single) as reader:
            await reader.run_until(lambda: not reader.inputs.lag)
            single.send([last, *signed(1, by="sample")[:5]])
            await reader.let_an_hour_pass(fetching=False)
            assert reader.verdicts == []
            await reader.run_until(lambda: len(reader.verdicts) == 2)
            return reader.verdicts

    verdicts, oracle = asyncio.run(fall_behind()), EmbeddedGate(prefix=single.prefix)
    assert [verdict["reasons"] for verdict in verdicts] == [[], ["unfinished"]]
    assert verdicts == read(oracle.feed(single.records(topics.PEN_SAMPLES)) + oracle.finish())


def test_on_a_backlog_an_erasure_falls_between_the_signatures_before_and_after_it(single):
    later = visit(range(3, 6), captured_at=None)
    for events in (visit(range(3)), [Command("user-1", "erase")], later):
        single.send(events)
        time.sleep(0.01)
    single.worker()
    first, tombstone, second = single.wait_for(topics.ENROL_READY, 3)
    assert (triplet(first)[0], tombstone, triplet(second)[0]) == ("s0", None, "s3")


def test_another_producers_open_transaction_is_a_backlog(single):
    first, *rest = signed(0, by="sample")
    other = single.new_producer(
        **{"transactional.id": single.prefix, "transaction.timeout.ms": 600_000}
    )
    other.init_transactions(60)
    other.begin_transaction()
    single.send([first])
    other.produce(single.name(topics.PEN_SAMPLES), encode(*signed(0, "other", by="signature")))
    other.flush(60)
    single.send(rest)

    async def wait_for_it():
        async with Reader().reading(single) as reader:
            await reader.run_until(lambda: reader.inputs.lag == 1 + len(rest))
            await reader.let_an_hour_pass()
            other.commit_transaction(60)
            await reader.run_until(lambda: len(reader.verdicts) == 2)
            return reader.verdicts

    assert [verdict["admitted"] for verdict in asyncio.run(wait_for_it())] == [True] * 2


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


def test_a_topic_that_is_made_anew_and_refilled_between_two_fetches_is_all_read(single):
    worker, sent = single.worker(), 0
    # The second log is as long as the first, and the third is longer.
    for turn, count in enumerate((2, 2, 5)):
        if turn:
            worker.process.send_signal(signal.SIGSTOP)
            create_anew(single, topics.COMMANDS)
        single.send([Command(f"user-{sent + n}", "erase") for n in range(count)])
        worker.process.send_signal(signal.SIGCONT)
        single.wait_for(topics.RESULTS, sent := sent + count)
    assert [r["user_id"] for r in single.events(topics.RESULTS)] == [f"user-{n}" for n in range(9)]
    assert worker.metric("inkgate_input_losses_total") == 2
    assert worker.metric("inkgate_lag_records") == 0


def test_a_follower_of_erasures_reads_all_of_a_topic_that_is_made_anew(single):
    async def follow():
        async with contextlib.aclosing(erasures_on_kafka(single.connection, follow=True)) as found:
            single.send([Command("old", "erase")])
            assert (await anext(found)).user_id == "old"
            create_anew(single, topics.COMMANDS)  # This blocks the reader's loop meanwhile.
            single.send([Command(user, "erase") for user in "ab"])
            return [(await anext(found)).user_id for _ in "ab"]

    assert asyncio.run(asyncio.wait_for(follow(), 120)) == ["a", "b"]


def test_retention_is_not_taken_for_a_new_topic_and_hides_none(single):
    log = TopicPartition(single.name(topics.COMMANDS), 0, 2)

    async def look():
        async with running(AIOKafkaConsumer(**client_options(single.connection))) as asker:
            tp = aiokafka.TopicPartition(log.topic, 0)
            landmarks = Landmarks(asker, {tp: 0})
            single.send([Command("user-1", "erase")] * 2)
            assert await landmarks.replaced({tp: 0}) == []
            single.admin.delete_records([log])[log].result()
            assert await landmarks.replaced({tp: 0}) == []
            create_anew(single, topics.COMMANDS)
            single.send([Command("user-1", "erase")] * 3)
            assert await landmarks.replaced({tp: 0}) == [tp]
            assert await landmarks.replaced({tp: 0}) == []

    asyncio.run(look())


def test_input_that_expired_unread_is_logged_and_counted(single):
    assert single.config(topics.COMMANDS)["retention.ms"] == str(30 * topics.DAY_MS)
    single.send([Command("user-1", "erase")])
    expired = TopicPartition(single.name(topics.COMMANDS), 0, 1)
    single.admin.delete_records([expired])[expired].result()
    worker = single.worker().wait_until_ready()
    assert worker.metric("inkgate_input_losses_total") == 1
    assert "commands partition 0 has deleted records that were never read" in worker.log
