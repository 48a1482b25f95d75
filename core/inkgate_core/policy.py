"""The settings that decide what is accepted, admitted and enrolled."""

from typing import Annotated

from msgspec import Meta, Struct

from inkgate_core.strategies import (
    DEFAULT_COV_FEATURES,
    MAX_COV_FEATURES,
    MIN_COV_FEATURES,
    STRATEGIES,
)

ROLLING = "rolling"
# Bin 1 alone is asked for again, which gives nearly all the benefit of requests.
DEFAULT_THRESHOLD = 26
# The share of returning customers' first tries that a model puts below the default threshold.
DEFAULT_BUDGET = 0.02


class Policy(Struct, frozen=True, kw_only=True):
    """How strict the gate is, and how it chooses a triplet."""

    threshold: Annotated[
        int, Meta(ge=1, le=100, description="The lowest score that is accepted.")
    ] = DEFAULT_THRESHOLD
    shadow: Annotated[bool, Meta(description="Score and count, but ask nobody to sign again.")] = (
        False
    )
    confirm_only: Annotated[
        bool,
        Meta(description="Admit no signature from a till without a confirm, not even the first."),
    ] = False
    pool_size: Annotated[
        int, Meta(ge=3, le=32, description="How many signatures a user's pool holds.")
    ] = 12
    max_held: Annotated[
        int, Meta(ge=0, le=32, description="How many signatures are held for one user.")
    ] = 10
    hold_hours: Annotated[
        Annotated[float, Meta(gt=0, le=24 * 365)] | None,
        Meta(description="How long a signature is held. By default, as long as its user's record."),
    ] = None
    strategy: Annotated[
        str, Meta(description="How the triplet is chosen: rolling, or one that `select` lists.")
    ] = ROLLING
    hysteresis: Annotated[
        float,
        Meta(ge=0, le=10, description="How much better a triplet must be for `rolling` to switch."),
    ] = 0.3
    cov_features: Annotated[
        int,
        Meta(ge=MIN_COV_FEATURES, le=MAX_COV_FEATURES, description="How many features a COV sums."),
    ] = DEFAULT_COV_FEATURES
    strategy_seed: Annotated[int, Meta(description="The seed of the random strategies.")] = 0

    def __post_init__(self) -> None:
        if self.confirm_only and not self.max_held:
            raise ValueError("--confirm-only needs a --max-held of 1 or more")
        if self.strategy != ROLLING and self.strategy not in STRATEGIES:
            raise ValueError(f"--strategy must be one of {', '.join([ROLLING, *STRATEGIES])}")
