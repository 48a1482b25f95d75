"""The quality model: two ordinal regressions, the scale of scores and the limit of admission."""

import hashlib
import math
from bisect import bisect_right
from collections.abc import Mapping
from functools import cached_property
from operator import itemgetter
from pathlib import Path

import msgspec
from msgspec import Struct

from inkgate_core.features import FEATURES_2006
from inkgate_core.profile import Profile
from inkgate_core.quality.consistency import MEASURES
from inkgate_core.training.ordinal import OrdinalModel
from inkgate_schemas.errors import InkgateError

MODEL_FORMAT = 1
SHIPPED_MODEL = Path(__file__).with_name("model.json")

# The scores at a model's five `knots` of utility. The middle three are the edges of the bins.
KNOT_SCORES = (10.0, 25.5, 50.5, 75.5, 100.0)
# The features of Table 1 that need no units, and that the rate and resolution hardly change.
_STEADY = (
    *("pen_down_share", "pen_down_ms", "downward_share", "upward_share", "aspect"),
    *("midpoint_height", "midpoint_crossings", "pen_lifts", "velocity_correlation"),
)
_COLUMNS = {feature.name: k for k, feature in enumerate(FEATURES_2006) if feature.name in _STEADY}
_steady_among = itemgetter(*_COLUMNS.values())
CHARACTER = (*_COLUMNS, "sweeps")


class Provenance(Struct, frozen=True, kw_only=True):
    """What a model was trained on. `budget` is the share of signatures to ask for again."""

    corpus: str
    signers: int
    signatures: int
    verifiers: tuple[str, ...]
    budget: float
    profile_version: int


class Model(Struct, frozen=True, kw_only=True, dict=True):
    """`first` predicts utility from character, and `later` from consistency with the pool.

    Utility is the expected bin, from 1 to 4. A faulty capture has a utility from 0 to 1.
    """

    format: int = MODEL_FORMAT
    provenance: Provenance
    first: OrdinalModel
    later: OrdinalModel
    knots: tuple[float, float, float, float, float]
    max_lurch: float
    max_novelty: float

    def __post_init__(self) -> None:
        for part, known in ((self.first, CHARACTER), (self.later, MEASURES)):
            if len(part.cuts) != len(part.bins) - 1:
                raise ValueError("a regression needs one cut fewer than it has bins")
            for term in part.terms:
                if term.name not in known or term.scale <= 0:
                    raise ValueError(f"this release cannot use the term {term.name!r}")
        if self.knots[0] <= 0 or list(self.knots) != sorted(set(self.knots)):
            raise ValueError("`knots` must be positive, and rise")

    @cached_property
    def sha256(self) -> str:
        return hashlib.sha256(msgspec.json.encode(self)).hexdigest()

    @cached_property
    def name(self) -> str:
        """What verdicts call this model."""
        return f"v{self.format}-{self.sha256[:12]}"

    @cached_property
    def least_adequate(self) -> float:
        """A utility just inside bin 3."""
        return self.knots[2] + 1e-4

    def score(self, utility: float) -> int:
        """Map a utility to 1-100, along straight lines between the knots."""
        knots = self.knots
        k = bisect_right(knots, utility)
        if k == len(knots):
            return 100
        start, least = (knots[k - 1], KNOT_SCORES[k - 1]) if k else (0.0, 1.0)
        share = (utility - start) / (knots[k] - start)
        return max(1, int(least + share * (KNOT_SCORES[k] - least) + 0.5))


def character_of(profile: Profile) -> dict[str, float]:
    """Give the values of CHARACTER."""
    features = _steady_among(memoryview(profile.features).cast("f"))
    return dict(zip(CHARACTER, (*features, profile.sweeps), strict=True))


def expected_utility(regression: OrdinalModel, values: Mapping[str, float]) -> float:
    """Give one signature's expected bin. For a single row, this is 20 times as fast as arrays."""
    linear = 0.0
    for term in regression.terms:
        value = values[term.name]
        value = term.low if value < term.low else term.high if value > term.high else value
        linear += term.weight * (value - term.mean) / term.scale
    bins = regression.bins
    utility = float(bins[0])
    for k, cut in enumerate(regression.cuts):
        utility += (bins[k + 1] - bins[k]) * (1 + math.tanh((linear - cut) / 2)) / 2
    return utility


class _Header(Struct):
    format: int
    sha256: str


def load_model(path: Path | None = None) -> Model:
    """Read a model file and check its hash. With no path, read the shipped model."""
    path = path or SHIPPED_MODEL
    text = path.read_bytes()
    try:
        header = msgspec.json.decode(text, type=_Header)
        if header.format != MODEL_FORMAT:
            raise InkgateError(
                f"{path}: model format {header.format}, but this release reads {MODEL_FORMAT}"
            )
        model = msgspec.json.decode(text, type=Model)
    except (ValueError, RecursionError) as error:
        raise InkgateError(f"{path}: not a quality model: {error}") from None
    if model.sha256 != header.sha256:
        raise InkgateError(f"{path}: the model does not match its hash, so it has been changed")
    return model


def save_model(model: Model, path: Path) -> None:
    """Write a model as JSON, with the hash of its contents."""
    document = msgspec.to_builtins(model) | {"sha256": model.sha256}
    path.write_bytes(msgspec.json.format(msgspec.json.encode(document)) + b"\n")
