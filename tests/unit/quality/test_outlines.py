import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from inkgate_core.comparison import deviation
from inkgate_core.comparison.deviation import ENDS, SLACK, SPAN, local_deviation
from inkgate_core.comparison.outline import POINTS, RADIUS_LEVELS, ROWS, SPEED, SPEED_LEVELS
from inkgate_core.comparison.pairs import BY_DTW, BY_OUTLINE
from inkgate_core.profile import describe
from inkgate_core.quality.distances import distances_to
from tests.unit.quality.signing import moved, points_of, signature, stranger


def path(ink):
    return np.frombuffer(describe(ink).outline, np.int8).reshape(ROWS, POINTS)[:SPEED].astype(int)


@given(st.integers(0, 1000))
def test_no_clock_moves_an_outline(seed):
    ink = signature()
    steps = np.random.default_rng(seed).uniform(5, 25, len(ink.x))
    assert np.abs(path(replace(ink, t=steps.cumsum().tolist())) - path(ink)).max() <= 1


@given(st.floats(25, 335))
def test_turning_a_signature_hardly_changes_its_distances(degrees):
    ink, reference = signature(1), [describe(signature())]
    turned = moved(ink, points_of(ink) * np.exp(1j * np.radians(degrees)))
    before, after = (distances_to(describe(one), reference, 1).pairs[0] for one in (ink, turned))
    assert after[[BY_DTW, BY_OUTLINE]] == pytest.approx(before[[BY_DTW, BY_OUTLINE]], rel=0.15)


def test_a_strangers_outline_is_far_beyond_the_signers_own():
    pairs = distances_to(
        describe(signature()), [describe(signature(1)), describe(stranger())], 2
    ).pairs
    assert pairs[1, BY_OUTLINE] > 2.5 * pairs[0, BY_OUTLINE]


def slow_gap(own, i, other, j):
    a, b = (one[0] + 1j * one[1] for one in (own, other))
    ways = [abs((a[i + side] - a[i]) - (b[j + side] - b[j])) for side in (-SPAN, SPAN)]
    known = (
        other[SPEED, j] if other[SPEED, j] > 0 else min(-other[SPEED, j], deviation.FASTEST_IN_AIR)
    )
    excess = max(0, own[SPEED, i] - known) / SPEED_LEVELS * deviation.SPEED_WEIGHT * RADIUS_LEVELS
    gap = np.linalg.norm([*ways, deviation.POSITION_WEIGHT * abs(a[i] - b[j]), excess])
    return gap / RADIUS_LEVELS * (own[SPEED, i] / SPEED_LEVELS) ** deviation.SPEED_POWER


@pytest.mark.parametrize("count", [1, 2, 3])
def test_the_local_deviation_matches_an_exhaustive_search(count):
    outlines = np.random.default_rng(count).integers(-127, 128, (count + 1, ROWS, POINTS))
    own, inner = outlines[0], range(SPAN, POINTS - SPAN)
    expected = max(
        min(
            slow_gap(own, i, other, j)
            for other in outlines[1:]
            for j in inner
            if abs(i - j) <= SLACK
        )
        for i in range(ENDS, POINTS - ENDS)
        if own[SPEED, i] >= 0
    )
    packed = outlines.astype(np.int8)
    assert local_deviation(packed[0], packed[1:]) == pytest.approx(expected)
