"""Creating the topics, and checking that they and the cluster are fit to run on."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial

from aiokafka import errors
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType

from inkgate_schemas import topics
from inkgate_schemas.errors import InkgateError
from inkgate_schemas.limits import MAX_CLOCK_SKEW_MS, MAX_RECORD_BYTES
from inkgate_schemas.topics import TOPICS, Topic
from inkgate_streams.kafka.connection import client_options, connected, diagnose, remember_brokers
from inkgate_streams.kafka.topic_settings import ESSENTIAL, amount, shortfalls, wanted_settings
from inkgate_streams.settings import Connection

DEFAULT_PARTITIONS = 6
LEAST_RECORD_BYTES = 1_000_000

# Longer than the default session time-out, for which a killed worker stays in its groups.
_WAIT_FOR_WORKERS_S = 15
_INTERNAL_TOPICS = {
    "__transaction_state": "transaction.state.log.replication.factor",
    "__consumer_offsets": "offsets.topic.replication.factor",
}

Settings = dict[str, str]


class UnfitTopicsError(InkgateError):
    """A topic is missing, or it or the cluster has settings that the gate cannot work with."""


@dataclass(frozen=True)
class Cluster:
    """What a worker must know of its topics and brokers. `warnings` name weakened promises."""

    partitions: int
    max_record_bytes: int
    tombstone_retention_ms: float
    clock_skew_ms: int
    warnings: list[str]


class Admin:
    """An admin client, with the cluster's brokers and topics as they were when it last looked."""

    def __init__(self, client: AIOKafkaAdminClient, connection: Connection) -> None:
        self.client = client
        self._connection = connection
        self._prefix = connection.prefix

    async def look(self) -> None:
        """Ask for all topics, which unlike asking by name never makes the broker create one."""
        brokers = (await self.client.describe_cluster())["brokers"]
        remember_brokers(self._connection, [(broker["host"], broker["port"]) for broker in brokers])
        self.brokers = [broker["node_id"] for broker in brokers]
        self.layout = {t["topic"]: t["partitions"] for t in await self.client.describe_topics()}

    def existing(self, among: Iterable[Topic]) -> list[Topic]:
        """List those of some topics that exist."""
        return [topic for topic in among if topic.under(self._prefix) in self.layout]

    def replicas(self, topic: Topic) -> int:
        """Count a topic's replicas."""
        return len(self.layout[topic.under(self._prefix)][0]["replicas"])

    def partitions(self, needed: Iterable[Topic]) -> int:
        """Count the partitions, having checked that the needed topics exist and all agree."""
        if missing := [topic for topic in needed if not self.existing([topic])]:
            raise UnfitTopicsError(
                f"Topic {missing[0].under(self._prefix)} does not exist, or is hidden from this "
                "login: run `inkgate topics create`"
            )
        names = [topic.under(self._prefix) for topic in self.existing(TOPICS)]
        usual = Counter(len(self.layout[name]) for name in names).most_common(1)[0][0]
        for name in names:
            if len(self.layout[name]) != usual:
                raise UnfitTopicsError(
                    f"Partition counts disagree: {name} has {len(self.layout[name])} partitions "
                    f"and the other topics have {usual}, which would split users' state"
                )
        return usual

    async def settings(self, among: Iterable[Topic]) -> dict[Topic, Settings]:
        """Read topics' settings, and refuse any that would lose or mistime events."""
        named = {topic.under(self._prefix): topic for topic in among}
        resources = [ConfigResource(ConfigResourceType.TOPIC, name) for name in named]
        found = {}
        for answer in await self.client.describe_configs(resources) if resources else ():
            for code, _, _, name, entries in answer.resources:
                if code:
                    cause = errors.for_code(code).__name__
                    raise UnfitTopicsError(f"Cannot read the settings of {name}: {cause}")
                found[named[name]] = settings = {entry[0]: entry[1] for entry in entries}
                for setting in ESSENTIAL:
                    if (value := settings.get(setting)) != (needed := named[name].config[setting]):
                        raise UnfitTopicsError(
                            f"Topic {name} has {setting}={value}, and needs {needed}: change it, "
                            "or delete the topic and run `inkgate topics create`"
                        )
        return found

    def warnings(self, settings: dict[Topic, Settings]) -> list[str]:
        """Say which settings were not applied, and which promises that weakens."""
        return shortfalls({topic: (self.replicas(topic), settings[topic]) for topic in settings})

    async def create(self, topic: Topic, partitions: int, replicas: int) -> None:
        """Create a topic with as many of its settings as the cluster accepts."""

        async def refusal(settings: Settings, *, for_real: bool) -> str | None:
            new = NewTopic(topic.under(self._prefix), partitions, replicas, topic_configs=settings)
            answer = await self.client.create_topics([new], validate_only=not for_real)
            ((_, code, *details),) = answer.topic_errors
            if code in (0, errors.TopicAlreadyExistsError.errno):
                return None
            return str(next(filter(None, details), errors.for_code(code).__name__))

        async def accepts(setting: str, value: object) -> bool:
            return not await refusal(accepted | {setting: str(value)}, for_real=False)

        wanted = wanted_settings(topic, replicas)
        if await refusal(wanted, for_real=True):
            accepted = {setting: wanted[setting] for setting in ESSENTIAL}
            for setting, value in wanted.items():
                if await accepts(setting, value):
                    accepted[setting] = value
                elif setting == "max.message.bytes" and await accepts(setting, LEAST_RECORD_BYTES):
                    size = await _largest(partial(accepts, setting), LEAST_RECORD_BYTES, int(value))
                    accepted[setting] = str(size)
            if cause := await refusal(accepted, for_real=True):
                raise InkgateError(f"Cannot create {topic.under(self._prefix)}: {cause}")

    async def has_members(self, groups: list[str]) -> bool:
        """Say whether any of some consumer groups has members, once killed ones have timed out."""
        for _ in range(2 * _WAIT_FOR_WORKERS_S):
            with suppress(errors.CoordinatorNotAvailableError):
                # aiokafka misreads an answer about several groups.
                answers = [await self.client.describe_consumer_groups([name]) for name in groups]
                if not any(answer.to_object()["groups"][0]["members"] for (answer,) in answers):
                    return False
            await asyncio.sleep(0.5)
        return True

    async def check_brokers(self) -> None:
        """Refuse a cluster that cannot create its own topics for transactions and groups."""
        asked = {
            setting: None for name, setting in _INTERNAL_TOPICS.items() if name not in self.layout
        }
        broker = ConfigResource(ConfigResourceType.BROKER, str(self.brokers[0]), asked)
        for answer in await self.client.describe_configs([broker]) if asked else ():
            # A login that may not read the broker's settings is told of none.
            for setting, value, *_ in answer.resources[0][-1]:
                if setting in asked and int(value) > len(self.brokers):
                    raise UnfitTopicsError(
                        f"The brokers have {setting}={value}, but there are only "
                        f"{len(self.brokers)} of them. For a single broker, set "
                        f"{', '.join(_INTERNAL_TOPICS.values())} and "
                        "transaction.state.log.min.isr to 1"
                    )


async def _largest(is_accepted: Callable[[int], Awaitable[bool]], low: int, high: int) -> int:
    """Find a cluster's unpublished limit, between an accepted and a refused number."""
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if await is_accepted(middle) else (low, middle)
    return low


@asynccontextmanager
async def open_admin(connection: Connection) -> AsyncIterator[Admin]:
    """Connect, and look at the cluster."""
    async with connected(AIOKafkaAdminClient(**client_options(connection)), connection) as client:
        admin = Admin(client, connection)
        try:
            await admin.look()
        except errors.NodeNotReadyError:  # A broker that has refused a token names no brokers.
            raise await diagnose(connection) from None
        yield admin


async def create_topics(
    connection: Connection, partitions: int | None = None, replicas: int | None = None
) -> tuple[list[str], list[str]]:
    """Create the topics that are missing, and return their names and any warnings.

    Unless told otherwise they get as many partitions and replicas as those that exist. The first
    get three replicas, where there are brokers enough.
    """
    async with open_admin(connection) as admin:
        if existing := admin.existing(TOPICS):
            found = admin.partitions(existing)
            if partitions not in (None, found):
                raise InkgateError(
                    f"The topics under {connection.prefix} have {found} partitions, not "
                    f"{partitions}, and the count cannot change"
                )
            partitions, replicas = found, replicas or admin.replicas(existing[0])
        await admin.settings(existing)
        missing = [topic for topic in TOPICS if topic not in existing]
        for topic in missing:
            await admin.create(
                topic, partitions or DEFAULT_PARTITIONS, replicas or min(3, len(admin.brokers))
            )
        for _ in range(50):  # Each broker hears of new topics a moment after they are made.
            try:
                await admin.look()
                admin.partitions(TOPICS)
                warnings = admin.warnings(await admin.settings(TOPICS))
                return [topic.under(connection.prefix) for topic in missing], warnings
            except UnfitTopicsError as error:
                unfit = error
                await asyncio.sleep(0.1)
        raise unfit


async def count_partitions(connection: Connection, needed: Iterable[Topic] = TOPICS) -> int:
    """Return the partition count, having checked that the topics exist and agree on it."""
    async with open_admin(connection) as admin:
        return admin.partitions(needed)


async def inspect_cluster(connection: Connection, *, is_upgrading: bool = False) -> Cluster:
    """Check all that a worker needs, and say what it can count on."""
    async with open_admin(connection) as admin:
        if admin.existing(topics.FORMAT_1) and not is_upgrading:
            raise InkgateError(
                f"The topics under {connection.prefix} are those of release 0.1: stop its "
                "workers, and run `inkgate upgrade`"
            )
        partitions, settings = admin.partitions(TOPICS), await admin.settings(TOPICS)
        await admin.check_brokers()
        limit, name = min(
            (int(found.get("max.message.bytes", LEAST_RECORD_BYTES)), topic.name)
            for topic, found in settings.items()
            if topic not in topics.INPUTS
        )
        if limit < LEAST_RECORD_BYTES:
            raise UnfitTopicsError(
                f"Topic {connection.prefix}.{name} has max.message.bytes={limit}, and needs at "
                f"least {LEAST_RECORD_BYTES}"
            )
        has_one_clock = len(admin.brokers) == admin.replicas(topics.COMMANDS) == 1
        return Cluster(
            partitions,
            min(limit, MAX_RECORD_BYTES),
            amount(settings[topics.STATE].get("delete.retention.ms") or str(topics.DAY_MS)),
            0 if has_one_clock else MAX_CLOCK_SKEW_MS,
            admin.warnings(settings),
        )
