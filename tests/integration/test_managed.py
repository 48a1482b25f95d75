"""A broker that refuses optional settings, keeps Kafka's defaults, and is not always there."""

import asyncio
import contextlib
import subprocess
import time
from pathlib import Path

import pytest
from aiokafka.record.memory_records import MemoryRecords
from msgspec.structs import replace

from inkgate_core.synthetic import SyntheticSigner
from inkgate_schemas import topics
from inkgate_schemas.codec import encode
from inkgate_streams.clients import Connection, Till, Verifier, outbox
from inkgate_streams.kafka import connection as connecting
from inkgate_streams.kafka import record_reader
from inkgate_streams.kafka.admin import inspect_cluster
from inkgate_streams.kafka.changelog import LocalCopy
from inkgate_streams.kafka.reading import open_log
from inkgate_streams.kafka.transaction import open_committer
from tests.integration.test_clients import sign
from tests.integration.test_inputs import Reader
from tests.programs import program
from tests.rig.broker import JARS, Broker
from tests.rig.cluster import Cluster
from tests.rig.processes import wait_until
from tests.rig.proxy import Proxy
from tests.tills import signed, visit


@pytest.fixture(scope="module")
def service(kafka_installed, tmp_path_factory):
    """The broker, and a proxy to it."""
    folder = tmp_path_factory.mktemp("managed")
    source = Path(__file__).parents[1] / "rig/ManagedPolicy.java"
    compiler = [program("javac"), "-proc:none", "-cp", f"{JARS}/*", "-d", folder, source]
    subprocess.run(compiler, check=True)
    policy = {"create.topic.policy.class.name": "ManagedPolicy"}
    with (
        contextlib.closing(Proxy()) as proxy,
        Broker(folder, {"PROXY": proxy.listener}, policy, classes=folder) as broker,
    ):
        yield broker, proxy


@pytest.fixture
def managed(service, tmp_path):
    prefix = f"managed{time.monotonic_ns()}"
    with Cluster(service[0].address, tmp_path, partitions=1, prefix=prefix) as cluster:
        yield cluster


def test_refused_settings_are_named_and_a_signature_too_large_blocks_nobody(managed):
    worker = managed.worker()
    signer = SyntheticSigner(1, length=30, sample_rate_hz=600)
    for take in range(3):
        ink = signer.sign(1, take)
        ink.t, ink.x, ink.y = ([v + 1 / 3 for v in column] for column in (ink.t, ink.x, ink.y))
        events = signed(take, "large", ink=ink)
        assert sum(len(encode(event)) for event in events) > 2**20
        managed.send(events + signed(take))
    managed.send_raw(topics.PEN_SAMPLES, b"?" * 1_040_000)
    managed.flush()
    managed.settle()
    verdicts = [
        (v["user_id"], v["decision"], v["admitted"]) for v in managed.events(topics.QUALITY)
    ]
    assert verdicts == [("large", "accept", False), ("user-1", "accept", True)] * 3
    assert [ready["user_id"] for ready in managed.events(topics.ENROL_READY)] == ["user-1"]
    assert len(managed.events(topics.DEAD_LETTER)) == 1
    assert worker.metric("inkgate_oversized_total") >= 3
    for said in (worker.log, managed.inkgate("topics", "create").stderr):
        assert "max.compaction.lag.ms was not applied to enrol-ready, state" in said
        assert "erased or replaced ink" in said
        assert "max.message.bytes was not applied" in said


def test_every_compression_is_read_and_a_batch_that_unpacks_to_too_much_is_not(
    managed, monkeypatch
):
    async def read_all():
        async with Reader().reading(managed) as reader:
            await reader.run_until(lambda: not reader.inputs.lag)
            return reader

    monkeypatch.setattr(record_reader, "MAX_UNPACKED_BYTES", 2**21)
    assert managed.config(topics.PEN_SAMPLES)["compression.type"] == "producer"
    large = {"message.max.bytes": 2**28, "batch.size": 2**28, "linger.ms": 100_000}
    half = b" " * (record_reader.MAX_UNPACKED_BYTES // 2 + 1)
    for take, codec in enumerate(("gzip", "snappy", "lz4", "zstd")):
        managed.producer = managed.new_producer(**{"compression.type": codec} | large)
        if codec != "snappy":
            # Records share a batch only if their partition is known when they are sent.
            managed.producer.list_topics(managed.name(topics.PEN_SAMPLES), 60)
            for _ in range(2):
                managed.send_raw(topics.PEN_SAMPLES, half, partition=0)
            managed.flush()
        managed.send(signed(take))
    reader = asyncio.run(read_all())
    assert [verdict["admitted"] for verdict in reader.verdicts] == [True] * 4
    assert [letter["code"] for letter in reader.dead_letters] == ["limit"] * 6


def test_topics_get_the_largest_records_that_the_cluster_allows(service, tmp_path):
    with Cluster(service[0].address, tmp_path, partitions=1, prefix="capped") as capped:
        assert capped.config(topics.STATE)["max.message.bytes"] == str(8 * 2**20)
        wanted = topics.PEN_SAMPLES.config["max.message.bytes"]
        assert capped.config(topics.PEN_SAMPLES)["max.message.bytes"] == str(wanted)
        assert asyncio.run(inspect_cluster(capped.connection)).max_record_bytes == 8 * 2**20


def test_a_quiet_partition_closes_its_connections_and_commits_again(service, managed, monkeypatch):
    _, proxy = service
    assert connecting.MAX_IDLE_MS < 60_000
    monkeypatch.setattr(connecting, "MAX_IDLE_MS", 300)

    async def commit_before_and_after_a_pause():
        connection = replace(managed.connection, broker=proxy.address)
        async with open_committer(connection, 0, 1) as committer:
            await committer.commit({b"row": b"before"})
            await asyncio.to_thread(wait_until, lambda: not proxy.connections, "them to close", 30)
            await committer.commit({b"row": b"after"})

    asyncio.run(commit_before_and_after_a_pause())
    wait_until(lambda: managed.table() == {(0, b"row"): b"after"}, "the second commit")


def test_a_negative_retention_is_unlimited_so_an_old_copy_is_kept(service, managed, monkeypatch):
    _, proxy = service
    # Kafka refuses the -1 that Redpanda reports, so the proxy puts it into the answer.
    for topic in (topics.STATE, topics.ENROL_READY):
        managed.configure(topic, delete_retention_ms=123456789)
    monkeypatch.setattr(proxy, "rewrite", lambda data: data.replace(b"123456789", b"-00000001"))
    connection = replace(managed.connection, broker=proxy.address)

    async def rows_kept_after_a_year(cluster):
        async with open_committer(connection, 0, 1) as committer:
            with contextlib.closing(
                (copy := LocalCopy(managed.folder / "copy", 0, connection, cluster)).store
            ):
                await copy.take_over(committer)
                copy.store.apply({b"only here": b"kept"})
                copy.position.whole_at_ms -= 365 * topics.DAY_MS
                await copy.take_over(committer)
                return copy.store.get(b"only here")

    cluster = asyncio.run(inspect_cluster(connection))
    assert not any("delete.retention.ms" in warning for warning in cluster.warnings)
    assert asyncio.run(rows_kept_after_a_year(cluster)) == b"kept"


def test_a_control_batch_that_the_cleaner_has_emptied_is_passed(service, managed):
    def has_empty_control_batch():
        managed.send_raw(topics.STATE, b"later", "row")  # Each write may close a segment.
        managed.flush()
        for segment in (service[0].folder / "kafka" / f"{name}-0").glob("*.log"):
            with contextlib.suppress(FileNotFoundError):
                batches = MemoryRecords(segment.read_bytes())
                while batches.has_next():
                    if (batch := batches.next_batch()).is_control_batch and not [*batch]:
                        return True
        return False

    async def values():
        async with open_log(managed.connection, topics.STATE) as log:
            return {record.value async for record in log.read(from_start=True, follow=False)}

    name = managed.name(topics.STATE)
    managed.configure(
        topics.STATE, segment_ms=100, delete_retention_ms=0, min_cleanable_dirty_ratio="0.0"
    )
    former = managed.new_producer(**{"transactional.id": managed.prefix})
    former.init_transactions(60)
    former.begin_transaction()
    former.produce(name, b"first", "row")
    former.flush(60)
    # A takeover leaves a marker as the id's last batch, whose header the cleaner has to keep.
    managed.new_producer(**{"transactional.id": managed.prefix}).init_transactions(60)
    wait_until(has_empty_control_batch, "the cleaner", 60)
    assert asyncio.run(values()) == {b"later"}


def test_a_till_on_a_slow_link_loses_no_stroke_and_one_that_is_cut_off_goes_on(service, managed):
    async def shop(connection):
        async with Till(connection, "till-1") as till:
            slow = await sign(till, "user-1", SyntheticSigner(1).sign(1, 1))
            proxy.cut()
            cut_off = await sign(till, "user-1", SyntheticSigner(1).sign(1, 2), timeout_s=0.5)
            proxy.mend()
            return slow, cut_off

    _, proxy = service
    managed.worker()
    proxy.delay_s = 0.08
    slow, cut_off = asyncio.run(shop(Connection(broker=proxy.address, prefix=managed.prefix)))
    proxy.delay_s = 0
    assert (slow.verdict.admitted, cut_off.verdict) == (True, None)
    assert [verdict["admitted"] for verdict in managed.wait_for(topics.QUALITY, 2)] == [True] * 2


def test_a_till_says_so_when_it_gives_an_event_up(managed, caplog, monkeypatch):
    async def shop():
        async with Till(managed.connection, "till-1") as till:
            await till.begin("user-1").stroke(x=[1 / 3] * 40_000, y=[1 / 3] * 40_000)
            assert till.dropped == 0
            monkeypatch.setattr(outbox, "MAX_BYTES", 0)
            await till.begin("user-1").stroke(x=[1], y=[1])
        return till.dropped

    assert asyncio.run(shop()) == 2
    assert "too much is waiting" in caplog.text
    assert "MessageSizeTooLargeError" in caplog.text


def test_a_worker_carries_on_while_its_connections_are_reset_every_half_second(service, managed):
    _, proxy = service
    worker = managed.worker(broker=proxy.address).wait_until_ready()
    for take in range(0, 12, 2):
        managed.send(visit([take, take + 1]))
        proxy.reset()
        time.sleep(0.5)

    def has_all():
        proxy.reset()
        time.sleep(0.4)
        return len(managed.events(topics.QUALITY)) == 12

    worker.wait_for(has_all, "verdicts, although the resets go on")
    worker.wait_until_ready()
    assert worker.stop() == 0


def test_over_a_long_restart_a_till_drops_nothing_and_a_verifier_goes_on(
    service, managed, monkeypatch
):
    broker, _ = service
    monkeypatch.setattr(connecting, "REQUEST_TIMEOUT_MS", 3000)
    worker = managed.worker()
    users = [f"user-{n}" for n in range(1, 60)]

    async def outage():
        async with Till(managed.connection, "till-1") as till, Verifier(managed.connection) as v:
            updates = v.updates()
            managed.send(visit(range(3), "user-0"))
            await anext(updates)
            broker.kill()
            for event in (event for user in users for event in visit(range(3), user)):
                await till.post(event)
            await asyncio.sleep(3)  # With the start, longer than aiokafka keeps an event.
            await asyncio.to_thread(broker.start)
            async with asyncio.timeout(90):  # Far less than aiokafka's usual five minutes.
                enrolled = {(await anext(updates)).user_id for _ in users}
            await updates.aclose()
            return enrolled, till.dropped

    assert asyncio.run(outage()) == (set(users), 0)
    wait_until(lambda: worker.get("/readyz")[0] == 200, "readiness")
