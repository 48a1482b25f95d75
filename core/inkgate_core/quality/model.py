"""The quality model: two ordinal regressions, the scales of scores and the limit of admission."""

import hashlib
import math
from bisect import bisect_right
from collections.abc import Mapping
from functools import cached_property

import msgspec
from msgspec import Struct

from inkgate_core.features import FEATURES_2006
from inkgate_core.profile import Profile
from inkgate_core.quality.consistency import MEASURES
from inkgate_core.quality.constants import Constants
from inkgate_core.quality.devices import Device
from inkgate_core.quality.likeness import Spreads
from inkgate_core.quality.ordinal import OrdinalModel

MODEL_FORMAT = 3
# Raise this when a measure that a model was fitted to changes its meaning or scale. Every model
# must then be trained again, which a new capture check never needs.
MEASURES_VERSION = 2

Knots = tuple[float, float, float, float, float]
# The scores at a scale's five knots. The middle three are the edges of the bins.
KNOT_SCORES = (10.0, 25.5, 50.5, 75.5, 100.0)
# The features of Table 1 that need no units, and that the rate and resolution hardly change.
_STEADY = (
    *("pen_down_share", "pen_down_ms", "downward_share", "upward_share", "aspect"),
    *("midpoint_height", "midpoint_crossings", "pen_lifts", "velocity_correlation"),
)
_COLUMNS = {feature.name: k for k, feature in enumerate(FEATURES_2006) if feature.name in _STEADY}
CHARACTER = (*_COLUMNS, "sweeps")
_ANY_DEVICE = Device()


class Provenance(Struct, frozen=True, kw_only=True):
    """What a model was trained on. `budget` is the share of first tries to ask for again."""

    corpus: str
    signers: int
    signatures: int
    verifiers: tuple[str, ...]
    budget: float
    profile_version: int  # Its MEASURES_VERSION.


class Model(Struct, frozen=True, kw_only=True, dict=True):
    """The fitted numbers by which the gate scores and admits signatures.

    `first` predicts utility from character, and `later` from consistency with the pool.

    Utility is the expected bin, from 1 to 4, and from 0 to 1 for a faulty capture. `knots` turn it
    into the score of a signature that has no pool to go by. For other signatures, `likeness_knots`
    give the score, and `usual_spreads` are those of the population. `devices` are by device model.
    """

    format: int = MODEL_FORMAT
    provenance: Provenance
    first: OrdinalModel
    later: OrdinalModel
    knots: Knots
    usual_spreads: Spreads
    likeness_knots: Knots
    max_novelty: float
    constants: Constants
    devices: dict[str, Device] = {}

    def __post_init__(self) -> None:
        for part, known in ((self.first, CHARACTER), (self.later, MEASURES)):
            if len(part.cuts) != len(part.bins) - 1:
                raise ValueError("a regression needs one cut fewer than it has bins")
            for term in part.terms:
                if term.name not in known or term.scale <= 0:
                    raise ValueError(f"this release cannot use the term {term.name!r}")
        for name, knots in (("knots", self.knots), ("likeness_knots", self.likeness_knots)):
            if knots[0] <= 0 or list(knots) != sorted(set(knots)):
                raise ValueError(f"`{name}` must be positive, and rise")
        if min(self.usual_spreads.outline, self.usual_spreads.deviation) <= 0:
            raise ValueError("`usual_spreads` must be positive")

    @cached_property
    def sha256(self) -> str:
        """The hash of the model's contents."""
        return hashlib.sha256(msgspec.json.encode(self)).hexdigest()

    @cached_property
    def name(self) -> str:
        """The name by which verdicts refer to this model."""
        return f"v{self.format}-{self.sha256[:12]}"

    @cached_property
    def least_adequate(self) -> float:
        """A utility just inside bin 3."""
        return self.knots[2] + 1e-4

    def device(self, device_model: str | None) -> Device:
        """Give the limits for a device model. Signatures that name none go under ""."""
        return self.devices.get(device_model or "", _ANY_DEVICE)


def score_at(value: float, knots: Knots) -> int:
    """Map a utility or a likeness to 1-100, along straight lines between the knots."""
    k = bisect_right(knots, value)
    if k == len(knots):
        return 100
    start, least = (knots[k - 1], KNOT_SCORES[k - 1]) if k else (0.0, 1.0)
    share = (value - start) / (knots[k] - start)
    return max(1, int(least + share * (KNOT_SCORES[k] - least) + 0.5))


def character_of(profile: Profile) -> dict[str, float]:
    """Give the values of CHARACTER."""
    features = memoryview(profile.features).cast("f")
    character = {name: features[column] for name, column in _COLUMNS.items()}
    character["sweeps"] = profile.sweeps
    return character


def expected_utility(regression: OrdinalModel, values: Mapping[str, float]) -> float:
    """Give one signature's expected bin. For a single row, this is 20 times as fast as arrays."""
    linear = 0.0
    for term in regression.terms:
        value = values[term.name]
        if math.isnan(value):  # A measure that was not assessed counts as a usual one.
            continue
        value = term.low if value < term.low else term.high if value > term.high else value
        linear += term.weight * (value - term.mean) / term.scale
    bins = regression.bins
    utility = float(bins[0])
    for k, cut in enumerate(regression.cuts):
        utility += (bins[k + 1] - bins[k]) * (1 + math.tanh((linear - cut) / 2)) / 2
    return utility


def knot_shares(budget: float) -> list[float]:
    """Give the shares of signatures below a scale's last four knots.

    Bin 1 holds the budget, and bin 2 half as much again. The other two bins halve what remains.
    """
    marginal = min(2.5 * budget, (1 + budget) / 2)
    return [budget, marginal, (1 + marginal) / 2, 1]
