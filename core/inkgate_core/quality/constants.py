"""The constants of likeness and novelty that were fitted by search. A model file holds its own."""

from typing import Annotated

from msgspec import Meta, Struct

_Share = Annotated[float, Meta(ge=0, le=1)]
_Allowance = Annotated[float, Meta(gt=0)]


class Constants(Struct, frozen=True, kw_only=True, gc=False):
    """The values here are those that training puts into a new model."""

    # A few signatures from one sitting understate a person's spread, so the population's has a
    # share in it.
    shrinkage: _Share = 0.45
    # Whole outlines vary between sessions more than their oddest movements do.
    outline_allowance: _Allowance = 1.2
    # Two tries of a new signature are judged on one example, and with no spread of their own.
    repeat_allowance: _Allowance = 1.4
    # Few samples, or a clock in long steps, blur the speed and so the local deviation.
    coarse_allowance: _Allowance = 1.25
    # Without time, a slow flourish weighs as much as a knock does, so local deviation counts less.
    untimed_allowance: _Allowance = 1.25
    # A knock is both odd and abrupt, and a new flourish is only odd. So local deviation is allowed
    # this much more, and is weighed by this power of any abruptness beyond the signer's usual.
    smooth_allowance: _Allowance = 1.14
    abruptness_power: _Share = 1.0

    # The three distances are fused as DTW × histogram^a × outline^b.
    histogram_power: _Share = 0.25
    outline_power: _Share = 0.3
    # With a power of 1, forgers of erratic signers get in. With 0.5, erratic signers are kept out.
    spacing_power: _Share = 0.65
    # Forgers are slow, and a practised hand gets faster.
    duration_power: _Share = 0.2
    # A hand that has drifted repeats itself as well as it ever did, and forgers seldom do. So
    # novelty is discounted where three held signatures are within so many of the pool's spacings.
    repeat_spacings: _Allowance = 1.15
    repeat_discount: _Share = 0.9
