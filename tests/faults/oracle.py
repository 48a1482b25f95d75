"""What the workers should have done: the embedded run of the input that the broker holds."""

import heapq
import re
import subprocess
from collections import Counter
from hashlib import blake2b

from msgspec.structs import replace

from inkgate_schemas import topics
from inkgate_streams.embedded import EmbeddedGate
from inkgate_streams.stages import keys
from inkgate_streams.stages.record import read_row
from inkgate_streams.stages.state import pack
from tests.rig.broker import java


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
            key, headers = message.key(), [h for h in message.headers() or () if h[0] != "number"]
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
    """Receipts hold the times at which a worker looked at its clock, so they are left out."""
    found = {key: _digest(row) for key, row in rows.items() if keys.kind_of(key) == keys.INK}
    for key in (key for key in rows if keys.kind_of(key) == keys.RECORD):
        record, is_damaged = read_row(rows[key])
        # What an erasure covers depends on how far apart the brokers' clocks may be.
        record.erasure = record.erasure and replace(record.erasure, covers=None)
        found[key] = is_damaged, _digest(pack(record))
    return found
