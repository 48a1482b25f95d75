"""Records that go from one agent to the next inside a worker, without being fetched."""

import asyncio
import random
from types import SimpleNamespace

import pytest
from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.client import AIOKafkaClient

from inkgate_schemas import topics
from inkgate_streams.kafka.intake import Intake
from inkgate_streams.kafka.writer import Write, Writer
from inkgate_streams.metrics import Metrics
from inkgate_streams.stages.wiring import STAGES
from tests.faults.oracle import check_against_embedded
from tests.rig.processes import wait_until
from tests.tills import signed


class Hop:
    """A real writer and a real intake on one partition. The shard only says where to read."""

    def __init__(self, cluster):
        self.inputs = [TopicPartition(cluster.name(topics.SIGNATURES), 0)]
        self.number, self.written, self.read = 0, [], []
        self.partition = SimpleNamespace(offsets={}, queues={self.inputs[0].topic: []})
        self.client = AIOKafkaClient(bootstrap_servers=cluster.broker)
        self.kafka = AIOKafkaConsumer(bootstrap_servers=cluster.broker, fetch_max_wait_ms=10)
        self.intake, self.writer = Intake(STAGES[1], self.kafka), Writer(self.client, Metrics())
        self.inbox = self.intake.inbox

    async def __aenter__(self):
        await asyncio.gather(self.client.bootstrap(), self.kafka.start())
        self.kafka.assign(self.inputs)
        self.claim = await self.writer.claim("assembler", self.inputs[0].topic)
        await self.intake.add(self)
        return self

    async def __aexit__(self, *exception):
        self.intake.close()
        await asyncio.gather(self.client.close(), self.kafka.stop())

    def broker_time_ms(self):
        return 0

    async def write(self, count, size=1, expected=False):
        keys = [b"%d" % (len(self.written) + n) for n in range(count)]
        write = Write(self.claim, self.inputs[0], [(key, b"v" * size, ()) for key in keys])
        if expected:
            self.inbox.expect(write)
        await self.writer.send([write])
        self.written += keys
        return write

    async def fetch(self):
        fold = await self.intake.fetch(20)
        records = fold[self].get(self.inputs[0].topic, [])
        self.read += [(record.offset, record.key) for record in records]
        return records

    async def read_to_the_end(self):
        async with asyncio.timeout(60):
            while await self.intake.probe():
                await self.fetch()
        assert self.read == list(enumerate(self.written))


@pytest.mark.parametrize("seed", range(3))
def test_handed_and_fetched_records_come_once_each_and_in_order(cluster, seed):
    async def play(rng):
        async with Hop(cluster) as hop:
            for _ in range(60):
                is_ours = rng.random() < 0.8
                write = await hop.write(rng.randint(1, 4), expected=is_ours)
                if rng.random() < 0.3:  # The fetch may be answered before the write.
                    await hop.fetch()
                if rng.random() < 0.3 or not is_ours:
                    await hop.intake.probe()
                if is_ours:
                    hop.inbox.take(write)
                if rng.random() < 0.5:
                    await hop.fetch()
            await hop.read_to_the_end()

    asyncio.run(play(random.Random(seed)))


def test_an_agent_that_falls_behind_is_handed_no_more_than_a_bound(cluster):
    async def play():
        async with Hop(cluster) as hop:
            for _ in range(12):
                hop.inbox.take(await hop.write(1, size=2**19, expected=True))
            assert 4 <= len(await hop.fetch()) <= 6
            await hop.read_to_the_end()

    asyncio.run(play())


def test_a_shard_is_dropped_if_its_records_get_other_offsets_than_expected(cluster):
    async def play():
        async with Hop(cluster) as hop:
            hop.inbox.take(await hop.write(1))
            await hop.write(1)  # As a former owner might.
            write = await hop.write(1, expected=True)
            confirming = asyncio.create_task(hop.inbox.confirmed())
            await hop.fetch()
            assert hop.claim.is_held
            assert not confirming.done()
            hop.inbox.take(write)
            await confirming
            assert not hop.claim.is_held

    asyncio.run(play())


def test_no_verdict_is_sent_before_the_broker_has_what_it_follows_from(cluster):
    worker = cluster.worker().wait_until_ready()
    cluster.send(signed(0))
    cluster.settle()
    cluster.configure(topics.FEATURES, max_message_bytes=100)
    wait_until(lambda: cluster.config(topics.FEATURES)["max.message.bytes"] == "100", "the change")
    cluster.send(signed(1))
    wait_until(lambda: worker.metric("inkgate_send_retries_total") > 2, "refusals")
    assert len(cluster.events(topics.QUALITY)) == 1
    cluster.configure(topics.FEATURES)
    cluster.settle()
    assert check_against_embedded(cluster)["quality"] == 2


def test_an_agent_fetches_again_once_the_one_before_moves_to_another_worker(cluster):
    def sign(take):
        cluster.send([event for user in range(12) for event in signed(take, f"user-{user}")])
        cluster.settle()

    cluster.worker()
    sign(0)
    other = cluster.worker("assembler").wait_until_ready()
    wait_until(lambda: other.metric("inkgate_partitions", state="active"), "a share")
    sign(1)
    assert other.metric("inkgate_records_total", agent="assembler") > 0
    assert check_against_embedded(cluster)["quality"] == 24
