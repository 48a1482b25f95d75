"""Creating the topics, and checking that they are fit to run on."""

from collections import Counter
from collections.abc import Iterable

from aiokafka import errors
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType

from inkgate_schemas.errors import InkgateError
from inkgate_schemas.topics import TOPICS, Topic
from inkgate_streams.kafka.connection import client_options, connected
from inkgate_streams.settings import Connection

DEFAULT_PARTITIONS = 6

_ESSENTIAL = ("message.timestamp.type", "cleanup.policy")


class UnfitTopicsError(InkgateError):
    """A topic is missing, or has the wrong partition count or settings."""


async def create_topics(
    connection: Connection, partitions: int | None = None, replicas: int | None = None
) -> list[str]:
    """Create the topics that are missing, and return their names.

    Unless told otherwise they get as many partitions as those that exist, and three replicas
    where there are brokers enough.
    """
    async with connected(AIOKafkaAdminClient(**client_options(connection)), connection) as admin:
        existing = await _partition_counts(admin, connection.prefix)
        found = _agreed_count(existing, connection.prefix) if existing else None
        if found and partitions and found != partitions:
            raise InkgateError(
                f"The topics under {connection.prefix} have {found} partitions, not {partitions}, "
                "and the count cannot change"
            )
        await _check_settings(admin, existing, connection.prefix)
        replicas = replicas or min(3, len((await admin.describe_cluster())["brokers"]))
        missing = [
            NewTopic(
                topic.under(connection.prefix),
                found or partitions or DEFAULT_PARTITIONS,
                replicas,
                topic_configs={key: str(value) for key, value in topic.config.items()}
                | {"min.insync.replicas": str(min(2, replicas))},
            )
            for topic in TOPICS
            if topic not in existing
        ]
        answers = (await admin.create_topics(missing)).topic_errors if missing else []
    for name, code, *details in answers:
        if code not in (0, errors.TopicAlreadyExistsError.errno):
            cause = next(filter(None, details), errors.for_code(code).__name__)
            raise InkgateError(f"Cannot create {name}: {cause}")
    return [topic.name for topic in missing]


async def count_partitions(connection: Connection, topics: Iterable[Topic] = TOPICS) -> int:
    """Return the partition count, having checked that the topics exist and agree on it."""
    async with connected(AIOKafkaAdminClient(**client_options(connection)), connection) as admin:
        return await _count_partitions(admin, topics, connection.prefix)


async def check_topics(connection: Connection) -> int:
    """Do as `count_partitions`, and refuse settings that would lose or mistime events."""
    async with connected(AIOKafkaAdminClient(**client_options(connection)), connection) as admin:
        partitions = await _count_partitions(admin, TOPICS, connection.prefix)
        await _check_settings(admin, TOPICS, connection.prefix)
    return partitions


async def _count_partitions(
    admin: AIOKafkaAdminClient, topics: Iterable[Topic], prefix: str
) -> int:
    counts = await _partition_counts(admin, prefix)
    for topic in topics:
        if topic not in counts:
            raise UnfitTopicsError(
                f"Topic {topic.under(prefix)} does not exist, or is hidden from this "
                "login: run `inkgate topics create`"
            )
    return _agreed_count(counts, prefix)


async def _check_settings(admin: AIOKafkaAdminClient, topics: Iterable[Topic], prefix: str) -> None:
    """A broker that creates a topic for the first client to ask gives it other settings."""
    named = {topic.under(prefix): topic for topic in topics}
    asked = dict.fromkeys(_ESSENTIAL)
    resources = [ConfigResource(ConfigResourceType.TOPIC, name, asked) for name in named]
    for answer in await admin.describe_configs(resources) if resources else ():
        for code, _, _, name, entries in answer.resources:
            if code:
                cause = errors.for_code(code).__name__
                raise UnfitTopicsError(f"Cannot read the settings of {name}: {cause}")
            for setting, value, *_ in entries:
                if value != (needed := str(named[name].config[setting])):
                    raise UnfitTopicsError(
                        f"Topic {name} has {setting}={value}, and needs {needed}: change it, or "
                        "delete the topic and run `inkgate topics create`"
                    )


async def _partition_counts(admin: AIOKafkaAdminClient, prefix: str) -> dict[Topic, int]:
    # Asking for all topics, unlike asking by name, never makes the broker create one.
    counts = {t["topic"]: len(t["partitions"]) for t in await admin.describe_topics()}
    return {topic: counts[name] for topic in TOPICS if (name := topic.under(prefix)) in counts}


def _agreed_count(counts: dict[Topic, int], prefix: str) -> int:
    usual = Counter(counts.values()).most_common(1)[0][0]
    for topic, count in counts.items():
        if count != usual:
            raise UnfitTopicsError(
                f"Partition counts disagree: {topic.under(prefix)} has {count} partitions and "
                f"the other topics have {usual}, which would split users' state"
            )
    return usual
