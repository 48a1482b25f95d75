import numpy as np
import pytest
from msgspec.structs import replace

from inkgate_core.corpus import read_corpus
from inkgate_core.profile import describe
from inkgate_core.quality.history import History
from inkgate_core.synthetic.harmless import at_rate, in_pixels
from tests.unit.quality.signing import DAY, Till, moved, only, points_of, signature


def jittered(ink):
    noise = np.random.default_rng(0).standard_normal((len(ink.x), 2)) @ (1, 1j)
    return moved(ink, points_of(ink) + 0.003 * np.ptp(ink.x) * noise)


def slowed(ink):
    return replace(ink, t=[1.25 * t for t in ink.t])


DISGUISES = {
    "60 Hz": lambda ink: at_rate(ink, 60),
    "every second sample": lambda ink: only(ink, range(0, len(ink.x), 2)),
    "jittered": jittered,
    "slowed": slowed,
    "turned": lambda ink: moved(ink, points_of(ink) * np.exp(0.1j)),
    "stretched": lambda ink: replace(ink, x=[1.2 * x for x in ink.x]),
    "lifts untimed": lambda ink: replace(ink, t=None, sample_rate_hz=100),
    "slowed, at 60 Hz, in pixels": lambda ink: in_pixels(
        at_rate(slowed(ink), 60), np.ptp(ink.x) / 300
    ),
}
disguises = pytest.mark.parametrize("disguise", DISGUISES.values(), ids=DISGUISES)


@pytest.fixture(scope="module")
def signers(data_dir):
    corpus = read_corpus(data_dir / "svc2004" / "Task2.zip")
    return [[specimen.ink for specimen in signer.genuine] for signer in corpus.signers]


@disguises
@pytest.mark.parametrize("good", [1, 6, 30])
def test_a_disguised_copy_is_neither_admitted_nor_held(disguise, good):
    copy = disguise(signature(0))
    assert describe(copy).fault is None
    verdict = Till(good).send("copy", copy, at=DAY)
    assert (verdict.admitted, verdict.held) == (False, False)


@disguises
def test_a_sketch_alone_gives_away_a_copy_of_real_ink(signers, disguise):
    for ink, *_ in signers:
        history, copy = History(), describe(disguise(ink))
        history.keep_sketch(describe(ink))
        assert copy.fault or history.has_original_of(copy)


@pytest.mark.parametrize(("flattening", "allowed"), [(1, 0), (4, 0.01)])
def test_real_signatures_do_not_pass_for_copies_even_when_flat(signers, flattening, allowed):
    mistaken = []
    for inks in signers:
        history = History()
        for ink in inks:
            profile = describe(replace(ink, y=[y / flattening for y in ink.y]))
            if not profile.fault:
                mistaken.append(history.has_original_of(profile))
                history.keep_sketch(profile)
    assert np.mean(mistaken) <= allowed
