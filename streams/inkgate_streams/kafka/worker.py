"""`inkgate run`: start the agents, and stop them again."""

import asyncio
import contextlib
import fcntl
import logging
import resource
import signal
from collections.abc import Iterator, Sequence
from pathlib import Path

from aiokafka import errors
from aiokafka.client import AIOKafkaClient

from inkgate_core.quality.warm_up import warm_up
from inkgate_schemas.errors import InkgateError
from inkgate_schemas.topics import CHANGELOGS, TOPICS
from inkgate_streams import health
from inkgate_streams.collector import settle_collector
from inkgate_streams.kafka.admin import UnfitTopicsError, check_topics
from inkgate_streams.kafka.app import build_app
from inkgate_streams.kafka.connection import UNREACHABLE, BrokerAbsentError, client_options
from inkgate_streams.kafka.recovery import check_table
from inkgate_streams.kafka.resources import Resources
from inkgate_streams.kafka.table import table_folder
from inkgate_streams.kafka.watchdog import Watchdog
from inkgate_streams.kafka.writer import Writer
from inkgate_streams.metrics import Metrics
from inkgate_streams.settings import Connection, Worker
from inkgate_streams.stages.batch import Context
from inkgate_streams.stages.wiring import Stage

log = logging.getLogger(__name__)

# A broker that has just started answers before it knows all of its topics.
_LOOKS_AT_TOPICS = 4


async def run_worker(
    stages: Sequence[Stage], connection: Connection, settings: Worker, context: Context
) -> None:
    """Run until SIGTERM or SIGINT. An error that no retry can mend ends the run uncommitted."""
    # Large tables keep more files open than the usual soft limit of 1,024 allows.
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError):  # macOS reports a hard limit that it does not grant.
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    metrics = Metrics()
    watchdog = Watchdog(metrics, settings.stuck_after_s)
    async with contextlib.AsyncExitStack() as stack:
        for stage in stages:
            stack.enter_context(_locked(table_folder(settings.data_dir, connection.prefix, stage)))
        port = health.serve(
            settings.metrics_host,
            settings.metrics_port,
            metrics.registry,
            health=watchdog.health,
            readiness=watchdog.readiness,
        )
        log.info("Metrics and health checks on http://%s:%d/metrics", settings.metrics_host, port)
        warm_up(context.policy)  # Compiling inside the group would stall its heartbeats.

        loop = asyncio.get_running_loop()
        ended: asyncio.Future[None] = loop.create_future()
        for number in (signal.SIGTERM, signal.SIGINT):
            loop.add_signal_handler(
                number, lambda: None if ended.done() else ended.set_result(None)
            )

        async def work() -> None:
            # A broker serves a connection's requests one by one, so each agent has its own.
            clients = {stage: AIOKafkaClient(**client_options(connection)) for stage in stages}
            for client in clients.values():
                stack.push_async_callback(client.close)
            partitions = await _wait_for_broker(clients, connection)
            resources = Resources(connection, settings, context, partitions, metrics, ended)
            apps = [build_app(s, resources, Writer(clients[s], metrics)) for s in stages]
            stack.push_async_callback(lambda: asyncio.gather(*(app.leave() for app in apps)))
            await asyncio.gather(*(app.start() for app in apps))
            settle_collector()
            await watchdog.watch(apps)

        working = asyncio.create_task(work())
        done, _ = await asyncio.wait([working, ended], return_when=asyncio.FIRST_COMPLETED)
        working.cancel()
        try:
            done.pop().result()
        except (
            errors.GroupAuthorizationFailedError,
            errors.TopicAuthorizationFailedError,
        ) as error:
            raise InkgateError(f"This login lacks a permission: {error}") from None


async def _wait_for_broker(clients: dict[Stage, AIOKafkaClient], connection: Connection) -> int:
    """Return the partition count once the broker answers and the topics prove fit."""
    complaint, looks = None, 0
    while True:
        try:
            partitions = await check_topics(connection)
            for stage in clients:
                changelog = CHANGELOGS[stage.name].under(connection.prefix)
                await check_table(changelog, partitions, connection)
            if all([await _learn_topics(client, connection) for client in clients.values()]):
                return partitions
        except UnfitTopicsError:
            if (looks := looks + 1) == _LOOKS_AT_TOPICS:
                raise
        except (BrokerAbsentError, *UNREACHABLE) as error:
            if str(error) != complaint:
                complaint = str(error)
                log.warning("%s; waiting for it", complaint)
        await asyncio.sleep(1)


async def _learn_topics(client: AIOKafkaClient, connection: Connection) -> bool:
    await client.bootstrap()
    names = [topic.under(connection.prefix) for topic in TOPICS]
    await client.set_topics(names)
    if all(client.cluster.partitions_for_topic(name) for name in names):
        return True
    await client.force_metadata_update()
    return False


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Keep a table's folder from other accounts, and from any second worker."""
    folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.mkdir(exist_ok=True)
    with (folder / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InkgateError(
                f"Another worker uses {folder}: give each its own --data-dir"
            ) from None
        yield
