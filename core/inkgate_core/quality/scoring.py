"""Puts fidelity, character, likeness and consistency together into a score and a utility.

The score says whether signing again could help. The utility says how well the signature is likely
to verify. A signature written slowly scores well and has a low utility.
"""

from msgspec import Struct
from msgspec.structs import replace

from inkgate_core.description.character import LEAST_SWEEPS
from inkgate_core.profile import Profile
from inkgate_core.quality.comparing import Comparison
from inkgate_core.quality.devices import Device
from inkgate_core.quality.model import Model, character_of, expected_utility, score_at
from inkgate_schemas.reasons import Reason

# Far finer than a score, and coarse enough that processors which round differently agree.
_DECIMALS = 4
_COMPONENTS = ("fidelity", "character", "consistency")


class QualityScore(Struct, frozen=True, kw_only=True, gc=False):
    """A signature's score, utility and components. If it is not accepted, `reason` is the cause.

    `fault` is a fault that no earlier signature excuses. A signature `is_repeat` if only a recent
    attempt lifts its score to the threshold. Each component runs from 1 to 100, and is None where
    it cannot be assessed.
    """

    utility: float | None
    score: int | None
    threshold: int
    reason: Reason
    components: dict[str, float | None]
    fault: Reason | None = None
    is_repeat: bool = False
    is_copy: bool = False

    @property
    def is_accepted(self) -> bool:
        """Whether the customer need not sign again. No threshold excuses a fault or a copy."""
        return not self.fault and not self.is_copy and (self.score or 0) >= self.threshold

    @property
    def is_like_pool(self) -> bool:
        """Whether the signature has the form of its signer's pool."""
        return (self.components["consistency"] or 0) >= self.threshold

    def as_copy(self) -> "QualityScore":
        """Give a replayed capture the lowest score, and a reason that gives nothing away."""
        reason = self.fault or Reason.LOW_QUALITY
        return replace(self, utility=0.0, score=1, reason=reason, is_copy=True)

    def as_accepted(self) -> "QualityScore":
        """Raise the score to the threshold, unless there is a fault."""
        return self if self.fault else replace(self, score=max(self.score or 1, self.threshold))


def score_signature(
    profile: Profile, comparison: Comparison | None, model: Model, device: Device, threshold: int
) -> QualityScore:
    """Score a signature by itself, by the pool and by recent attempts, and predict its utility."""
    components: dict[str, float | None] = dict.fromkeys(_COMPONENTS)
    fault, utility = profile.fault, None
    if not fault:
        fault, severity = device.check(profile.capture)
        components["fidelity"] = max(1, int(101 / (1 + min(severity, 10) ** 4) - 0.01))
        if fault and not _is_habit(fault, comparison, model, device, threshold):
            utility = round(1 / severity, _DECIMALS)
        else:
            return _score_sound(profile, comparison, model, threshold, components)
    elif fault is Reason.TOO_SIMPLE:
        utility = _utility_of_a_mark(profile)
        components["character"] = score_at(utility, model.knots)
    return QualityScore(
        utility=utility,
        score=None if utility is None else score_at(utility, model.knots),
        threshold=threshold,
        reason=fault,
        components=components,
        fault=fault,
    )


def _score_sound(
    profile: Profile,
    comparison: Comparison | None,
    model: Model,
    threshold: int,
    components: dict[str, float | None],
) -> QualityScore:
    """Score a capture that has no fault."""
    utility = _utility_alone(profile, model)
    score = components["character"] = score_at(utility, model.knots)
    if not profile.is_simple and utility < model.least_adequate:
        # A person's style is no reason to ask again: the next signature would share it.
        utility, score = model.least_adequate, score_at(model.least_adequate, model.knots)
    to_pool = 0.0
    if comparison and comparison.consistency:
        to_pool = comparison.likeness_to_pool(model.usual_spreads, model.constants)
        by_pool = components["consistency"] = _score_of_likeness(to_pool, model)
        predicted = expected_utility(model.later, comparison.consistency.measures)
        # Until three signatures agree, the earlier ones may be the poor ones.
        score = by_pool if comparison.is_established else max(by_pool, score)
        utility = predicted if comparison.is_established else max(predicted, utility)
    by_attempts = _score_by_held(comparison, to_pool, model) if comparison else 1
    return QualityScore(
        utility=round(utility, _DECIMALS),
        score=max(score, by_attempts),
        threshold=threshold,
        reason=Reason.TOO_SIMPLE if profile.is_simple else Reason.LOW_QUALITY,
        components=components,
        is_repeat=score < threshold <= by_attempts,
    )


def _utility_alone(profile: Profile, model: Model) -> float:
    if profile.is_simple:
        return _utility_of_a_mark(profile)
    return round(expected_utility(model.first, character_of(profile)), _DECIMALS)


def _utility_of_a_mark(profile: Profile) -> float:
    """Give the utility of a dot, a line or a simple mark, which is below 1."""
    return round(profile.sweeps / LEAST_SWEEPS, _DECIMALS)


def _is_habit(
    fault: Reason, comparison: Comparison | None, model: Model, device: Device, threshold: int
) -> bool:
    """Tell whether a signature like this had the same fault, so that it is the hand's or the pad's.

    A stray touch never is: it can be avoided, and it leaves no form to compare.
    """
    if comparison is None or fault is Reason.STRAY_TOUCH:
        return False
    same = [k for k, one in enumerate(comparison.kept) if device.check(one.capture)[0] is fault]
    if not same:
        return False
    likeness = comparison.likeness_to_attempts(same, model.usual_spreads, model.constants)
    return _score_of_likeness(likeness, model) >= threshold


def _score_by_held(comparison: Comparison, to_pool: float, model: Model) -> int:
    """Score a signature by the held ones, if it is more like them than like the pool.

    A scribble earns nothing by being repeated.
    """
    held = range(len(comparison.pool), len(comparison.kept))
    if not held or comparison.is_scribble():
        return 1
    likeness = comparison.likeness_to_attempts(held, model.usual_spreads, model.constants, to_pool)
    return _score_of_likeness(likeness, model) if likeness > to_pool else 1


def _score_of_likeness(likeness: float, model: Model) -> int:
    return score_at(round(likeness, _DECIMALS), model.likeness_knots)
