"""The names that CSV columns and JSON fields go by, and the units that they may carry."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from inkgate_schemas.errors import InkgateError

NAMES = {
    "t": r"t|time|timestamp|elapsed|elapsedtime",
    "x": r"x|x(?:pos|position|coord|coordinate)|(?:pos|position)x",
    "y": r"y|y(?:pos|position|coord|coordinate)|(?:pos|position)y",
    "stroke": r"stroke(?:id|no|number|index)?",
    "pen": r"pen|(?:pen)?(?:state|status)|(?:pen|is)?down|(?:in)?contact|touch",
    "button": r"button(?:state|status)?",
    "lifted": r"penup",
    "pressure": r"p|pressure|force",
    "signature": r"signature(?:id)?",
}
# These count only where no column has one of the names above.
VENDOR_NAMES = {
    "t": r"time(?:count|offset)|(?:event|sample|device|relative|rel|up|unix|epoch)time(?:stamp)?"
    r"|millis|milliseconds|ms|epoch",
    "x": r"(?:client|offset|page|screen|raw|pen|point|coord)x",
    "y": r"(?:client|offset|page|screen|raw|pen|point|coord)y",
    "stroke": r"stroke(?:idx|nr|num)",
    "pen": r"sw|tip|tipswitch|(?:is)?pressed|ispendown",
    "action": r"(?:touch|pen|pointer|event)?action",
    "pressure": r"(?:pen|tip|normal)pressure",
}
MS = {
    word: size
    for size, words in {
        1000: "s sec seconds",
        1: "ms millis milliseconds",
        1e-3: "us μs micros microseconds",
        1e-6: "ns nanos nanoseconds",
    }.items()
    for word in words.split()
}
MM = {"mm": 1, "cm": 10, "in": 25.4}
UNIT = "|".join([*MS, *MM, "px", "pixels"])
MAX_NAME_LENGTH = 60
MAX_NAMES_LISTED = 8
# A name that starts with a letter and has few digits is no sample, so a message may quote it.
QUOTABLE = re.compile(r"[^\W\d](?:[^\W\d]|[ ()\[\]/.-]){0,30}\d{0,2}")


class Heading(NamedTuple):
    """What a column holds. `channel` is a key of `NAMES` or of `VENDOR_NAMES`."""

    channel: str
    unit: str | None
    from_vendor: bool


def heading_of(name: str) -> Heading | None:
    """Tell what a column of this name holds, whatever its case and punctuation."""
    return _heading_of(name) if len(name) <= MAX_NAME_LENGTH else None


def column_names(option: str) -> list[str]:
    """Read the user's names for columns that have none. Any unknown name skips its column."""
    names = re.split(r"\s*[,;\s]\s*", option.strip())
    if not {"x", "y"} <= {heading.channel for name in names if (heading := heading_of(name))}:
        raise InkgateError("the names given for the columns must include `x` and `y`")
    return names


def listed(names: Sequence[str]) -> str:
    """List names for a message, leaving out any that could be ink."""
    quotable = [f"`{name}`" for name in names if QUOTABLE.fullmatch(name)]
    return ", ".join(quotable[:MAX_NAMES_LISTED] + ["..."] * (len(quotable) > MAX_NAMES_LISTED))


@lru_cache(maxsize=1024)
def _heading_of(name: str) -> Heading | None:
    # `ts` is short for timestamp, where `t_s` is in seconds.
    word = "t" if name.casefold() == "ts" else re.sub(r"[\W_]", "", name.casefold())
    for names in (NAMES, VENDOR_NAMES):
        for channel, pattern in names.items():
            if match := re.fullmatch(f"(?:{pattern})({UNIT})?", word):
                return Heading(channel, match[1], names is VENDOR_NAMES)
    return None
