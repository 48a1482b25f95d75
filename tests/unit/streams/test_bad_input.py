import base64

import orjson
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from inkgate_core.synthetic import SyntheticSigner
from inkgate_schemas import limits, topics
from inkgate_schemas.codec import encode
from inkgate_schemas.events import Command, EnrolReady, PenSamples, Reference
from inkgate_schemas.ink import Ink
from inkgate_streams.embedded import EmbeddedGate
from inkgate_streams.stages.stored_ink import encode_with_ink
from tests.tills import START, read, record, signed

VALID = {"user_id": "u", "signature_id": "s", "device_id": "d", "seq": 0, "last": True}
VALID |= {"t": [0, 10], "x": [1, 2], "y": [1, 2], "stroke": [0, 0]}


def changed(**fields):
    return orjson.dumps({k: v for k, v in (VALID | fields).items() if v is not ...})


MALFORMED = {
    "broken JSON": (b'{"user_id": ', "truncated"),
    "no object": (b"[1]", "Expected `object`"),
    "a tombstone": (None, "no value"),
    "not UTF-8": (changed().replace(b'"u"', b'"\xff"'), "UTF-8"),
    "half a surrogate pair": (changed().replace(b'"u"', b'"\\ud800x"'), "surrogate"),
    "deep nesting": (b'{"extra":' + b"[" * 200_000, "nested"),
    "NaN": (changed().replace(b"[1,2]", b"[NaN,2]", 1), "malformed"),
    "infinite": (changed().replace(b"[1,2]", b"[1e999,2]", 1), "$.x[0]"),
    "huge float": (changed(y=[1e300, 1]), "$.y[0]"),
    "huge integer": (changed().replace(b"[0,10]", b"[0,1" + b"0" * 40 + b"]"), "$.t[1]"),
    "text for a number": (changed(x=["1", 2]), "$.x[0]"),
    "true for a number": (changed(x=[True, 2]), "$.x[0]"),
    "ragged": (changed(pressure=[1]), "`pressure`"),
    "no y": (changed(y=...), "`y`"),
    "no user": (changed(user_id=...), "`user_id`"),
    "empty id": (changed(user_id=""), "$.user_id"),
    "long id": (changed(device_id="d" * (limits.MAX_ID_LENGTH + 1)), "$.device_id"),
    "negative seq": (changed(seq=-1), "$.seq"),
    "unknown axis": (changed(y_axis="left" * 10_000), "$.y_axis"),
    "no time zone": (changed(captured_at="2026-01-01T10:00:00"), "$.captured_at"),
    "zero units": (changed(units_per_mm=0), "$.units_per_mm"),
    "too many samples": (changed(x=[0] * (limits.MAX_SAMPLES + 1)), "$.x"),
}


@pytest.mark.parametrize(("value", "cause"), MALFORMED.values(), ids=MALFORMED)
def test_a_malformed_event_gets_one_dead_letter_and_disturbs_nothing(value, cause):
    good = [record(event) for event in signed(0, by="sample")]
    gate = EmbeddedGate()
    outputs = gate.feed([*good[:9], record(value, offset=7), *good[9:]]) + gate.finish()
    (letter,) = read(outputs, topics.DEAD_LETTER)
    assert cause in letter["reason"]
    assert len(letter["reason"]) < 300
    assert letter["source"] == {"topic": "inkgate.pen-samples", "partition": 0, "offset": 7}
    assert (letter["original"] and base64.b64decode(letter["original"])) == value
    assert outputs[1:] == EmbeddedGate().feed(good)


def test_an_oversized_event_is_refused_unread():
    outputs = EmbeddedGate().feed([record(changed(extra="x" * limits.MAX_EVENT_BYTES))])
    assert "over the limit" in read(outputs, topics.DEAD_LETTER)[0]["reason"]


def test_a_command_without_its_signature_is_a_dead_letter():
    command = replace(record(Command("u", "erase")), value=b'{"user_id":"u","command":"revoke"}')
    (letter,) = read(EmbeddedGate().feed([command]), topics.DEAD_LETTER)
    assert "`signature_id`" in letter["reason"]


def test_unknown_fields_are_ignored():
    extra = changed(colour={"red": [1]})
    assert EmbeddedGate().feed([record(extra)]) == EmbeddedGate().feed([record(changed())])


@pytest.mark.parametrize("after_the_verdict", [False, True])
@pytest.mark.parametrize("fault", ["other content", "beyond last"])
def test_a_conflicting_event_is_a_dead_letter_and_changes_no_verdict(fault, after_the_verdict):
    first, *rest = signed(0, by="sample")
    bad = replace(rest[0], x=[0]) if fault == "other content" else replace(rest[0], seq=9999)
    outputs = EmbeddedGate().send([*rest, first, bad] if after_the_verdict else [*rest, bad, first])
    (letter,) = read(outputs, topics.DEAD_LETTER)
    assert (letter["code"], "`seq`" in letter["reason"]) == ("conflict", True)
    assert read(outputs) == read(EmbeddedGate().send([first, *rest]))


def test_a_last_event_cannot_come_before_one_that_has_arrived():
    events = signed(0, by="sample")
    outputs = EmbeddedGate().send([events[5], replace(events[2], last=True), *events])
    assert [letter["code"] for letter in read(outputs, topics.DEAD_LETTER)] == ["conflict"]
    assert read(outputs) == read(EmbeddedGate().send(events))


def test_a_repeat_may_be_spelled_differently():
    respelled = orjson.dumps(dict(reversed(VALID.items())), option=orjson.OPT_INDENT_2)
    outputs = EmbeddedGate().feed([record(changed()), record(respelled)])
    assert read(outputs, topics.DEAD_LETTER) == []


def line(samples, step_ms):
    numbers = list(range(samples))
    strokes = [n // 1000 for n in numbers]
    return Ink(t=[n * step_ms for n in numbers], x=numbers, y=numbers, stroke=strokes)


def test_too_many_samples_get_their_verdict_without_waiting_for_the_end():
    gate = EmbeddedGate()
    events = signed(0, ink=line(limits.MAX_SAMPLES + 5000, 1))
    assert [verdict["reasons"] for verdict in read(gate.send(events[:-2]))] == [["too_long"]]
    assert gate.send(events[-2:]) + gate.finish() == []


def test_too_long_a_duration_is_asked_for_again():
    outputs = EmbeddedGate().send(signed(0, ink=line(100, limits.MAX_DURATION_MS / 50)))
    assert [verdict["reasons"] for verdict in read(outputs)] == [["too_long"]]


def opening(user, number, till="d"):
    return PenSamples(user_id=user, signature_id=f"open-{number}", device_id=till, seq=0)


def test_one_user_cannot_fill_a_partition_with_open_signatures():
    flood = [opening("flood", n) for n in range(limits.MAX_OPEN_PER_USER + 3)]
    outputs = EmbeddedGate().send(flood + signed(0))
    assert [letter["code"] for letter in read(outputs, topics.DEAD_LETTER)] == ["limit"] * 3
    assert [verdict["decision"] for verdict in read(outputs)] == ["accept"]


def test_a_full_partition_refuses_to_open_more_but_finishes_what_is_open():
    *begun, last = signed(0, by="sample")
    crowd = [opening(f"u{n}", 0) for n in range(limits.MAX_OPEN_PER_PARTITION)]
    outputs = EmbeddedGate().send([*begun, *crowd, last])
    assert [letter["code"] for letter in read(outputs, topics.DEAD_LETTER)] == ["limit"]
    assert [verdict["decision"] for verdict in read(outputs)] == ["accept"]


def test_a_till_that_fills_a_partition_or_a_user_harms_no_other_till():
    crowd = [opening("user-1", n) for n in range(limits.MAX_OPEN_PER_USER)]
    crowd += [opening(f"u{n}", 0) for n in range(limits.MAX_OPEN_PER_PARTITION)]
    gate = EmbeddedGate()
    assert len(read(gate.send(crowd), topics.DEAD_LETTER)) == limits.MAX_OPEN_PER_USER
    outputs = gate.send(signed(0, by="sample"))
    assert read(outputs, topics.DEAD_LETTER) == []
    assert [(v["device_id"], v["admitted"]) for v in read(outputs)] == [
        ("d", False),
        ("till-1", True),
    ]


def test_a_till_that_holds_too_much_ink_in_small_signatures_harms_no_other_till(monkeypatch):
    monkeypatch.setattr(limits, "MAX_OPEN_BYTES_PER_PARTITION", 200_000)
    *begun, last = signed(0, by="sample")
    small = replace(signed(0, ink=line(100, 1), by="signature")[0], last=False, device_id="flood")
    flood = [replace(small, user_id=f"u{n}") for n in range(1000)]
    *given_up, own = read(EmbeddedGate().send([*begun, *flood, last]))
    assert ({verdict["device_id"] for verdict in given_up}, own["admitted"]) == ({"flood"}, True)


def test_json_in_a_schema_registrys_frame_is_read():
    events = [*signed(0), Command("user-1", "erase")]
    framed = [replace(record(e), value=b"\0\0\0\1\7" + encode(e)) for e in events]
    assert EmbeddedGate().feed(framed) == EmbeddedGate().feed(map(record, events))


def test_under_a_limit_of_a_megabyte_every_record_and_row_fits_and_everyone_is_answered():
    limit, signer = 1_000_000, SyntheticSigner(1, length=30, sample_rate_hz=600)
    gate = EmbeddedGate(max_record_bytes=limit)
    outputs = gate.feed([record(b"x" * 999_000)])
    for take in range(3):
        ink = signer.sign(1, take)
        ink.t, ink.x, ink.y = ([v + 1 / 3 for v in column] for column in (ink.t, ink.x, ink.y))
        (whole,) = signed(take, "large", ink=ink, by="signature")
        outputs += gate.send([replace(whole, last=False)])
        assert max(map(len, gate.store.rows.values())) < limit / 2
        ending = replace(opening("large", 0), signature_id=f"s{take}", seq=1, last=True)
        outputs += gate.send([ending, *signed(take)])
    assert max(len(sent.value) for sent in outputs) < limit
    large = [verdict for verdict in read(outputs) if verdict["user_id"] == "large"]
    assert [(v["decision"], v["admitted"], v["held"]) for v in large] == [
        ("accept", False, False)
    ] * 3
    assert [ready["user_id"] for ready in read(outputs, topics.ENROL_READY)] == ["user-1"]


def test_a_partition_with_too_much_open_ink_gives_up_its_largest_signature(monkeypatch):
    monkeypatch.setattr(limits, "MAX_OPEN_BYTES_PER_PARTITION", 100_000)
    *begun, last = signed(0, by="sample")
    flood = signed(0, "flood", ink=line(20_000, 1))[:-1]
    outputs = EmbeddedGate().send([*begun[:50], *flood, *begun[50:], last])
    assert [(v["user_id"], v["reasons"]) for v in read(outputs)] == [
        ("flood", ["too_long"]),
        ("user-1", []),
    ]


def test_the_largest_legal_triplet_fits_in_a_record():
    column = [-0.000012345678901234567] * limits.MAX_SAMPLES
    assert len(encode(column[0])) >= len(encode(-1.2345678901234567e-300))
    longest_id = "\x01" * limits.MAX_ID_LENGTH
    columns = dict.fromkeys(("t", "x", "y", "stroke", "pressure"), column)
    reference = Reference(
        **columns, signature_id=longest_id, device_id=longest_id, captured_at=START
    )
    ready = EnrolReady(
        event_id="0" * 32,
        user_id=longest_id,
        version=1,
        cov=1,
        strategy="",
        signatures=[reference] * 3,
    )
    assert len(encode_with_ink(ready)) < limits.MAX_RECORD_BYTES - 2**16


JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63) | st.floats() | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=2)
    ),
    max_leaves=5,
)
NUMBER = st.integers(-(10**15), 10**15) | st.floats(-1e15, 1e15) | st.integers(0, 300)
COLUMNS = st.integers(0, 40).flatmap(
    lambda n: st.fixed_dictionaries(
        dict.fromkeys(
            ("t", "x", "y", "stroke", "pressure"), st.lists(NUMBER, min_size=n, max_size=n)
        )
    )
)
FIELDS = st.dictionaries(st.sampled_from(PenSamples.__struct_fields__), JSON, max_size=2)
SPLICED = st.builds(
    lambda at, junk: changed()[:at] + junk + changed()[at + 1 :],
    st.integers(0, len(changed())),
    st.binary(max_size=3),
)


@settings(max_examples=400)
@given(st.binary() | SPLICED | (FIELDS | COLUMNS).map(lambda fields: changed(**fields)))
def test_any_record_gets_exactly_one_dead_letter_or_verdict(value):
    gate = EmbeddedGate()
    outputs = gate.feed([record(value)]) + gate.finish()
    letters = read(outputs, topics.DEAD_LETTER)
    assert len(letters) + len(read(outputs)) == 1
    assert all(letter["code"] == "malformed" for letter in letters)
