"""Applies a strategy of the 2006 paper to one signer's signatures.

`ids`, `sessions` and the rows of `features` run in signing order. Sessions count from 1.
"""

from collections.abc import Sequence
from hashlib import blake2b
from typing import NamedTuple

import numpy as np

from inkgate_core.enrolment.cov import Triplet, extreme_triplet, steadiest_first, triplet_cov
from inkgate_core.strategies import DEFAULT_COV_FEATURES, Strategy
from inkgate_core.trace import Floats, Indices
from inkgate_schemas.errors import InkgateError

# The search tries every triplet, and this many signatures make 166 million.
MAX_COV_SIGNATURES = 1000


class Choice(NamedTuple):
    """The places of three signatures, in signing order, and their COV."""

    triplet: Triplet
    cov: float


def choose(
    strategy: Strategy,
    ids: Sequence[str],
    sessions: Sequence[int],
    features: Floats,
    *,
    cov_features: int = DEFAULT_COV_FEATURES,
    seed: int = 0,
) -> Choice | None:
    """Choose a triplet, or None if the strategy's session has fewer than three signatures.

    A baseline's COV is given over the first `cov_features` of Table 1. A feature that is NaN for
    any signature was not assessed, and is left out.
    """
    eligible = _eligible(strategy, sessions)
    if len(eligible) < 3:
        return None
    features = np.ascontiguousarray(features[:, np.isfinite(features[eligible]).all(axis=0)])
    if not strategy.uses_cov:
        columns = np.arange(min(cov_features, features.shape[1]))
        first, second, third = sorted(_preferred_first(strategy, eligible, ids, seed)[:3])
    elif len(eligible) > MAX_COV_SIGNATURES:
        raise InkgateError(
            f"{strategy.name} chooses among at most {MAX_COV_SIGNATURES} signatures,"
            f" not {len(eligible)}"
        )
    else:
        among = features[eligible]
        columns = _columns(strategy, among, cov_features)
        best = extreme_triplet(among, columns, highest=strategy.highest)
        first, second, third = (eligible[place] for place in best)
    return Choice((first, second, third), triplet_cov(features, columns, first, second, third))


def worth_keeping(
    strategy: Strategy,
    ids: Sequence[str],
    sessions: Sequence[int],
    chosen: Sequence[int],
    *,
    limit: int,
    seed: int = 0,
) -> list[int]:
    """List the places of the signatures, at most `limit`, that a live gate should remember.

    These are the chosen ones and the next best. A baseline then always chooses as it would
    from the whole history, and a COV method chooses among its triplet and the latest others.
    """
    preferred = _preferred_first(strategy, _eligible(strategy, sessions), ids, seed)
    return sorted([*chosen, *(place for place in preferred if place not in chosen)][:limit])


def _eligible(strategy: Strategy, sessions: Sequence[int]) -> list[int]:
    return [place for place, session in enumerate(sessions) if strategy.session in (None, session)]


def _columns(strategy: Strategy, features: Floats, count: int) -> Indices:
    by_signer = strategy.rule == "method1"
    ranking = steadiest_first(features) if by_signer else np.arange(features.shape[1])
    return ranking[-count:] if strategy.highest else ranking[:count]


def _preferred_first(
    strategy: Strategy, places: list[int], ids: Sequence[str], seed: int
) -> list[int]:
    if strategy.rule == "first":
        return places
    if strategy.rule == "random":
        # Each signature draws its lot once, so a stream and a batch make the same fair choice.
        return sorted(places, key=lambda p: blake2b(f"{seed}/{ids[p]}".encode()).digest())
    return places[::-1]
