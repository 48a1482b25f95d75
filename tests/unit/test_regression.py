import numpy as np
import pytest
from statsmodels.miscmodels.ordinal_model import OrderedModel

from inkgate_core.training.regression import fit_ordinal, fit_two_stage
from inkgate_schemas.errors import InkgateError

NAMES = ["helps", "harms", "noise"]


def labelled(count=2000):
    rng = np.random.default_rng(3)
    values = rng.uniform(-2, 2, (count, 3))
    latent = values @ [1.5, -1.0, 0.0] + rng.logistic(size=count)
    return values, 1 + np.digitize(latent, [-2, 0, 2])


def weights(model):
    return {term.name: term.weight / term.scale for term in model.terms}


def test_the_second_stage_keeps_the_significant_features_and_finds_their_weights():
    model = fit_two_stage(*labelled(), NAMES)
    assert weights(model) == pytest.approx({"helps": 1.5, "harms": -1.0}, abs=0.1)
    assert model.cuts == pytest.approx([-2, 0, 2], abs=0.2)


def test_a_feature_can_be_kept_whatever_its_significance():
    assert list(weights(fit_two_stage(*labelled(), NAMES, keep=["noise"]))) == NAMES


def test_without_a_ridge_the_fit_equals_stock_statsmodels():
    values, bins = labelled(300)
    values = values.round()
    model = fit_ordinal(values, bins, NAMES, ridge=0)
    stock = OrderedModel(bins, values, distr="logit").fit(method="newton", disp=False)
    assert list(weights(model).values()) == pytest.approx(stock.params[:3], abs=1e-3)
    assert [term.p_value for term in model.terms] == pytest.approx(stock.pvalues[:3], abs=1e-3)
    assert model.probabilities(values) == pytest.approx(stock.predict(), abs=1e-3)


@pytest.mark.parametrize("left", [(2, 3, 4), (1, 2, 4), (3, 4)])
def test_an_empty_bin_is_never_predicted(left):
    values, bins = labelled()
    rows = np.isin(bins, left)
    model = fit_ordinal(values[rows], bins[rows], NAMES)
    assert model.bins == left
    assert set(model.likeliest_bin(values)) == set(left)


def test_constant_and_collinear_features_are_dropped():
    values, bins = labelled()
    wider = np.column_stack([np.full(len(bins), 0.1), values, values[:, 0] - 2 * values[:, 1]])
    assert list(weights(fit_ordinal(wider, bins, ["constant", *NAMES, "sum"]))) == NAMES


def test_a_feature_that_separates_the_bins_perfectly_is_kept_with_a_finite_weight():
    values, _ = labelled(200)
    bins = np.where(values[:, 0] > 0, 4, 3)
    model = fit_two_stage(values, bins, NAMES)
    assert np.mean(model.likeliest_bin(values[:, model.columns(NAMES)]) == bins) > 0.97


def test_with_no_significant_feature_the_model_gives_the_frequencies():
    values, bins = labelled()
    model = fit_two_stage(values[:, 2:], bins, ["noise"])
    assert model.probabilities(np.empty((1, 0)))[0] == pytest.approx(np.bincount(bins)[1:] / 2000)


def test_with_more_features_than_signatures_the_informative_one_is_still_found():
    values, bins = labelled(60)
    wide = np.column_stack([np.random.default_rng(0).normal(size=(60, 70)), values])
    model = fit_two_stage(wide, bins, [*map(str, range(70)), *NAMES], keep=["noise"])
    assert {"helps", "noise"} <= set(weights(model))


def test_a_wild_value_scores_like_the_edge_of_the_training_range():
    model = fit_ordinal(*labelled(), NAMES)
    wild, edge = model.expected_bin(np.array([[1e12, 0, 0], [2, 0, 0]]))
    assert wild == edge


@pytest.mark.parametrize(
    ("shape", "bins", "message"),
    [
        ((10, 2), [1, 2] * 5, "needs 30 labelled signatures, and there are 10"),
        ((40, 20), [1, 2] * 20, "on 20 features needs 100"),
        ((40, 2), [4] * 40, "every signature is in utility bin 4"),
    ],
)
def test_too_little_to_learn_from_is_refused_with_the_cause(shape, bins, message):
    values = np.random.default_rng(0).normal(size=shape)
    with pytest.raises(InkgateError, match=message):
        fit_ordinal(values, np.array(bins), [str(column) for column in range(shape[1])])
