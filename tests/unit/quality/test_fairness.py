"""The gate asks again only when signing again can help."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from inkgate_core.quality.devices import Device
from inkgate_core.synthetic import FAULTS, JUNK
from inkgate_core.synthetic.harmless import HARMLESS, at_rate, on_screen
from inkgate_schemas import topics
from inkgate_schemas.events import Decision
from inkgate_schemas.ink import Ink
from inkgate_schemas.reasons import Note, Reason
from inkgate_streams.embedded import EmbeddedGate
from tests.tills import read, signed, visit
from tests.unit.quality.signing import DAY, MODEL, Till, moved, points_of, signature, stranger

ACCEPT, REACQUIRE, REFER = Decision.ACCEPT, Decision.REACQUIRE, Decision.REFER
CROSS = [(0, 1 + 1j), (1, 1j)]
LETTER_N = [(0, 1j, 0.7, 0.7 + 1j)]


def mark(strokes, take):
    """Draw straight runs between corners, a little differently each time."""
    rng, runs = np.random.default_rng(take), []
    for corners in strokes:
        corners = np.array(corners) + rng.normal(0, 0.04, (len(corners), 2)) @ (1, 1j)
        share = np.linspace(0, 1, rng.integers(16, 24))
        eased = (share**2 * (3 - 2 * share)) ** rng.uniform(0.8, 1.25)
        runs.append(np.concatenate([a + (b - a) * eased for a, b in pairwise(corners)]))
    stroke = np.repeat(range(len(runs)), [*map(len, runs)])
    t = 16.0 * np.arange(len(stroke)) + rng.uniform(150, 300) * stroke
    points = 200 * np.concatenate(runs)
    return Ink(t=t.tolist(), x=points.real.tolist(), y=points.imag.tolist(), stroke=stroke.tolist())


def turned(ink, degrees):
    sense = 1 if ink.y_axis == "up" else -1
    return moved(ink, points_of(ink) * np.exp(1j * sense * np.radians(degrees)))


def test_someone_who_changes_their_name_is_asked_once():
    till = Till(8)
    verdicts = [till.send(f"new{n}", stranger(n), at=n * DAY, received=n * DAY) for n in range(15)]
    assert [j.decision for j in verdicts] == [REACQUIRE] + [ACCEPT] * 14
    assert all(j.held and not j.admitted for j in verdicts)
    assert [j.notes for j in verdicts[1:]] == [[Note.REPEATED]] * 3 + [
        [Note.REPEATED, Note.DRIFTED]
    ] * 11


@pytest.mark.parametrize(
    ("hours", "days", "decision"), [(None, 900, ACCEPT), (720, 29, ACCEPT), (720, 31, REACQUIRE)]
)
def test_an_attempt_is_remembered_unless_holds_are_set_to_expire(hours, days, decision):
    till = Till(4, hold_hours=hours)
    till.send("first", stranger(0))
    assert till.send("next", stranger(1), at=days * DAY, received=days * DAY).decision is decision


def test_three_tries_that_disagree_are_referred():
    till = Till(6)
    tries = [till.send(str(n), signature(signer=n)).decision for n in (2, 3, 4)]
    assert tries == [REACQUIRE, REACQUIRE, REFER]


@pytest.mark.parametrize("strokes", [CROSS, LETTER_N])
def test_a_simple_mark_is_asked_for_once_and_then_enrols(strokes):
    till = Till()
    verdicts = [till.send(str(take), mark(strokes, take)) for take in range(3)]
    assert [j.reasons for j in verdicts] == [[Reason.TOO_SIMPLE], [], []]
    assert all(Note.SIMPLE in j.notes for j in verdicts)
    assert sorted(till.enrolment.triplet) == ["0", "1", "2"]
    assert till.send("later", mark(strokes, 3), at=DAY).notes == [Note.SIMPLE]


def test_a_triplet_of_marks_says_so_and_one_of_names_does_not():
    marks = [event for take in range(3) for event in signed(take, ink=mark(CROSS, take))]
    for events, notes in ((marks, ["simple"]), (visit(range(3)), [])):
        (ready,) = read(EmbeddedGate().send(events), topics.ENROL_READY)
        assert ready["notes"] == notes


def test_another_mark_is_no_repeat():
    till = Till()
    till.send("cross", mark(CROSS, 0))
    assert till.send("letter", mark(LETTER_N, 1)).reasons == [Reason.TOO_SIMPLE]


def test_a_replayed_mark_is_no_repeat():
    till = Till()
    till.send("cross", mark(CROSS, 0))
    assert till.send("again", mark(CROSS, 0)).decision is REFER


@given(st.sampled_from(["dot", "line"]), st.integers(0, 1000))
def test_a_dot_or_a_line_never_passes_however_often_it_is_made(kind, seed):
    till, rng = Till(), np.random.default_rng(seed)
    assert all(till.send(str(n), JUNK[kind](signature(), rng)).reasons for n in range(4))


@pytest.mark.parametrize("good", [1, 6])
def test_a_mark_does_not_pass_for_someone_with_a_full_signature_until_it_is_confirmed(good):
    till = Till(good)
    tries = [till.send(str(take), mark(CROSS, take)).decision for take in range(3)]
    assert tries == [REACQUIRE, REACQUIRE, REFER]
    assert till.confirm("2") == ["2"]
    assert till.send("later", mark(CROSS, 3), at=DAY).decision is ACCEPT


def test_a_guests_mark_is_accepted_at_once_and_not_kept():
    till = Till()
    assert till.send("cross", mark(CROSS, 0), guest=True).decision is ACCEPT
    assert (till.history.kept(), till.history.sketches) == ([], b"")


@pytest.mark.parametrize("change", HARMLESS)
@pytest.mark.parametrize("good", [0, 6])
def test_a_harmless_change_is_accepted(change, good):
    changed = HARMLESS[change](on_screen(signature(6)), np.random.default_rng(0))
    assert Till(good).send("changed", changed).decision is ACCEPT


def test_a_slow_hand_is_accepted_with_a_low_utility_and_held():
    usual = Till(6).send("usual", signature(6))
    slow = Till(6).send("slow", HARMLESS["slower"](on_screen(signature(6)), None))
    assert (slow.decision, slow.held, usual.admitted) == (ACCEPT, True, True)
    assert slow.utility < usual.utility - 1


@pytest.mark.parametrize("degrees", [-135, -30, 90, 178])
def test_a_turned_signature_is_admitted_with_its_angle_noted(degrees):
    verdict = Till(6).send("turned", turned(signature(6), degrees))
    assert (verdict.admitted, verdict.notes) == (True, [Note.TURNED])
    assert abs((verdict.rotation_deg - degrees + 180) % 360 - 180) < 8


@given(
    st.lists(st.sampled_from([0, 35, 90, 180]), min_size=3, max_size=14),
    st.sampled_from(["rolling", "method1-lowest-all"]),
)
def test_a_triplet_always_faces_one_way(angles, strategy):
    till = Till(strategy=strategy)
    for take, degrees in enumerate(angles):
        till.send(str(take), turned(signature(take), degrees))
        assert len({angles[int(name)] for name in till.enrolment.triplet or ()}) <= 1


def test_the_triplet_follows_someone_who_turns_for_good():
    till = Till(6)
    for take in (6, 7, 8):
        till.send(str(take), turned(signature(take), 180), at=DAY)
    assert till.enrolment.triplet == ("6", "7", "8")


def test_a_slow_device_is_a_note_and_no_request():
    verdict = Till(6).send("slow", at_rate(signature(6), 25))
    assert (verdict.decision, verdict.notes) == (ACCEPT, [Note.COARSE])


def test_a_fault_that_repeats_is_the_devices_and_is_asked_about_once():
    till = Till()
    verdicts = [till.send(str(n), at_rate(signature(n), 15), at=n * DAY) for n in range(4)]
    assert [j.reasons for j in verdicts] == [[Reason.LOW_SAMPLE_RATE], [], [], []]
    assert till.enrolment.triplet == ("1", "2", "3")


@pytest.mark.parametrize("fault", ["jolt", "second_finger", "palm"])
def test_accidents_do_not_excuse_one_another(fault):
    till, rng = Till(6), np.random.default_rng(1)
    tries = [till.send(str(n), FAULTS[fault](signature(n), rng)).decision for n in (6, 7, 8)]
    assert tries == [REACQUIRE, REACQUIRE, REFER]


def test_a_device_model_has_its_own_threshold_and_limits():
    def judged(ink, device_model):
        till = Till()
        devices = {"strict": Device(threshold=100), "slow": Device(max_step_ms=80)}
        till.model = replace(MODEL, devices=devices)
        verdict = till.send("s", ink, device_model=device_model)
        return verdict.threshold, verdict.reasons

    slow = at_rate(signature(), 15)
    assert judged(signature(), "strict") == (100, [Reason.LOW_QUALITY])
    assert judged(slow, "other") == (26, [Reason.LOW_SAMPLE_RATE])
    assert judged(slow, "slow") == (26, [])
