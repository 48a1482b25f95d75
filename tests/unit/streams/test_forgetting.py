import pytest

from inkgate_core.policy import Policy
from inkgate_core.synthetic import SyntheticSigner
from inkgate_schemas import topics
from inkgate_schemas.events import Command
from inkgate_schemas.topics import DAY_MS
from inkgate_streams.embedded import EmbeddedGate
from inkgate_streams.settings import Lifetimes
from inkgate_streams.stages import keys
from inkgate_streams.stages.assembler.receipts import decode_receipt
from inkgate_streams.stages.keys import digest, user_key
from inkgate_streams.stages.record import Row, read_row
from inkgate_streams.stages.timers import MEMORY_MS, RECEIPT_LIFETIME_MS
from tests.tills import DOT, read, signed, triplet, visit

USER = "user-1"
STRANGER = SyntheticSigner(99).sign(1, 1)


POOL = (keys.DRAFT, keys.INK)


def rows(gate, kinds=(b"",), user=USER):
    prefixes = tuple(user_key(user) + kind for kind in kinds)
    return {key: row for key, row in gate.store.rows.items() if key.startswith(prefixes)}


def versions(outputs):
    ready = [sent for sent in outputs if sent.topic is topics.ENROL_READY]
    return [int(dict(sent.headers)[topics.VERSION_HEADER]) for sent in ready]


@pytest.fixture
def gate():
    """A gate with an enrolled user, whose signature `s8` is held."""
    gate = EmbeddedGate()
    gate.send(visit(range(8)))
    assert read(gate.send(signed(8, ink=STRANGER)))[0]["held"]
    return gate


def record_of(gate):
    return read_row(gate.store.get(user_key(USER) + keys.RECORD))[0]


def is_enrolment_candidate(gate, signature_id):
    return signature_id in record_of(gate).enrolment.ids


@pytest.mark.parametrize("later", [0, 5, 6, 7, 20, 31, 32])
def test_a_copy_is_known_for_32_signatures_and_an_erasure_drops_all_sketches(later):
    gate = EmbeddedGate(Policy(max_held=1))
    gate.send(visit(range(10)) + signed(10, ink=STRANGER))
    for take in range(11, 11 + later):
        gate.send(signed(take, signer=100 + take))
    (verdict,) = read(gate.send(signed(99, ink=STRANGER)))
    assert ("copy" in verdict["notes"]) == (later < 32)
    assert record_of(gate).history.sketches
    gate.send([Command(USER, "erase")])
    assert record_of(gate).history == Row().history
    assert not rows(gate, POOL)


def test_a_confirmed_signature_reaches_enrolment(gate):
    assert not is_enrolment_candidate(gate, "s8")
    gate.send([Command(USER, "confirm", "s8")], DAY_MS - 1)
    assert is_enrolment_candidate(gate, "s8")


def test_a_held_signature_lasts_as_long_as_the_record(gate):
    gate.advance(399 * DAY_MS)
    gate.send([Command(USER, "confirm", "s8")])
    assert is_enrolment_candidate(gate, "s8")


def test_a_limit_on_holds_applies_to_a_user_who_never_returns(gate):
    gate = EmbeddedGate(Policy(hold_hours=720), store=gate.store)
    gate.advance(29 * DAY_MS)
    assert any(digest("s8") in key for key in rows(gate, POOL))
    gate.advance(30 * DAY_MS)
    assert not any(digest("s8") in key for key in rows(gate, POOL))
    gate.send([Command(USER, "confirm", "s8")], 30 * DAY_MS)
    assert not is_enrolment_candidate(gate, "s8")


def test_revoking_chooses_again_and_withdraws_when_too_few_are_left():
    gate = EmbeddedGate()
    ready = read(gate.send(visit(range(4))), topics.ENROL_READY)[-1]
    revoked = triplet(ready)[0]
    (again,) = read(gate.send([Command(USER, "revoke", revoked)]), topics.ENROL_READY)
    assert set(triplet(again)) == {"s0", "s1", "s2", "s3"} - {revoked}
    outputs = gate.send([Command(USER, "revoke", triplet(again)[0])])
    assert read(outputs, topics.ENROL_READY) == [None]
    assert versions(outputs) == [ready["version"] + 2]


@pytest.mark.parametrize("name", ["confirm", "revoke"])
def test_a_command_for_nobody_leaves_nothing(name):
    gate = EmbeddedGate()
    assert [sent.topic for sent in gate.send([Command(USER, name, "s1")])] == [topics.RESULTS]
    assert not rows(gate)


def test_erasing_leaves_no_id_no_ink_and_one_checksum_at_most(gate):
    gate.send(signed(9, by="sample")[:20] + visit(range(3), "other", signer=2))
    others = rows(gate, POOL, "other")
    outputs = gate.send([Command(USER, "erase")])
    assert read(outputs, topics.ENROL_READY) == [None]
    assert [verdict["reasons"] for verdict in read(outputs)] == [["abandoned"]]

    assert rows(gate, POOL) == {}
    assert rows(gate, POOL, "other") == others
    assert not any(USER.encode() in key + row for key, row in gate.store.rows.items())
    receipts = rows(gate, [keys.RECEIPT]).values()
    assert [len(decode_receipt(receipt).checksums) for receipt in receipts] == [4] * 10

    gate.advance(RECEIPT_LIFETIME_MS)
    assert [*rows(gate)] == [user_key(USER) + keys.RECORD]
    # The row's tombstone has its key, and must also be gone by the receipt's `gone_by`.
    assert MEMORY_MS + topics.COMPACTION_LAG_MS + topics.TOMBSTONE_RETENTION_MS < (
        topics.ALL_GONE_WITHIN_MS
    )
    gate.advance(MEMORY_MS)
    assert not any(digest(USER) in key for key in gate.store.rows)


@pytest.mark.parametrize("rubbish", [b"\xc1", b"", b"\x93\xa1\xff\x01\x02"])
def test_erasing_works_although_none_of_the_users_rows_can_be_decoded(gate, rubbish):
    before = versions(gate.send([*signed(9, by="sample")[:20], Command(USER, "revoke", "s0")]))
    gate.store.apply({key: rubbish for key in gate.store.rows if digest(USER) in key})
    gate = EmbeddedGate(store=gate.store)
    outputs = gate.send([Command(USER, "erase")])
    assert [sent.topic for sent in outputs] == [topics.ENROL_READY, topics.RESULTS]
    assert (outputs[0].value, read(outputs, topics.RESULTS)[0]["outcome"]) == (None, "applied")
    assert versions(outputs)[0] > max([9, *before])
    assert rows(gate, POOL) == {}
    gate.advance(MEMORY_MS)
    assert not any(digest(USER) in key for key in gate.store.rows)


def test_an_erased_user_stays_erased_and_can_enrol_afresh_with_higher_versions():
    gate = EmbeddedGate()
    before = gate.send([*visit(range(8)), Command(USER, "erase")])
    assert gate.send(visit(range(8))) == []
    gate.advance(30 * DAY_MS)
    after = gate.send(visit(range(10, 13), signer=5), 30 * DAY_MS)
    assert triplet(read(after, topics.ENROL_READY)[0]) == ["s10", "s11", "s12"]
    assert versions(before + after) == list(range(1, len(versions(before + after)) + 1))


def test_an_id_used_again_after_an_erasure_gets_a_dead_letter(gate):
    gate.send([Command(USER, "erase")])
    (refusal,) = gate.send(signed(0, ink=STRANGER, by="sample"))
    assert read([refusal], topics.DEAD_LETTER)[0]["code"] == "conflict"


def test_a_day_after_an_erasure_a_record_closes_the_log_for_compaction(gate):
    gate.send([Command(USER, "erase")])
    assert gate.advance(topics.COMPACTION_LAG_MS - 1) == []
    (closing,) = gate.advance(topics.COMPACTION_LAG_MS)
    assert (closing.topic, closing.key, closing.value) == (topics.ENROL_READY, b"", None)
    assert gate.advance(100 * DAY_MS) == []


def test_only_users_unseen_for_the_set_time_expire():
    gate = EmbeddedGate(lifetimes=Lifetimes(expiry_days=30))
    gate.send(visit(range(3)) + visit(range(3), "regular", signer=2))
    gate.send(signed(3, "regular", signer=2), 20 * DAY_MS)
    assert gate.advance(30 * DAY_MS - 1) == []
    assert [(sent.key, sent.value) for sent in gate.advance(30 * DAY_MS)] == [(b"user-1", None)]
    assert rows(gate, POOL) == {}
    assert rows(gate, POOL, "regular")


def test_a_lowered_period_applies_to_idle_users_and_a_raised_one_too():
    gate = EmbeddedGate(lifetimes=Lifetimes(expiry_days=50))
    gate.send(visit(range(3)))
    gate = EmbeddedGate(store=gate.store)
    assert gate.advance(60 * DAY_MS) == []
    gate = EmbeddedGate(lifetimes=Lifetimes(expiry_days=30), store=gate.store)
    assert [(sent.key, sent.value) for sent in gate.advance(60 * DAY_MS)] == [(b"user-1", None)]


def test_more_timers_and_receipts_than_one_batch_takes_are_all_served():
    gate = EmbeddedGate(lifetimes=Lifetimes(expiry_days=10))
    gate.send(
        visit(range(1500), ink=DOT) + [e for n in range(1500) for e in signed(0, f"u{n}", ink=DOT)]
    )
    assert len(read(gate.advance(10 * DAY_MS), topics.ENROL_READY)) == 1501
    gate.advance(10 * DAY_MS + MEMORY_MS)
    assert set(gate.store.rows) == {keys.CLOCK}


def test_a_users_rows_are_bounded_however_much_they_sign():
    policy = Policy(pool_size=5, max_held=2)
    gate = EmbeddedGate(policy)
    gate.send(visit(range(30)) + visit(range(30, 40), signer=7))
    assert len(record_of(gate).history.kept()) == 5 + 2
    assert 5 + 2 <= len(rows(gate, [keys.INK])) <= 5 + 2 + 5


def test_an_id_that_is_still_pooled_cannot_be_used_again_once_its_receipt_has_gone():
    gate = EmbeddedGate()
    gate.send(visit(range(3)))
    gate.advance(RECEIPT_LIFETIME_MS)
    assert gate.send(signed(0), RECEIPT_LIFETIME_MS) == []
    (refusal,) = gate.send(signed(1, ink=STRANGER), RECEIPT_LIFETIME_MS)
    assert "`signature_id`" in read([refusal], topics.DEAD_LETTER)[0]["reason"]
