"""Restoring a backup into topics that have no state.

Nothing is written until the whole backup has become tables on this machine's disk. Then one
transaction closes every partition to workers, and another opens them all again at the end.
"""

from collections.abc import Callable, Iterable
from contextlib import AsyncExitStack, closing
from pathlib import Path

from aiokafka import AIOKafkaConsumer, TopicPartition

from inkgate_core.policy import Policy
from inkgate_schemas import topics
from inkgate_schemas.errors import InkgateError
from inkgate_streams.backups.erasures import Erasure
from inkgate_streams.backups.file import Backup
from inkgate_streams.backups.scratch import scratch_folder
from inkgate_streams.backups.tables import Counts, Tables
from inkgate_streams.kafka.admin import inspect_cluster, open_admin
from inkgate_streams.kafka.changelog import changelog_reader
from inkgate_streams.kafka.checkpoint import CHECKPOINT_KEY, Progress
from inkgate_streams.kafka.inputs import READ
from inkgate_streams.kafka.loading import (
    TRANSACTION_BYTES,
    Loader,
    gate_rows,
    is_about_users,
    open_loader,
)
from inkgate_streams.kafka.reading import bounds_of, read_range, resume_from
from inkgate_streams.kafka.tasks import let_clients_stop, running
from inkgate_streams.settings import Connection
from inkgate_streams.stages import keys
from inkgate_streams.stages.customer import Customer
from inkgate_streams.stages.enrolment import publication
from inkgate_streams.stages.records import Outputs
from inkgate_streams.stages.state import State, pack
from inkgate_streams.store import DiskStore

_COMMAND = "restore"


async def restore_kafka(
    connection: Connection,
    backup: Backup,
    erasures: Iterable[Erasure],
    policy: Policy,
    work_dir: Path,
    report: Callable[[str], None],
) -> Counts:
    """Fill the topics under a prefix, and publish the triplets. It can be repeated if cut short."""
    cluster = await inspect_cluster(connection)
    numbers = range(cluster.partitions)
    async with AsyncExitStack() as stack:
        scratch = stack.enter_context(scratch_folder(work_dir))
        notes, *stores = (
            stack.enter_context(closing(DiskStore(scratch / str(name), durable=False)))
            for name in ("notes", *numbers)
        )
        tables = Tables(stores, notes, cluster.max_record_bytes)
        tables.note_erasures(erasures)
        async with running(changelog_reader(connection)) as reader:
            for number in numbers:
                await _refuse_state(reader, _log(connection, topics.STATE, number))
            await _refuse_running_workers(connection)
            for number in numbers:
                await _note_published(reader, _log(connection, topics.ENROL_READY, number), tables)
        tables.fill(backup)
        await _find_inputs(connection, stores, tables)

        await _refuse_running_workers(connection)
        loaders = []
        for number in numbers:
            opening = open_loader(connection, cluster, number, scratch / f"copy-{number}")
            loaders.append(loader := await stack.enter_async_context(opening))
            is_interrupted = loader.store.get(keys.LOADING) == _COMMAND.encode()
            if not is_interrupted and any(is_about_users(k) for k, _ in gate_rows(loader.store)):
                raise _has_state(topics.STATE.under(connection.prefix))
        await loaders[0].begin(_COMMAND, everywhere=True)
        for number, loader in enumerate(loaders):
            await loader.fill(stores[number])
            report(f"Partition {number}: copied and verified.")
        published = 0
        for number, loader in enumerate(loaders):
            published += await _publish(
                loader, tables.to_publish(number), policy, cluster.max_record_bytes
            )
        await loaders[0].finish(everywhere=True)
    report(f"Triplets published again: {published}.")
    for warning in cluster.warnings:
        report(f"Warning: {warning}.")
    await let_clients_stop(within_s=1)
    return tables.counts


async def _refuse_state(reader: AIOKafkaConsumer, changelog: TopicPartition) -> None:
    """Refuse a partition with rows that no interrupted restore left. This fences no worker."""
    has_rows, loading = False, None
    async for records in read_range(reader, changelog, *await bounds_of(reader, changelog)):
        for record in records:
            has_rows = has_rows or is_about_users(record.key)
            if record.key == keys.LOADING:
                loading = record.value
    if has_rows and loading != _COMMAND.encode():
        raise _has_state(changelog.topic)


def _has_state(topic: str) -> InkgateError:
    return InkgateError(
        f"{topic} has state already: restore under a new prefix, made by `inkgate topics create`"
    )


async def _refuse_running_workers(connection: Connection) -> None:
    async with open_admin(connection) as admin:
        if await admin.has_members([f"{connection.prefix}.gate"]):
            raise InkgateError(f"Workers are running under {connection.prefix}: stop them first")


async def _note_published(reader: AIOKafkaConsumer, log: TopicPartition, tables: Tables) -> None:
    async for records in read_range(reader, log, *await bounds_of(reader, log)):
        for record in records:
            if record.key:
                version = dict(record.headers).get(topics.VERSION_HEADER, 0)
                tables.note_published(record.key.decode(), int(version))


async def _find_inputs(connection: Connection, stores: list[DiskStore], tables: Tables) -> None:
    """Have workers read each input from its start, unless it is the very log that was backed up."""
    async with running(changelog_reader(connection)) as reader:
        for number, store in enumerate(stores):
            former = tables.checkpoints.get(number, {})
            checkpoint = {
                topic.name: await resume_from(
                    reader, _log(connection, topic, number), former.get(topic.name, Progress())
                )
                for topic in READ
            }
            store.apply({CHECKPOINT_KEY: pack(checkpoint)})


async def _publish(
    loader: Loader, user_ids: Iterable[str], policy: Policy, max_record_bytes: int
) -> int:
    """Send the users' triplets as the changelog has them, and count those that are no tombstone."""
    state, outputs = State(loader.store), Outputs(max_record_bytes)
    records, size, triplets = outputs.records, 0, 0
    for user_id in user_ids:
        customer = Customer(state, keys.user_key(user_id), policy)
        try:
            records.append(publication(user_id, customer, outputs))
        except (ValueError, LookupError):  # Their ink is damaged.
            customer.row.enrolment.triplet = None
            records.append(publication(user_id, customer, outputs))
        size += len(records[-1].value or b"") + len(user_id)
        triplets += records[-1].value is not None
        if size > TRANSACTION_BYTES:
            await loader.publish(records)
            records.clear()
            size = 0
    await loader.publish(records)
    return triplets


def _log(connection: Connection, topic: topics.Topic, number: int) -> TopicPartition:
    return TopicPartition(topic.under(connection.prefix), number)
