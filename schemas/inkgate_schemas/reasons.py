"""Why a signature was not accepted, and what to tell the customer."""

from enum import StrEnum


class Reason(StrEnum):
    """A cause of a `reacquire` or `refer` decision."""

    UNFINISHED = "unfinished"
    ABANDONED = "abandoned"
    TOO_LONG = "too_long"
    EMPTY = "empty"
    NO_TIMING = "no_timing"
    TOO_SIMPLE = "too_simple"
    LOW_QUALITY = "low_quality"


MESSAGES = {
    Reason.UNFINISHED: "Your signature did not arrive in full. Please sign again.",
    Reason.ABANDONED: "This signature was replaced by a newer one.",
    Reason.TOO_LONG: "That was too long for a signature. Please sign just your name.",
    Reason.EMPTY: "Nothing was captured. Please sign in the box.",
    Reason.NO_TIMING: "This pad did not record timing. Please sign again, or ask for help.",
    Reason.TOO_SIMPLE: "That was too simple. Please write your full signature.",
    Reason.LOW_QUALITY: "Please sign again, at your usual pace.",
}

REFER_MESSAGE = "Thank you. There is no need to sign again: a member of staff will help you."
