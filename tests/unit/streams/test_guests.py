"""A guest's signature is judged alone, and nothing of it is kept."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inkgate_schemas import topics
from inkgate_schemas.events import Command
from inkgate_schemas.topics import DAY_MS, HOUR_MS
from inkgate_streams.embedded import EmbeddedGate
from tests.tills import DOT, read, signed, visit


def guest(take, **options):
    return signed(take, "shared-key", signer=take, guest=True, **options)


def test_strangers_under_one_key_are_neither_pooled_nor_referred():
    events = [event for take in range(1, 9) for event in guest(take)]
    events += [event for take in range(9, 13) for event in guest(take, ink=DOT)]
    outputs = EmbeddedGate().send(events)
    assert [(v["decision"], v["admitted"], v["held"]) for v in read(outputs)] == [
        *[("accept", False, False)] * 8,
        *[("reacquire", False, False)] * 4,
    ]
    assert {sent.topic for sent in outputs} == {topics.QUALITY, topics.REACQUIRE}


@pytest.mark.parametrize("by", ["signature", "stroke", "sample"])
def test_only_a_small_receipt_is_left_and_that_goes_too(by):
    gate = EmbeddedGate()
    gate.send([Command("nobody", "show")], 1)
    before = gate.store.rows.keys() | {b"clock"}
    for event in guest(1, by=by):
        gate.send([event], 1)
    (key, row), (timer, _) = sorted(row for row in gate.store.rows.items() if row[0] not in before)
    assert len(row) < 32
    assert timer.endswith(key)
    assert b"shared-key" not in timer + row
    gate.advance(2 * HOUR_MS)
    assert gate.store.rows.keys() <= before


@given(st.randoms(), st.integers(0, 2 * HOUR_MS))
def test_events_in_any_order_and_sent_again_within_the_hour_get_one_verdict(random, now_ms):
    gate, events = EmbeddedGate(), guest(1)
    outputs = gate.send(random.sample(events * 2, 2 * len(events)), now_ms)
    outputs += gate.send(random.sample(events, len(events)), now_ms + HOUR_MS) + gate.finish()
    assert [
        (sent.topic, v["admitted"]) for sent, v in zip(outputs, read(outputs), strict=True)
    ] == [(topics.QUALITY, False)]


def test_guests_leave_a_customer_with_the_same_id_untouched():
    gate = EmbeddedGate()
    gate.send(visit(range(3), "shared-key"))
    show = [Command("shared-key", "show")]
    (before,) = read(gate.send(show), topics.RESULTS)
    gate.send(guest(5), DAY_MS)
    (after,) = read(gate.send(show), topics.RESULTS)
    assert after["user"] == before["user"]


def test_one_tills_guest_does_not_replace_anothers():
    gate, slow, quick = EmbeddedGate(), guest(1), guest(2)
    for event in quick:
        event.device_id = "till-2"
    outputs = gate.send(slow[:-1] + quick) + gate.finish()
    assert [verdict["reasons"] for verdict in read(outputs)] == [[], ["unfinished"]]
