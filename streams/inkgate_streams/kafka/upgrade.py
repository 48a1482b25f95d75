"""`inkgate upgrade`: copy what release 0.1 stored into the state, verify it, and delete the old."""

import asyncio
import shutil
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing
from itertools import islice
from pathlib import Path

from aiokafka import TopicPartition, errors
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType

from inkgate_schemas import topics
from inkgate_schemas.errors import InkgateError
from inkgate_streams.kafka.admin import Admin, create_topics, inspect_cluster, open_admin
from inkgate_streams.kafka.changelog import changelog_reader, find_origin
from inkgate_streams.kafka.checkpoint import CHECKPOINT_KEY
from inkgate_streams.kafka.folder import SCRATCH, data_folder, delete_leftovers
from inkgate_streams.kafka.loading import open_loader
from inkgate_streams.kafka.reading import progress_at, read_range
from inkgate_streams.kafka.tasks import let_clients_stop, running
from inkgate_streams.old_formats import format_1
from inkgate_streams.settings import Connection
from inkgate_streams.stages.state import Row, Store, pack
from inkgate_streams.store import DiskStore

_SET_ON_THE_TOPIC = 1


async def upgrade(connection: Connection, data_dir: str, report: Callable[[str], None]) -> None:
    """Upgrade the topics under a prefix. The old ones do not change until they are deleted."""
    async with open_admin(connection) as admin:
        old = [topic.under(connection.prefix) for topic in admin.existing(topics.FORMAT_1)]
        admin.partitions([topics.PEN_SAMPLES])
        if not old:
            report(f"The topics under {connection.prefix} need no upgrade.")
            return
        await _refuse_running_workers(admin, connection.prefix)
        await create_topics(connection)
        await _keep_commands_longer(admin, connection.prefix)
        cluster = await inspect_cluster(connection, is_upgrading=True)
        with data_folder(data_dir, connection.prefix) as folder:
            scratch = folder / SCRATCH
            logs = [TopicPartition(name, n) for name in old for n in range(cluster.partitions)]
            try:
                ends = await _ends(connection, logs)
                for number in range(cluster.partitions):
                    shutil.rmtree(scratch, ignore_errors=True)
                    async with open_loader(connection, cluster, number, scratch / "copy") as loader:
                        if len(old) == len(topics.FORMAT_1) and loader.is_unused:
                            with closing(DiskStore(scratch / "table", durable=False)) as table:
                                await _convert(connection, number, ends, scratch, table)
                                rows = await loader.load(table, "upgrade")
                            report(f"Partition {number}: {rows} rows copied and verified.")
                        elif not loader.is_loaded:
                            raise InkgateError(_why_not(connection.prefix, old, loader.is_unused))
            finally:
                shutil.rmtree(scratch, ignore_errors=True)
            await _refuse_running_workers(admin, connection.prefix)
            if await _ends(connection, logs) != ends:
                raise InkgateError("A worker of release 0.1 has run meanwhile: stop it, and repeat")
            await _delete(admin, old)
            delete_leftovers(folder)
    for warning in cluster.warnings:
        report(f"Warning: {warning}.")
    report("The old topics are deleted. Start the workers with `inkgate run`.")
    await let_clients_stop(within_s=3)


def _why_not(prefix: str, old: list[str], is_unused: bool) -> str:
    if is_unused:
        missing = {topic.under(prefix) for topic in topics.FORMAT_1}.difference(old)
        return f"{', '.join(sorted(missing))} of release 0.1 is missing, or hidden from this login"
    return (
        f"Workers have already used {topics.STATE.under(prefix)}, which an upgrade would "
        f"overwrite. If that state is the right one, delete {', '.join(old)}"
    )


async def _convert(
    connection: Connection,
    number: int,
    ends: dict[TopicPartition, int],
    scratch: Path,
    table: Store,
) -> None:
    """Fill a table from one partition of the old topics, by way of the disk."""

    def log(name: str) -> TopicPartition:
        return TopicPartition(f"{connection.prefix}.{name}", number)

    with ExitStack() as stack:
        tables = {
            agent: stack.enter_context(closing(DiskStore(scratch / agent, durable=False)))
            for agent in format_1.AGENTS
        }
        async with running(changelog_reader(connection)) as reader:
            for agent, old in tables.items():
                changelog = log(f"{agent}-changelog")
                reader.assign([changelog])
                await find_origin(reader, changelog, ends[changelog], _partitions(ends))
                async for records in read_range(reader, changelog, 0, ends[changelog]):
                    old.apply({record.key: record.value for record in records})
            await _write(table, format_1.converted_rows(tables))
            for name, agent in format_1.READERS.items():
                start = format_1.offsets_of(tables[agent]).get(log(name).topic, 0)
                async for records in read_range(reader, log(name), start, ends[log(name)]):
                    values = [record.value for record in records]
                    await _write(table, format_1.left_over_rows(tables, name, values))
            checkpoint = {}
            for topic, offset in format_1.offsets_of(tables["assembler"]).items():
                name = topic.removeprefix(f"{connection.prefix}.")
                checkpoint[name] = await progress_at(reader, log(name), offset)
        table.apply({CHECKPOINT_KEY: pack(checkpoint)})


def _partitions(ends: dict[TopicPartition, int]) -> int:
    return 1 + max(int(tp.partition) for tp in ends)


async def _write(table: Store, rows: Iterable[Row]) -> None:
    rows = iter(rows)
    while some := dict(islice(rows, 500)):
        table.apply(some)
        await asyncio.sleep(0)


async def _ends(connection: Connection, logs: list[TopicPartition]) -> dict[TopicPartition, int]:
    async with running(changelog_reader(connection)) as reader:
        reader.assign(logs)
        return dict(await reader.end_offsets(logs))


async def _refuse_running_workers(admin: Admin, prefix: str) -> None:
    if await admin.has_members([f"{prefix}.{agent}" for agent in format_1.AGENTS]):
        raise InkgateError("Workers of release 0.1 are running: stop them all first")


async def _keep_commands_longer(admin: Admin, prefix: str) -> None:
    """Raise the retention. The request replaces all of a topic's settings, so it repeats them."""
    name, wanted = topics.COMMANDS.under(prefix), str(topics.COMMANDS.config["retention.ms"])
    (answer,) = await admin.client.describe_configs(
        [ConfigResource(ConfigResourceType.TOPIC, name)]
    )
    own = {e[0]: e[1] for e in answer.resources[0][-1] if e[3] == _SET_ON_THE_TOPIC}
    if 0 <= int(own.get("retention.ms", 0)) < int(wanted):
        settings = own | {"retention.ms": wanted}
        await admin.client.alter_configs([ConfigResource(ConfigResourceType.TOPIC, name, settings)])
        await asyncio.sleep(1)  # For every broker to hear of it. A refusal becomes a warning.


async def _delete(admin: Admin, names: list[str]) -> None:
    for name, code in (await admin.client.delete_topics(names)).topic_error_codes:
        if code not in (0, errors.UnknownTopicOrPartitionError.errno):
            raise InkgateError(
                f"The state is copied, but {name} cannot be deleted: "
                f"{errors.for_code(code).__name__}. Allow that, and repeat"
            )
