import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from numba import njit

from inkgate_core.comparison.dtw import CHANNELS, DTW, MAX_STEPS
from inkgate_core.comparison.histograms import HISTOGRAM
from inkgate_core.comparison.verifier import VerifierPlugin, verify
from inkgate_core.comparison.warping import ABREAST, warp, warp_each
from inkgate_core.profile import describe
from inkgate_core.synthetic import SyntheticSigner
from inkgate_core.trace import repair
from inkgate_schemas.ink import Ink
from tests.unit.quality.signing import moved, points_of, signature, stranger

both = pytest.mark.parametrize("comparator", [DTW, HISTOGRAM], ids=lambda c: c.name)


def slow_warp(a, b, window):
    n, m = a.shape[1], b.shape[1]
    best = np.full((n + 1, m + 1), np.inf)
    best[0, 0] = 0
    for i, j in np.ndindex(n, m):
        if min(0, m - n) - window < j - i < max(0, m - n) + window:
            cost = np.linalg.norm(a[:, i].astype(float) - b[:, j])
            best[i + 1, j + 1] = cost + min(best[i, j], best[i, j + 1], best[i + 1, j])
    return best[n, m]


@given(st.integers(1, 12), st.integers(1, 70), st.integers(1, 70), st.integers(1, 80))
def test_the_warping_kernel_matches_the_textbook_recurrence(channels, n, m, window):
    rng = np.random.default_rng([channels, n, m, window])
    a, b = (rng.integers(-128, 128, (channels, steps), np.int8) for steps in (n, m))
    assert warp(a, b, window) == pytest.approx(slow_warp(a, b, window), rel=1e-5)


@njit
def warp_abreast(own, padded, lengths, window, share):
    others = [padded[k, :, :length].copy() for k, length in enumerate(lengths)]
    return warp_each(own, others, window, share, ABREAST)


@given(
    st.integers(1, 12),
    st.integers(1, 70),
    st.lists(st.integers(1, 70), max_size=9),
    st.integers(1, 20),
    st.sampled_from([0.0, 0.12]),
)
def test_comparisons_abreast_give_exactly_what_each_gives_alone(channels, n, lengths, least, share):
    rng = np.random.default_rng([channels, n, least, *lengths])
    own = rng.integers(-128, 128, (channels, n), np.int8)
    padded = rng.integers(-128, 128, (len(lengths), channels, 70), np.int8)
    alone = [
        warp(own, other[:, :m].copy(), least + int(share * max(n, m)))
        for other, m in zip(padded, lengths, strict=True)
    ]
    assert warp_abreast(own, padded, np.array(lengths, np.int64), least, share).tolist() == alone


@both
def test_a_signer_is_closer_to_themselves_than_to_a_stranger(comparator):
    matrix = comparator.matrix([signature(take) for take in range(4)] + [stranger()])
    assert matrix[:4, :4].max() < matrix[4, :4].min()


@both
def test_size_and_place_make_no_difference(comparator):
    elsewhere = moved(signature(), 3.7 * points_of(signature()) - 500j)
    assert comparator.matrix([signature(), elsewhere])[0, 1] < 0.001


@both
def test_a_comparator_is_a_verifier_whose_scores_a_matrix_reproduces(comparator):
    inks = [signature(take) for take in range(5)]
    assert isinstance(comparator, VerifierPlugin)
    direct = [comparator.distance(comparator.enrol(inks[:3]), probe) for probe in inks[3:]]
    assert verify(comparator.matrix(inks), np.array([3, 4]), np.arange(3)) == pytest.approx(direct)


def test_a_score_is_least_plus_mean_distance_over_the_root_of_the_spread():
    matrix = np.array([[0, 3, 4, 1], [3, 0, 5, 2], [4, 5, 0, 6], [1, 2, 6, 0]], float)
    assert verify(matrix, 3, np.array([[0, 1, 2]])).tolist() == [(1 + 3) / 2]


def test_pressure_counts_only_where_both_signatures_have_it():
    rising = np.linspace(1, 100, len(signature().x)).tolist()
    inks = [replace(signature(), pressure=p) for p in (rising, rising[::-1], None)]
    matrix = DTW.matrix(inks)
    assert matrix[0, 1] > 0.05
    assert matrix[0, 2] == 0


def test_a_steady_line_to_the_right_fills_only_the_first_direction():
    steps = list(range(50))
    ink = Ink(t=[10 * i for i in steps], x=steps, y=[0] * 50, stroke=[0] * 50)
    early, late, _ = HISTOGRAM.prepare(repair(ink)).reshape(3, 12, 4) / 65535
    assert (early + late)[0].tolist() == pytest.approx([0, 0.4, 0.1, 0], abs=1e-3)
    assert (early + late)[1:].sum() == 0


@given(st.floats(0.1, 10), st.floats(0.1, 10))
def test_rounding_errors_give_a_steady_line_no_direction_of_acceleration(dx, dy):
    steps = np.arange(50)
    columns = {"t": 10 * steps, "x": dx * steps, "y": dy * steps, "stroke": 0 * steps}
    ink = Ink(**{name: values.tolist() for name, values in columns.items()})
    _, _, acceleration = HISTOGRAM.prepare(repair(ink)).reshape(3, 12, 4)
    assert acceleration[1:].sum() == 0


def test_a_long_signature_is_squeezed_so_that_its_comparisons_are_bounded():
    minute = SyntheticSigner(1, length=30, sample_rate_hz=333).sign(0, 0)
    assert len(describe(minute).series) == CHANNELS * MAX_STEPS
