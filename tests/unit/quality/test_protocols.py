from dataclasses import replace

import msgspec
import pytest

from inkgate_core.corpus import Corpus
from inkgate_core.evaluation.protocols import run_protocols
from inkgate_core.evaluation.protocols.budget import threshold_for_budget
from inkgate_core.evaluation.protocols.folds import unseen_models
from inkgate_core.evaluation.protocols.harmless import harmless
from inkgate_core.evaluation.protocols.infrequent import infrequent
from inkgate_core.evaluation.protocols.returns import returns
from inkgate_core.evaluation.protocols.subjects import JUDGES, Subject
from inkgate_core.evaluation.protocols.takeover import takeover
from inkgate_core.evaluation.protocols.untimed import untimed
from inkgate_core.policy import Policy
from inkgate_core.quality.devices import Device
from inkgate_core.synthetic import synthetic_corpus
from inkgate_core.training.comparisons import compare_corpus, without_pressure
from inkgate_core.training.simulation import DescribedSigner
from tests.unit.quality.signing import MODEL

SIGNERS = synthetic_corpus(6, 0, takes=6, forgeries=6).signers


def test_no_signer_has_any_part_in_the_model_that_judges_them():
    def models(signers):
        return unseen_models(
            compare_corpus(Corpus("c", signers)), list(map(DescribedSigner.of, signers))
        )

    other = synthetic_corpus(1, 99, takes=6, forgeries=6).signers[0]
    before, after = models(SIGNERS), models([other, *SIGNERS[1:]])
    assert [a == b for a, b in zip(before, after, strict=True)] == [True] + [False] * 5


def test_protocol_t_sees_an_open_gate_taken_over_and_a_frozen_triplet_stuck():
    def counts(strategy):
        any_form = (0.001, 0.002, 0.003, 0.004, 0.005)
        model = msgspec.structs.replace(MODEL, max_novelty=99.0, likeness_knots=any_form)
        policy = Policy(strategy=strategy, threshold=1)
        result = takeover(
            [
                Subject(s, list(DescribedSigner.of(s).profiles.values()), {}, policy, model)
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
    need_forgeries = {"enrolment", "takeover", "utility_correlation", "comparators"}
    assert set(condition.skipped) == need_forgeries | {"budget", "returns_at_budget"}
    assert "needs 250 tries" in condition.skipped["budget"]
    assert condition.junk.kinds["dot"].value == 1


def test_a_corpus_with_pressure_is_measured_with_it_and_then_without():
    def pressed(specimen):
        pressure = [*range(1, len(specimen.ink.x) + 1)]
        return replace(specimen, ink=msgspec.structs.replace(specimen.ink, pressure=pressure))

    signer = replace(SIGNERS[0], genuine=[*map(pressed, SIGNERS[0].genuine)], forgeries=[])
    conditions = run_protocols(compare_corpus(Corpus("c", [signer])), Policy()).conditions
    assert [condition.pressure for condition in conditions] == [True, False]


def subjects(model=MODEL, **settings):
    return [
        Subject(
            signer,
            list(DescribedSigner.of(signer).profiles.values()),
            {
                name: matrix([s.ink for s in signer.genuine + signer.forgeries])
                for name, matrix in JUDGES.items()
            },
            Policy(**settings),
            model,
        )
        for signer in SIGNERS[:2]
    ]


def test_protocol_r_sees_an_open_gate_change_nothing_and_a_shut_one_refer_everyone():
    opened = returns(subjects(threshold=1))
    assert (opened.first_tries_refused.value, opened.referred.value) == (0, 0)
    clean, spoilt = opened.errors[:2]
    assert clean.false_rejects.value == clean.false_rejects_ungated.value
    assert clean.false_accepts.value == clean.false_accepts_ungated.value
    gain = spoilt.false_rejects_ungated.value - spoilt.false_rejects.value
    assert 0 < spoilt.false_rejects_avoided.value == pytest.approx(gain)

    unreachable = msgspec.structs.replace(MODEL, likeness_knots=(50, 60, 70, 80, 90))
    shut = returns(subjects(unreachable))
    assert (shut.referred.value, shut.errors[0].false_rejects.value) == (1, 1)


def test_the_threshold_for_a_budget_is_the_last_that_protocol_r_finds_within_it():
    found = threshold_for_budget(subjects(), 0.3).threshold
    within, beyond = (returns(subjects(threshold=own)) for own in (found, found + 1))
    assert within.first_tries_refused.value <= 0.3 < beyond.first_tries_refused.value


def test_protocol_h_sees_a_limit_that_a_slow_terminal_breaks():
    strict = msgspec.structs.replace(MODEL, devices={"": Device(max_step_ms=20)})
    rises = {row.change: row.as_first.value for row in harmless(subjects(strict))}
    assert (rises["slow_terminal"], rises["repeated_point"]) == (1, 0)


def test_a_given_model_is_judged_as_it_is():
    compared = compare_corpus(Corpus("c", [without_pressure(s) for s in SIGNERS[:1]]))
    closed = msgspec.structs.replace(MODEL, max_novelty=0.0)
    (condition,) = run_protocols(compared, Policy(), model=closed).conditions
    assert condition.model == f"{closed.name}, trained on Task2 and not refitted"
    assert condition.takeover.stuck.value == 1


def test_protocol_m_sees_holds_that_expire_between_visits():
    assert infrequent(subjects()).value < 0.15
    assert infrequent(subjects(hold_hours=720)).value == 1


def test_protocol_u_sees_a_gate_that_admits_nobody_by_itself():
    for usual, shut in zip(untimed(subjects()), untimed(subjects(confirm_only=True)), strict=True):
        assert (usual.enrolled.value, usual.taken_over.value, shut.enrolled.value) == (2, 0, 0)
