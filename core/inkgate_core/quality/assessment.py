"""Puts fidelity, character and consistency together into one utility and one score."""

from msgspec import Struct

from inkgate_core.profile import Profile
from inkgate_core.quality.character import LEAST_SWEEPS
from inkgate_core.quality.consistency import Consistency
from inkgate_core.quality.model import Model, character_of, expected_utility
from inkgate_schemas.reasons import Reason

# Far finer than a score, and coarse enough that processors which round differently agree.
_DECIMALS = 4
_COMPONENTS = ("fidelity", "character", "consistency")


class Assessment(Struct, frozen=True, gc=False):
    """Each component runs from 1 to 100, and is None where it cannot be assessed."""

    utility: float | None
    score: int | None
    components: dict[str, float | None]


def assess(profile: Profile, consistency: Consistency | None, model: Model) -> Assessment:
    """Score a signature. `consistency` is None for a faulty capture or an empty pool."""
    components: dict[str, float | None] = dict.fromkeys(_COMPONENTS)
    if profile.severity is None:
        return Assessment(None, None, components)
    components["fidelity"] = max(1, int(101 / (1 + profile.severity**4) - 0.01))
    if profile.fault is Reason.TOO_SIMPLE:
        utility = profile.sweeps / LEAST_SWEEPS
        components["character"] = model.score(utility)
    elif profile.fault:
        utility = 1 / profile.severity
    else:
        utility = expected_utility(model.first, character_of(profile))
        components["character"] = model.score(round(utility, _DECIMALS))
        # A person's style is no reason to ask again: the next signature would share it.
        utility = max(utility, model.least_adequate)
        if consistency:
            by_pool = expected_utility(model.later, consistency.measures)
            if consistency.lurch > model.max_lurch:
                by_pool = min(by_pool, model.knots[2] * model.max_lurch / consistency.lurch)
            components["consistency"] = model.score(round(by_pool, _DECIMALS))
            # Until three signatures agree, the earlier ones may be the poor ones.
            utility = by_pool if consistency.established else max(by_pool, utility)
    utility = round(utility, _DECIMALS)
    return Assessment(utility, model.score(utility), components)
