"""The experiments of Guest and Fairhurst 2006: which triplets enrol, and how well they verify."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from inkgate_core.comparison.verifier import verify
from inkgate_core.enrolment.cov import Triplet
from inkgate_core.enrolment.selection import Choice, choose
from inkgate_core.evaluation.enrolment_check import enrolment_limit, farthest_pair, runs_of_three
from inkgate_core.evaluation.measures import (
    Estimate,
    bootstrap,
    equal_error_rate,
    pooled_rate,
    threshold_at,
)
from inkgate_core.strategies import (
    BASELINES,
    COV_STRATEGIES,
    MAX_COV_FEATURES,
    MIN_COV_FEATURES,
    Strategy,
)
from inkgate_core.trace import Floats, Indices
from inkgate_schemas.errors import InkgateError

FEATURE_COUNTS = range(MIN_COV_FEATURES, MAX_COV_FEATURES + 1)
# A triplet, and one more to verify.
MIN_GENUINE = 4
FALSE_REJECTS = 0.05
FOLDS = 5
RANDOM_DRAWS = 10


class Donor(NamedTuple):
    """One signer's genuine signatures, with the 33 features, and a matrix for each comparator.

    A matrix holds the distances among the genuine signatures and then the forgeries.
    """

    ids: list[str]
    sessions: list[int]
    features: Floats
    distances: dict[str, Floats]


class Outcome(Struct):
    """A cell of the paper's Tables 2 and 3. As there, only signers who enrolled are verified."""

    enrolled: Estimate
    verified: Estimate
    forgeries_accepted: Estimate
    equal_error_rate: Estimate


class Row(Struct):
    """One strategy, over the signers who have three signatures in its session."""

    strategy: str
    signers: int
    mean_cov: float
    by_comparator: dict[str, Outcome]


class Curve(Struct):
    """The paper's Figures 1 to 8: one value for each number of features."""

    strategy: str
    comparator: str
    enrolled: list[float]
    verified: list[float]
    forgeries_accepted: list[float]


class Paper2006(Struct):
    """The results of the 2006 paper's experiments.

    `rows` use `cov_features` features, and `curves` each of `feature_counts`. `skipped` says why
    any strategies have no row.
    """

    cov_features: int
    feature_counts: list[int]
    rows: list[Row]
    curves: list[Curve]
    skipped: dict[str, str]


class _Trial(NamedTuple):
    """One enrolment: cases and trials for each rate, and the distances of the other signatures."""

    rates: Indices
    genuine: Floats
    forged: Floats


def reproduce_2006(donors: Sequence[Donor], *, cov_features: int, seed: int = 0) -> Paper2006:
    """Enrol every signer by every strategy, and verify their other signatures and forgeries."""
    donors = [donor for donor in donors if len(donor.ids) >= MIN_GENUINE]
    if len(donors) < 2:
        raise InkgateError(f"fewer than two signers have {MIN_GENUINE} genuine signatures")
    systems = {name: _system(donors, name, seed) for name in donors[0].distances}
    results = Paper2006(cov_features, list(FEATURE_COUNTS), [], [], {})
    for strategy in BASELINES + COV_STRATEGIES:
        choices = _choices(donors, strategy, cov_features, seed)
        if not choices:
            scope = f"Strategies of session {strategy.session}"
            results.skipped[scope] = "no signer has three signatures in it"
            continue
        mean_cov = float(np.mean([choice.cov for own in choices.values() for choice in own]))
        outcomes = {name: _outcome(_trials(system, choices)) for name, system in systems.items()}
        results.rows.append(Row(strategy.name, len(choices), mean_cov, outcomes))
        if strategy.uses_cov:
            over_n = [_choices(donors, strategy, n, seed) for n in FEATURE_COUNTS]
            for name, system in systems.items():
                rates = np.array([_rates(_trials(system, choices)) for choices in over_n])
                results.curves.append(Curve(strategy.name, name, *rates.T.tolist()))
    return results


_System = Callable[[int, Triplet], _Trial]


def _system(donors: Sequence[Donor], comparator: str, seed: int) -> _System:
    """Make a verification system of a comparator. A signer's limits come from other signers."""
    rng = np.random.default_rng(seed)

    def distances(donor: Donor, triplet: Sequence[int]) -> tuple[Floats, Floats]:
        matrix = donor.distances[comparator]
        probes = np.delete(np.arange(len(matrix)), triplet)
        scores = verify(matrix, probes, np.array(triplet))
        return scores[probes < len(donor.ids)], scores[probes >= len(donor.ids)]

    def typical(donor: Donor) -> Floats:
        triplets = [rng.permutation(len(donor.ids))[:3].tolist() for _ in range(30)]
        return np.concatenate([distances(donor, triplet)[0] for triplet in triplets])

    runs = [runs_of_three(donor.distances[comparator], len(donor.ids)) for donor in donors]
    genuine_scores = [typical(donor) for donor in donors]
    limits = []
    for fold in range(FOLDS):
        others = [place for place in range(len(donors)) if place % FOLDS != fold]
        scores = np.concatenate([genuine_scores[place] for place in others])
        threshold = threshold_at(scores, false_rejects=FALSE_REJECTS)
        limits.append((enrolment_limit([runs[place] for place in others]), threshold))

    @cache
    def trial(place: int, triplet: Triplet) -> _Trial:
        limit, threshold = limits[place % FOLDS]
        enrolled = farthest_pair(donors[place].distances[comparator], triplet) <= limit
        both = distances(donors[place], triplet) if enrolled else (np.empty(0), np.empty(0))
        accepted = [((scores <= threshold).sum(), len(scores)) for scores in both]
        return _Trial(np.array([(enrolled, 1), *accepted]), *both)

    return trial


def _choices(
    donors: Sequence[Donor], strategy: Strategy, cov_features: int, seed: int
) -> dict[int, list[Choice]]:
    """Return the choices for each signer who has any: one, or several draws of a random one."""
    choices: dict[int, list[Choice]] = {}
    for place, (ids, sessions, features, _) in enumerate(donors):
        for draw in range(seed, seed + (RANDOM_DRAWS if strategy.rule == "random" else 1)):
            choice = choose(strategy, ids, sessions, features, cov_features=cov_features, seed=draw)
            if choice:
                choices.setdefault(place, []).append(choice)
    return choices


def _trials(system: _System, choices: dict[int, list[Choice]]) -> list[list[_Trial]]:
    return [[system(place, choice.triplet) for choice in own] for place, own in choices.items()]


def _rates(by_signer: list[list[_Trial]]) -> list[float]:
    counts = np.sum([trial.rates for trials in by_signer for trial in trials], axis=0)
    return [cases / trials if trials else np.nan for cases, trials in counts]


def _outcome(by_signer: list[list[_Trial]]) -> Outcome:
    counts = np.array([np.sum([trial.rates for trial in trials], axis=0) for trials in by_signer])
    enrolled, verified, forgeries_accepted = (pooled_rate(counts[:, k].tolist()) for k in range(3))
    scores = [
        (np.concatenate([t.genuine for t in trials]), np.concatenate([t.forged for t in trials]))
        for trials in by_signer
    ]

    def pooled_eer(drawn: list[tuple[Floats, Floats]]) -> float:
        genuine, forged = map(np.concatenate, zip(*drawn, strict=True))
        return equal_error_rate(genuine=genuine, forged=forged)

    return Outcome(
        enrolled, verified, forgeries_accepted, bootstrap(scores, pooled_eer, rounds=200)
    )
