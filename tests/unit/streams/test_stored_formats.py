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
from inkgate_streams.embedded import EmbeddedGate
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
INNER = [topic.under(topics.DEFAULT_PREFIX) for topic in topics.INNER]


class Stored(msgspec.Struct):
    tables: dict[str, dict[bytes, bytes]]
    in_flight: list[Record]
    rest_of_open: list[Record]
    origin: bytes
    position: bytes


def opened(tables, policy=None):
    gate = EmbeddedGate(policy)
    for name, rows in tables.items():
        gate.stores[name].apply(rows)
    gate.advance(1000)
    return gate


def make():
    gate = opened({})
    *begun, last = signed(0, "open", by="sample")
    gate.send(visit(range(8)) + signed(8, signer=99) + visit(range(3), "erased") + begun, 1000)
    gate.send([Command("erased", "erase")], 1000)
    for take in range(3):
        gate._partitions.popitem()  # The last stage is held up, so messages wait for it.
        gate.send([*signed(take, "in-flight"), Command("in-flight", "revoke", "x")], 1000)
    elsewhere = Context(Policy(), load_model(None), owns=lambda user_id: False)
    wrong = Partition(STAGES[0], MemoryStore(), elsewhere)
    wrong.queues["inkgate.pen-samples"] += [record(*signed(0, "rerouted", by="signature"))]
    (moved,) = wrong.step().outputs.records
    waiting = [each for queue in gate._queues.values() for each in queue]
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
    # What was furthest down the chain was sent first.
    in_flight = sorted(stored.in_flight, key=lambda each: -INNER.index(each.topic))
    outputs = opened(stored.tables).feed(in_flight + stored.rest_of_open)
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
    gate = opened(stored.tables, Policy(strategy="last-all"))
    outputs = gate.send(signed(20) + signed(21, signer=50) + signed(0))
    assert [verdict["admitted"] for verdict in read(outputs)] == [True, False]
    (ready,) = read(gate.send([Command(USER, "confirm", "s8")]), topics.ENROL_READY)
    assert ready["version"] > 2
    ink = {signature["signature_id"]: signature["x"] for signature in ready["signatures"]}
    assert ink["s8"] == SyntheticSigner(99).sign(1, 8).x


def test_an_erased_user_stays_erased_and_timers_still_fire(stored):
    gate = opened(stored.tables)
    assert gate.send(visit(range(3), "erased")) == []
    (ready,) = read(gate.send(visit(range(5, 8), "erased")), topics.ENROL_READY)
    assert ready["version"] == 3
    outputs = gate.advance(1000 * topics.DAY_MS)
    assert USER.encode() in [sent.key for sent in outputs if sent.value is None]


if __name__ == "__main__":
    with (FOLDER / f"format-{TABLE_FORMAT}.msgpack.gz").open("xb") as file:
        file.write(gzip.compress(pack(make()), mtime=0))
