"""What the workers should have done: the embedded run of the input that the broker holds."""

import heapq
import re
import subprocess
from collections import Counter
from hashlib import blake2b

from inkgate_schemas import topics
from inkgate_streams.embedded import EmbeddedGate
from inkgate_streams.stages import keys
from tests.rig.broker import java

# The assembler's rows hold the times at which a worker happened to look at its clock.
_COMPARED = (keys.HISTORY, keys.ENROLMENT, keys.INK)


def check_against_embedded(cluster, lifetimes=None, finish=True):
    """Assert that each output is there exactly once, and that users' rows are equal.

    Return the number of outputs in each topic that has any.
    """
    expected = {topic: Counter() for topic in topics.OUTPUTS}
    for number in range(cluster.partitions):
        gate = EmbeddedGate(lifetimes=lifetimes, prefix=cluster.prefix, unread=())
        inputs = [cluster.records(topic, [number]) for topic in topics.INPUTS]
        merged = heapq.merge(*inputs, key=lambda record: record.timestamp)
        for sent in gate.feed(merged) + (gate.finish() if finish else []):
            expected[sent.topic][sent.key, _digest(sent.value), *sent.headers] += 1
        stored = {key: row for (_, key), row in cluster.table([number]).items()}
        assert _users(stored) == _users(gate.store.rows), f"Partition {number}'s rows differ"

    for topic in topics.OUTPUTS:
        found, versions = Counter(), {}
        for message in cluster.messages(topic):
            key, headers = message.key(), message.headers() or ()
            found[key, _digest(message.value()), *headers] += 1
            if topic is topics.ENROL_READY:
                version = int(dict(headers)[topics.VERSION_HEADER])
                assert version >= versions.get(key, 0), f"The version of {key} went back"
                versions[key] = version
        extra, missing = found - expected[topic], expected[topic] - found
        assert not extra | missing, (
            f"{topic.name} has {extra.total()} outputs too many, such as {[*extra][:3]}, and "
            f"lacks {missing.total()}, such as {[*missing][:3]}"
        )
    return {topic.name: found.total() for topic, found in expected.items() if found}


def check_with_java(cluster):
    """Assert that Kafka's own consumer reads the same committed outputs as librdkafka does."""
    values = (m.value() or b"null" for topic in topics.OUTPUTS for m in cluster.messages(topic))
    expected = Counter(map(_digest, values))
    command = java(
        "org.apache.kafka.tools.consumer.ConsoleConsumer",
        *("--bootstrap-server", cluster.broker, "--from-beginning", "--timeout-ms", 120_000),
        *("--include", "|".join(re.escape(cluster.name(topic)) for topic in topics.OUTPUTS)),
        *("--isolation-level", "read_committed", "--max-messages", expected.total()),
    )
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as consumer:
        read = Counter(_digest(line[:-1]) for line in consumer.stdout if line[:1] in (b"{", b"n"))
    assert read == expected, "Kafka's Java client reads other outputs"
    return read.total()


def _digest(value):
    return value and blake2b(value, digest_size=16).digest()


def _users(rows):
    return {
        key: _digest(row)
        for key, row in rows.items()
        if key.startswith(keys.VERSION_FLOOR) or (key[:1] == keys.USER and key[17:18] in _COMPARED)
    }
