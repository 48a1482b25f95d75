"""Accidents that pass the checks of the capture are still refused, or kept out of the pool."""

import numpy as np
import pytest
from msgspec.structs import replace

from inkgate_core.corpus import read_corpus
from inkgate_core.evaluation.protocols.junk import soft_knock
from inkgate_core.profile import describe
from inkgate_core.quality.comparing import compare
from inkgate_core.synthetic import JUNK
from inkgate_core.synthetic.harmless import HARMLESS, at_rate, on_screen
from inkgate_schemas.events import Decision
from tests.unit.quality.signing import MODEL, Till, signature


def abruptness_after(change, ink):
    changed = [describe(change(ink, np.random.default_rng(seed))) for seed in range(9)]
    return np.median([one.abruptness for one in changed]) / describe(ink).abruptness


def test_a_soft_knock_makes_a_real_signature_abrupt(data_dir):
    signers = read_corpus(data_dir / "svc2004" / "sample").signers
    rises = [abruptness_after(soft_knock, signer.genuine[0].ink) for signer in signers]
    assert min(rises) > 1.1
    assert np.mean(rises) > 1.5


@pytest.mark.parametrize("change", ["pause", "slower", "stall", "turned"])
def test_a_harmless_change_does_not(change):
    assert abruptness_after(HARMLESS[change], on_screen(signature())) < 1.15


def test_an_abrupt_signature_is_less_like_its_pool_unless_its_signer_is_as_abrupt():
    till, own = Till(6), describe(signature(6))

    def likeness(factor, pools_factor):
        pool = {
            name: replace(one, abruptness=pools_factor * one.abruptness)
            for name, one in till.profiles.items()
        }
        profile = replace(own, abruptness=factor * own.abruptness)
        comparison = compare(profile, 1, till.history, pool)
        return comparison.likeness_to_pool(MODEL.usual_spreads, MODEL.constants)

    assert likeness(4, 1) < 0.6 * likeness(1, 1)
    assert likeness(4, 4) == pytest.approx(likeness(1, 1))


def test_the_noise_of_a_resting_finger_is_no_signature():
    ink, rng = replace(at_rate(signature(), 60), units_per_mm=None), np.random.default_rng(0)
    ink = replace(ink, t=[17.0 * k + k % 2 * 3 for k in range(len(ink.x))])
    dots = [describe(JUNK["dot"](ink, rng)) for _ in range(400)]
    assert sum(not (dot.fault or dot.is_simple) for dot in dots) <= 2


def test_a_marginal_signature_is_accepted_and_held():
    till = Till(6)
    till.model = replace(MODEL, likeness_knots=(0.1, 0.2, 8.0, 9.0, 10.0))
    verdict = till.send("own", signature(6))
    assert (verdict.decision, verdict.bin, verdict.held) == (Decision.ACCEPT, 2, True)
    assert Till(6).send("own", signature(6)).admitted
