"""`inkgate run`: check the cluster, start the agents, join the group, and stop again."""

import asyncio
import contextlib
import logging
import resource
import signal

from aiokafka.errors import KafkaError

from inkgate_schemas.errors import InkgateError
from inkgate_streams import health
from inkgate_streams.agents import Agents
from inkgate_streams.garbage_collector import tune_garbage_collector
from inkgate_streams.kafka.admin import Cluster, UnfitTopicsError, inspect_cluster
from inkgate_streams.kafka.changelog import check_table
from inkgate_streams.kafka.connection import UNREACHABLE, BrokerAbsentError
from inkgate_streams.kafka.folder import data_folder, delete_leftovers
from inkgate_streams.kafka.group import Group
from inkgate_streams.kafka.replica import FORBIDDEN, Shared
from inkgate_streams.kafka.tasks import let_clients_stop, race
from inkgate_streams.kafka.watchdog import Watchdog
from inkgate_streams.metrics import Metrics
from inkgate_streams.metrics_info import report_info
from inkgate_streams.settings import Connection, Worker
from inkgate_streams.stages.batch import Context
from inkgate_streams.warm_up import warm_up

log = logging.getLogger(__name__)

# A broker that has just started answers before it knows all of its topics.
_LOOKS_AT_TOPICS = 4


async def run_worker(connection: Connection, settings: Worker, context: Context) -> None:
    """Run until SIGTERM or SIGINT. An error that no retry can mend ends the run uncommitted."""
    # Large tables keep more files open than the usual soft limit of 1,024 allows.
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError):  # macOS reports a hard limit that it does not grant.
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    metrics = Metrics()
    report_info(metrics.registry, context.model.name, context.policy.shadow)
    watchdog = Watchdog(metrics, settings.stuck_after_s)
    with data_folder(settings.data_dir, connection.prefix) as folder:
        port = health.serve(
            settings.metrics_host,
            settings.metrics_port,
            metrics.registry,
            health=watchdog.health,
            readiness=watchdog.readiness,
        )
        log.info("Metrics and health checks on http://%s:%d/metrics", settings.metrics_host, port)
        stopped = asyncio.Event()
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, stopped.set)
        agents = Agents(connection.prefix, folder)

        async def work() -> None:
            cluster = await _wait_for_cluster(connection)
            for warning in cluster.warnings:
                log.warning("%s", warning)
            delete_leftovers(folder)
            warm_up(context.policy)  # Compiling inside the group would stall its heartbeats.
            await agents.start()
            group = Group(folder, settings, Shared(connection, cluster, context, agents, metrics))
            tune_garbage_collector()
            await race(group.run(), watchdog.watch(group))

        try:
            await race(work(), stopped.wait())
        except FORBIDDEN as error:
            raise InkgateError(f"This login lacks a permission: {error}") from None
        finally:
            await agents.app.stop()
            await let_clients_stop(within_s=3)


async def _wait_for_cluster(connection: Connection) -> Cluster:
    """Return once a broker answers and the topics prove fit."""
    complaint, looks = None, 0
    while True:
        try:
            cluster = await inspect_cluster(connection)
            await check_table(connection, cluster.partitions)
            return cluster
        except UnfitTopicsError:
            if (looks := looks + 1) == _LOOKS_AT_TOPICS:
                raise
        except (BrokerAbsentError, TimeoutError, KafkaError) as error:
            if isinstance(error, KafkaError) and not (
                error.retriable or type(error) in UNREACHABLE
            ):
                raise
            if str(error) != complaint:
                complaint = str(error)
                log.warning("%s; waiting for it", complaint or "The broker is slow")
        await asyncio.sleep(1)
