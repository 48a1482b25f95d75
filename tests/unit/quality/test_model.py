import hashlib
import json
import subprocess
import sys
from pathlib import Path

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from inkgate_core.profile import PROFILE_VERSION
from inkgate_core.quality.model import MEASURES_VERSION, expected_utility, score_at
from inkgate_core.quality.model_file import SHIPPED_MODEL, load_model, save_model
from inkgate_schemas.errors import InkgateError
from inkgate_schemas.ink import Ink
from tests.unit.quality.signing import DAY, MODEL, Till, signature, stranger

GOLDEN = Path(__file__).with_name("golden.json")
FORMAT_1 = Path(__file__).with_name("model-format-1.json")
FORMAT_2 = Path(__file__).with_name("model-format-2.json")


def scribble(style, take):
    """A fixed formula, so that only a change in the gate can move the golden scores."""
    s = np.linspace(0, 1, 150 + 20 * style + 3 * take)
    sway = 0.02 * (1 + take % 4) * np.sin((9 + take) * s + take)
    x = 3000 * s + 350 * np.sin((20 + 7 * style) * (s + sway))
    y = 600 * np.cos((31 - 4 * style) * (s + sway / 2)) * (1 + 0.4 * np.sin(7 * s + style))
    stroke = (s * (2 + style) * 0.999).astype(int)
    t = 10 * np.arange(len(s)) + 120 * stroke
    return Ink(t=t.tolist(), x=x.round().tolist(), y=y.round().tolist(), stroke=stroke.tolist())


def golden_run():
    streams = []
    for style in range(3):
        till = Till()
        verdicts = [till.send(str(n), scribble(style, n), at=n // 4 * DAY) for n in range(10)]
        streams.append(
            {
                "scores": [verdict.score for verdict in verdicts],
                "pool": till.pool,
                "triplet": list(till.enrolment.triplet or ()),
            }
        )
    return {"model": MODEL.name, "profile_version": PROFILE_VERSION, "streams": streams}


def test_scores_have_not_drifted():
    """After a deliberate change, run `python -m tests.unit.quality.test_model`."""
    assert golden_run() == json.loads(GOLDEN.read_text())


def test_the_shipped_model_learned_from_this_releases_measures():
    assert MODEL.provenance.profile_version == MEASURES_VERSION


def test_the_bins_edges_fall_at_the_knots():
    for knots in (MODEL.knots, MODEL.likeness_knots):
        edges = [(score_at(k - 1e-6, knots), score_at(k + 1e-6, knots)) for k in knots[1:4]]
        assert edges == [(25, 26), (50, 51), (75, 76)]
        assert (score_at(0, knots), score_at(4, knots)) == (1, 100)


@given(st.floats(0, 4), st.floats(0, 4))
def test_a_higher_utility_never_scores_lower(a, b):
    assert score_at(min(a, b), MODEL.knots) <= score_at(max(a, b), MODEL.knots)


@given(st.lists(st.floats(-3, 3), min_size=8, max_size=8))
def test_scoring_one_signature_matches_scoring_arrays(row):
    values = {term.name: value for term, value in zip(MODEL.later.terms, row, strict=False)}
    [expected] = MODEL.later.probabilities(np.array([list(values.values())])) @ MODEL.later.bins
    assert expected_utility(MODEL.later, values) == pytest.approx(expected)


def test_a_model_is_saved_as_it_was_read(tmp_path):
    save_model(MODEL, tmp_path / "model.json")
    assert (tmp_path / "model.json").read_text() == SHIPPED_MODEL.read_text()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"format": 3', '"format": 4', "model format 4, but this release reads 1 to 3"),
        ('"max_novelty": 0.', '"max_novelty": 9.', "does not match its hash"),
        ("log_spread", "shoe_size", "cannot use the term 'shoe_size'"),
        ('"knots"', '"notes"', "missing required field `knots`"),
        ("{", "[", "not a quality model"),
    ],
)
def test_a_damaged_model_is_refused_in_one_line(tmp_path, old, new, cause):
    path = tmp_path / "model.json"
    path.write_text(SHIPPED_MODEL.read_text().replace(old, new, 1))
    with pytest.raises(InkgateError, match=cause):
        load_model(path)


def test_a_model_that_was_trained_on_other_measures_is_refused(tmp_path):
    provenance = replace(MODEL.provenance, profile_version=MEASURES_VERSION + 1)
    save_model(replace(MODEL, provenance=provenance), tmp_path / "model.json")
    with pytest.raises(InkgateError, match=r"has profile_version 3, but .* train it again"):
        load_model(tmp_path / "model.json")


def test_a_model_of_release_0_1_keeps_its_regressions_and_judges():
    stored, model = json.loads(FORMAT_1.read_text()), load_model(FORMAT_1)
    assert [term.weight for term in model.later.terms] == [
        t["weight"] for t in stored["later"]["terms"]
    ]
    assert list(model.knots) == stored["knots"]
    assert model.likeness_knots[2:] == MODEL.likeness_knots[2:]
    till = Till(6)
    till.model = model
    assert till.send("own", signature(6)).admitted
    assert till.send("other", stranger()).reasons


def test_a_model_of_release_0_2_keeps_every_fitted_number_and_judges():
    stored, model = json.loads(FORMAT_2.read_text()), load_model(FORMAT_2)
    migrated = json.loads(msgspec.json.encode(model))
    for name in stored.keys() - {"format", "sha256", "provenance"}:
        assert migrated[name] == stored[name]
    till = Till(6)
    till.model = model
    assert till.send("own", signature(6)).admitted
    assert till.send("other", stranger()).reasons


@pytest.mark.parametrize(("budget", "sign"), [(0.001, -1), (0.02, -1), (0.5, 1)])
def test_a_model_of_release_0_1_keeps_its_budget(tmp_path, budget, sign):
    stored = json.loads(FORMAT_1.read_text())
    del stored["sha256"]
    stored["provenance"]["budget"] = budget
    stored["sha256"] = hashlib.sha256(msgspec.json.encode(stored)).hexdigest()
    (tmp_path / "old.json").write_text(json.dumps(stored))
    edge = load_model(tmp_path / "old.json").likeness_knots[2]
    assert np.sign(edge - MODEL.likeness_knots[2]) == sign


@pytest.mark.parametrize("strategy", ["rolling", "method1-lowest-all"])
def test_after_warming_up_the_gate_compiles_nothing_and_has_loaded_no_heavy_library(strategy):
    script = f"""
import gc, sys
from numba.core.dispatcher import Dispatcher
from inkgate_core.synthetic.terminals import without_time
from inkgate_core.warm_up import warm_up
from tests.unit.quality.signing import DOT, Till, signature, stranger

def compiled():
    return sum(len(o.signatures) for o in gc.get_objects() if isinstance(o, Dispatcher))

warm_up(Till(strategy={strategy!r}).policy)
before, till = compiled(), Till(20, strategy={strategy!r})
till.send("dot", DOT), till.send("held", stranger()), till.confirm("held")
till.send("untimed", without_time(stranger(1))), till.confirm("untimed")
till.revoke(till.enrolment.triplet[0])
mixed = Till(strategy={strategy!r})
for take in range(6):
    mixed.send(str(take), signature(take) if take else without_time(signature(take)))
assert 0 < before == compiled()
assert not {{"statsmodels", "pandas", "matplotlib", "scipy.stats"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True, cwd=Path(__file__).parents[3])


if __name__ == "__main__":
    GOLDEN.write_text(json.dumps(golden_run()) + "\n")
