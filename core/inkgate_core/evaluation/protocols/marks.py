"""Protocol S: someone who signs with a simple mark is accepted and enrolled, on any device."""

import gzip
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import msgspec

from inkgate_core.evaluation.measures import pooled_rate
from inkgate_core.evaluation.protocols.results import Marks
from inkgate_core.evaluation.protocols.returns import TRIES, first_accepted
from inkgate_core.evaluation.protocols.subjects import UnsupportedError, is_refused
from inkgate_core.in_memory import InMemoryUser
from inkgate_core.policy import Policy
from inkgate_core.profile import Profile, describe
from inkgate_core.quality.model import Model
from inkgate_schemas.errors import InkgateError
from inkgate_schemas.ink import Ink

SYMBOLS = ("X", "N", "P", "D", "H", "null", "asterisk", "pitchfork")
FIRST_VISIT = 5


class Mark(Ink, kw_only=True, gc=False):
    """One drawing of a symbol."""

    symbol: str
    writer: int | str = ""
    device: str = ""


def read_marks(path: Path) -> list[Mark]:
    """Read JSON Lines of marks in the order of writing. A name that ends in .gz is unpacked."""
    try:
        text = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        return msgspec.json.Decoder(Mark).decode_lines(text)
    except (ValueError, EOFError, gzip.BadGzipFile) as error:
        raise InkgateError(f"{path}: not a file of marks: {error}") from None


def marks(drawings: Sequence[Mark], policy: Policy, model: Model) -> Marks:
    """Measure how often simple marks are accepted and enrolled.

    Each writer signs with each symbol: five times on one device, then on another.
    """
    devices = sorted({mark.device for mark in drawings})
    tries: dict[tuple[int | str, str], dict[str, list[Profile]]] = {}
    for mark in (mark for mark in drawings if mark.symbol in SYMBOLS):
        by_device = tries.setdefault((mark.writer, mark.symbol), {name: [] for name in devices})
        by_device[mark.device].append(describe(mark))
    outcomes = defaultdict(list)
    for (writer, _), by_device in tries.items():
        first, other, *_ = *by_device.values(), []
        if len(first) >= FIRST_VISIT and len(other) >= TRIES:
            outcomes[writer].append(_outcome(InMemoryUser(policy, model), first, other))
    if not outcomes:
        raise UnsupportedError(f"no writer has any of {', '.join(SYMBOLS)} on two devices")
    accepted, enrolled, elsewhere = (
        pooled_rate([(sum(one[k] for one in own), len(own)) for own in outcomes.values()])
        for k in range(3)
    )
    return Marks(len(outcomes), accepted, enrolled, elsewhere)


def _outcome(
    user: InMemoryUser, first: list[Profile], other: list[Profile]
) -> tuple[bool, bool, bool]:
    refused = [is_refused(user.sign(n, one, 1)) for n, one in enumerate(first[:FIRST_VISIT])]
    is_enrolled = bool(user.triplet)
    return not all(refused[:TRIES]), is_enrolled, first_accepted(user, other[:TRIES], 2) is not None
