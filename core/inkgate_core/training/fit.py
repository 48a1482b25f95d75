"""Fits a quality model to labelled signers, by rehearsing their signatures in order."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import msgspec
import numpy as np

from inkgate_core.comparison.pairs import COPY, LOOSELY_CONSISTENT
from inkgate_core.corpus import Signer
from inkgate_core.policy import DEFAULT_BUDGET, Policy
from inkgate_core.profile import PROFILE_VERSION, Profile, describe
from inkgate_core.quality.assessment import assess
from inkgate_core.quality.consistency import Consistency, compare_with_pool
from inkgate_core.quality.gate import is_trusted
from inkgate_core.quality.history import Held, History, Member
from inkgate_core.quality.model import CHARACTER, Model, Provenance, character_of
from inkgate_core.quality.user import User
from inkgate_core.trace import Indices
from inkgate_core.training.ordinal import OrdinalModel
from inkgate_core.training.regression import fit_two_stage
from inkgate_schemas.errors import InkgateError

# The share of skilled forgeries that the limit of admission lets into a pool.
FORGERIES_ADMITTED = 0.002

# These always count, so that the gate can close however few signers it learned from. The histogram
# distance serves a verifier of its own family at the cost of others, so it is left for tuning.
GENERAL_MEASURES = ("log_distance", "log_spread", "new_session", "stroke_change")
_SIGNIFICANT_DIGITS = 6
_HALVINGS = 5
# The part of the budget of repeat requests that may go on lurches.
_LURCH_BUDGET = 0.15
_CLOSEST = round(math.log(COPY), 2)
_FARTHEST = {"log_distance": 0.0, "log_spread": round(math.log(LOOSELY_CONSISTENT), 2)}


@dataclass(frozen=True)
class Described:
    """A signer, and the profiles of their signatures by id."""

    signer: Signer
    profiles: dict[str, Profile]

    @classmethod
    def of(cls, signer: Signer) -> "Described":
        return cls(signer, {s.id: describe(s.ink) for s in signer.genuine + signer.forgeries})

    def rehearse(self, max_novelty: float) -> Iterator[tuple[History, Profile, Consistency | None]]:
        """Give each genuine signature against the pool of those admitted before it."""
        history, pool_size = History(), Policy().pool_size
        for specimen in self.signer.genuine:
            profile = self.profiles[specimen.id]
            consistency = compare_with_pool(profile, specimen.session, history, self.profiles)
            yield history, profile, consistency
            if not profile.fault and is_trusted(consistency, max_novelty):
                row = consistency.row if consistency else b""
                history.admit(Member(specimen.id, specimen.session), row, pool_size)
            elif not profile.fault:
                history.held.append(Held(specimen.id, specimen.session, 0))

    def requests(self, model: Model) -> int:
        """Count the genuine signatures that the gate would not accept."""
        user = User(Policy(), model)
        return sum(
            bool(user.sign(number, self.profiles[specimen.id], specimen.session).reasons)
            for number, specimen in enumerate(self.signer.genuine)
        )

    @cached_property
    def forged_novelties(self) -> list[float]:
        """Try every forgery on the pool as it stands before every third genuine signature."""
        tried = (
            compare_with_pool(self.profiles[forgery.id], 0, history, self.profiles)
            for history, _, _ in islice(self.rehearse(math.inf), 0, None, 3)
            for forgery in self.signer.forgeries
        )
        return [own.novelty for own in tried if own and own.established]


def fit_model(
    signers: Sequence[Described],
    bins: Sequence[Indices],
    *,
    corpus: str,
    verifiers: Sequence[str],
    budget: float = DEFAULT_BUDGET,
    measures: Sequence[str] = GENERAL_MEASURES,
) -> Model:
    """Fit both regressions to each signer's `bins`, and set the scale by the `budget`."""
    forged = [novelty for signer in signers for novelty in signer.forged_novelties]
    if not forged:
        raise InkgateError("no signer has three signatures that agree, and a forgery to test them")
    max_novelty = _rounded(float(np.quantile(forged, FORGERIES_ADMITTED)))
    rehearsed = [
        (profile, consistency, label)
        for signer, labels in zip(signers, bins, strict=True)
        for (_, profile, consistency), label in zip(
            signer.rehearse(max_novelty), labels.tolist(), strict=True
        )
    ]
    first = [(character_of(profile), label) for profile, _, label in rehearsed if not profile.fault]
    later = [(own.measures, label) for _, own, label in rehearsed if own and own.established]
    unscaled = Model(
        provenance=Provenance(
            corpus=corpus,
            signers=len(signers),
            signatures=len(rehearsed),
            verifiers=tuple(verifiers),
            budget=budget,
            profile_version=PROFILE_VERSION,
        ),
        first=_regression(first, CHARACTER),
        later=_extended(_regression(later, measures)),
        knots=(0.25, 0.5, 1.0, 2.0, 4.0),
        max_lurch=math.inf,
        max_novelty=max_novelty,
    )
    utilities = [assess(profile, own, unscaled).utility or 0.0 for profile, own, _ in rehearsed]
    lurches = [own.lurch for _, own, _ in rehearsed if own and own.established]
    max_lurch = _rounded(float(np.quantile(lurches, 1 - _LURCH_BUDGET * budget)))
    return _within_budget(
        msgspec.structs.replace(unscaled, max_lurch=max_lurch), utilities, signers
    )


def _within_budget(unscaled: Model, utilities: list[float], signers: Sequence[Described]) -> Model:
    """A refused signature stays out of the pool, which makes the next more likely to be refused.

    So the share below the edge is searched for, by running the gate itself.
    """
    budget = unscaled.provenance.budget

    def scaled(share: float) -> Model:
        return msgspec.structs.replace(unscaled, knots=_knots(utilities, share))

    def fits(share: float) -> bool:
        model = scaled(share)
        return sum(signer.requests(model) for signer in signers) <= budget * len(utilities)

    if fits(budget):
        return scaled(budget)
    low, high = 0.0, budget
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        low, high = (middle, high) if fits(middle) else (low, middle)
    return scaled(low)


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


def _knots(utilities: list[float], share: float) -> tuple[float, float, float, float, float]:
    """Put a third of a share in bin 1 and the rest of it in bin 2, and halve what remains."""
    knots = [1.0]
    for edge in np.quantile(utilities, [share / 3, share, (1 + share) / 2, 1]).tolist():
        knots.append(_rounded(max(edge, knots[-1] + 1e-3)))
    return knots[0], knots[1], knots[2], knots[3], knots[4]


def _rounded(value: float) -> float:
    return float(f"{value:.{_SIGNIFICANT_DIGITS}g}")
