"""The two-stage ordinal regression of Guest and Henniger 2013, section 5.1."""

from collections.abc import Collection, Sequence

import numpy as np
from scipy.special import expit, logit
from scipy.stats import norm
from statsmodels.miscmodels.ordinal_model import OrderedModel

from inkgate_core.quality.ordinal import OrdinalModel, Term
from inkgate_core.trace import Floats, Indices
from inkgate_core.training.correlation import rank_correlation
from inkgate_schemas.errors import InkgateError

SIGNIFICANCE = 0.05
MIN_SIGNATURES = 30
MIN_SIGNATURES_PER_FEATURE = 5
# A feature is dropped when those before it leave less than this share of its variance.
_MIN_UNEXPLAINED = 0.01
# Features are clipped to these percentiles, so that one wild value cannot decide a fit or a score.
_CLIP = (0.5, 99.5)


def fit_two_stage(
    values: Floats,
    bins: Indices,
    names: Sequence[str],
    *,
    keep: Collection[str] = (),
    ridge: float = 0.1,
) -> OrdinalModel:
    """Fit on all features, then again on those with p < 0.05 and those named in `keep`.

    If none is left, the model gives every signature the bins' frequencies. With too few
    signatures for all the features, the first stage gets those that best correlate with the bins.
    """
    _require_learnable(values, bins)
    columns = list(range(len(names)))
    if len(columns) > (room := len(bins) // MIN_SIGNATURES_PER_FEATURE):
        strength = np.nan_to_num([abs(rank_correlation(column, bins)) for column in values.T])
        columns = sorted(sorted(columns, key=lambda c: (names[c] not in keep, -strength[c]))[:room])
    first = fit_ordinal(values[:, columns], bins, [names[c] for c in columns], ridge=ridge)
    chosen = [t.name for t in first.terms if t.p_value < SIGNIFICANCE or t.name in keep]
    return fit_ordinal(values[:, [names.index(name) for name in chosen]], bins, chosen, ridge=ridge)


def fit_ordinal(
    values: Floats, bins: Indices, names: Sequence[str], *, ridge: float = 0.1
) -> OrdinalModel:
    """Fit one proportional-odds model, with a row of `values` for each signature.

    Constant features are dropped, and of collinear ones the earlier is kept. `ridge` penalises
    the squared weights, which keeps them finite where a feature separates the bins perfectly.
    """
    _require_learnable(values, bins)
    seen, ranks = np.unique(bins, return_inverse=True)
    low, high = np.percentile(values, _CLIP, axis=0).reshape(2, -1)
    clipped = values.clip(low, high)
    mean, scale = clipped.mean(axis=0), clipped.std(axis=0)
    varies = scale > 1e-9 * np.abs(mean)
    standard = (clipped - mean) / np.where(varies, scale, np.inf)
    kept = _independent(standard)
    needed = MIN_SIGNATURES_PER_FEATURE * len(kept)
    _require_enough(len(bins), needed, f"ordinal regression on {len(kept)} features")

    cuts = logit(np.bincount(ranks).cumsum()[:-1] / len(ranks))
    terms: list[Term] = []
    if kept:
        weights, p_values, cuts = _maximise(standard[:, kept], ranks, cuts, ridge)
        rows = np.column_stack([low[kept], high[kept], mean[kept], scale[kept], weights, p_values])
        terms = [Term(names[column], *row) for column, row in zip(kept, rows.tolist(), strict=True)]
    return OrdinalModel(tuple(terms), tuple(seen.tolist()), tuple(cuts.tolist()))


def _require_learnable(values: Floats, bins: Indices) -> None:
    _require_enough(len(bins), MIN_SIGNATURES, "ordinal regression")
    if bins.min() == bins.max():
        raise InkgateError(f"every signature is in utility bin {bins[0]}: nothing to predict")
    if not np.isfinite(values).all():
        raise InkgateError("ordinal regression needs finite features")


def _require_enough(count: int, needed: int, what: str) -> None:
    if count < needed:
        raise InkgateError(f"{what} needs {needed} labelled signatures, and there are {count}")


def _independent(standard: Floats) -> list[int]:
    residual = standard.copy()
    kept = []
    for column in range(standard.shape[1]):
        own = residual[:, column].copy()
        if own @ own > _MIN_UNEXPLAINED * len(own):
            kept.append(column)
            residual -= np.outer(own, own @ residual / (own @ own))
    return kept


def _maximise(
    standard: Floats, ranks: Indices, cuts: Floats, ridge: float
) -> tuple[Floats, Floats, Floats]:
    """Return the weights, their Wald p-values and the cuts."""
    width = standard.shape[1]
    model = _RidgeOrderedLogit(ranks, standard, ridge)
    start = np.concatenate([np.zeros(width), cuts])
    fitted = model.fit(start, method="minimize", min_method="trust-exact", maxiter=200, disp=False)
    if not fitted.mle_retvals["converged"]:
        raise InkgateError("ordinal regression did not converge on these signatures")
    errors = np.sqrt(np.diag(np.linalg.inv(-model.hessian(fitted.params))))
    weights = fitted.params[:width]
    return weights, 2 * norm.sf(np.abs(weights) / errors[:width]), fitted.params[width:]


class _RidgeOrderedLogit(OrderedModel):  # type: ignore[misc]
    """Adds a ridge, and exact derivatives where statsmodels takes slow finite differences.

    The parameters are the weights and then the cuts themselves, in which the likelihood is concave.
    """

    def __init__(self, ranks: Indices, standard: Floats, ridge: float) -> None:
        super().__init__(ranks, standard, distr="logit")
        cut_of = np.eye(self.k_levels + 1)[:, 1:-1]
        # How each signature's upper and lower bound, cut − linear score, moves with the parameters.
        self._upper = np.hstack([-standard, cut_of[ranks + 1]])
        self._lower = np.hstack([-standard, cut_of[ranks]])
        self._ridge = np.r_[np.full(self.k_vars, ridge), np.zeros(self.k_levels - 1)]

    def transform_threshold_params(self, params: Floats) -> Floats:
        return np.concatenate([[-np.inf], params[self.k_vars :], [np.inf]])

    def loglike(self, params: Floats) -> float:
        if (np.diff(params[self.k_vars :]) <= 0).any():
            return -np.inf
        return float(super().loglike(params) - self._ridge @ params**2 / 2)

    def score(self, params: Floats) -> Floats:
        slopes, _, _ = self._derivatives(params)
        return np.asarray(slopes.sum(axis=0) - self._ridge * params)

    def hessian(self, params: Floats) -> Floats:
        slopes, upper_bend, lower_bend = self._derivatives(params)
        bends = self._upper.T @ (upper_bend * self._upper)
        bends -= self._lower.T @ (lower_bend * self._lower)
        return np.asarray(bends - slopes.T @ slopes - np.diag(self._ridge))

    def _derivatives(self, params: Floats) -> tuple[Floats, Floats, Floats]:
        cuts, linear = self.transform_threshold_params(params), self.exog @ params[: self.k_vars]
        upper = expit(cuts[self.endog + 1] - linear)[:, None]
        lower = expit(cuts[self.endog] - linear)[:, None]
        likelihood = np.maximum(upper - lower, 1e-20)
        upper_slope, lower_slope = (p * (1 - p) / likelihood for p in (upper, lower))
        slopes = upper_slope * self._upper - lower_slope * self._lower
        return slopes, upper_slope * (1 - 2 * upper), lower_slope * (1 - 2 * lower)
