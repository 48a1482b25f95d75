import numpy as np
import pytest

from inkgate_core.evaluation.paper_2006 import Donor, reproduce_2006
from inkgate_core.evaluation.paper_2013 import (
    OVERALL,
    LabelledCorpus,
    LabelledSigner,
    reproduce_2013,
)
from inkgate_core.features import FEATURES
from inkgate_schemas.errors import InkgateError

WIDTH = [feature.name for feature in FEATURES].index("width")


def donor(genuine, forged=(), sessions=None):
    """A signer whose signatures are points on a line, as are all their features."""
    places = np.array([*genuine, *forged], float)
    return Donor(
        [str(place) for place in range(len(genuine))],
        sessions or [1] * len(genuine),
        np.tile(100 + places[: len(genuine), None], 33),
        {"line": np.abs(places - places[:, None])},
    )


def outcomes(donors):
    results = reproduce_2006(donors, cov_features=20)
    return {row.strategy: row.by_comparator["line"] for row in results.rows}


def test_a_wild_first_signature_fails_the_first_three_and_highest_cov_but_not_lowest_cov():
    found = outcomes([donor([50, *range(19)], [900, 901])] * 4)
    assert found["first-session1"].enrolled.value == 0
    assert found["method2-highest-all"].enrolled.value == 0
    assert found["method2-lowest-all"].enrolled.value == 1
    assert np.isnan(found["first-session1"].verified.value)


def test_verification_counts_every_other_signature_and_every_forgery():
    last = outcomes([donor([1e5, *[0, 1] * 20], forged=[1, 1e7, 1e7, 1e7])] * 4)["last-all"]
    assert last.verified.value == pytest.approx(37 / 38)
    assert last.forgeries_accepted.value == 1 / 4


def test_a_signer_has_no_say_in_their_own_enrolment_limit():
    steady, shaky = donor(range(10)), donor(range(0, 100, 10))
    assert outcomes([steady, shaky])["last-all"].enrolled.value == 0.5


def test_a_session_that_some_signers_lack_is_tested_on_the_others():
    two_sessions = donor(range(8), sessions=[1] * 4 + [2] * 4)
    results = reproduce_2006([two_sessions, donor(range(8)), donor(range(2))], cov_features=20)
    signers = {row.strategy: row.signers for row in results.rows}
    assert (signers["first-session1"], signers["first-session2"]) == (2, 1)


def test_each_curve_passes_through_its_row_of_the_table():
    rng = np.random.default_rng(0)
    donors = [donor(rng.normal(size=9))._replace(features=rng.random((9, 33))) for _ in range(9)]
    results = reproduce_2006(donors, cov_features=7)
    rows = {row.strategy: row.by_comparator["line"] for row in results.rows}
    assert results.feature_counts == list(range(5, 34))
    assert len(results.curves) == 8
    for curve in results.curves:
        assert curve.enrolled[2] == rows[curve.strategy].enrolled.value
        assert len(set(curve.enrolled)) > 1


def test_one_signer_is_too_few_for_the_2006_experiments():
    with pytest.raises(InkgateError, match="two signers"):
        outcomes([donor(range(10))])


def corpus(name, signers, *, slope=1, sized=True):
    """Signers whose bin shows in their width alone."""
    rng = np.random.default_rng(signers)
    members = []
    for _ in range(signers):
        bins = rng.choice([1, 2, 3, 4], 20, p=[0.1, 0.2, 0.5, 0.2])
        features = np.zeros((20, len(FEATURES)))
        features[:, :5] = rng.normal(size=(20, 5))
        features[:, WIDTH] = slope * bins + rng.normal(0, 0.1, 20)
        members.append(LabelledSigner(features, {"line": bins, OVERALL: bins}, sized))
    return LabelledCorpus(name, members)


def test_a_telling_feature_is_found_and_beats_the_constant_guess():
    results = reproduce_2013([corpus("ours", 12)])
    (accuracy,), (labels,) = results.accuracies, results.labels
    assert results.correlations[0].feature == "width"
    assert accuracy.selected["width"] == 1
    assert accuracy.exact.value == pytest.approx(np.trace(accuracy.confusion))
    assert accuracy.exact.value > 0.95
    assert accuracy.constant_exact.value == labels.counts[OVERALL][2] / 240
    assert accuracy.constant_within_one.value == sum(labels.counts[OVERALL][1:]) / 240


def test_size_is_not_used_where_units_are_unknown():
    (accuracy,) = reproduce_2013([corpus("ours", 12, sized=False)]).accuracies
    assert "width" not in accuracy.selected


def test_a_model_fails_on_a_corpus_where_its_feature_means_the_opposite():
    results = reproduce_2013([corpus("a", 12), corpus("b", 6, slope=-1)])
    by_design = {(own.training, own.testing): own for own in results.accuracies}
    assert by_design["b (half)", "b (other half)"].exact.value > 0.9
    assert by_design["a", "b"].exact.value < 0.2
    assert (by_design["a", "b"].signatures, by_design["b", "a"].signatures) == (120, 240)
    assert ("both (half)", "both (other half)") in by_design


def test_knowing_the_signer_is_no_help_because_signers_never_straddle_the_split():
    signers = []
    for number in range(12):
        features, bins = np.zeros((20, len(FEATURES))), np.full(20, 1 + number % 4)
        features[:, number] = 1
        signers.append(LabelledSigner(features, {OVERALL: bins}, True))
    (accuracy,) = reproduce_2013([LabelledCorpus("ours", signers)]).accuracies
    assert accuracy.exact.value < 0.4


def test_a_half_that_holds_a_single_bin_predicts_it():
    steady = [
        LabelledSigner(np.ones((40, len(FEATURES))), {OVERALL: np.full(40, b)}, True)
        for b in (3, 4)
    ]
    (accuracy,) = reproduce_2013([LabelledCorpus("ours", steady)]).accuracies
    assert (accuracy.exact.value, accuracy.within_one.value) == (0, 1)


def test_a_corpus_too_small_to_train_on_still_gets_its_labels_and_the_reason():
    results = reproduce_2013([corpus("tiny", 2)])
    assert sum(results.labels[0].counts[OVERALL]) == 40
    assert "needs 30 labelled signatures" in results.skipped["Training on tiny (half)"]
