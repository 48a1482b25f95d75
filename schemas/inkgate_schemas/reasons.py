"""Why a signature was not accepted, and what to tell the customer."""

from enum import StrEnum


class Reason(StrEnum):
    """A cause of a `reacquire` or `refer` decision.

    Each names a fault that shows in the signature alone, except `low_quality`, which stands for
    every low score, so that nobody learns how close a signature came to the user's earlier ones.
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


MESSAGES = {
    Reason.UNFINISHED: "Your signature did not arrive in full. Please sign again.",
    Reason.ABANDONED: "This signature was replaced by a newer one.",
    Reason.TOO_LONG: "That was too long for a signature. Please sign just your name.",
    Reason.EMPTY: "Nothing was captured. Please sign in the box.",
    Reason.NO_TIMING: "This pad did not record timing. Please sign again, or ask for help.",
    Reason.LOW_SAMPLE_RATE: "This pad recorded too little. Please sign again, or ask for help.",
    Reason.GAPS: "The pad missed part of your signature. Please sign again, pressing evenly.",
    Reason.STRAY_TOUCH: (
        "A second finger or a palm touched the pad. Please rest only the pen on the screen."
    ),
    Reason.JOLT: "The pen slipped. Please steady the pad and sign again.",
    Reason.TOO_SIMPLE: "That was too simple. Please write your full signature.",
    Reason.LOW_QUALITY: "Please sign again, in full and at your usual pace.",
}

REFER_MESSAGE = "Thank you. There is no need to sign again: a member of staff will help you."
