"""Why a signature was not accepted, and what to tell the customer."""

import json
from enum import StrEnum
from importlib.resources import files


class Note(StrEnum):
    """A remark on a verdict, for verifiers and operators. No customer is ever shown one."""

    REPEATED = "repeated"
    SIMPLE = "simple"
    TURNED = "turned"
    COARSE = "coarse"
    COPY = "copy"
    STALE = "stale"
    UNTIMED = "untimed"
    DRIFTED = "drifted"


class Reason(StrEnum):
    """A cause of a `reacquire` or `refer` decision.

    Each names a fault that shows in the signature alone, except `low_quality`, which stands for
    every low score, so that nobody learns how close a signature came to the user's earlier ones.
    `internal` is a fault of the gate's own, and always comes with `refer`.
    """

    UNFINISHED = "unfinished"
    ABANDONED = "abandoned"
    TOO_LONG = "too_long"
    EMPTY = "empty"
    NO_TIMING = "no_timing"
    LOW_SAMPLE_RATE = "low_sample_rate"
    GAPS = "gaps"
    STRAY_TOUCH = "stray_touch"
    JOLT = "jolt"
    TOO_SIMPLE = "too_simple"
    LOW_QUALITY = "low_quality"
    INTERNAL = "internal"


# These say nothing of how a customer signs: they had not finished signing, or had not begun.
NO_ATTEMPT = frozenset({Reason.ABANDONED, Reason.UNFINISHED, Reason.EMPTY})

# The keys are reasons and `refer`. One that ends in `.finger` or `.pen` is for that pointer.
ENGLISH: dict[str, str] = json.loads((files(__package__) / "catalogues/en.json").read_bytes())

MESSAGES = {reason: ENGLISH[reason] for reason in Reason}
REFER_MESSAGE = ENGLISH["refer"]
