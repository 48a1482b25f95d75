"""Fits a quality model to labelled signers, by simulating the admission of their signatures."""

import math
from collections.abc import Sequence

import msgspec
import numpy as np

from inkgate_core.comparison.pairs import COPY, LOOSELY_CONSISTENT
from inkgate_core.policy import DEFAULT_BUDGET
from inkgate_core.quality.comparing import Comparison
from inkgate_core.quality.likeness import Spreads
from inkgate_core.quality.model import (
    CHARACTER,
    MEASURES_VERSION,
    Knots,
    Model,
    Provenance,
    character_of,
    expected_utility,
    knot_shares,
)
from inkgate_core.quality.ordinal import OrdinalModel
from inkgate_core.trace import Indices
from inkgate_core.training.regression import fit_two_stage
from inkgate_core.training.simulation import CONSTANTS, DescribedSigner
from inkgate_schemas.errors import InkgateError

# The share of skilled forgeries that the limit of admission lets into a pool.
FORGERIES_ADMITTED = 0.003

# These always count, so that utility ranks soundly however few signers it was learned from. The
# histogram distance serves a verifier of its own family at the cost of others, so it is left for
# tuning.
GENERAL_MEASURES = ("log_distance", "log_spread", "new_session", "stroke_change", "duration_change")
_SIGNIFICANT_DIGITS = 6
_CLOSEST = round(math.log(COPY), 2)
_FARTHEST = {"log_distance": 0.0, "log_spread": round(math.log(LOOSELY_CONSISTENT), 2)}
# The first knot of each scale: the best utility of a faulty capture, and a stranger's likeness.
_FAULTY_UTILITY, _STRANGERS_LIKENESS = 1.0, 0.2


def fit_model(
    signers: Sequence[DescribedSigner],
    bins: Sequence[Indices],
    *,
    corpus: str,
    verifiers: Sequence[str],
    budget: float = DEFAULT_BUDGET,
    measures: Sequence[str] = GENERAL_MEASURES,
) -> Model:
    """Fit both regressions to each signer's `bins`, and set the scales by the `budget`."""
    forged = [novelty for signer in signers for novelty in signer.forged_novelties]
    returns = [comparison for signer in signers for comparison in signer.returns]
    if not forged or not returns:
        raise InkgateError("no signer has three signatures that agree, and a forgery to test them")
    max_novelty = _rounded(float(np.quantile(forged, FORGERIES_ADMITTED)))
    simulated = [
        (
            profile,
            comparison.consistency if comparison and comparison.is_established else None,
            label,
        )
        for signer, labels in zip(signers, bins, strict=True)
        for (_, profile, comparison), label in zip(
            signer.simulate_admission(max_novelty), labels.tolist(), strict=True
        )
    ]
    # Untimed ink lacks some of the measures, so it is left out of the regressions.
    simulated = [row for row in simulated if not row[0].is_untimed]
    alone = [(character_of(profile), label) for profile, _, label in simulated if not profile.fault]
    pooled = [
        (own.measures, label) for _, own, label in simulated if own and math.isfinite(own.slowness)
    ]
    first, later = _regression(alone, CHARACTER), _extended(_regression(pooled, measures))
    usual = _usual_spreads(returns)
    likenesses = [comparison.likeness_to_pool(usual, CONSTANTS) for comparison in returns]
    utilities = [expected_utility(later, values) for values, _ in pooled]
    return Model(
        provenance=Provenance(
            corpus=corpus,
            signers=len(signers),
            signatures=sum(map(len, bins)),
            verifiers=tuple(verifiers),
            budget=budget,
            profile_version=MEASURES_VERSION,
        ),
        first=first,
        later=later,
        knots=_knots(_FAULTY_UTILITY, utilities, budget),
        usual_spreads=usual,
        likeness_knots=_knots(_STRANGERS_LIKENESS, likenesses, budget),
        max_novelty=max_novelty,
        constants=CONSTANTS,
    )


def _usual_spreads(comparisons: Sequence[Comparison]) -> Spreads:
    spreads = [(own.outline, own.deviation) for one in comparisons if (own := one.spreads)]
    return Spreads(*map(_rounded, np.median(spreads, axis=0).tolist()))


def _regression(rows: list[tuple[dict[str, float], int]], names: Sequence[str]) -> OrdinalModel:
    values = np.array([[row[name] for name in names] for row, _ in rows]).reshape(-1, len(names))
    fitted = fit_two_stage(
        values, np.array([label for _, label in rows]), names, keep=GENERAL_MEASURES
    )
    # Processors differ in the last digits, and the model's hash should not.
    exact = msgspec.json.encode(fitted)
    rounded = msgspec.json.Decoder(float_hook=lambda text: _rounded(float(text))).decode(exact)
    return msgspec.convert(rounded, OrdinalModel)


def _extended(regression: OrdinalModel) -> OrdinalModel:
    """Let distances count beyond their range in training, where nobody signed another name."""
    terms = tuple(
        msgspec.structs.replace(term, low=_CLOSEST, high=_FARTHEST[term.name])
        if term.name in _FARTHEST
        else term
        for term in regression.terms
    )
    return msgspec.structs.replace(regression, terms=terms)


def _knots(first: float, values: list[float], budget: float) -> Knots:
    knots = [first]
    for edge in np.quantile(values, knot_shares(budget)).tolist():
        knots.append(_rounded(max(edge, knots[-1] + 1e-3)))
    return knots[0], knots[1], knots[2], knots[3], knots[4]


def _rounded(value: float) -> float:
    return float(f"{value:.{_SIGNIFICANT_DIGITS}g}")
