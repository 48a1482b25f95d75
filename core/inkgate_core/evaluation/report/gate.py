"""The report's section on the gate's own protocols."""

from collections.abc import Iterator

from inkgate_core.evaluation.measures import Estimate
from inkgate_core.evaluation.protocols.results import (
    ComparatorAccuracy,
    Condition,
    Discard,
    Junk,
    Marks,
    Returns,
    Takeover,
    Threshold,
)
from inkgate_core.evaluation.report import plots
from inkgate_core.evaluation.report.layout import UNDEFINED, Plot, Table, decimal, percent


def gate_parts(condition: Condition) -> Iterator[Table | Plot]:
    if condition.returns:
        yield from _returns(condition.returns)
    if condition.discard:
        yield from _discard(condition.discard)
    if condition.thresholds:
        yield _thresholds(condition.thresholds)
    if condition.enrolment:
        yield Table(
            "Enrolment (protocol E)",
            "The triplet as it stands through the stream, verifying the next three signatures and"
            " all forgeries. Ratios are to the first three.",
            ["Judge", "Triplet", "Fails to enrol", "Ratio", "EER", "Ratio", "Same as the gate's"],
            [
                [
                    own.judge,
                    own.triplet,
                    percent(own.failures),
                    decimal(own.failures_ratio),
                    percent(own.eer),
                    decimal(own.eer_ratio),
                    percent(own.same_as_gate, digits=0),
                ]
                for own in condition.enrolment
            ],
            labels=2,
        )
    if condition.takeover:
        yield _takeover(condition.takeover)
    if condition.junk:
        yield _junk(condition.junk)
    if condition.harmless:
        yield Table(
            "Harmless changes (protocol H)",
            "The rise in first tries not accepted, in points, on ink at 60 Hz and 300 pixels.",
            ["Change", "As a first signature", "After six unchanged ones"],
            [
                [own.change.replace("_", " "), percent(own.as_first), percent(own.after_six)]
                for own in condition.harmless
            ],
        )
    if condition.marks:
        yield _marks(condition.marks)
    if condition.devices:
        yield Table(
            "Other devices (protocol V)",
            "The same signatures as another device would send them, against the original verdicts.",
            ["Change", "Score within 1", "Same decision"],
            [
                [own.change, percent(own.score_within_1), percent(own.same_decision)]
                for own in condition.devices
            ],
        )
    if condition.utility_correlation:
        yield Table(
            "Predicted against labelled utility",
            "From each signer's fourth signature on, so the gate has earlier ones to go by.",
            ["Label", "Rank correlation"],
            [["overall bin of the 2013 paper", decimal(condition.utility_correlation)]],
        )
    if condition.comparators:
        yield from _comparators(condition.comparators)


def _returns(returns: Returns) -> Iterator[Table]:
    yield Table(
        "Return visits (protocol R)",
        "After a first visit of 3, 5 or 10 signatures, each later one is a visit's first try.",
        ["Measure", "Result"],
        [
            ["first tries not accepted", percent(returns.first_tries_refused)],
            ["visits with none of three tries accepted", percent(returns.referred)],
        ],
    )
    if returns.errors:
        yield Table(
            "Verification errors for each visit (protocol R)",
            "Without the gate the first try is verified, and with it the accepted one. Forgers try"
            " again too.",
            [
                "Judge",
                "First tries spoilt",
                "False rejects",
                "With the gate",
                "False accepts",
                "With the gate",
            ],
            [
                [
                    own.judge,
                    percent(own.spoilt_share, digits=0),
                    percent(own.false_rejects_ungated),
                    percent(own.false_rejects),
                    percent(own.false_accepts_ungated),
                    percent(own.false_accepts),
                ]
                for own in returns.errors
            ],
        )


def _marks(marks: Marks) -> Table:
    return Table(
        "Simple marks (protocol S)",
        f"{marks.writers} writers sign with each mark five times, and then on another device.",
        ["Measure", "Result"],
        [
            ["accepted within three tries", percent(marks.accepted)],
            ["enrolled after five", percent(marks.enrolled)],
            ["accepted within three on the other device", percent(marks.accepted_on_other_device)],
        ],
    )


def _discard(judges: list[Discard]) -> Iterator[Table | Plot]:
    yield Table(
        "False rejects removed by discarding (protocol D)",
        "Each judge starts at 5% false rejects, and the signatures of lowest utility are dropped."
        " The area is under the curve up to 20%, where discarding at random gives 1.00%.",
        ["Judge", "At 10%", "At 20%", "Best possible at 10%", "Partial area"],
        [
            [
                own.judge,
                percent(own.fall_at_10),
                percent(own.fall_at_20),
                percent(own.best_fall_at_10),
                percent(own.partial_area, digits=2),
            ]
            for own in judges
        ],
    )
    curves = {own.judge: (own.discarded, own.errors) for own in judges}
    note = "One curve for each judge. Lower is better."
    yield Plot("Error versus discard", note, plots.error_versus_discard(curves))


def _thresholds(rows: list[Threshold]) -> Table:
    return Table(
        "Choosing a threshold",
        "What each --threshold costs in genuine signatures asked for again, and the share of each"
        " judge's false rejects that it avoids.",
        ["Threshold", "Asked again", *(f"Avoided: {judge}" for judge in rows[0].errors_avoided)],
        [
            [str(row.threshold), percent(row.requests), *map(percent, row.errors_avoided.values())]
            for row in rows
        ],
    )


def _takeover(takeover: Takeover) -> Table:
    stuck = decimal(takeover.stuck, digits=0) if takeover.stuck else UNDEFINED
    return Table(
        "Takeover (protocol T)",
        f"Of {takeover.signers} signers. One is taken over if their triplet ever holds a forgery."
        " Nobody confirms a held signature.",
        ["Measure", "Result"],
        [
            ["signers taken over by the odd forgeries", decimal(takeover.taken_over, digits=0)],
            ["signers taken over by the even ones", decimal(takeover.taken_over_by_even, digits=0)],
            ["signers whose triplet ever holds a copy", decimal(takeover.with_a_copy, digits=0)],
            ["signers whose triplet stays in their first session", stuck],
            ["genuine signatures not admitted", percent(takeover.genuine_not_admitted)],
            ["genuine signatures that change the triplet", percent(takeover.triplet_changes)],
        ],
    )


def _junk(junk: Junk) -> Table:
    shares: dict[str, float | Estimate] = {
        **junk.kinds,
        "genuine": junk.genuine,
        "genuine, one in each session": junk.genuine_once_a_visit,
        "genuine, of the signer asked most": junk.worst_signer,
        "genuine, as taken for a copy": junk.genuine_taken_for_copies,
    }
    return Table(
        "Junk (protocol J)",
        "Junk comes as a first signature, and spoilt captures after six good ones.",
        ["Kind", "Not accepted"],
        [[kind.replace("_", " "), percent(share)] for kind, share in shares.items()],
    )


def _comparators(accuracies: list[ComparatorAccuracy]) -> Iterator[Table | Plot]:
    yield Table(
        "The comparators on skilled forgeries",
        "Five references, and one threshold for all signers.",
        ["Comparator", "References", "EER"],
        [[own.comparator, own.references, percent(own.eer)] for own in accuracies],
        labels=2,
    )
    references = accuracies[0].references
    curves = {
        own.comparator: (own.false_accepts, own.false_rejects)
        for own in accuracies
        if own.references == references
    }
    yield Plot("Detection error trade-off (DET)", f"References: {references}.", plots.det(curves))
