"""Ink without time is accepted by its form, and form alone never changes an enrolment."""

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from inkgate_core.description.checks import CHECKS
from inkgate_core.profile import describe
from inkgate_core.quality.admission import remeasure
from inkgate_core.quality.gate import Arrival
from inkgate_core.quality.importing import import_signature
from inkgate_core.synthetic import FAULTS, JUNK, SyntheticSigner
from inkgate_core.synthetic.harmless import at_rate, in_pixels, pixel_of
from inkgate_core.synthetic.terminals import TERMINALS, without_time
from inkgate_schemas.events import Decision
from inkgate_schemas.ink import Ink
from inkgate_schemas.reasons import Note, Reason
from tests.unit.quality.signing import DAY, Till, signature, stranger

PIXEL = pixel_of(signature())


def untimed(take, kind="corners_only"):
    return TERMINALS[kind](signature(take), PIXEL)


def at_a_terminal(count, kind="corners_only", **settings):
    till = Till(**settings)
    for take in range(count):
        till.send(f"u{take}", untimed(take, kind))
    return till


@pytest.mark.parametrize("kind", TERMINALS)
def test_untimed_signatures_enrol_and_later_ones_are_accepted_but_held(kind):
    till = Till()
    verdicts = [till.send(f"u{take}", untimed(take, kind), at=take * DAY) for take in range(12)]
    assert all(one.decision is Decision.ACCEPT and one.notes == [Note.UNTIMED] for one in verdicts)
    assert [(one.admitted, one.held) for one in verdicts] == [(True, False)] * 3 + [
        (False, True)
    ] * 9
    assert (till.enrolment.triplet, till.enrolment.notes()) == (("u0", "u1", "u2"), [Note.UNTIMED])
    assert np.isfinite(till.enrolment.cov)
    assert not till.history.is_drifted


@pytest.mark.parametrize("kind", TERMINALS)
def test_junk_and_another_name_are_refused_without_time(kind):
    rng, terminal = np.random.default_rng(0), TERMINALS[kind]
    for draw in JUNK.values():
        verdict = Till().send("junk", terminal(draw(signature(), rng), PIXEL))
        assert verdict.reasons == [Reason.TOO_SIMPLE]
    for ink in (FAULTS["cut_short"](signature(7), rng), stranger()):
        assert at_a_terminal(6, kind).send("odd", terminal(ink, PIXEL)).reasons


def test_a_cross_of_four_points_is_a_mark_and_no_dot():
    cross = Ink(x=[0, 91, 88, 3], y=[0, 80, 2, 84], stroke=[0, 0, 1, 1])
    assert describe(cross).is_simple


def test_checks_that_need_time_are_not_assessed():
    assert [one is None for one in describe(untimed(0)).capture] == [c.needs_time for c in CHECKS]


def test_form_accepts_a_signature_of_the_other_kind_and_does_not_admit_it():
    for till, ink in ((Till(6), untimed(7)), (at_a_terminal(6), signature(7))):
        verdict = till.send("other kind", ink)
        assert (verdict.decision, verdict.admitted, verdict.held) == (Decision.ACCEPT, False, True)


@pytest.mark.parametrize("strategy", ["rolling", "method1-lowest-all", "first-session1"])
@pytest.mark.parametrize("pool_size", [3, 12])
def test_a_timed_triplet_replaces_an_untimed_one_and_never_the_reverse(strategy, pool_size):
    till = at_a_terminal(3, strategy=strategy, pool_size=pool_size)
    for take in range(3, 6):
        assert till.enrolment.notes() == [Note.UNTIMED]
        assert till.send(f"t{take}", signature(take)).held
        till.confirm(f"t{take}")
    assert (till.enrolment.triplet, till.enrolment.notes()) == (("t3", "t4", "t5"), [])
    for take in range(6, 22):
        till.send(f"u{take}", untimed(take))
        assert till.confirm(f"u{take}")
    assert till.history.references(till.enrolment) == ["t3", "t4", "t5"]
    assert till.send("t22", signature(22)).admitted
    for name in ("t3", "t4"):
        till.revoke(name)
    assert till.enrolment.triplet is None


def test_a_newcomer_who_uses_both_kinds_of_till_enrols_on_one_kind():
    till = Till()
    for take in range(5):
        assert till.send(str(take), untimed(take) if take % 2 else signature(take)).admitted
    assert till.enrolment.triplet == ("0", "2", "4")


def test_older_timed_ink_can_be_imported_for_a_customer_of_a_terminal():
    till = Till()
    for take in range(3):
        till.send(f"u{take}", untimed(take), written_at_ms=(9 + take) * DAY)
    for take in range(3, 6):
        profile = describe(signature(take))
        arrival = Arrival(f"t{take}", 0, 0, None, profile, written_at_ms=take * DAY)
        candidate = import_signature(till.history, arrival, till.profiles, till.policy, till.model)
        till.profiles[arrival.signature_id] = profile
        till.enrol([candidate])
    assert till.enrolment.triplet == ("t3", "t4", "t5")


def test_untimed_holds_do_not_push_out_a_timed_one():
    till = Till(4)
    till.send("timed", stranger())
    for take in range(4, 20):
        till.send(f"u{take}", untimed(take))
    assert till.history.confirmable()[0] == "timed"


def test_a_copy_with_its_times_taken_off_is_still_a_copy():
    assert Note.COPY in Till(4).send("copy", without_time(signature(1))).notes


@pytest.mark.parametrize("kind", ["at_even_steps", "corners_only"])
def test_points_that_belie_a_claimed_rate_are_untimed(kind):
    ink = untimed(0, kind)
    counted = [10 * i for i in range(len(ink.x))]
    assert describe(replace(ink, sample_rate_hz=100)) == describe(ink)
    assert describe(replace(ink, t=counted)) == describe(ink)


@given(st.integers(0, 50), st.sampled_from([25, 60, 100, 200]))
def test_points_on_a_clock_are_timed_by_their_true_rate(seed, rate_hz):
    ink = SyntheticSigner(seed).sign(0, 0)
    clocked = in_pixels(at_rate(ink, rate_hz), pixel_of(ink))
    assert not describe(replace(clocked, t=None, sample_rate_hz=rate_hz)).is_untimed


@pytest.mark.parametrize(("now_untimed", "notes"), [(range(5), [Note.UNTIMED]), ([1, 4], [])])
def test_remeasuring_renews_the_kinds_and_leaves_no_mixed_triplet(now_untimed, notes):
    till = Till(5)
    before = till.enrolment.triplet
    till.profiles |= {f"good{take}": describe(untimed(take)) for take in now_untimed}
    remeasure(till.history, till.enrolment, till.profiles, till.policy)
    assert till.enrolment.notes() == notes
    assert till.enrolment.triplet == (before if notes else ("good0", "good2", "good3"))
    assert till.enrolment.features == [till.profiles[one].features for one in till.enrolment.ids]
    assert [m.is_untimed for m in till.history.pool] == [k in now_untimed for k in range(5)]


@given(
    st.lists(st.tuples(st.sampled_from(["timed", "untimed", "confirm"]), st.integers(0, 19))),
    st.sampled_from([3, 5, 12]),
)
def test_whatever_comes_a_triplet_is_of_one_kind_and_form_admits_nothing_after_it(script, size):
    till, kinds = Till(pool_size=size), {}
    for action, take in script:
        name, before = str(take), till.enrolment.triplet
        was_timed = till.enrolment.has_timed_triplet
        if action == "confirm":
            till.confirm(name)
        elif name not in kinds:
            kinds[name] = action
            verdict = till.send(name, signature(take) if action == "timed" else untimed(take))
            assert not (verdict.admitted and before and (action == "untimed" or not was_timed))
        assert len({kinds[one] for one in till.enrolment.triplet or ()}) <= 1
        assert till.enrolment.has_timed_triplet >= was_timed
        stored = msgspec.msgpack.encode(till.history)
        assert msgspec.msgpack.decode(stored, type=type(till.history)) == till.history
