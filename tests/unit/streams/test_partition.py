"""One stage on one partition, with scripted crashes."""

import dataclasses
import random
from itertools import islice

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inkgate_core.policy import Policy
from inkgate_core.quality.model import load_model
from inkgate_schemas import topics
from inkgate_schemas.errors import InkgateError
from inkgate_schemas.events import Command
from inkgate_schemas.limits import MAX_RECORD_BYTES
from inkgate_streams.partition import Partition
from inkgate_streams.simulation import simulate
from inkgate_streams.stages.assembler import drafts
from inkgate_streams.stages.batch import Context, Record
from inkgate_streams.stages.messages import SIGNATURE_OR_ORDER
from inkgate_streams.stages.state import MemoryStore, user_key
from inkgate_streams.stages.wiring import STAGES
from tests.tills import read, record, signed, visit

ASSEMBLER, FEATURES, QUALITY, _ = STAGES
CONTEXT = Context(Policy(), load_model(None))
SAMPLES, REROUTED, COMMANDS = (topic.under(CONTEXT.prefix) for topic in ASSEMBLER.inputs)


def owner(stage, store, log, context=CONTEXT):
    """A new owner of a partition, which has fetched the log from its checkpoint on."""
    partition = Partition(stage, store, context)
    for each in log:
        if each.offset >= partition.offsets.get(each.topic, 0):
            partition.queues[each.topic].append(each)
    return partition


def drain(partition, store, now_ms=None):
    outputs = []
    while step := partition.step(now_ms):
        store.apply(step.changes)
        outputs += step.outputs.records
    return outputs


def run(stage, log, context=CONTEXT, now_ms=None):
    store = MemoryStore()
    return drain(owner(stage, store, log, context), store, now_ms)


def as_log(outputs):
    return [
        Record(sent.topic.under(CONTEXT.prefix), 0, offset, 0, sent.key, sent.value)
        for offset, sent in enumerate(outputs)
    ]


def chain_of(outputs):
    """What the assembler sent: signature ids, with their faults, and commands."""
    messages = [SIGNATURE_OR_ORDER.decode(sent.value) for sent in outputs]
    return [getattr(m, "command", None) or m.fault or m.signature_id for m in messages]


def whole(take, offset, time_ms):
    return record(signed(take, by="signature")[0], offset, time_ms)


ERASE = record(Command("user-1", "erase"), 0, 20)


def test_commands_fall_between_signatures_by_the_brokers_time():
    log = [whole(0, 0, 10), whole(1, 1, 20), whole(2, 2, 21), ERASE]
    assert chain_of(run(ASSEMBLER, log)) == ["s0", "s1", "erase", "s2"]


def test_a_command_waits_for_a_backlog_of_older_signatures():
    store = MemoryStore()
    partition = owner(ASSEMBLER, store, [whole(0, 0, 10), ERASE])
    partition.lagging = {SAMPLES}
    assert chain_of(drain(partition, store)) == ["s0"]
    partition.queues[SAMPLES] += [whole(1, 1, 15), whole(2, 2, 30)]
    assert chain_of(drain(partition, store)) == ["s1", "erase", "s2"]


def test_a_command_waits_until_no_slow_leader_can_have_an_older_signature():
    store = MemoryStore()
    partition = owner(ASSEMBLER, store, [ERASE])
    assert drain(partition, store, now_ms=19) == []
    partition.queues[SAMPLES].append(whole(0, 0, 20))
    assert chain_of(drain(partition, store)) == ["s0"]
    assert chain_of(drain(partition, store, now_ms=20)) == ["erase"]


def test_signatures_wait_for_a_backlog_of_older_commands():
    store = MemoryStore()
    partition = owner(ASSEMBLER, store, [whole(0, 0, 30)])
    partition.lagging = {COMMANDS}
    assert drain(partition, store, now_ms=40) == []
    partition.queues[COMMANDS].append(ERASE)
    partition.lagging = set()
    assert chain_of(drain(partition, store)) == ["erase", "s0"]


def test_a_backlog_times_nothing_out_however_late_it_is_read():
    log = [record(event, n, 1000 + n) for n, event in enumerate(signed(0, by="sample"))]
    slow = dataclasses.replace(ASSEMBLER, max_records=3)
    assert chain_of(run(slow, log, now_ms=3_600_000)) == ["s0"]


def test_the_next_owner_repeats_a_time_out_that_may_have_been_sent():
    *begun, last = (record(event, n, 1000) for n, event in enumerate(signed(0, by="sample")))
    store = MemoryStore()
    first = owner(ASSEMBLER, store, begun)
    drain(first, store)
    step = first.step(100_000)
    store.apply(step.intent)
    assert chain_of(step.outputs.records) == ["unfinished"]
    assert drain(owner(ASSEMBLER, store, [*begun, last]), store) == step.outputs.records


def test_the_next_owner_repeats_an_order_that_may_have_been_sent():
    store, log = MemoryStore(), [whole(0, 0, 30), whole(1, 1, 40)]
    store.apply(owner(ASSEMBLER, store, log).step().intent)
    second = owner(ASSEMBLER, store, [log[0], ERASE])
    second.lagging = {SAMPLES}
    assert second.step() is None
    second.queues[SAMPLES].append(log[1])
    second.lagging = set()
    assert chain_of(drain(second, store, now_ms=40)) == ["s0", "s1", "erase"]


@pytest.fixture(scope="module")
def logs():
    """Each stage's input, for interleaved signatures with mishaps, time-outs and commands."""
    attempts = islice(simulate(customers=3, tills=2, seed=4, mishap_rate=0.3), 40)
    events = [event for attempt in attempts for event in attempt.events]
    events[::7] = events[::7][::-1]
    log = [record(event, n, 900 * n) for n, event in enumerate(events)]
    for n, (name, at) in enumerate([("revoke", 60), ("erase", 100), ("confirm", 150)]):
        log.append(record(Command(events[at].user_id, name, events[at].signature_id), n, 900 * at))
    logs = {}
    for stage in STAGES:
        logs[stage.name] = log
        log = as_log([sent for sent in run(stage, log) if sent.topic in topics.INNER])
    assert all(logs.values())
    return logs


@given(stage=st.sampled_from(STAGES), seed=st.integers())
def test_crashes_at_any_step_lose_nothing_and_repeat_outputs_exactly(stage, seed, logs):
    log, rng = logs[stage.name], random.Random(seed)
    steady, store, sent = MemoryStore(), MemoryStore(), []
    expected = drain(owner(stage, steady, log), steady)
    stored = 0
    while True:
        sized = dataclasses.replace(stage, max_records=rng.randint(1, 40))
        if not (step := owner(sized, store, log).step()):
            break
        progress = rng.choice(["nothing", "intent", "outputs", "changes", "changes"])
        if progress != "nothing":
            store.apply(step.intent)
        if progress in ("outputs", "changes"):
            overlap = min(len(sent) - stored, len(step.outputs.records))
            assert step.outputs.records[:overlap] == sent[stored : stored + overlap]
            sent += step.outputs.records[overlap:]
        if progress == "changes":
            store.apply(step.changes)
            stored += len(step.outputs.records)
    assert sent == expected
    if not stage.clocked:
        assert store.rows == steady.rows


@pytest.mark.parametrize("stage", STAGES[2:], ids=lambda stage: stage.name)
def test_a_message_that_was_sent_again_is_applied_once(stage, logs):
    log = logs[stage.name]
    again = [
        Record(r.topic, 0, n, 0, r.key, r.value) for n, r in enumerate(log[:9] + log[3:] + log)
    ]
    assert run(stage, again) == run(stage, log)


def test_a_batch_whose_changes_would_not_fit_in_a_record_is_taken_singly(logs):
    def bloat(state, batch, context):
        for each in batch.records:
            state.put(b"bloat %d" % each.offset, bytes(2**20))
        return QUALITY.run(state, batch, context)

    store, outputs = MemoryStore(), []
    partition = owner(dataclasses.replace(QUALITY, run=bloat), store, logs["quality"])
    while step := partition.step():
        assert sum(len(row or b"") for row in step.changes.values()) < MAX_RECORD_BYTES
        store.apply(step.changes)
        outputs += step.outputs.records
    assert len(logs["quality"]) * 2**20 > MAX_RECORD_BYTES
    assert outputs == run(QUALITY, logs["quality"])


def test_rows_of_a_closed_signature_that_a_crash_left_are_deleted_and_not_judged_again(monkeypatch):
    monkeypatch.setattr(drafts, "_DELETIONS_PER_BATCH", 10)
    log = [record(event, n, 1000) for n, event in enumerate(signed(0, by="sample"))]
    store = MemoryStore()
    singly = dataclasses.replace(ASSEMBLER, max_records=1)
    assert chain_of(drain(owner(singly, store, log), store)) == ["s0"]
    assert any(key.startswith(b"d") for key in store.rows)
    assert drain(owner(ASSEMBLER, store, log), store, now_ms=100_000) == []
    assert not any(key.startswith(b"d") for key in store.rows)


def failing(stage, fails):
    def run_then_fail(state, batch, context):
        outputs = stage.run(state, batch, context)
        if fails(batch):
            raise ValueError("x is 31337")
        return outputs

    return dataclasses.replace(stage, run=run_then_fail)


@pytest.mark.parametrize("stage", STAGES, ids=lambda stage: stage.name)
def test_a_stage_that_raises_once_loses_nothing(stage, logs):
    turns = iter([True])
    flaky = failing(stage, lambda batch: next(turns, False))
    assert run(flaky, logs[stage.name]) == run(stage, logs[stage.name])


def test_a_record_that_always_raises_becomes_a_dead_letter_and_no_ink_is_logged(logs, caplog):
    log = logs["quality"]
    outputs = run(failing(QUALITY, lambda batch: log[5] in batch.records), log)
    (letter,) = read(outputs, topics.DEAD_LETTER)
    assert (letter["code"], letter["source"]["offset"]) == ("internal", 5)
    assert read(outputs) == read(run(QUALITY, log[:5] + log[6:]))
    assert "ValueError" in caplog.text
    assert "x is" not in caplog.text.replace('ValueError("x is 31337")', "") + letter["reason"]


def test_a_stage_that_raises_whatever_it_is_given_blames_no_record(logs):
    with pytest.raises(InkgateError, match="no record to blame"):
        run(failing(FEATURES, lambda batch: True), logs["features"])


def test_a_record_on_the_wrong_partition_is_handled_once_on_the_right_one():
    log = [record(event, n, 10, partition=2) for n, event in enumerate(signed(0))]
    log += [record(Command("user-1", "revoke", "s0"), 0, 20, partition=2)]
    moved = run(ASSEMBLER, log, dataclasses.replace(CONTEXT, owns=lambda user_id: False), 20)
    assert {(sent.topic, sent.key) for sent in moved} == {(topics.REROUTED, b"user-1")}
    assert chain_of(run(ASSEMBLER, as_log(moved + moved))) == ["s0", "revoke"]


def on_a_detour(*records):
    elsewhere = dataclasses.replace(CONTEXT, owns=lambda user_id: False)
    detour = as_log(run(ASSEMBLER, records, elsewhere, now_ms=30))
    for late in detour:
        late.timestamp = 40
    return detour


def test_a_signature_that_an_erasure_overtook_gets_its_verdict_and_stays_erased():
    overtaken = [record(event, n, 10) for n, event in enumerate(signed(0, by="sample"))]
    store, sent_again = MemoryStore(), whole(0, 0, 50)
    outputs = drain(owner(ASSEMBLER, store, [ERASE, *on_a_detour(*overtaken), sent_again]), store)
    assert chain_of(outputs) == ["erase", "abandoned"]
    assert not any(b"user-1" in row for row in store.rows.values())


def test_an_erasure_on_a_detour_spares_the_signatures_that_followed_it():
    detour = on_a_detour(whole(0, 0, 10), ERASE, whole(1, 1, 30))
    assert chain_of(run(ASSEMBLER, detour)) == ["s0", "erase", "s1"]


def test_the_quality_stage_foresees_every_row_of_a_user_that_it_reads():
    log = [record(event, offset) for offset, event in enumerate(visit(range(5)))]
    log = as_log(run(FEATURES, as_log(run(ASSEMBLER, log))))
    store, asked = MemoryStore(), []
    drain(owner(QUALITY, store, log[:4]), store)
    partition = owner(QUALITY, store, log)
    foreseen = [key for keys in partition.foresee() for key in keys]
    store.get = lambda key: asked.append(key) or store.rows.get(key)
    partition.step()
    assert sorted(foreseen) == sorted(key for key in asked if key.startswith(b"u"))
    assert len(foreseen) == 5


def test_a_row_that_cannot_be_decoded_ends_foresight_and_not_the_worker():
    store = MemoryStore()
    store.apply({user_key("user-1"): b"\xc1"})
    log = [Record(topics.FEATURES.under(CONTEXT.prefix), 0, 0, 0, b"user-1", b"")]
    assert list(owner(QUALITY, store, log).foresee()) == [[user_key("user-1")]]
