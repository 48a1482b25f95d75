"""What the workers should have done: the embedded run of the input that the broker holds."""

import heapq
from collections import Counter
from hashlib import blake2b

import orjson

from inkgate_schemas import topics
from inkgate_streams.embedded import EmbeddedGate


def check_against_embedded(cluster, lifetimes=None):
    """Assert the guarantee. Return the distinct and the repeated outputs of each topic."""
    expected = {topic: {} for topic in topics.OUTPUTS}
    newest = {}
    for number in range(cluster.partitions):
        gate = EmbeddedGate(lifetimes=lifetimes, prefix=cluster.prefix)
        inputs = [cluster.records(topic, [number]) for topic in topics.INPUTS]
        merged = heapq.merge(*inputs, key=lambda record: record.timestamp)
        for sent in gate.feed(merged) + gate.finish():
            name = _name(sent.topic, sent.key, sent.value, sent.headers)
            expected[sent.topic][name] = _digest(sent.value)
            if sent.topic is topics.ENROL_READY:
                newest[sent.key] = name
        for agent in ("quality", "enrolment"):
            stored = {key: row for (_, key), row in cluster.table(agent, [number]).items()}
            assert _users(stored) == _users(gate.stores[agent].rows), f"The {agent} table differs"

    counts = Counter()
    for topic in topics.OUTPUTS:
        seen, last = set(), {}
        for message in cluster.messages(topic):
            name = _name(topic, message.key(), message.value(), message.headers())
            assert name in expected[topic], f"{topic.name} has an output too many: {name}"
            assert _digest(message.value()) == expected[topic][name], (
                f"{topic.name}: {name} differs"
            )
            if topic is topics.ENROL_READY:
                assert name in seen or name > last.get(name[0], ()), f"{name} came out of turn"
                last[message.key()] = name
            counts[f"{topic.name} repeated" if name in seen else topic.name] += 1
            seen.add(name)
        if topic is topics.ENROL_READY:
            assert last == newest, "Compaction would not leave each user's newest version"
        missing = expected[topic].keys() - seen
        assert not missing, f"{topic.name} lacks {len(missing)} outputs"
    return counts


def _name(topic, key, value, headers):
    if topic is topics.ENROL_READY:
        return key, int(dict(headers)[topics.VERSION_HEADER])
    return key, orjson.loads(value)["event_id"]


def _digest(value):
    return value and blake2b(value, digest_size=16).digest()


def _users(rows):
    return {key: _digest(row) for key, row in rows.items() if key.startswith((b"u", b"floor"))}
