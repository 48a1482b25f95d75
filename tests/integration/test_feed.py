"""The feed on Kafka, through two gateways."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from urllib.request import urlopen

import pytest
from confluent_kafka import TopicPartition

from inkgate_core.policy import Policy
from inkgate_schemas import topics
from inkgate_schemas.events import Command
from inkgate_schemas.feed import NOW
from inkgate_streams.embedded import EmbeddedGate
from inkgate_streams.gateway.outputs.from_topics import TopicReader
from inkgate_streams.gateway.outputs.pages import Stream, write_cursor
from inkgate_streams.kafka.connection import partition_of
from inkgate_streams.kafka.tasks import let_clients_stop
from tests.feeds import by_user, drain, page, standing_triplets
from tests.rig.cluster import Cluster
from tests.rig.gateway import EMPTY, running_gateway
from tests.rig.processes import wait_until
from tests.tills import read, signed

STRATEGY = ("--strategy", "last-all")


def visit(takes, user):
    return [
        event for take in takes for event in signed(take, user, by="signature", captured_at=None)
    ]


@pytest.fixture(scope="module")
def shop(broker, tmp_path_factory):
    with ExitStack() as stack:
        cluster = stack.enter_context(Cluster(broker, tmp_path_factory.mktemp("feed")))
        cluster.worker(*STRATEGY)
        options = ("--broker", broker, "--prefix", cluster.prefix, "--answer-timeout-s", 60)
        gateways = [stack.enter_context(running_gateway(cluster.folder, *options)) for _ in "ab"]
        yield cluster, gateways


def test_each_users_order_holds_through_any_gateway_and_across_a_workers_death(shop):
    cluster, gateways = shop
    users = [f"user-{number}" for number in range(6)]
    _, cursor = drain(gateways)
    feed = []
    for step, takes in enumerate((range(5), range(5, 9))):
        cluster.send([event for user in users for event in visit(takes, user)])
        cluster.settle()
        if step == 0:
            cluster.send([Command("user-0", "erase"), Command("user-1", "reset")])
            cluster.settle()
            cluster.workers[-1].kill()
            cluster.worker(*STRATEGY)
        events, cursor = drain(gateways, cursor, limit=7)
        feed += events
    stories = by_user(feed)
    assert (
        stories["user-0"][7:10]
        == stories["user-1"][7:10]
        == [["s2", "s3", "s4"], "withdrawn", "s5"]
    )
    sent = EmbeddedGate(Policy(strategy="last-all")).send(visit(range(9), "user-2"))
    triplets = [
        [one["signature_id"] for one in r["signatures"]] for r in read(sent, topics.ENROL_READY)
    ]
    assert [each for each in stories["user-2"] if isinstance(each, list)] == triplets
    assert sum(event["kind"] == "signature" for event in feed) == 9 * len(users)
    assert sorted(standing_triplets(feed)) == users
    assert by_user(drain(gateways)[0]).items() >= stories.items()
    verdicts = by_user(drain(gateways, route="verdicts")[0])
    assert verdicts["user-3"] == [f"s{take}" for take in range(9)]


def test_a_waiting_reader_gets_the_next_signature(shop):
    cluster, gateways = shop
    cursor = page(gateways[0], "now").body["cursor"]
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(page, gateways[1], cursor, wait_s=50)
        cluster.send(visit([0], "late"))
        assert by_user(waiting.result().body["events"]) == {"late": ["s0"]}


def test_records_that_are_no_events_are_skipped(shop):
    cluster, gateways = shop
    _, cursor = drain(gateways)
    for topic in (topics.RESULTS, topics.JUDGED):
        cluster.send_raw(topic, b"not JSON", "odd")
    cluster.send_raw(topics.RESULTS, None, "odd")
    cluster.flush()
    assert gateways[0].sign("s", EMPTY, "odd").status == 200
    assert drain(gateways, cursor)[0] == []
    with urlopen(f"http://{gateways[0].metrics_address()}/metrics") as response:
        metrics = response.read().decode()
    assert "inkgate_gateway_skipped_results_total 2.0" in metrics


def test_a_cursor_that_has_missed_events_or_is_another_deployments_is_gone(shop):
    cluster, gateways = shop
    _, behind = drain(gateways)
    cluster.send(visit([0], "lost"))
    cluster.settle()
    events, current = drain(gateways, behind)
    assert by_user(events) == {"lost": ["s0"]}
    log = TopicPartition(cluster.name(topics.JUDGED), partition_of(b"lost", cluster.partitions), -1)
    cluster.admin.delete_records([log])[log].result()
    wait_until(lambda: page(gateways[0], behind).status == 410, "the records to be deleted")
    assert page(gateways[0], current).status == 200
    assert page(gateways[1], write_cursor("feed", [b"", 0])).status == 410
    assert "lost" not in by_user(drain(gateways)[0])


def test_a_new_reader_is_not_told_that_it_has_every_triplet_while_a_transaction_holds_one_back(
    broker, tmp_path
):
    async def first_pages(cluster, producer):
        reader = TopicReader(cluster.connection, Stream.FEED)
        try:
            await reader.read(NOW, 1)
            reading = asyncio.create_task(reader.read("", 10))
            await asyncio.wait([reading], timeout=0.5)
            await asyncio.to_thread(producer.abort_transaction)
            return [event.kind for event in (await reading).events]
        finally:
            await reader.close()
            await let_clients_stop(5)

    with Cluster(broker, tmp_path, partitions=1) as cluster:
        cluster.send_raw(topics.ENROL_READY, b"{}", "ann")
        cluster.flush()
        producer = cluster.new_producer(**{"transactional.id": cluster.prefix})
        producer.init_transactions()
        producer.begin_transaction()
        producer.produce(cluster.name(topics.JUDGED), b"{}", "ann")
        producer.flush()
        assert asyncio.run(first_pages(cluster, producer)) == ["triplet"]
