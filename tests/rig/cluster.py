"""One gate's topics, as an outside client sees them: through librdkafka, not aiokafka."""

import asyncio
import contextlib
import uuid
from pathlib import Path

import orjson
from confluent_kafka import (
    Consumer,
    KafkaError,
    KafkaException,
    Producer,
    TopicPartition,
)
from confluent_kafka.admin import (
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
)

from inkgate_schemas import topics
from inkgate_schemas.codec import encode
from inkgate_schemas.events import Command
from inkgate_schemas.limits import MAX_RECORD_BYTES
from inkgate_streams.kafka.admin import create_topics
from inkgate_streams.settings import Connection
from inkgate_streams.stages.records import Record
from tests.rig.broker import QUIET
from tests.rig.processes import inkgate, wait_until
from tests.rig.worker import Worker

_RESTARTING = (
    KafkaError._DESTROY,
    KafkaError._UNKNOWN_TOPIC,
    KafkaError._UNKNOWN_PARTITION,
    KafkaError.UNKNOWN_TOPIC_OR_PART,
)


class Cluster:
    """Creates topics under a new prefix. Leaving it kills its workers and deletes the topics."""

    def __init__(self, broker, folder, partitions=3, prefix=None, create=True):
        self.broker, self.folder, self.partitions = broker, Path(folder), partitions
        self.prefix = prefix or f"t{uuid.uuid4().hex[:8]}"
        self.group = f"{self.prefix}.gate"
        self.connection = Connection(broker=broker, prefix=self.prefix)
        self.workers = []
        self._undelivered = []
        self._client = {"bootstrap.servers": broker} | QUIET
        self.admin = AdminClient(self._client)
        if create:
            asyncio.run(create_topics(self.connection, partitions))
        self.producer = self.new_producer(partitioner="murmur2_random")

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        for worker in self.workers:
            worker.kill()
        names = [self.name(topic) for topic in (*topics.TOPICS, *topics.FORMAT_1)]
        deletions = self.admin.delete_topics(names)
        for deletion in deletions.values():
            deletion.exception()

    def name(self, topic):
        return topic.under(self.prefix)

    def inkgate(self, *arguments, **options):
        return inkgate(*arguments, "--broker", self.broker, "--prefix", self.prefix, **options)

    def worker(self, *arguments, broker=None, **options):
        folder = self.folder / f"worker-{len(self.workers)}"
        self.workers.append(
            Worker(broker or self.broker, self.prefix, folder, *arguments, **options)
        )
        return self.workers[-1]

    def new_producer(self, **config):
        usual = {"message.max.bytes": MAX_RECORD_BYTES, "linger.ms": 1}
        usual |= {"max.in.flight": 1, "acks": "all", "reconnect.backoff.max.ms": 500}
        return Producer(self._client | usual | config)

    def send(self, events, flush=True):
        """Send pen-sample events and commands, keyed by user."""
        for event in events:
            topic = topics.COMMANDS if isinstance(event, Command) else topics.PEN_SAMPLES
            self.send_raw(topic, encode(event), event.user_id)
        if flush:
            self.flush()

    def send_raw(self, topic, value, key=None, **where):
        def delivered(error, _):
            if error:
                self._undelivered.append((error, lambda: self.send_raw(topic, value, key, **where)))

        while True:
            try:
                return self.producer.produce(
                    self.name(topic), value, key, on_delivery=delivered, **where
                )
            except BufferError:
                self.producer.poll(0.05)
            except KafkaException as error:
                if error.args[0].code() not in _RESTARTING:
                    raise
                self.producer.list_topics(self.name(topic), 60)

    def flush(self):
        """Wait until the broker has everything, sending again what a restart of it lost."""
        assert self.producer.flush(180) == 0
        undelivered, self._undelivered = self._undelivered, []
        for error, send_again in undelivered:
            assert error.code() in _RESTARTING, error
            send_again()
        if undelivered:
            self.flush()

    def consumer(self, **config):
        config = {"group.id": "outside", "enable.auto.commit": False} | config
        config.setdefault("isolation.level", "read_committed")
        return Consumer(self._client | {"fetch.wait.max.ms": 20} | config)

    def messages(self, topic, partitions=None, isolation="read_committed"):
        """Yield what a topic holds now."""
        consumer = self.consumer(**{"enable.partition.eof": True, "isolation.level": isolation})
        unread = set(range(self.partitions) if partitions is None else partitions)
        consumer.assign([TopicPartition(self.name(topic), number, -2) for number in unread])
        try:
            while unread:
                if (message := consumer.poll(60)) is None:
                    raise TimeoutError(f"No answer from {self.name(topic)}")
                if not message.error():
                    yield message
                elif message.error().code() == KafkaError._PARTITION_EOF:
                    unread.discard(message.partition())
                else:
                    raise KafkaException(message.error())
        finally:
            consumer.close()

    def records(self, topic, partitions=None):
        """List what a topic holds, by partition and then by offset."""
        return [
            Record(m.topic(), m.partition(), m.offset(), m.timestamp()[1], m.key(), m.value())
            for m in sorted(self.messages(topic, partitions), key=lambda m: m.partition())
        ]

    def events(self, topic):
        """A public topic's committed events, and None for each tombstone."""
        return [one.value and orjson.loads(one.value) for one in self.records(topic)]

    def wait_for(self, topic, count):
        """Return a public topic's events once there are at least so many."""

        def enough():
            events = self.events(topic)
            return events if len(events) >= count else None

        return wait_until(enough, f"{count} events in {topic.name}", 180)

    def table(self, partitions=None):
        """The rows that the changelog amounts to, by partition and key."""
        messages = self.messages(topics.STATE, partitions)
        rows = {(m.partition(), m.key()): m.value() for m in messages}
        return {key: value for key, value in rows.items() if value is not None}

    def ends(self, among):
        """The last offsets of some topics, by name and partition."""
        # librdkafka's admin calls for offsets can crash the process while a broker is down.
        with contextlib.closing(self.consumer(**{"isolation.level": "read_uncommitted"})) as asker:
            return {
                (tp.topic, tp.partition): asker.get_watermark_offsets(tp, 30)[1]
                for tp in self._partitions(among)
            }

    def committed(self, among, group=None):
        """The offsets that the workers have told their group, by name and partition."""

        def answer():
            with (
                contextlib.closing(self.consumer(**{"group.id": group or self.group})) as asker,
                contextlib.suppress(KafkaException),  # Its coordinator may be starting or moving.
            ):
                return asker.committed(self._partitions(among), 30)
            return None

        found = wait_until(answer, "the group's offsets", 300)
        return {(tp.topic, tp.partition): max(0, tp.offset) for tp in found}

    def lag(self, among=(*topics.INPUTS, topics.REROUTED), group=None):
        """Count the input offsets that lie beyond the group's."""
        committed = self.committed(among, group)
        return sum(abs(end - committed[tp]) for tp, end in self.ends(among).items())

    def _partitions(self, among):
        return [TopicPartition(self.name(t), n) for t in among for n in range(self.partitions)]

    def settle(self, timeout_s=180):
        """Wait until the result of all that was sent is committed."""

        def caught_up():
            with contextlib.suppress(KafkaException):  # A broker may be restarting.
                return not self.lag()
            return False

        wait_until(caught_up, "the workers to catch up", timeout_s)

    def config(self, topic):
        resource = ConfigResource("topic", self.name(topic))
        entries = self.admin.describe_configs([resource])[resource].result()
        return {name: entry.value for name, entry in entries.items()}

    def configure(self, topic, **changes):
        """Change a topic's settings, which are written with _ for each dot."""
        changes = {key.replace("_", "."): str(value) for key, value in changes.items()}
        entries = [
            ConfigEntry(key, value, incremental_operation=AlterConfigOpType.SET)
            for key, value in changes.items()
        ]
        resource = ConfigResource("topic", self.name(topic), incremental_configs=entries)
        self.admin.incremental_alter_configs([resource])[resource].result()
        wait_until(lambda: changes.items() <= self.config(topic).items(), "the new settings")
