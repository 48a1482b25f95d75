"""What a release has stored must open in every later one.

Each file in stored/ has a gate's rows, and the records that were on their way. Never change one.
For a new format, add one: `python -m tests.unit.streams.test_stored_formats`.
"""

import gzip
from datetime import timedelta
from itertools import chain, islice
from pathlib import Path

import msgspec
import pytest

from inkgate_core.policy import Policy
from inkgate_core.synthetic import SyntheticSigner
from inkgate_schemas import topics
from inkgate_schemas.codec import to_epoch_ms
from inkgate_schemas.events import Command
from inkgate_streams.embedded import EmbeddedGate
from inkgate_streams.kafka.changelog import Origin, Position
from inkgate_streams.old_formats import format_1, format_2
from inkgate_streams.old_formats.format_2 import convert
from inkgate_streams.stages import customer, keys
from inkgate_streams.stages.record import read_row
from inkgate_streams.stages.records import Record
from inkgate_streams.stages.state import MemoryStore, pack
from tests.tills import START, read, record, signed, triplet, visit

FOLDER = Path(__file__).with_name("stored")
USER = "user-1"


class Stored(msgspec.Struct):
    tables: dict[str, dict[bytes, bytes]]
    in_flight: list[Record]
    rest_of_open: list[Record]
    origin: bytes
    position: bytes


def load(path):
    return msgspec.msgpack.decode(gzip.decompress(path.read_bytes()), type=Stored)


def store_with(rows):
    store = MemoryStore()
    store.apply(dict(rows))
    return store


def current_rows(stored):
    """The rows in today's format, as `inkgate upgrade` and a worker make them."""
    store = store_with(rows_to_open(stored))
    for changes in convert(store):
        store.apply(changes)
    return store.rows


def rows_to_open(stored):
    if "state" in stored.tables:
        return dict(stored.tables["state"])
    tables = {agent: store_with(rows) for agent, rows in stored.tables.items()}
    rows = dict(format_1.converted_rows(tables))
    for name in format_1.READERS:
        values = [each.value for each in stored.in_flight if each.topic == f"inkgate.{name}"]
        rows |= format_1.left_over_rows(tables, name, values * 2)
    return rows


def opened(rows, policy=None):
    """A gate on these rows, and the outputs of the messages that were carried in them."""
    gate = EmbeddedGate(policy, store=store_with(rows))
    return gate, gate.advance(1000)


def make():
    """Continue from the first format, so that every kind of row is there."""
    first = load(FOLDER / "format-1.msgpack.gz")
    rows = current_rows(first)
    carried = {key: rows.pop(key) for key in [*rows] if key.startswith(keys.LEFT_OVER)}
    gate, _ = opened(rows)
    gate.send(signed(9))
    return Stored(
        {"state": gate.store.rows | carried},
        [each for each in first.in_flight if each.topic == "inkgate.rerouted"],
        first.rest_of_open,
        pack(Origin(keys.TABLE_FORMAT, 6, b"id")),
        pack(Position(b"id", 7, 1000)),
    )


@pytest.fixture(params=sorted(FOLDER.glob("*.gz")), ids=lambda path: path.name)
def stored(request):
    return load(request.param)


def test_the_current_format_has_its_file():
    stored = load(FOLDER / f"format-{keys.TABLE_FORMAT}.msgpack.gz")
    assert msgspec.msgpack.decode(stored.origin, type=Origin) == Origin(keys.TABLE_FORMAT, 6, b"id")
    assert msgspec.msgpack.decode(stored.position, type=Position) == Position(b"id", 7, 1000)


def test_messages_in_flight_and_an_open_signature_are_finished(stored):
    gate, outputs = opened(current_rows(stored))
    rerouted = [each for each in stored.in_flight if each.topic == "inkgate.rerouted"]
    outputs += gate.feed(rerouted + stored.rest_of_open)
    assert sorted((v["user_id"], v["signature_id"], v["admitted"]) for v in read(outputs)) == [
        ("in-flight", "s1", True),
        ("in-flight", "s2", True),
        ("open", "s0", True),
        ("rerouted", "s0", True),
    ]
    (ready,) = read(outputs, topics.ENROL_READY)
    assert (ready["user_id"], triplet(ready)) == ("in-flight", ["s0", "s1", "s2"])
    assert not any(
        key.startswith((keys.CARRIED, keys.LEFT_OVER, keys.OPEN)) for key in gate.store.rows
    )


@pytest.mark.parametrize("features_changed", [False, True])
def test_a_pool_still_judges_confirms_and_enrols(stored, features_changed, monkeypatch):
    rows = current_rows(stored)
    if features_changed:
        monkeypatch.setattr(customer, "PROFILE_VERSION", customer.PROFILE_VERSION + 1)
    gate, _ = opened(rows, Policy(strategy="last-all"))
    outputs = gate.send(signed(20) + signed(21, signer=50))
    assert [verdict["admitted"] for verdict in read(outputs)] == [True, False]
    (ready,) = read(gate.send([Command(USER, "confirm", "s8")]), topics.ENROL_READY)
    assert ready["version"] > 2
    ink = {signature["signature_id"]: signature["x"] for signature in ready["signatures"]}
    assert ink["s8"] == SyntheticSigner(99).sign(1, 8).x


def test_repeats_are_known_an_erased_user_stays_erased_and_timers_still_fire(stored):
    gate, _ = opened(current_rows(stored))
    assert gate.feed(map(record, signed(0) + visit(range(3), "erased"))) == []
    (ready,) = read(gate.send(visit(range(5, 8), "erased")), topics.ENROL_READY)
    assert ready["version"] == 3
    outputs = gate.advance(1000 * topics.DAY_MS)
    assert USER.encode() in [sent.key for sent in outputs if sent.value is None]
    for days in (2000, 3000):
        gate.advance(days * topics.DAY_MS)
    assert not any(key.startswith(keys.USER) for key in gate.store.rows)


def test_a_conversion_leaves_only_known_rows_and_may_be_cut_short_anywhere(stored, monkeypatch):
    whole = current_rows(stored)
    assert all(map(keys.scope_of, whole))
    monkeypatch.setattr(format_2, "_CHANGES_ROWS", 1)
    for steps in range(1, 8):
        store = store_with(rows_to_open(stored))
        for changes in chain(islice(convert(store), steps), convert(store)):
            store.apply(changes)
        assert store.rows == whole


def test_a_pool_that_was_stored_without_times_is_dated_by_its_ink():
    stored = load(FOLDER / "format-1.msgpack.gz")
    key, rows = keys.user_key(USER), rows_to_open(stored)
    user = msgspec.msgpack.decode(rows[key], type=format_2.UserRow)
    user.seen_at_ms = now_ms = to_epoch_ms(START) + topics.HOUR_MS
    gate, _ = opened(current_rows(Stored({"state": rows | {key: pack(user)}}, [], [], b"", b"")))
    late, new = signed(20, captured_at=START - timedelta(1)), signed(21, captured_at=None)
    gate.advance(now_ms)
    outputs = gate.send(late + new)
    assert [(v["notes"], v["admitted"]) for v in read(outputs)] == [(["stale"], False), ([], True)]


def test_enrolment_is_measured_again_with_the_pool(monkeypatch):
    def features():
        return read_row(gate.store.get(key))[0].enrolment.features

    gate, key = EmbeddedGate(), keys.user_key(USER) + keys.RECORD
    gate.send(visit(range(4)))
    measured, (row, _) = features(), read_row(gate.store.get(key))
    row.profile_version, row.enrolment.features = 1, [bytes(len(one)) for one in measured]
    gate.store.apply({key: pack(row)})
    gate.send(signed(4))
    assert features()[:4] == measured


def test_damaged_rows_of_the_first_format_stop_no_upgrade_and_can_be_erased():
    stored = load(FOLDER / "format-1.msgpack.gz")
    for rows in stored.tables.values():
        for user in (USER, "open"):
            rows |= {key: b"\xc1" for key in rows if keys.digest(user) in key}
    gate, _ = opened(current_rows(stored))
    gate.send([Command(USER, "erase")])
    gate.advance(30 * topics.DAY_MS)
    assert not any(keys.digest(USER) in key for key in gate.store.rows)


if __name__ == "__main__":
    with (FOLDER / f"format-{keys.TABLE_FORMAT}.msgpack.gz").open("xb") as file:
        file.write(gzip.compress(pack(make()), mtime=0))
