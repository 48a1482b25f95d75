"""One partition, with scripted crashes and faulty stages."""

import dataclasses
import random
from itertools import islice

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inkgate_core.policy import Policy
from inkgate_core.quality import gate as rules
from inkgate_core.quality.model_file import load_model
from inkgate_schemas import topics
from inkgate_schemas.errors import InkgateError
from inkgate_schemas.events import Command
from inkgate_schemas.topics import DAY_MS
from inkgate_streams.embedded import EmbeddedGate
from inkgate_streams.partition import MAX_FAILING_USERS, Partition
from inkgate_streams.settings import Lifetimes
from inkgate_streams.simulation import simulate
from inkgate_streams.stages import customer, features, keys
from inkgate_streams.stages.batch import Context, Input
from inkgate_streams.stages.record import read_row
from inkgate_streams.stages.records import Record
from inkgate_streams.stages.state import MemoryStore, pack
from tests.tills import read, record, signed, triplet, visit

CONTEXT = Context(Policy(), load_model(None))
ERASE = Command("user-1", "erase")


def run(records, context=CONTEXT, store=None, **times):
    return Partition(store or MemoryStore(), context).run(Input(records, **times)).outputs.records


def whole(take, offset, time_ms):
    return record(signed(take, by="signature")[0], offset, time_ms)


def admitted(outputs):
    return [verdict["signature_id"] for verdict in read(outputs) if verdict["admitted"]]


@pytest.fixture(scope="module")
def log():
    """Interleaved signatures over three days, with mishaps, time-outs and commands."""
    attempts = islice(simulate(customers=3, tills=2, seed=4, mishap_rate=0.3), 40)
    events = [event for attempt in attempts for event in attempt.events]
    events[::7] = events[::7][::-1]
    for name, at in [("revoke", 60), ("erase", 100), ("confirm", 150)]:
        events.insert(at, Command(events[at].user_id, name, events[at].signature_id))
    return [record(e, n, 9000 * n + DAY_MS * (n // 70)) for n, e in enumerate(events)]


@settings(max_examples=25)
@given(seed=st.integers())
def test_any_batching_with_restarts_between_gives_the_same_outputs_and_rows(seed, log):
    rng, steady, store = random.Random(seed), MemoryStore(), MemoryStore()
    expected, outputs, rest = run(log, store=steady), [], log
    while rest:
        size = rng.randint(1, 30)
        outputs, rest = outputs + run(rest[:size], store=store), rest[size:]
    for topic in topics.OUTPUTS:
        assert read(outputs, topic) == read(expected, topic)
    assert store.rows == steady.rows


def test_a_backlog_times_nothing_out_however_late_it_is_read():
    records = [record(event, n, 1000 + n) for n, event in enumerate(signed(0, by="sample"))]
    assert admitted(run(records, now_ms=3_600_000)) == ["s0"]


def test_a_timestamp_from_a_wrong_clock_erases_nobody_and_stops_no_time_out():
    store, context = (
        MemoryStore(),
        dataclasses.replace(CONTEXT, lifetimes=Lifetimes(expiry_days=30)),
    )
    run([whole(take, take, 1000) for take in range(3)], context, store)
    wild = [record(event, 3, 365 * DAY_MS) for event in signed(0, "user-2", by="sample")[:5]]
    assert run(wild, context, store, latest_ms=70_000) == []
    outputs = run([], context, store, now_ms=3_600_000)
    assert [verdict["reasons"] for verdict in read(outputs)] == [["unfinished"]]
    assert read(outputs, topics.ENROL_READY) == []


def test_an_erasure_stamped_a_minute_early_still_covers_the_signatures_that_were_there():
    context = dataclasses.replace(CONTEXT, clock_skew_ms=65_000)
    earlier = [whole(take, take, 160_000) for take in range(3)]
    later = [whole(take, take, 161_000) for take in range(3, 6)]
    store = MemoryStore()
    outputs = run([record(ERASE, 0, 100_001), *earlier], context, store, samples_end=3)
    assert (len(read(outputs)), admitted(outputs)) == (3, [])
    assert not any(b"user-1" in row for row in store.rows.values())
    (ready,) = read(run(later, context, store), topics.ENROL_READY)
    assert triplet(ready) == ["s3", "s4", "s5"]


def break_stage(monkeypatch, where, fails):
    """Make a function that a stage calls raise, where `fails` says so of its arguments."""
    working = getattr(*where)

    def faulty(*arguments):
        if fails(repr(arguments)):
            raise ValueError(f"x is {31337}")
        return working(*arguments)

    monkeypatch.setattr(*where, faulty)


PLACES = pytest.mark.parametrize(
    "where", [(features, "describe"), (rules, "judge"), (customer, "enrol")], ids=lambda w: w[1]
)


@PLACES
def test_a_stage_that_raises_once_loses_nothing(where, log, monkeypatch):
    expected, turns = run(log), iter([False, False, True])
    break_stage(monkeypatch, where, lambda arguments: next(turns, False))
    assert run(log) == expected


@PLACES
def test_one_signature_on_which_a_stage_raises_is_referred_and_no_ink_is_logged(
    where, monkeypatch, caplog
):
    expected = EmbeddedGate().send(visit([0, 1, 3, 4]))
    break_stage(monkeypatch, where, lambda arguments: "signature_id='s2'" in arguments)
    outputs = EmbeddedGate().send(visit(range(5)))
    verdicts = read(outputs)
    poisoned = verdicts.pop(2)
    assert (poisoned["decision"], poisoned["reasons"]) == ("refer", ["internal"])
    assert verdicts == read(expected)
    assert read(outputs, topics.ENROL_READY) == read(expected, topics.ENROL_READY)
    assert "ValueError" in caplog.text
    assert "x is 31337" not in caplog.text


@PLACES
def test_a_stage_that_raises_for_every_signature_stops_the_gate_and_stores_nothing(
    where, monkeypatch
):
    gate = EmbeddedGate()
    with monkeypatch.context() as bug:
        break_stage(bug, where, lambda arguments: True)
        with pytest.raises(InkgateError, match="no one record is to blame"):
            gate.send(signed(0))
    assert gate.store.rows == {}
    assert admitted(gate.send(signed(0))) == ["s0"]


def test_a_stage_that_raises_for_user_after_user_stops_the_gate(monkeypatch):
    break_stage(monkeypatch, (features, "describe"), lambda arguments: "till-1" in arguments)
    gate = EmbeddedGate()
    with pytest.raises(InkgateError, match="users in a row"):
        gate.send([e for n in range(MAX_FAILING_USERS) for e in signed(0, f"u{n}")])
    assert gate.store.rows == {}


def test_a_user_whose_history_cannot_be_decoded_is_referred_and_holds_nobody_up():
    gate = EmbeddedGate()
    gate.send(visit(range(3)))
    gate.store.apply({keys.user_key("user-1") + keys.RECORD: b"\xc1"})
    events = [*signed(3), Command("user-1", "revoke", "s0"), *signed(0, "user-2")]
    outputs = gate.send(events, 2 * DAY_MS)
    assert [verdict["decision"] for verdict in read(outputs)] == ["refer", "accept"]
    assert [letter["code"] for letter in read(outputs, topics.DEAD_LETTER)] == ["internal"]


@pytest.mark.parametrize("damage", ["record", "ink", "distances"])
def test_a_damaged_customers_signatures_are_each_measured_once(damage, monkeypatch):
    gate, key, calls = EmbeddedGate(), keys.user_key("user-1"), []
    gate.send(visit(range(4)))
    row, _ = read_row(gate.store.get(key + keys.RECORD))
    row.enrolment.facings_deg *= 2
    broken = {"record": b"\xc1", "distances": pack(row)}.get(damage)
    gate.store.apply(
        {key + keys.RECORD: broken} if broken else {next(gate.store.scan(key + keys.INK))[0]: b"?"}
    )
    break_stage(monkeypatch, (features, "describe"), lambda arguments: calls.append(1))
    verdicts = read(gate.send(visit(range(4, 12), by="signature")))
    assert ["internal"] in [verdict["reasons"] for verdict in verdicts]
    assert len(verdicts) == len(calls) - calls_to_check_the_stages(verdicts, damage) == 8


def calls_to_check_the_stages(verdicts, damage):
    """Before it blames a signature for an error, the gate tries five of a synthetic signer's."""
    return 5 * sum(v["reasons"] == ["internal"] for v in verdicts) * (damage == "distances")


def on_a_detour(*records):
    moved = run(records, dataclasses.replace(CONTEXT, owns=lambda user_id: False))
    assert {(sent.topic, sent.key) for sent in moved} == {(topics.REROUTED, b"user-1")}
    name = topics.REROUTED.under(CONTEXT.prefix)
    return [Record(name, 0, n, 40, sent.key, sent.value) for n, sent in enumerate(moved)]


def test_a_record_on_the_wrong_partition_is_handled_on_the_right_one():
    records = [record(event, n, 10, partition=2) for n, event in enumerate(signed(0))]
    assert admitted(run(on_a_detour(*records))) == ["s0"]


def test_a_signature_that_an_erasure_overtook_gets_its_verdict_and_stays_erased():
    overtaken = [record(event, n, 10) for n, event in enumerate(signed(0, by="sample"))]
    store, sent_again = MemoryStore(), whole(0, 0, 50)
    outputs = run([record(ERASE, 0, 20), *on_a_detour(*overtaken), sent_again], store=store)
    assert (len(read(outputs)), admitted(outputs)) == (1, [])
    assert not any(b"user-1" in row for row in store.rows.values())


def test_an_erasure_on_a_detour_spares_the_signatures_that_followed_it():
    detour = on_a_detour(whole(0, 0, 10), record(ERASE, 0, 20), whole(1, 1, 30))
    assert admitted(run(detour)) == ["s0", "s1"]
