"""What a release has stored must open in every later one.

Each file in stored/ has the tables of a gate, and the messages that were on its inner topics.
Never change one. For a new format, add one: `python -m tests.unit.streams.test_stored_formats`.
"""

import gzip
from pathlib import Path

import msgspec
import pytest

from inkgate_core.policy import Policy
from inkgate_core.quality.model import load_model
from inkgate_core.synthetic import SyntheticSigner
from inkgate_schemas import topics
from inkgate_schemas.events import Command
from inkgate_streams.kafka.recovery import TABLE_FORMAT, Origin
from inkgate_streams.kafka.store import Position
from inkgate_streams.partition import Partition
from inkgate_streams.stages import features, pool
from inkgate_streams.stages.batch import Context, Record
from inkgate_streams.stages.state import MemoryStore, pack
from inkgate_streams.stages.wiring import STAGES
from tests.tills import read, record, signed, triplet, visit

FOLDER = Path(__file__).with_name("stored")
USER = "user-1"


class Stored(msgspec.Struct):
    tables: dict[str, dict[bytes, bytes]]
    in_flight: list[Record]
    rest_of_open: list[Record]
    origin: bytes
    position: bytes


class Gate:
    """The four stages, any of which can be held up so that messages wait for it."""

    def __init__(self, tables, policy=None):
        context = Context(policy or Policy(), load_model(None))
        self.stores, self.partitions, self.queues = {}, {}, {}
        for stage in STAGES:
            store = self.stores[stage.name] = MemoryStore()
            store.apply(tables.get(stage.name, {}))
            self.partitions[stage.name] = Partition(stage, store, context)
            self.queues |= self.partitions[stage.name].queues

    def feed(self, records, stages=4, now_ms=1000):
        public = []
        for each in records:
            self.queues[each.topic].append(each)
        for name, partition in list(self.partitions.items())[:stages]:
            while step := partition.step(now_ms):
                self.stores[name].apply(step.changes)
                public += [sent for sent in step.outputs.records if sent.topic.event]
                for sent in step.outputs.records:
                    if not sent.topic.event:
                        topic = sent.topic.under(topics.DEFAULT_PREFIX)
                        self.queues[topic].append(Record(topic, 0, 0, 0, sent.key, sent.value))
        return public

    def send(self, events, **options):
        return self.feed([record(event, time_ms=1000) for event in events], **options)


def make():
    gate = Gate({})
    *begun, last = signed(0, "open", by="sample")
    gate.send(visit(range(8)) + signed(8, signer=99) + visit(range(3), "erased") + begun)
    gate.send([Command("erased", "erase")])
    for take, stages in enumerate((3, 2, 1)):
        gate.send([*signed(take, "in-flight"), Command("in-flight", "revoke", "x")], stages=stages)
    elsewhere = Context(Policy(), load_model(None), owns=lambda user_id: False)
    wrong = Partition(STAGES[0], MemoryStore(), elsewhere)
    wrong.queues["inkgate.pen-samples"] += [record(*signed(0, "rerouted", by="signature"))]
    (moved,) = wrong.step().outputs.records
    waiting = [each for queue in gate.queues.values() for each in queue]
    return Stored(
        {name: dict(store.rows) for name, store in gate.stores.items()},
        [*waiting, Record("inkgate.rerouted", 0, 0, 1000, moved.key, moved.value)],
        [record(last, time_ms=1000)],
        pack(Origin(TABLE_FORMAT, 6, b"id")),
        pack(Position(b"id", 7, 1000)),
    )


def load(path):
    return msgspec.msgpack.decode(gzip.decompress(path.read_bytes()), type=Stored)


@pytest.fixture(params=sorted(FOLDER.glob("*.gz")), ids=lambda path: path.name)
def stored(request):
    return load(request.param)


def test_the_current_format_has_its_file():
    stored = load(FOLDER / f"format-{TABLE_FORMAT}.msgpack.gz")
    assert msgspec.msgpack.decode(stored.origin, type=Origin) == Origin(TABLE_FORMAT, 6, b"id")
    assert msgspec.msgpack.decode(stored.position, type=Position) == Position(b"id", 7, 1000)


def test_messages_in_flight_and_an_open_signature_are_finished(stored):
    outputs = Gate(stored.tables).feed(stored.in_flight + stored.rest_of_open)
    assert sorted((v["user_id"], v["signature_id"], v["admitted"]) for v in read(outputs)) == [
        ("in-flight", "s1", True),
        ("in-flight", "s2", True),
        ("open", "s0", True),
        ("rerouted", "s0", True),
    ]
    (ready,) = read(outputs, topics.ENROL_READY)
    assert (ready["user_id"], triplet(ready)) == ("in-flight", ["s0", "s1", "s2"])


@pytest.mark.parametrize("features_changed", [False, True])
def test_a_pool_still_judges_confirms_and_enrols(stored, features_changed, monkeypatch):
    if features_changed:
        for module in (features, pool):
            monkeypatch.setattr(module, "PROFILE_VERSION", module.PROFILE_VERSION + 1)
        quality = stored.tables["quality"]
        quality |= {key: b"unreadable" for key in quality if key[17:18] == b"p"}
    gate = Gate(stored.tables, Policy(strategy="last-all"))
    outputs = gate.send(signed(20) + signed(21, signer=50) + signed(0))
    assert [verdict["admitted"] for verdict in read(outputs)] == [True, False]
    (ready,) = read(gate.send([Command(USER, "confirm", "s8")]), topics.ENROL_READY)
    assert ready["version"] > 2
    ink = {signature["signature_id"]: signature["x"] for signature in ready["signatures"]}
    assert ink["s8"] == SyntheticSigner(99).sign(1, 8).x


def test_an_erased_user_stays_erased_and_timers_still_fire(stored):
    gate = Gate(stored.tables)
    assert gate.send(visit(range(3), "erased")) == []
    (ready,) = read(gate.send(visit(range(5, 8), "erased")), topics.ENROL_READY)
    assert ready["version"] == 3
    outputs = gate.feed([], now_ms=1000 * topics.DAY_MS)
    assert USER.encode() in [sent.key for sent in outputs if sent.value is None]


if __name__ == "__main__":
    with (FOLDER / f"format-{TABLE_FORMAT}.msgpack.gz").open("xb") as file:
        file.write(gzip.compress(pack(make()), mtime=0))
