"""Error measures on arrays. A distance is low for signatures that are alike."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from inkgate_core.trace import Floats

Signer = TypeVar("Signer")


class Estimate(Struct, frozen=True):
    """A figure and its 95% interval."""

    value: float
    low: float
    high: float


class Det(NamedTuple):
    """Error rates when distances up to each threshold are accepted."""

    thresholds: Floats
    false_accepts: Floats
    false_rejects: Floats


class DiscardCurve(NamedTuple):
    """A step curve: the error rate of what is left once a share of lowest quality is dropped."""

    discarded: Floats
    error: Floats

    def error_at(self, share: float) -> float:
        """Return the error after dropping as much as ties allow, up to this share."""
        return float(self.error[np.searchsorted(self.discarded, share + 1e-12, "right") - 1])

    def fall_at(self, share: float) -> float:
        """Return the relative fall in error; NaN if there was none to begin with."""
        return float(1 - self.error_at(share) / self.error[0]) if self.error[0] else np.nan

    def partial_area(self, limit: float = 0.2) -> float:
        """Return the area under the curve from no discards up to `limit`."""
        return float(np.diff(np.minimum(self.discarded, limit), append=limit) @ self.error)


def det_curve(*, genuine: Floats, forged: Floats) -> Det:
    """Trade false accepts against false rejects, from accepting nothing to accepting all."""
    thresholds = np.concatenate([[-np.inf], np.union1d(genuine, forged)])
    accepts = np.searchsorted(np.sort(forged), thresholds, "right") / len(forged)
    rejects = 1 - np.searchsorted(np.sort(genuine), thresholds, "right") / len(genuine)
    return Det(thresholds, accepts, rejects)


def equal_error_rate(*, genuine: Floats, forged: Floats) -> float:
    """Return the rate where the DET curve, joined by straight lines, has both errors equal.

    It is NaN if either kind of distance is missing.
    """
    if not len(genuine) or not len(forged):
        return np.nan
    _, accepts, rejects = det_curve(genuine=genuine, forged=forged)
    return float(np.interp(0.0, accepts - rejects, accepts))


def threshold_at(genuine: Floats, *, false_rejects: float) -> float:
    """Return the distance above which this share of genuine comparisons lies."""
    return float(np.quantile(genuine, 1 - false_rejects))


def error_versus_discard(*, quality: Floats, errors: Floats | NDArray[np.bool_]) -> DiscardCurve:
    """Drop comparisons from the lowest quality up, those of equal quality together.

    `errors` holds, for each, whether it failed, or the share of a signature's comparisons that did.
    """
    order = np.argsort(quality, kind="stable")
    _, dropped = np.unique(quality[order], return_index=True)
    errors_left = np.cumsum(errors[order][::-1], dtype=np.float64)[::-1]
    return DiscardCurve(dropped / len(order), errors_left[dropped] / (len(order) - dropped))


def bootstrap(
    signers: Sequence[Signer],
    statistic: Callable[[list[Signer]], float],
    *,
    rounds: int = 500,
    seed: int = 0,
) -> Estimate:
    """Compute a statistic with a percentile interval, by drawing whole signers with replacement.

    One signer's signatures are not independent, so drawing signatures would overstate certainty.
    Draws whose statistic is NaN are left out, and a single signer gives no interval.
    """
    value = float(statistic(list(signers)))
    if len(signers) < 2 or np.isnan(value):
        return Estimate(value, np.nan, np.nan)
    draws = np.random.default_rng(seed).integers(len(signers), size=(rounds, len(signers)))
    values = [statistic([signers[place] for place in draw]) for draw in draws.tolist()]
    low, high = np.nanpercentile(values, [2.5, 97.5]).tolist()
    return Estimate(value, low, high)


def pooled_rate(counts: Sequence[tuple[float, float]]) -> Estimate:
    """Return Σ cases / Σ trials, with its interval, from each signer's (cases, trials)."""

    def rate(drawn: list[tuple[float, float]]) -> float:
        trials = sum(trials for _, trials in drawn)
        return sum(cases for cases, _ in drawn) / trials if trials else np.nan

    return bootstrap(counts, rate)
