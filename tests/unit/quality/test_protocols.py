from dataclasses import replace

import msgspec
import pytest

from inkgate_core.corpus import Corpus, read_corpus
from inkgate_core.evaluation.protocols import run_protocols
from inkgate_core.evaluation.protocols.folds import unseen_models
from inkgate_core.evaluation.protocols.subjects import Subject
from inkgate_core.evaluation.protocols.takeover import takeover
from inkgate_core.policy import Policy
from inkgate_core.profile import describe
from inkgate_core.quality.user import User
from inkgate_core.synthetic import synthetic_corpus
from inkgate_core.training.comparisons import compare_corpus
from inkgate_core.training.fit import Described
from inkgate_schemas.events import Decision
from tests.unit.quality.signing import MODEL

SIGNERS = synthetic_corpus(6, 0, takes=6, forgeries=6).signers


def test_no_signer_has_any_part_in_the_model_that_judges_them():
    def models(signers):
        return unseen_models(compare_corpus(Corpus("c", signers)), list(map(Described.of, signers)))

    other = synthetic_corpus(1, 99, takes=6, forgeries=6).signers[0]
    before, after = models(SIGNERS), models([other, *SIGNERS[1:]])
    assert [a == b for a, b in zip(before, after, strict=True)] == [True] + [False] * 5


def test_protocol_t_sees_an_open_gate_taken_over_and_a_frozen_triplet_stuck():
    def counts(strategy):
        model = msgspec.structs.replace(MODEL, max_novelty=99.0)
        policy = Policy(strategy=strategy, threshold=1)
        result = takeover(
            [
                Subject(s, list(Described.of(s).profiles.values()), {}, policy, model)
                for s in SIGNERS
            ]
        )
        return result.taken_over.value, result.stuck.value

    assert counts("last-all") == (6, 0)
    assert counts("first-session1") == (0, 6)


def test_a_corpus_without_forgeries_gets_the_protocols_that_need_none():
    corpus = Corpus("c", [replace(signer, forgeries=[]) for signer in SIGNERS[:2]])
    condition = run_protocols(compare_corpus(corpus), Policy(shadow=True)).conditions[0]
    assert condition.model.startswith("the shipped model")
    assert set(condition.skipped) == {"enrolment", "takeover", "utility_correlation", "comparators"}
    assert condition.junk.kinds["dot"].value == 1


@pytest.fixture(scope="module")
def task_2(data_dir):
    return read_corpus(data_dir / "svc2004" / "Task2.zip")


@pytest.fixture(scope="module")
def conditions(task_2):
    return run_protocols(compare_corpus(task_2), Policy()).conditions


@pytest.fixture(params=[0, 1], ids=["with pressure", "without pressure"])
def measured(request, conditions):
    return conditions[request.param]


def test_dropping_a_tenth_removes_most_false_rejects(measured):
    by_dtw, by_other = (one.fall_at_10.value for one in measured.discard)
    assert by_dtw > 0.6
    assert by_other > 0.28


def test_the_rolling_triplet_beats_the_first_three_under_both_judges(measured):
    own = [row for row in measured.enrolment if row.triplet == "the gate"]
    assert len(own) == 2
    assert max(row.failures_ratio.value for row in own) <= 0.5
    assert max(row.eer_ratio.value for row in own) <= 0.6


def test_few_signers_are_taken_over_or_stuck_and_no_copy_enrols(measured):
    assert measured.takeover.taken_over.value <= 2
    assert measured.takeover.taken_over_by_even.value <= 2
    assert measured.takeover.stuck.value <= 2
    assert measured.takeover.with_a_copy.value == 0


def test_junk_is_refused_and_genuine_signatures_are_not(measured):
    assert min(kind.value for kind in measured.junk.kinds.values()) >= 0.95
    assert max(measured.junk.genuine.value, measured.junk.genuine_once_a_visit.value) <= 0.08


def test_verdicts_hold_across_devices(measured):
    assert measured.devices[0].score_within_1.value == 1
    assert min(device.same_decision.value for device in measured.devices) >= 0.95


def test_predicted_utility_rises_with_the_papers_label(measured):
    assert measured.utility_correlation.value > 0.25


def test_dtw_tells_skilled_forgeries_apart_however_references_are_drawn(measured):
    assert max(row.eer.value for row in measured.comparators if row.comparator == "dtw") < 0.078


def test_the_shipped_model_enrols_every_signer_and_accepts_no_other_name(task_2):
    firsts = [describe(signer.genuine[0].ink) for signer in task_2.signers]
    for place, signer in enumerate(task_2.signers):
        user = User(Policy(), MODEL)
        for number, specimen in enumerate(signer.genuine):
            user.sign(number, describe(specimen.ink), specimen.session)
        assert user.triplet
        for other in firsts[:place] + firsts[place + 1 :]:
            assert user.twin().sign(-1, other, session=3).decision is Decision.REACQUIRE
