import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import spearmanr

from inkgate_core.evaluation.measures import (
    bootstrap,
    equal_error_rate,
    error_versus_discard,
    pooled_rate,
    threshold_at,
)
from inkgate_core.training.correlation import rank_correlation


@pytest.mark.parametrize(
    ("genuine", "forged", "rate"),
    [
        ([1, 2], [3, 4], 0),
        ([3, 4], [1, 2], 1),
        ([1, 1], [1, 1, 1], 0.5),
        ([1, 2, 3, 6], [4, 7, 8, 9], 0.25),
        ([1, 2, 3, 6], [5], 0.25),
    ],
)
def test_the_equal_error_rate_of_small_cases(genuine, forged, rate):
    assert equal_error_rate(genuine=np.array(genuine), forged=np.array(forged)) == rate


def test_normal_scores_two_deviations_apart_have_an_equal_error_rate_of_16_percent():
    genuine, forged = np.random.default_rng(0).normal([[0], [2]], 1, (2, 50_000))
    assert equal_error_rate(genuine=genuine, forged=forged) == pytest.approx(0.1587, abs=0.003)


@pytest.mark.parametrize(
    ("algorithm", "percent"), [(1, 3.28), (2, 4.60), (3, 3.86), (4, 4.51), (5, 3.34)]
)
def test_error_versus_discard_gives_the_reference_figures(data_dir, algorithm, percent):
    data = json.loads((data_dir / "edc" / "example_data.json").read_bytes())
    scores = data["similarity_scores"]["scores_by_pair_ids"]
    of_sample = data["quality_scores_by_sample_id_per_algorithm"][f"QA algorithm {algorithm}"]
    quality = np.array([min(of_sample[sample] for sample in pair.split("-")) for pair in scores])
    distances = -np.array(list(scores.values()))
    errors = distances > threshold_at(distances, false_rejects=0.05)
    curve = error_versus_discard(quality=quality, errors=errors)
    assert round(100 * curve.error_at(0.1), 2) == percent


@given(st.lists(st.tuples(st.integers(0, 5), st.booleans()), min_size=1))
def test_comparisons_of_equal_quality_are_discarded_together(rows):
    quality, errors = map(np.array, zip(*rows, strict=True))
    curve = error_versus_discard(quality=quality, errors=errors)
    assert curve.discarded == pytest.approx([np.mean(quality < q) for q in np.unique(quality)])
    assert curve.error == pytest.approx([errors[quality >= q].mean() for q in np.unique(quality)])


def test_the_fall_and_the_partial_area_follow_the_steps():
    curve = error_versus_discard(quality=np.arange(10.0), errors=np.array([1, 0, 1] + [0] * 7))
    assert curve.fall_at(0.1) == pytest.approx(1 - (1 / 9) / 0.2)
    assert curve.partial_area(0.25) == pytest.approx(0.1 * 0.2 + 0.1 / 9 + 0.05 / 8)


def test_rank_correlation_is_spearmans_with_ties_and_undefined_for_a_constant():
    first, second = np.random.default_rng(0).integers(0, 4, (2, 50))
    assert rank_correlation(first, second) == pytest.approx(spearmanr(first, second).statistic)
    assert np.isnan(rank_correlation(first, np.ones(50)))


def test_the_interval_of_a_mean_is_about_two_standard_errors_each_way():
    values = np.random.default_rng(0).normal(size=400)
    estimate = bootstrap(values, np.mean)
    assert estimate.value == values.mean()
    assert estimate.high - estimate.low == pytest.approx(2 * 1.96 * values.std() / 20, rel=0.15)


def test_more_signatures_of_the_same_signers_do_not_narrow_the_interval():
    assert pooled_rate([(0, 2), (2, 2), (1, 2)]) == pooled_rate([(0, 200), (200, 200), (100, 200)])
