import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from scipy.stats import lognorm

from inkgate_core.synthetic import FAULTS, JUNK, SyntheticSigner, synthetic_corpus
from inkgate_core.synthetic.lognormal import MEDIAN, Plan, perform
from inkgate_schemas.ink import Ink

INK = SyntheticSigner(3).sign()
DEVICES = [
    INK,
    replace(INK, x=[x / 7.3 for x in INK.x], y_axis="down", pressure=None, units_per_mm=None),
    replace(INK, t=None, sample_rate_hz=200.0),
    Ink(t=[0], x=[1], y=[1], stroke=[0]),
]


def is_valid(ink):
    return msgspec.json.decode(msgspec.json.encode(ink), type=Ink) == ink


def difference(one, other):
    def rhythm(ink):
        moments = np.linspace(0, ink.t[-1], 300)
        return np.interp(moments, ink.t, ink.y - np.mean(ink.y))

    return np.abs(rhythm(one) - rhythm(other)).mean()


def spoiled(name, ink=INK):
    return (JUNK | FAULTS)[name](ink, np.random.default_rng(0))


@given(st.integers(), st.integers(0, 10**6), st.integers(0, 10**6))
def test_a_signature_is_valid_and_depends_only_on_its_arguments(seed, visit, take):
    signer = SyntheticSigner(seed)
    other = signer.sign(visit, take + 1)
    ink = signer.sign(visit, take)
    assert ink == SyntheticSigner(seed).sign(visit, take) != other
    assert is_valid(ink)
    assert is_valid(signer.forge(take))


def test_signatures_are_sized_like_those_of_svc():
    inks = [SyntheticSigner(seed).sign() for seed in range(300)]
    assert np.mean([len(ink.x) for ink in inks]) == pytest.approx(185, rel=0.1)
    assert np.mean([len(set(ink.stroke)) for ink in inks]) == pytest.approx(6, abs=1)
    assert np.mean([np.ptp(ink.x) for ink in inks]) == pytest.approx(5600, rel=0.15)
    assert all(min(np.diff(ink.t)) == 10 for ink in inks)


def test_a_long_signature_takes_about_a_minute():
    ink = SyntheticSigner(1, length=30, sample_rate_hz=400).sign()
    assert 45_000 < ink.t[-1] < 80_000
    assert 15_000 < len(ink.x) < 28_000


def test_takes_are_closest_then_visits_then_forgeries_then_strangers():
    rows = []
    for seed in range(60):
        signer = SyntheticSigner(seed)
        others = signer.sign(0, 1), signer.sign(4, 0), signer.forge(), SyntheticSigner(~seed).sign()
        rows.append([difference(signer.sign(), other) for other in others])
    assert (np.diff(np.mean(rows, axis=0)) > 0).all()


def test_one_movement_follows_the_lognormal_distribution():
    plan = Plan(
        np.array([0, 1j, 1j]), np.zeros(3), np.full(3, 100.0), np.array([False, True, True])
    )
    t, points, _ = perform(plan, sigma=0.25, period_ms=5)
    expected = lognorm(0.25, loc=150 - 100 * MEDIAN, scale=100 * MEDIAN).cdf(t)
    assert points.imag == pytest.approx(expected, abs=0.001)


def test_a_corpus_has_two_sessions_and_unique_ids():
    corpus = synthetic_corpus(3, seed=1, takes=2, forgeries=1)
    assert [specimen.session for specimen in corpus.signers[0].genuine] == [1, 1, 2, 2]
    assert len({x.id for signer in corpus.signers for x in signer.genuine + signer.forgeries}) == 15


@pytest.mark.parametrize("name", JUNK | FAULTS)
@pytest.mark.parametrize("ink", DEVICES, ids=["tablet", "screen", "terminal", "one sample"])
def test_junk_and_faults_are_valid_ink_from_the_same_device(name, ink):
    before = msgspec.json.encode(ink)
    result = spoiled(name, ink)
    assert is_valid(result)
    assert (result.units_per_mm, result.y_axis) == (ink.units_per_mm, ink.y_axis)
    assert msgspec.json.encode(ink) == before


def test_faults_do_what_their_names_say():
    def longest_step(ink):
        return np.hypot(np.diff(ink.x), np.diff(ink.y))[np.diff(ink.stroke) == 0].max()

    assert spoiled("cut_short").x == INK.x[: round(0.4 * len(INK.x))]
    assert min(np.diff(spoiled("sparse").t)) == 80
    assert spoiled("no_timing").t is None
    assert len(set(np.subtract(spoiled("shifted_copy").x, INK.x)) - {0}) == 1
    for name in ("second_finger", "palm", "jolt"):
        assert longest_step(spoiled(name)) > 1.2 * longest_step(INK)
    assert np.ptp(spoiled("dot").x) < 0.02 * np.ptp(INK.x)
    assert all(set(spoiled(name).stroke) == {0} for name in JUNK)
