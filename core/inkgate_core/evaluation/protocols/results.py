"""These are the results that the protocols report.

Shares run from 0 to 1, and intervals are over signers. A `judge` is the verifier by which errors
were counted.
"""

from msgspec import Struct

from inkgate_core.evaluation.measures import Estimate


class Discard(Struct, frozen=True):
    """Protocol D under one verifier: the relative fall in false rejects as low utility is dropped.

    `best_fall_at_10` is what dropping by the verifier's own errors would give. `errors` is the rate
    left at each of `discarded`, and `partial_area` the area under that curve up to 20%.
    """

    judge: str
    fall_at_10: Estimate
    fall_at_20: Estimate
    best_fall_at_10: float
    partial_area: Estimate
    discarded: list[float]
    errors: list[float]


class Enrolled(Struct, frozen=True):
    """Protocol E for one way to choose a triplet. Ratios are to the first three signatures.

    `same_as_gate` is the share of its triplets that are the gate's too.
    """

    judge: str
    triplet: str
    failures: Estimate
    eer: Estimate
    failures_ratio: Estimate
    eer_ratio: Estimate
    same_as_gate: Estimate


class Takeover(Struct, frozen=True):
    """Protocol T, as counts of signers. `stuck` is None where nobody has a second session.

    `taken_over` is by the first, third and every odd forgery, and `taken_over_by_even` by the rest.
    `stuck_unnoticed` counts the stuck signers none of whose verdicts had the note `drifted`.
    `triplet_changes` is the share of an enrolled signer's genuine signatures that cause one.
    """

    signers: int
    taken_over: Estimate
    taken_over_by_even: Estimate
    stuck: Estimate | None
    stuck_unnoticed: Estimate | None
    with_a_copy: Estimate
    genuine_not_admitted: Estimate
    triplet_changes: Estimate


class Junk(Struct, frozen=True):
    """Protocol J: the shares not accepted, of each kind of junk and of genuine signatures."""

    kinds: dict[str, Estimate]
    genuine: Estimate
    genuine_once_a_visit: Estimate
    worst_signer: float
    genuine_taken_for_copies: Estimate


class VisitErrors(Struct, frozen=True):
    """A verifier's errors for each visit, where `spoilt_share` of first tries are spoilt.

    Ungated, the first try is verified. With the gate, the accepted try is, and a referred visit
    fails. Both use the gate's triplet. The intervals of the two differences pair each visit with
    itself, and so are narrower than those of the rates.
    """

    judge: str
    spoilt_share: float
    false_rejects_ungated: Estimate
    false_rejects: Estimate
    false_accepts_ungated: Estimate
    false_accepts: Estimate
    false_rejects_avoided: Estimate
    false_accepts_added: Estimate


class Returns(Struct, frozen=True):
    """Protocol R. A visit is `referred` if none of its three tries is accepted."""

    first_tries_refused: Estimate
    referred: Estimate
    errors: list[VisitErrors]


class Harmless(Struct, frozen=True):
    """Protocol H for one change: the rise in the share of first tries not accepted."""

    change: str
    as_first: Estimate
    after_six: Estimate


class Marks(Struct, frozen=True):
    """Protocol S, as shares of the writers' marks. Accepted means within three tries."""

    writers: int
    accepted: Estimate
    enrolled: Estimate
    accepted_on_other_device: Estimate


class Untimed(Struct, frozen=True):
    """Protocol U for one kind of terminal. A takeover is None where there are no forgeries."""

    terminal: str
    signers: int
    genuine_refused: Estimate  # Of all genuine signatures, in order.
    first_tries_refused: Estimate | None  # Of return visits, as in protocol R.
    enrolled: Estimate  # A count of signers, as are the takeovers and the last.
    taken_over: Estimate | None
    taken_over_across: Estimate | None  # By forgeries of the other kind, in either direction.
    refused_after_timed: Estimate  # First tries at the terminal, after six on a pad.
    refused_after_untimed: Estimate  # First tries on a pad, after six at the terminal.
    junk: dict[str, Estimate]
    timed_after_confirms: Estimate


class DeviceChange(Struct, frozen=True):
    """Protocol V for one change of device: the shares of verdicts that agree with the original."""

    change: str
    score_within_1: Estimate
    same_decision: Estimate


class ComparatorAccuracy(Struct, frozen=True):
    """A comparator on skilled forgeries, with five references and one threshold for all."""

    comparator: str
    references: str
    eer: Estimate
    false_accepts: list[float]
    false_rejects: list[float]


class Threshold(Struct, frozen=True):
    """The share of signatures not accepted, and of each verifier's false rejects avoided."""

    threshold: int
    requests: Estimate
    errors_avoided: dict[str, Estimate]


class Budget(Struct, frozen=True):
    """The highest threshold that asks for at most `share` of tries again.

    `threshold` is None if even the lowest asks for more. `requests` is the share asked for again
    at each of several thresholds: of return visits' first tries, or else of all signatures.
    """

    share: float
    of_return_visits: bool
    threshold: int | None
    requests: dict[int, Estimate]


class Condition(Struct, kw_only=True):
    """The results of every protocol, on a corpus with its pressure or without.

    `skipped` says why any is empty or None.

    `model` says whether the gate was cross-validated on this corpus, or used a given model.
    """

    pressure: bool
    model: str
    discard: list[Discard] = []
    enrolment: list[Enrolled] = []
    takeover: Takeover | None = None
    junk: Junk | None = None
    returns: Returns | None = None
    harmless: list[Harmless] = []
    marks: Marks | None = None
    untimed: list[Untimed] = []
    infrequent: Estimate | None = None
    devices: list[DeviceChange] = []
    utility_correlation: Estimate | None = None
    comparators: list[ComparatorAccuracy] = []
    thresholds: list[Threshold] = []
    budget: Budget | None = None
    # Protocol R again, at the threshold of `budget`.
    returns_at_budget: Returns | None = None
    skipped: dict[str, str] = {}


class Protocols(Struct, frozen=True):
    """One condition for a corpus without pressure, and otherwise two: with it first."""

    conditions: list[Condition]
