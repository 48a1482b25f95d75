import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from inkgate_core.policy import Policy
from inkgate_core.profile import Profile, describe
from inkgate_core.quality.admission import remeasure
from inkgate_core.synthetic import FAULTS
from inkgate_schemas.events import Decision
from inkgate_schemas.reasons import Note, Reason
from tests.unit.quality.signing import (
    DAY,
    DOT,
    HOUR,
    MINUTE,
    Till,
    moved,
    only,
    points_of,
    signature,
    stranger,
)

ACCEPT, REACQUIRE, REFER = Decision.ACCEPT, Decision.REACQUIRE, Decision.REFER


def copy_of(ink, scale=1.0):
    shifted = FAULTS["shifted_copy"](ink, np.random.default_rng(0))
    return moved(shifted, (scale * points_of(shifted)).round())


def cut_short(ink):
    return only(ink, range(len(ink.x) * 2 // 5))


def test_a_first_signature_is_scored_without_consistency_and_taken_on_trust():
    verdict = Till().send("first", signature())
    assert (verdict.decision, verdict.admitted, verdict.reasons) == (ACCEPT, True, [])
    assert verdict.components["consistency"] is None
    assert verdict.bin >= 3


def test_a_third_request_in_a_row_is_a_referral_until_one_is_accepted():
    till = Till()
    verdicts = [till.send(str(n), ink) for n, ink in enumerate([DOT] * 4 + [signature(), DOT])]
    assert [j.decision for j in verdicts] == [*[REACQUIRE] * 2, REFER, REFER, ACCEPT, REACQUIRE]
    assert [j.attempt for j in verdicts] == [1, 2, 3, 4, 5, 1]


@pytest.mark.parametrize(
    ("earlier", "third", "decision"),
    [
        ({}, {"at": 10 * MINUTE}, REFER),
        ({}, {"at": 10 * MINUTE + 1}, REACQUIRE),
        ({"at": DAY}, {"at": 0}, REACQUIRE),
        ({"session": "a"}, {"session": "a", "at": DAY}, REFER),
        ({"session": "a"}, {"session": "b"}, REACQUIRE),
    ],
)
def test_requests_are_counted_within_one_session(earlier, third, decision):
    till = Till()
    till.send("1", DOT, **earlier)
    till.send("2", DOT, **earlier)
    assert till.send("3", DOT, **third).decision is decision


def test_attempts_are_counted_for_each_till():
    till = Till()
    tries = [till.send(str(n), DOT, session="ab"[n % 2], device_id="AB"[n % 2]) for n in range(6)]
    assert [one.attempt for one in tries] == [1, 1, 2, 2, 3, 3]
    assert till.send("elsewhere", DOT, device_id="C").decision is REACQUIRE


def test_the_fifth_signature_in_a_row_that_is_held_says_that_the_hand_has_drifted():
    till = Till(6)
    notes = [till.send(f"new{n}", stranger(n), at=n * DAY).notes for n in range(6)]
    assert [Note.DRIFTED in own for own in notes] == [False] * 4 + [True] * 2
    assert till.history.is_drifted
    till.confirm(till.history.confirmable()[-1])
    assert not till.history.is_drifted


@pytest.mark.parametrize("fault", [Reason.UNFINISHED, Reason.EMPTY])
def test_an_unfinished_or_empty_signature_has_no_score_and_is_no_attempt(fault):
    till = Till()
    verdicts = [till.send(str(n), None, fault=fault) for n in range(3)]
    assert [(j.decision, j.attempt) for j in verdicts] == [(REACQUIRE, 1)] * 3
    assert (verdicts[0].score, verdicts[0].bin, verdicts[0].utility) == (None, None, None)


def test_an_abandoned_signature_changes_nothing():
    till = Till(3)
    till.send("1", DOT)
    till.send("2", DOT)
    before = msgspec.msgpack.encode(till.history)
    verdict = till.send("cleared", None, fault=Reason.ABANDONED, at=DAY)
    assert (verdict.decision, verdict.reasons) == (REACQUIRE, [Reason.ABANDONED])
    assert msgspec.msgpack.encode(till.history) == before


def test_shadow_mode_accepts_everything_and_changes_nothing_else():
    live, shadow = Till(4), Till(4, shadow=True)
    for n, ink in enumerate([DOT, stranger(), DOT, signature(5)]):
        real, shadowed = live.send(str(n), ink), shadow.send(str(n), ink)
        assert real.shadow_decision is None
        assert shadowed == replace(real, decision=ACCEPT, shadow_decision=real.decision)
    assert shadow.history == live.history


def test_the_threshold_is_the_lowest_score_accepted_but_excuses_no_fault():
    score = Till().send("s", signature()).score
    assert Till(threshold=score).send("s", signature()).decision is ACCEPT
    assert Till(threshold=score + 1).send("s", signature()).decision is REACQUIRE
    assert Till(threshold=1).send("s", DOT).decision is REACQUIRE


@pytest.mark.parametrize("ink", [stranger(), cut_short(signature(9))], ids=["stranger", "cut"])
def test_a_mismatch_with_the_pool_is_refused_for_a_reason_that_does_not_say_so(ink):
    verdict = Till(6).send("odd", ink, at=DAY)
    assert (verdict.decision, verdict.reasons) == (REACQUIRE, [Reason.LOW_QUALITY])
    assert (verdict.admitted, verdict.held) == (False, True)


def knocked(ink):
    """A knock of half the signature's width, too soft to be a capture fault."""
    points, stroke = points_of(ink), np.array(ink.stroke)
    longest = np.flatnonzero(stroke == np.bincount(stroke).argmax())
    swell = np.exp(-(((np.arange(len(points)) - np.median(longest)) / 6) ** 2))
    return moved(ink, points + 0.5j * np.ptp(ink.x) * swell)


def test_a_soft_knock_passes_alone_but_not_beside_the_pool():
    assert Till().send("knocked", knocked(signature(7))).decision is ACCEPT
    assert Till(6).send("knocked", knocked(signature(7))).reasons == [Reason.LOW_QUALITY]


def test_a_movement_that_recurs_is_a_habit():
    till = Till(6)
    assert till.send("knocked", knocked(signature(7))).held
    assert till.send("again", knocked(signature(8))).notes == [Note.REPEATED]


def test_admission_is_stricter_than_acceptance():
    till = Till(6, threshold=1)
    verdict = till.send("other", stranger())
    assert (verdict.decision, verdict.admitted, verdict.held) == (ACCEPT, False, True)


def test_persistence_alone_never_takes_a_pool_over():
    till = Till(4, threshold=1)
    for take in range(30):
        till.send(f"forged{take}", stranger(take), at=take * DAY)
    assert till.pool == [f"good{take}" for take in range(4)]


@pytest.mark.parametrize("poor", [[stranger()], [stranger(), cut_short(signature(9))]])
def test_poor_first_signatures_do_not_lock_their_owner_out(poor):
    till = Till()
    for n, ink in enumerate(poor):
        assert till.send(f"poor{n}", ink).admitted
    assert all(till.send(f"good{take}", signature(take)).admitted for take in range(3))
    assert till.enrolment.triplet == ("good0", "good1", "good2")
    assert till.send("good3", signature(3)).admitted
    assert not till.send("other", signature(signer=3)).admitted


def test_one_confirm_lets_a_changed_signature_take_over():
    till = Till(8)
    assert not till.send("new0", stranger(0), at=DAY).admitted
    assert till.confirm("new0") == ["new0"]
    assert all(till.send(f"new{take}", stranger(take), at=DAY).admitted for take in (1, 2))
    assert till.enrolment.triplet == ("new0", "new1", "new2")


def test_only_a_held_signature_can_be_confirmed_and_only_once():
    till = Till(4)
    till.send("held", stranger())
    till.send("dot", DOT)
    names = ["good0", "dot", "unknown", "held", "held"]
    assert [till.confirm(name) for name in names] == [[], [], [], ["held"], []]


@pytest.mark.parametrize(("waited", "admitted"), [(2 * HOUR - 1, ["held"]), (2 * HOUR, [])])
def test_a_held_signature_expires_by_the_brokers_clock(waited, admitted):
    till = Till(4, hold_hours=2)
    till.send("held", stranger(), received=DAY)
    assert till.confirm("held", received=DAY + waited) == admitted


@pytest.mark.parametrize("limit", [0, 2])
def test_only_the_newest_held_signatures_are_kept(limit):
    till = Till(4, max_held=limit)
    assert [till.send(str(n), stranger(n)).held for n in range(4)] == [limit > 0] * 4
    assert till.history.kept()[4:] == ["2", "3"][:limit]


@pytest.mark.parametrize("good", [1, 6, 30])
@pytest.mark.parametrize("scale", [1, 0.25, 1.7])
def test_a_copy_is_referred_and_never_admitted_even_after_its_original_has_left(good, scale):
    till = Till(good)
    verdict = till.send("copy", copy_of(signature(0), scale), at=DAY)
    assert (verdict.decision, verdict.notes, verdict.score) == (REFER, [Note.COPY], 1)
    assert (verdict.admitted, verdict.held, till.confirm("copy")) == (False, False, [])


def test_a_copy_of_a_held_or_revoked_signature_is_never_admitted():
    till = Till(4)
    till.send("held", stranger())
    till.revoke("good1")
    for name, ink in (("a", stranger()), ("b", signature(1))):
        assert not till.send(name, copy_of(ink)).admitted
        assert till.confirm(name) == []


def test_a_copy_with_its_end_trimmed_is_caught_by_its_distance():
    trimmed = only(signature(0), range(len(signature(0).x) - 4))
    assert not Till(4).send("copy", trimmed).admitted


@pytest.mark.parametrize("wild", [0, 253_402_300_799_000])
def test_a_wild_clock_expires_and_freezes_nothing(wild):
    till, now = Till(), 20_000 * DAY
    for take in range(4):
        till.send(f"good{take}", signature(take), at=now)
    till.send("held", stranger(), at=now)
    till.send("wild", signature(4), at=wild)
    assert till.history.kept() == ["good0", "good1", "good2", "good3", "wild", "held"]
    for take in range(5, 20):
        till.send(f"good{take}", signature(take), at=now + take * DAY)
    assert "wild" not in till.pool + till.enrolment.kept()


def test_someone_who_signs_once_a_visit_is_scored_as_if_in_one_sitting():
    sitting, visiting = Till(2), Till()
    for take in range(2):
        visiting.send(f"good{take}", signature(take), at=take * DAY)
    for take in range(2, 16):
        once = visiting.send(str(take), signature(take), at=take * DAY)
        assert once.utility == sitting.send(str(take), signature(take)).utility
    assert visiting.enrolment.triplet == sitting.enrolment.triplet


def test_a_smaller_pool_size_takes_effect_on_stored_state():
    till = Till(12)
    till.policy = Policy(pool_size=3)
    assert till.send("next", signature(12)).admitted
    assert till.pool == ["good10", "good11", "next"]
    assert len(till.enrolment.kept()) == 5


def test_remeasuring_drops_a_signature_that_a_new_release_finds_faulty():
    till, expected = Till(5), Till(5)
    till.profiles["good2"] = Profile(Reason.TOO_SIMPLE)
    remeasure(till.history, till.enrolment, till.profiles, till.policy)
    expected.revoke("good2")
    assert (till.pool, till.history.pairs) == (expected.pool, expected.history.pairs)
    assert "good2" not in till.enrolment.kept()


def test_a_reused_id_cannot_enter_the_pool_twice():
    assert not Till(4).send("good0", signature(7)).admitted


actions = st.tuples(
    st.sampled_from(["own", "other", "dot", "confirm", "revoke"]), st.integers(0, 15)
)


@given(st.lists(actions, max_size=30), st.sampled_from([3, 5, 12]))
def test_stored_state_stays_bounded_and_its_distances_true(script, pool_size):
    till = Till(pool_size=pool_size, max_held=2)
    for step, (action, n) in enumerate(script):
        if action in ("confirm", "revoke"):
            getattr(till, action)(str(n))
        else:
            till.send(str(step), {"own": signature(n), "other": stranger(n), "dot": DOT}[action])
        for name in ("history", "enrolment"):
            state = getattr(till, name)
            stored = msgspec.msgpack.encode(state)
            setattr(till, name, msgspec.msgpack.decode(stored, type=type(state)))
    assert len(till.pool) <= pool_size
    assert len(till.history.held) <= 2
    assert set(till.enrolment.triplet or ()) <= set(till.enrolment.kept())
    fresh = replace(till.history, pairs=b"")
    remeasure(fresh, till.enrolment, till.profiles, till.policy)
    assert fresh.pairs == till.history.pairs


def test_a_profile_survives_storage():
    profile = describe(signature())
    assert msgspec.msgpack.decode(msgspec.msgpack.encode(profile), type=Profile) == profile
