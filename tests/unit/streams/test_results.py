"""Every command has one result that says what it did, and `show` gives all that is kept."""

import asyncio
from datetime import datetime

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from inkgate_core.policy import Policy
from inkgate_schemas import topics
from inkgate_schemas.events import Command
from inkgate_schemas.topics import DAY_MS
from inkgate_streams.clients.awaited import AwaitedResults
from inkgate_streams.embedded import EmbeddedGate
from inkgate_streams.stages.state import Overlay
from tests.tills import DOT, read, signed, triplet, visit

USER = "user-1"
SHOW = Command(USER, "show", command_id="show")
# Five references, and then someone else's signature, which is held.
EVENTS = visit(range(5)) + signed(5, signer=2, session_id="later")


@pytest.fixture
def gate():
    gate = EmbeddedGate()
    assert [verdict["held"] for verdict in read(gate.send(EVENTS))] == [False] * 5 + [True]
    return gate


def outcomes(gate, *commands):
    return [r["outcome"] for r in read(gate.send([Command(*c) for c in commands]), topics.RESULTS)]


def shown(gate):
    return read(gate.send([SHOW]), topics.RESULTS)[0]["user"]


def ids(signatures):
    return [signature["signature_id"] for signature in signatures]


@pytest.mark.parametrize(
    ("command", "first", "second"),
    [
        ((USER, "confirm", "s5"), "applied", "unchanged"),
        ((USER, "confirm", "s0"), "unchanged", "unchanged"),
        ((USER, "confirm", "s9"), "unknown_signature", "unknown_signature"),
        ((USER, "revoke", "s0"), "applied", "unchanged"),
        ((USER, "revoke", "s5"), "applied", "unchanged"),
        ((USER, "revoke", "s9"), "unknown_signature", "unknown_signature"),
        ((USER, "reset"), "applied", "unchanged"),
        ((USER, "erase"), "applied", "unchanged"),
        ((USER, "show"), "applied", "applied"),
    ],
)
def test_a_command_says_what_it_did_and_a_misspelt_user_is_unknown(gate, command, first, second):
    misspelt = ("User-1", *command[1:])
    assert outcomes(gate, misspelt, misspelt) == ["unknown_user"] * 2
    assert outcomes(gate, command, command) == [first, second]


def test_confirming_a_signature_that_is_no_longer_held_is_no_success(gate):
    assert outcomes(gate, (USER, "revoke", "s5"), (USER, "confirm", "s5"))[1] == "unknown_signature"


def test_erasing_nobody_withdraws_nothing(gate):
    assert [sent.topic for sent in gate.send([Command("Dora", "erase")])] == [topics.RESULTS]


def test_an_erasures_receipt_outlasts_every_topics_retention(gate):
    (receipt,) = read(gate.send([Command(USER, "erase", None, "c1")], DAY_MS), topics.RESULTS)
    at, ink_gone_by, gone_by = (
        datetime.fromisoformat(receipt[name]).timestamp() * 1000
        for name in ("at", "ink_gone_by", "gone_by")
    )
    assert (receipt["command_id"], at) == ("c1", DAY_MS)
    for topic in (topics.PEN_SAMPLES, topics.JUDGED, topics.RESULTS, topics.DEAD_LETTER):
        assert ink_gone_by > at + topic.config["retention.ms"]
    assert all(gone_by > at + topic.config.get("retention.ms", 0) for topic in topics.TOPICS)
    assert outcomes(gate, (USER, "show")) == ["unknown_user"]


def test_after_a_reset_only_the_next_signatures_enrol_and_versions_rise(gate):
    version = shown(gate)["triplet"]["version"]
    outputs = gate.send([Command(USER, "reset"), *visit(range(6, 9), signer=2)])
    withdrawal, ready = read(outputs, topics.ENROL_READY)
    assert (withdrawal, triplet(ready), ready["version"]) == (None, ["s6", "s7", "s8"], version + 2)
    user = shown(gate)
    assert (ids(user["pool"]), user["held"], user["candidates"]) == (triplet(ready), [], [])
    assert len(user["verdicts"]) == 9


def test_show_explains_a_customer_who_fails_at_one_till(gate):
    failures = visit(range(6, 20), ink=DOT)
    for event in failures:
        event.device_id = "till-9"
    gate.send([*failures, *signed(20)])
    user = shown(gate)
    assert ids(user["verdicts"]) == [f"s{take}" for take in range(9, 21)]
    assert "accepted: 1 of 12" in user["explanation"][1]
    assert "came from the till till-9" in " ".join(user["explanation"])


def test_show_tells_replays_from_poor_signatures(gate):
    replay = signed(0, session_id="last")
    for event in replay:
        event.signature_id = "replayed"
    gate.send([Command(USER, "confirm", "s5"), *replay])
    user = shown(gate)
    assert (user["last_session_id"], user["verdicts"][-1]["notes"]) == ("last", ["copy"])
    text = " ".join(user["explanation"])
    assert "below the threshold: 1." in text
    assert "replays of an earlier capture: 1." in text


def test_show_has_every_signature_whose_ink_is_stored():
    gate = EmbeddedGate()
    ready = read(gate.send(visit(range(25))), topics.ENROL_READY)[-1]
    user = shown(gate)
    stored = [row for key, row in gate.store.rows.items() if key[:1] + key[17:18] == b"ui"]
    assert len(user["pool"] + user["held"] + user["candidates"]) == len(stored)
    assert user["triplet"] == ready


def test_a_show_that_is_too_large_for_a_record_comes_whole_in_parts(gate):
    small = EmbeddedGate(store=gate.store, max_record_bytes=len(gate.send([SHOW])[0].value) - 1)

    async def awaited():
        with (results := AwaitedResults()).expect(SHOW) as result:
            for part in parts:
                results.deliver(part.value)
            return result.result()

    parts = small.send([SHOW])
    assert len(parts) > 1
    assert msgspec.json.decode(msgspec.json.encode(asyncio.run(awaited()).user)) == shown(gate)


STEPS = [signed(take, by="signature", request_id=f"r{take}")[0] for take in range(4)]
STEPS += [SHOW, Command(USER, "erase"), Command(USER, "reset")]
STEPS += [Command(USER, name, "s1") for name in ("confirm", "revoke")]


@given(st.lists(st.sampled_from(STEPS), max_size=12))
def test_each_request_has_one_result_however_the_batches_are_cut(events):
    singly = EmbeddedGate()
    results = [result for event in events for result in read(singly.send([event]), topics.RESULTS)]
    assert len({result["event_id"] for result in results}) == len(events)
    assert read(EmbeddedGate().send(events), topics.RESULTS) == results


def test_in_shadow_mode_a_till_hears_of_no_fault():
    events = signed(0, ink=DOT, by="signature", request_id="r")
    (result,) = read(EmbeddedGate(Policy(shadow=True)).send(events), topics.RESULTS)
    assert result["verdict"] == {"decision": "accept", "reason": None, "attempt": 1}


def test_a_pooled_signature_is_still_known_once_its_receipt_has_expired():
    gate = EmbeddedGate()

    def outcome(ink_of, now_ms):
        (event,) = signed(ink_of, by="signature", request_id="r", captured_at=None)
        event.signature_id = "s"
        outputs = gate.advance(now_ms) + gate.send([event], now_ms)
        return len(read(outputs)), read(outputs, topics.RESULTS)[0]["verdict"] is not None

    assert [outcome(0, 0), outcome(0, 8 * DAY_MS), outcome(1, 16 * DAY_MS)] == [
        (1, True),
        (0, True),
        (0, False),
    ]


def test_a_queued_signature_prompts_nobody_and_may_be_sent_twice():
    events = signed(0, ink=DOT, by="signature", queued=True) + signed(0, ink=DOT, by="signature")
    assert [sent.topic for sent in EmbeddedGate().send(events)] == [topics.QUALITY]


@pytest.mark.parametrize("name", ["reset", "erase"])
@pytest.mark.parametrize("is_one_batch", [True, False])
def test_a_command_that_is_sent_again_gets_its_first_result_and_no_effect(gate, name, is_one_batch):
    command = Command(USER, name, command_id="once", actor="desk", comment="By phone")
    *begun, last = signed(9, signer=2)
    steps = [[command], visit(range(6, 9), signer=2) + begun, [command], [last]]
    steps = [[event for step in steps for event in step]] if is_one_batch else steps
    outputs = [sent for step in steps for sent in gate.send(step)]
    first, second = read(outputs, topics.RESULTS)
    assert first == second
    assert (first["outcome"], first["actor"], first["comment"]) == ("applied", "desk", "By phone")
    assert ids(shown(gate)["pool"]) == ["s6", "s7", "s8", "s9"]


def test_a_command_for_nobody_is_remembered_too_and_an_id_serves_one_command():
    gate, reset = EmbeddedGate(), Command(USER, "reset", command_id="once")
    outputs = gate.send([reset, *visit(range(3)), reset, Command(USER, "erase", command_id="once")])
    results = read(outputs, topics.RESULTS)
    assert [result["outcome"] for result in results] == ["unknown_user"] * 2 + ["refused"]
    assert "another command" in results[-1]["reason"]
    assert len(shown(gate)["pool"]) == 3


def test_the_record_lists_recent_commands_until_an_erasure(gate):
    gate.send([Command(USER, "confirm", "s5", "c1", actor="verifier", comment="It matched")])
    (listed,) = shown(gate)["commands"]
    assert (
        listed.items() >= {"command": "confirm", "actor": "verifier", "outcome": "applied"}.items()
    )
    gate.send([Command(USER, "erase", comment="Asked by letter"), *signed(9)])
    assert shown(gate)["commands"] == []
    assert not any(b"matched" in row or b"letter" in row for row in gate.store.rows.values())


@pytest.mark.parametrize("part", [{}, {"triplet_only": True}, {"references": 5}])
def test_a_read_writes_nothing(gate, part):
    pending = Overlay(gate.store)
    EmbeddedGate(store=pending).send([Command(USER, "show", command_id="read", **part)], 60_000)
    assert pending.changes == {}


def test_references_are_the_triplet_and_then_the_newest_others_with_their_scores():
    gate = EmbeddedGate()
    verdicts = read(gate.send(visit(range(8))))
    (result,) = read(gate.send([Command(USER, "show", references=5)]), topics.RESULTS)
    references, chosen = result["user"]["references"], triplet(shown(gate)["triplet"])
    others = [name for name in reversed(ids(verdicts)) if name not in chosen]
    assert ids(references) == chosen + others[:2]
    scores = {verdict["signature_id"]: verdict["score"] for verdict in verdicts}
    assert [one["score"] for one in references] == [scores[name] for name in ids(references)]


@pytest.mark.parametrize("remedy", ["reset", "confirm"])
def test_a_customer_is_healthy_again_once_staff_have_acted(gate, remedy):
    assert (shown(gate)["status"], shown(gate)["advice"]) == ("healthy", None)
    gate.send(visit(range(6, 12), signer=2))
    user = shown(gate)
    assert user["status"] in ("drifted", "struggling")
    assert user["advice"]
    if remedy == "reset":
        gate.send([Command(USER, "reset"), *visit(range(12, 15), signer=2)])
    else:
        gate.send([Command(USER, "confirm", name) for name in user["confirmable"]])
    assert (shown(gate)["status"], shown(gate)["advice"]) == ("healthy", None)


def test_a_customer_whose_tries_all_fail_is_not_called_healthy(gate):
    gate.send(visit(range(6, 10), ink=DOT))
    assert shown(gate)["status"] == "struggling"
    gate.send(visit(range(10, 13)))
    assert (shown(gate)["status"], shown(gate)["advice"]) == ("healthy", None)
