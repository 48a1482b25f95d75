import numpy as np
import pytest

from inkgate_core.training.labels import (
    Separation,
    overall_bins,
    separation,
    separation_of,
    utility_bins,
)
from inkgate_schemas.errors import InkgateError


def test_z_follows_equation_1_and_a_tie_is_not_complete_separation():
    z, complete = separation_of(
        genuine=np.array([[80.0, 90, 100], [40, 50, 60]]), forged=np.array([[10.0, 30], [20, 40]])
    )
    assert z == pytest.approx(np.array([70, 20]) / np.sqrt(100 / 3 + 200 / 2))
    assert complete.tolist() == [True, False]


def test_a_comparator_that_says_only_yes_or_no_gives_finite_labels():
    yes, no = [1.0] * 3, [0.0] * 3
    signer = separation_of(genuine=np.array([yes, no, no]), forged=np.array([no, no, yes]))
    assert np.isfinite(signer.z).all()
    assert utility_bins([signer]).tolist() == [4, 1, 1]


def test_bins_follow_table_1_with_the_least_excellent_z_of_the_whole_corpus():
    one = Separation(np.array([9.0, 3.0, 2.9]), np.array([True, False, False]))
    other = Separation(np.array([3.0, 0.0, -1.0]), np.array([True, False, False]))
    assert utility_bins([one, other]).tolist() == [4, 3, 2, 4, 1, 1]


def test_nothing_is_adequate_where_nothing_is_excellent():
    assert utility_bins([Separation(np.array([50.0]), np.array([False]))]).tolist() == [2]


def test_the_overall_bin_is_the_mean_rounded_up():
    assert overall_bins([np.array([1, 1, 1, 3]), np.array([1, 2, 4, 4])]).tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize(("count", "triplets_each"), [(20, 6), (25, 8)])
def test_each_probe_meets_disjoint_triplets_that_leave_it_out(count, triplets_each):
    asked = []

    def similarity(probe, triplets):
        asked.append((probe, triplets))
        return -triplets.sum(axis=1, dtype=float)

    assert separation(similarity, genuine=count, forgeries=count).complete.all()
    assert len(asked) == 2 * count
    for probe, triplets in asked:
        assert len(set(triplets.flat) - {probe}) == triplets.size == 3 * triplets_each
        assert len(set((triplets < count).flat)) == 1


def test_too_few_signatures_are_refused_with_the_counts():
    with pytest.raises(InkgateError, match=r"7 genuine .* 6 forgeries .* not 20 and 0"):
        separation(None, genuine=20, forgeries=0)
