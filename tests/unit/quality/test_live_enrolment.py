from itertools import combinations

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from inkgate_core.comparison.pairs import BY_DTW, CONSISTENT, POOL_KINDS, unpack
from inkgate_core.enrolment import rolling
from inkgate_core.enrolment.live import Enrolment, enrol
from inkgate_core.enrolment.selection import choose
from inkgate_core.policy import Policy
from inkgate_core.profile import describe
from inkgate_core.strategies import STRATEGIES
from inkgate_core.synthetic import SyntheticSigner
from tests.unit.quality.signing import DAY, Till, moved, points_of, signature, stranger


@given(st.integers(3, 8), st.integers(0, 1000))
def test_the_cheapest_triplet_matches_brute_force(count, seed):
    rng = np.random.default_rng(seed)
    features = rng.uniform(5, 9, (count, 6))
    pairs = rng.uniform(0.15, 0.45, (count, count, 2)).astype(np.float32)

    def cost(triplet):
        dtw, histogram = np.max([pairs[b, a] for a, b in combinations(triplet, 2)], axis=0)
        rows = features[list(triplet)]
        cov = (100 * rows.std(axis=0, ddof=1) / rows.mean(axis=0)).sum()
        age = count - 1 - np.mean(triplet)
        return np.log(cov**0.1 * dtw * histogram**0.5) + 0.12 * age if dtw <= 0.38 else np.inf

    best = min(combinations(range(count), 3), key=cost)
    table = pairs[np.tril_indices(count, -1)]
    found = rolling.cheapest(features, np.arange(6), table, 0, 0.38)
    assert found == (best if cost(best) < np.inf else rolling.NO_TRIPLET)


def test_three_signatures_that_disagree_enrol_nobody():
    till = Till()
    assert all(till.send(str(n), signature(signer=n)).admitted for n in (1, 2, 3))
    assert till.enrolment.triplet is None


def erratic(take):
    points = points_of(signature(take))
    noise = np.random.default_rng(take).standard_normal((len(points), 2)) @ (1, 1j)
    wobble = np.convolve(noise, np.hanning(25), "same")
    return moved(signature(take), points + 0.185 * np.ptp(points.real) * wobble / wobble.std())


def test_an_erratic_signer_enrols_at_the_sixth_signature_and_the_pool_then_closes():
    till = Till()
    for take in range(6):
        assert till.enrolment.triplet is None
        assert till.send(str(take), erratic(take)).admitted
    assert unpack(till.history.pairs, POOL_KINDS)[:, BY_DTW].min() > CONSISTENT
    assert till.enrolment.triplet
    assert not till.send("other", stranger()).admitted


def triplets_over_visits(till, visits=20):
    signer, triplets = SyntheticSigner(1), []
    for visit in range(visits):
        till.send(str(visit), signer.sign(visit, 0), at=visit * DAY)
        triplets.append(till.enrolment.triplet)
    return triplets


def test_the_triplet_follows_the_signer_from_visit_to_visit():
    assert min(map(int, triplets_over_visits(Till())[-1])) >= 12


def test_hysteresis_spares_the_verifier_some_enrolments():
    eager, reluctant = (set(triplets_over_visits(Till(hysteresis=h))) for h in (0, 0.8))
    assert len(reluctant) < len(eager) / 2


def test_units_do_not_sway_the_choice():
    plain, mixed = Till(10), Till()
    for take in range(10):
        mixed.send(f"good{take}", moved(signature(take), points_of(signature(take)) * 4**take))
    assert (mixed.enrolment.triplet, mixed.enrolment.cov) == (
        plain.enrolment.triplet,
        plain.enrolment.cov,
    )


def test_revoking_chooses_again_and_withdraws_when_too_few_are_left():
    till = Till(4)
    revoked = till.enrolment.triplet[0]
    till.revoke(revoked)
    assert set(till.enrolment.triplet) == {f"good{take}" for take in range(4)} - {revoked}
    till.revoke(till.enrolment.triplet[0])
    assert till.enrolment.triplet is None


def test_revoking_a_wrongly_confirmed_forger_restores_the_owner():
    till = Till(6)
    for take in range(3):
        till.send(f"forged{take}", stranger(take))
        till.confirm(f"forged{take}")
    assert till.enrolment.triplet == ("forged0", "forged1", "forged2")
    till.revoke("forged1")
    assert all(name.startswith("good") for name in till.enrolment.triplet)


@pytest.mark.parametrize("name", STRATEGIES)
def test_each_of_the_papers_strategies_chooses_live_as_it_does_in_a_batch(name):
    till, ids, sessions = Till(strategy=name), list("abcdefghij"), [1] * 5 + [2] * 5
    for take, session in enumerate(sessions):
        assert till.send(ids[take], signature(take), at=session * DAY).admitted
    features = [np.frombuffer(describe(signature(take)).features, np.float32) for take in range(10)]
    choice = choose(STRATEGIES[name], ids, sessions, np.array(features, float))
    assert till.enrolment.triplet == tuple(ids[place] for place in choice.triplet)
    # Method 1 ranks features anew at each signature, and a triplet keeps the COV that it had.
    if STRATEGIES[name].rule != "method1":
        assert till.enrolment.cov == pytest.approx(choice.cov, abs=0.001)


@pytest.mark.parametrize("strategy", ["rolling", "method1-lowest-all", "first-session2"])
@pytest.mark.parametrize("size", [4 * 10, 4 * 40])
def test_a_candidate_from_a_release_with_other_features_is_usable(strategy, size):
    till, enrolment = Till(), Enrolment()
    for take in range(6):
        [candidate] = till.send(str(take), signature(take)).candidates
        if take < 3:
            candidate = msgspec.structs.replace(candidate, features=(2 * candidate.features)[:size])
        enrol(enrolment, candidate, Policy(strategy=strategy if take > 3 else "rolling"))
    assert len(set(enrolment.triplet) & set(enrolment.kept())) == 3
    assert 0 < enrolment.cov < 2000


def test_an_unknown_strategy_is_refused_with_the_choices():
    with pytest.raises(ValueError, match="rolling, method1-lowest-all"):
        Policy(strategy="best")
