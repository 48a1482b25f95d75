import random
from datetime import datetime
from itertools import chain, zip_longest

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from inkgate_core.synthetic import SyntheticSigner
from inkgate_schemas import topics
from inkgate_schemas.events import PenSamples, Reference
from inkgate_streams.embedded import EmbeddedGate
from inkgate_streams.settings import Lifetimes
from inkgate_streams.stages import keys
from inkgate_streams.stages.differences import decode_differences
from inkgate_streams.stages.stored_ink import as_array, encode_with_ink, pack_ink, unpack_ink
from tests.tills import DOT, START, read, signed, triplet, visit

TIMEOUT_MS = int(Lifetimes().signature_timeout_s * 1000)


def by_user(outputs):
    return sorted(outputs, key=lambda sent: (sent.topic.name, sent.key))


def rounds(by):
    """Three users who sign five times each, at the same time."""
    return [[signed(take, f"u{n}", signer=n, by=by) for n in range(3)] for take in range(5)]


@pytest.fixture(scope="module")
def whole():
    outputs = EmbeddedGate().send(chain(*chain(*rounds("signature"))))
    assert len(read(outputs)) == 15
    assert {ready["user_id"] for ready in read(outputs, topics.ENROL_READY)} == {"u0", "u1", "u2"}
    return by_user(outputs)


@pytest.mark.parametrize("by", ["sample", "stroke"])
def test_outputs_do_not_depend_on_how_signatures_are_split(by, whole):
    interleaved = [e for users in rounds(by) for e in chain(*zip_longest(*users)) if e]
    assert by_user(EmbeddedGate().send(interleaved)) == whole


@given(seed=st.integers(), by=st.sampled_from(["sample", "stroke", "stroke", "signature"]))
def test_outputs_survive_shuffling_repeats_and_any_batching(seed, by, whole):
    rng, gate, outputs = random.Random(seed), EmbeddedGate(), []
    for users in rounds(by):
        events = [*chain(*users)] * 2
        rng.shuffle(events)
        while events:
            size = rng.randint(1, len(events))
            outputs += gate.send(events[:size])
            del events[:size]
    assert by_user(outputs + gate.finish()) == whole


def test_sending_everything_again_changes_nothing():
    gate = EmbeddedGate()
    assert len(read(gate.send(visit(range(40))))) == 40
    assert gate.send(visit(range(40))) + gate.finish() == []


def test_a_triplet_carries_the_ink_as_it_was_sent():
    ready = read(EmbeddedGate().send(visit(range(3), by="sample")), topics.ENROL_READY)[0]
    assert (ready["version"], triplet(ready)) == (1, ["s0", "s1", "s2"])
    ink = SyntheticSigner(1).sign(1, 2)
    for field in ink.__struct_fields__:
        assert ready["signatures"][2][field] == getattr(ink, field)


NUMBERS = st.integers(-(10**15), 10**15) | st.integers(-(2**15) - 1, 2**15) | st.floats(-1e15, 1e15)


DECIMALS = st.integers(-(10**6), 10**6).map(lambda number: number / 100)


@given(st.lists(NUMBERS, min_size=1, max_size=5) | st.lists(DECIMALS, min_size=1, max_size=5))
def test_storing_ink_changes_no_bit(column):
    x, stroke = as_array(column), as_array([0] * len(column))
    ink = Reference(x=x, y=x, stroke=stroke, signature_id="s", device_id="d", captured_at=START)
    stored = unpack_ink(pack_ink(ink))
    assert (stored.x.tolist(), stored.x.tobytes(), stored.t) == (column, x.tobytes(), None)
    assert encode_with_ink(stored) == encode_with_ink(ink)


def test_the_last_event_may_be_empty():
    events = signed(0)
    ending = PenSamples(
        user_id="user-1", signature_id="s0", device_id="t", seq=len(events), last=True
    )
    open_ended = [replace(event, last=False) for event in events]
    assert EmbeddedGate().send([*open_ended, ending]) == EmbeddedGate().send(events)


@pytest.mark.parametrize(
    ("ink", "reason"),
    [
        (DOT, "too_simple"),
        (replace(DOT, t=[], x=[], y=[], stroke=[]), "empty"),
    ],
)
def test_a_poor_signature_gets_a_verdict_and_a_request(ink, reason):
    outputs = EmbeddedGate().send(signed(0, ink=ink))
    assert [(sent.topic, sent.key) for sent in outputs] == [
        (topics.QUALITY, b"user-1"),
        (topics.REACQUIRE, b"till-1"),
    ]
    (request,) = read(outputs, topics.REACQUIRE)
    assert (request["reason"], request["attempt"]) == (reason, 1)
    assert request["expires_at"] == "2026-03-02T10:03:00Z"


def test_the_third_request_in_a_row_is_a_referral():
    requests = read(EmbeddedGate().send(visit(range(3), ink=DOT)), topics.REACQUIRE)
    assert [r["decision"] for r in requests] == ["reacquire", "reacquire", "refer"]


def test_an_unfinished_signature_times_out_once():
    gate = EmbeddedGate()
    *begun, last = signed(0, by="sample")
    assert gate.send(begun, 1000) + gate.advance(999 + TIMEOUT_MS) == []
    outputs = gate.advance(1000 + TIMEOUT_MS)
    (verdict,) = read(outputs)
    assert (verdict["reasons"], verdict["score"], verdict["admitted"]) == (
        ["unfinished"],
        None,
        False,
    )
    assert len(read(outputs, topics.REACQUIRE)) == 1
    assert gate.send(begun) == []
    (late,) = gate.send([last], 2000 + TIMEOUT_MS) + gate.finish()
    assert read([late], topics.DEAD_LETTER)[0]["code"] == "late"


def test_a_pause_of_five_minutes_loses_nothing_and_a_request_still_comes_in_time():
    gate, pause_ms = EmbeddedGate(), 5 * 60_000
    (first, *rest), (dot,) = signed(0), signed(0, "user-2", ink=DOT)
    gate.send([first, replace(dot, last=False)], 1000)
    ending = PenSamples(user_id="user-2", signature_id="s0", device_id="till-1", seq=1, last=True)
    outputs = gate.advance(1000 + pause_ms) + gate.send([*rest, ending])
    assert [verdict["admitted"] for verdict in read(outputs)] == [True, False]
    assert read(outputs, topics.REACQUIRE)[0]["expires_at"] == "2026-03-02T10:08:00Z"


def test_signatures_that_time_out_are_no_attempts():
    gate, outputs = EmbeddedGate(), []
    for take in range(4):
        outputs += gate.send(signed(take, by="sample")[:9]) + gate.finish()
    outputs += gate.send(signed(4, ink=DOT))
    requests = read(outputs, topics.REACQUIRE)
    assert [(r["decision"], r["attempt"]) for r in requests] == [("reacquire", 1)] * 5


def test_each_event_restarts_the_time_out():
    gate = EmbeddedGate()
    events = signed(0, by="sample")
    outputs = [
        o for n, event in enumerate(events) for o in gate.send([event], n * (TIMEOUT_MS - 1))
    ]
    assert [verdict["decision"] for verdict in read(outputs)] == ["accept"]


@pytest.mark.parametrize("finished", [True, False])
def test_an_abandoned_signature_causes_no_request_after_the_new_one(finished):
    gate = EmbeddedGate()
    outputs = gate.send(signed(0, by="sample")[:9])
    outputs += gate.send(signed(1, by="sample")[: None if finished else 9], 1000) + gate.finish()
    verdicts = {verdict["signature_id"]: verdict for verdict in read(outputs)}
    assert verdicts["s0"]["reasons"] == ["abandoned"]
    requests = [(r["signature_id"], r["attempt"]) for r in read(outputs, topics.REACQUIRE)]
    assert requests == ([] if finished else [("s1", 1)])


@pytest.mark.parametrize(
    "clock",
    [
        "0001-01-01T00:00:00+14:00",
        "1970-01-01T00:00:00Z",
        "2999-01-01T00:00:00Z",
        "9999-12-31T23:59:59-14:00",
    ],
)
def test_a_wild_clock_expires_and_freezes_nothing(clock):
    gate, wild = EmbeddedGate(), datetime.fromisoformat(clock)
    *begun, last = signed(0, "bystander", by="sample")
    gate.send(begun + visit(range(4)))
    outputs = gate.send(signed(4, captured_at=wild) + signed(5, ink=DOT, captured_at=wild) + [last])
    judged_by_pool, dot, bystander = read(outputs)
    assert judged_by_pool["components"]["consistency"] is not None
    assert (dot["decision"], bystander["admitted"]) == ("reacquire", True)
    ready = read(gate.send(visit(range(6, 40))), topics.ENROL_READY)[-1]
    assert all(int(signature_id[1:]) > 5 for signature_id in triplet(ready))


@given(st.binary(max_size=30), st.integers(0, 20))
def test_damaged_differences_never_write_past_their_array(coded, count):
    room = np.zeros(count + 1, np.int64)
    room[-1] = 77
    decode_differences(coded, room[:count])
    assert room[-1] == 77


def test_a_usual_signature_is_stored_in_a_few_bytes_for_each_sample():
    gate = EmbeddedGate()
    gate.send(signed(0))
    (row,) = (row for key, row in gate.store.rows.items() if key[17:18] == keys.INK)
    assert len(pack_ink(ink := unpack_ink(row))) < 6 * len(ink.x)
    assert len(row) < 4096  # With its profile.
