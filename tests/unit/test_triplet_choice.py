from collections import Counter
from itertools import combinations
from statistics import fmean, stdev

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from inkgate_core.enrolment.cov import extreme_triplet, feature_covs, triplet_cov
from inkgate_core.enrolment.selection import MAX_COV_SIGNATURES, choose, worth_keeping
from inkgate_core.strategies import BASELINES, COV_STRATEGIES, STRATEGIES
from inkgate_schemas.errors import InkgateError

SESSIONS = [1] * 5 + [2] * 4 + [3] * 2
IDS = [f"s{place}" for place in range(len(SESSIONS))]
seeds = st.integers(0, 10_000)


def random_features(seed, count=11):
    """Columns of every steadiness, with one around zero and one always zero."""
    rng = np.random.default_rng(seed)
    features = rng.normal(rng.normal(0, 50, 33), rng.uniform(0.1, 5, 33), (count, 33))
    features[:, 28], features[:, 24] = rng.normal(0, 1, count), 0
    return features


def slow_cov(values):
    deviation = stdev(values)
    return 100 * (deviation / max(abs(fmean(values)), deviation)) if deviation else 0


def brute_force(strategy, features, n):
    rows = [row for row, session in enumerate(SESSIONS) if strategy.session in (None, session)]
    ranking = list(range(33))
    if strategy.rule == "method1":
        ranking.sort(key=lambda column: slow_cov(features[rows, column]))
    columns = ranking[-n:] if strategy.highest else ranking[:n]
    covs = {}
    for triplet in combinations(rows, 3):
        three = features[np.ix_(triplet, columns)]
        deviations = three.std(axis=0, ddof=1)
        covs[triplet] = 100 * sum(
            min(deviation / abs(mean), 1)
            for deviation, mean in zip(deviations, three.mean(axis=0), strict=True)
            if deviation
        )
    best = (max if strategy.highest else min)(covs, key=covs.get)
    return best, pytest.approx(covs[best])


@pytest.mark.parametrize(
    ("values", "cov"),
    [
        ([9, 10, 11], 10),
        ([-9, -10, -11], 10),
        ([0, 0, 0], 0),
        ([0.1, 0.1, 0.1], 0),
        ([-1, 0, 1], 100),
        ([-1, 1e-9, 1], 100),
    ],
)
def test_cov_is_deviation_over_mean_with_0_for_a_constant_and_a_cap_near_zero(values, cov):
    features = np.array(values, float)[:, None]
    assert feature_covs(features)[0] == pytest.approx(cov, abs=1e-14)
    assert triplet_cov(features, np.arange(1), 0, 1, 2) == pytest.approx(cov, abs=1e-14)


@given(st.sampled_from(COV_STRATEGIES), st.integers(5, 33), seeds)
def test_each_cov_strategy_matches_brute_force(strategy, n, seed):
    features = random_features(seed)
    choice = choose(strategy, IDS, SESSIONS, features, cov_features=n)
    assert choice == brute_force(strategy, features, n)


@given(seeds, st.integers(1, 5))
def test_the_search_skips_no_pair_that_could_win_even_where_its_bound_is_tight(seed, n):
    features, columns = np.random.default_rng(seed).normal(2, 2, (25, n)), np.arange(n)
    best = min(combinations(range(25), 3), key=lambda rows: triplet_cov(features, columns, *rows))
    assert extreme_triplet(features, columns) == best


@pytest.mark.parametrize(
    ("name", "triplet"),
    [
        ("first-session1", (0, 1, 2)),
        ("first-session2", (5, 6, 7)),
        ("last-all", (8, 9, 10)),
        ("last-session1", (2, 3, 4)),
        ("last-session2", (6, 7, 8)),
    ],
)
def test_first_and_last_baselines_go_by_signing_order(name, triplet):
    assert choose(STRATEGIES[name], IDS, SESSIONS, random_features(0)).triplet == triplet


def test_a_random_baseline_is_fair_within_its_session_and_fixed_by_its_seed():
    def draws():
        strategy, features = STRATEGIES["random-session2"], random_features(0)
        return [choose(strategy, IDS, SESSIONS, features, seed=s).triplet for s in range(400)]

    assert draws() == draws()
    counts = Counter(draws())
    assert set(counts) == set(combinations(range(5, 9), 3))
    assert min(counts.values()) > 70


@pytest.mark.parametrize("name", STRATEGIES)
def test_two_signatures_make_no_triplet(name):
    assert choose(STRATEGIES[name], IDS[:2], [1, 2], random_features(0, 2)) is None


@given(st.sampled_from(BASELINES + COV_STRATEGIES), seeds)
def test_a_bounded_memory_keeps_the_triplet_and_never_changes_a_baseline(strategy, seed):
    features, kept = random_features(seed), []
    for newest in range(len(IDS)):
        kept.append(newest)
        ids, sessions = [IDS[row] for row in kept], [SESSIONS[row] for row in kept]
        choice = choose(strategy, ids, sessions, features[kept], seed=seed)
        places = choice.triplet if choice else ()
        triplet = tuple(kept[place] for place in places)
        kept = [kept[p] for p in worth_keeping(strategy, ids, sessions, places, limit=4, seed=seed)]
        assert set(triplet) <= set(kept)
        assert len(kept) <= 4
    if not strategy.uses_cov:
        assert triplet == choose(strategy, IDS, SESSIONS, features, seed=seed).triplet


def test_a_search_past_the_limit_is_refused():
    count = MAX_COV_SIGNATURES + 1
    with pytest.raises(InkgateError, match=f"at most {MAX_COV_SIGNATURES} signatures"):
        choose(STRATEGIES["method1-lowest-all"], [""] * count, [1] * count, np.ones((count, 33)))
