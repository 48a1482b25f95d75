"""The report's sections on the gate itself, one for each question that its protocols answer."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from inkgate_core.evaluation.measures import Estimate
from inkgate_core.evaluation.protocols.results import Condition
from inkgate_core.evaluation.report import plots
from inkgate_core.evaluation.report.layout import (
    UNDEFINED,
    Plot,
    Row,
    Section,
    Table,
    decimal,
    percent,
    points,
    verifier_name,
)

_Parts = Iterator[Table | Plot]

# The results name these after the functions that make them.
_PLAIN_NAMES = {
    "dot": "A dot",
    "line": "A line",
    "loop": "A loop",
    "tick": "A tick",
    "cut_short": "A signature cut short",
    "sparse": "Most samples lost",
    "second_finger": "A second finger on the pad",
    "palm": "A palm on the pad",
    "jolt": "A sharp jolt",
    "soft_knock": "A soft knock",
    "repeated_point": "Points sent twice",
    "least_move": "Small movements not reported",
    "touch_slop": "The start of each stroke not reported",
    "slow_terminal": "A slow terminal, at 25 Hz",
    "stall": "A stall, with late timestamps",
    "coarse_clock": "A clock in steps of 100 ms",
    "turned": "Written at another angle",
    "slower": "Written slowly",
    "faster": "Written quickly",
    "pause": "A pause within a stroke",
    "dot_added": "A dot added",
    "dots_left_out": "Dots left out",
    "on_a_clock": "A clock of 60 Hz",
    "after_each_move": "Each move of 3 pixels",
    "at_even_steps": "Even steps of length",
}


def _plain(name: str) -> str:
    return _PLAIN_NAMES.get(name, name[0].upper() + name[1:].replace("_", " "))


def _return_visits(condition: Condition) -> _Parts:
    errors = condition.returns.errors if condition.returns else []
    rows: list[Row] = []
    for own in errors:
        name = verifier_name(own.judge)
        spoilt = f", {own.spoilt_share:.0%} of first tries spoilt" if own.spoilt_share else ""
        before, after = percent(own.false_rejects_ungated), percent(own.false_rejects)
        rows.append([f"{name}: false rejects{spoilt}", before, after])
        if own.spoilt_share:
            before, after = percent(own.false_accepts_ungated), percent(own.false_accepts)
            rows.append([f"{name}: false accepts", before, after])
    if rows:
        yield Table(
            "Verification errors for each visit (protocol R)",
            "After a first visit, each later signature is the first try of a return visit. Without"
            " the gate that try is verified. With the gate the accepted try is, and a visit with"
            " three refusals fails. Both use the gate's triplet, and each verifier is set to accept"
            " about 5% of forgers' first tries.",
            ["Verifier and error", "Without the gate", "With the gate"],
            rows,
        )


def _thresholds(condition: Condition) -> _Parts:
    if not condition.thresholds:
        return
    budget = condition.budget
    returning = budget.requests if budget and budget.of_return_visits else {}
    chosen = budget.threshold if budget else None
    verifiers = map(verifier_name, condition.thresholds[0].errors_avoided)
    yield Table(
        "What each threshold costs and catches",
        "The gate refuses a signature that scores under the threshold. A refusal catches one of a"
        " verifier's false rejects if the verifier would have rejected that signature."
        + (" The star marks the highest threshold within the budget." if chosen else ""),
        [
            "Threshold",
            *(["First tries of return visits refused"] if returning else []),
            "All genuine signatures refused",
            *(f"False rejects caught: {name}" for name in verifiers),
        ],
        [
            [
                f"{row.threshold} ★" if row.threshold == chosen else str(row.threshold),
                *([percent(returning[row.threshold])] if returning else []),
                percent(row.requests),
                *(percent(share, digits=0) for share in row.errors_avoided.values()),
            ]
            for row in condition.thresholds
        ],
    )


def _triplets(condition: Condition) -> _Parts:
    for verifier in dict.fromkeys(own.judge for own in condition.enrolment):
        yield Table(
            f"{verifier_name(verifier)} verifier (protocol E)",
            "At several points in each signer's history, the triplet verifies their next three"
            " signatures and all forgeries. It fails to enrol if there is none, or if its"
            " signatures are too far apart.",
            ["Triplet", "Fails to enrol", "Equal error rate", "Same triplet as the gate's"],
            [
                [
                    _plain(own.triplet),
                    percent(own.failures),
                    percent(own.eer),
                    percent(own.same_as_gate, digits=0),
                ]
                for own in condition.enrolment
                if own.judge == verifier
            ],
        )


def _takeover(condition: Condition) -> _Parts:
    if not (takeover := condition.takeover):
        return
    counts = {
        "Signers taken over by one half of their forgeries": takeover.taken_over,
        "Signers taken over by the other half": takeover.taken_over_by_even,
        "Signers whose triplet ever holds a copy": takeover.with_a_copy,
        "Signers whose triplet never leaves their first session": takeover.stuck,
        "Those of them with no note that says so": takeover.stuck_unnoticed,
    }
    yield Table(
        f"Takeover of {takeover.signers} signers (protocol T)",
        "After eight genuine signatures, the gate is sent half of the signer's forgeries, the other"
        " half, or disguised copies of a genuine signature. A signer is taken over if their triplet"
        " ever holds a forgery. Nobody confirms a held signature.",
        ["Measure", "Result"],
        [
            *([what, decimal(n, digits=0) if n else UNDEFINED] for what, n in counts.items()),
            ["Genuine signatures not admitted to the pool", percent(takeover.genuine_not_admitted)],
            ["Genuine signatures that change the triplet", percent(takeover.triplet_changes)],
        ],
    )


def _junk(condition: Condition) -> _Parts:
    if not (junk := condition.junk):
        return
    yield Table(
        "Junk and accidents (protocol J)",
        "Dots, lines, loops and ticks are sent as a first signature. The accidents are added to"
        " real signatures, after six good ones. Higher is better.",
        ["Kind", "Refused"],
        [[_plain(kind), percent(share)] for kind, share in junk.kinds.items()],
    )
    genuine: dict[str, float | Estimate] = {
        "All, in the order of writing": junk.genuine,
        "The same, if each were a visit of its own": junk.genuine_once_a_visit,
        "Those of the signer who is refused most": junk.worst_signer,
        "Those mistaken for copies": junk.genuine_taken_for_copies,
    }
    yield Table(
        "Genuine signatures, for comparison",
        "Lower is better.",
        ["Signatures", "Refused"],
        [[which, percent(share)] for which, share in genuine.items()],
    )


def _fairness(condition: Condition) -> _Parts:
    if condition.harmless:
        yield Table(
            "Harmless changes (protocol H)",
            "Each signature is redrawn as a touch screen would send it, and changed in one way. The"
            " figures are the rise in refusals, in percentage points, and should be near zero.",
            ["Change", "As a first signature", "After six unchanged ones"],
            [
                [_plain(own.change), points(own.as_first), points(own.after_six)]
                for own in condition.harmless
            ],
        )
    if condition.devices:
        yield Table(
            "Other devices (protocol V)",
            "The same signatures are sent as another device would send them, and each verdict is"
            " compared with the original one.",
            ["Device", "Same decision", "Score within 1"],
            [
                [_plain(own.change), percent(own.same_decision), percent(own.score_within_1)]
                for own in condition.devices
            ],
        )
    if marks := condition.marks:
        yield Table(
            "Simple marks (protocol S)",
            f"{marks.writers} writers sign with a mark such as a cross five times, and then on"
            " another device.",
            ["Outcome", "Share"],
            [
                ["Accepted within three tries", percent(marks.accepted)],
                ["Enrolled after five", percent(marks.enrolled)],
                ["Accepted on the other device", percent(marks.accepted_on_other_device)],
            ],
        )


def _untimed(condition: Condition) -> _Parts:
    if not (kinds := condition.untimed):
        return
    shares: dict[str, list[Estimate | None]] = {
        "Genuine signatures refused": [own.genuine_refused for own in kinds],
        "First tries of return visits refused": [own.first_tries_refused for own in kinds],
        "First tries refused after six timed": [own.refused_after_timed for own in kinds],
        "Timed first tries refused after six untimed": [own.refused_after_untimed for own in kinds],
        **{f"{_plain(k)}: refused": [own.junk[k] for own in kinds] for k in kinds[0].junk},
    }
    counts: dict[str, list[Estimate | None]] = {
        "Signers enrolled": [own.enrolled for own in kinds],
        "Signers taken over by untimed forgeries": [own.taken_over for own in kinds],
        "Signers taken over by forgeries of the other kind": [o.taken_over_across for o in kinds],
        "Signers with a timed triplet after four confirms": [o.timed_after_confirms for o in kinds],
    }
    rows: list[Row] = [
        [what, *(percent(one) if one else UNDEFINED for one in row)] for what, row in shares.items()
    ]
    rows += [
        [what, *(decimal(one, digits=0) if one else UNDEFINED for one in row)]
        for what, row in counts.items()
    ]
    yield Table(
        f"Untimed and mixed tills, for {kinds[0].signers} signers (protocol U)",
        "Each signature is redrawn at 300 pixels, with no time. A column names the points that the"
        " terminal keeps.",
        ["Measure", *(_plain(own.terminal) for own in kinds)],
        rows,
    )


def _infrequent(condition: Condition) -> _Parts:
    if condition.infrequent:
        yield Table(
            "A change of name (protocol M)",
            "Each customer signs once every seven weeks. After six visits they sign another"
            " signer's name, and nobody confirms it. The first such visit is not counted.",
            ["Measure", "Result"],
            [["Later visits at which they are asked again", percent(condition.infrequent)]],
        )


def _utility(condition: Condition) -> _Parts:
    if rows := condition.discard:
        yield Table(
            "False rejects removed by discarding (protocol D)",
            "Each verifier starts at 5% false rejects, and the signatures of lowest utility are"
            " discarded. The area is under the curve below, up to 20%. Discarding at random gives"
            " an area of 1.00%, and less is better.",
            ["Measure", *(verifier_name(own.judge) for own in rows)],
            [
                ["Discarding 10%", *(percent(own.fall_at_10) for own in rows)],
                ["The best possible at 10%", *(percent(own.best_fall_at_10) for own in rows)],
                ["Discarding 20%", *(percent(own.fall_at_20) for own in rows)],
                ["Area", *(percent(own.partial_area, digits=2) for own in rows)],
            ],
        )
        curves = {verifier_name(own.judge): (own.discarded, own.errors) for own in rows}
        note = "There is one curve for each verifier. Lower is better."
        yield Plot("Error versus discard", note, [plots.error_versus_discard(curves)])
    if condition.utility_correlation:
        yield Table(
            "Predicted against labelled utility",
            "The label is the 2013 paper's overall bin. Each signer's first three signatures are"
            " left out, so that the gate has earlier ones to go by.",
            ["Measure", "Result"],
            [["Rank correlation", decimal(condition.utility_correlation)]],
        )


def _comparators(condition: Condition) -> _Parts:
    if not (rows := condition.comparators):
        return
    yield Table(
        "Skilled forgeries",
        "Each comparator verifies against five references, with one threshold for all signers.",
        ["Comparator", "References", "Equal error rate"],
        [[own.comparator, _plain(own.references), percent(own.eer)] for own in rows],
        labels=2,
    )
    curves = {
        own.comparator: (own.false_accepts, own.false_rejects)
        for own in rows
        if own.references == rows[0].references
    }
    note = f"The references are {rows[0].references}. Nearer the lower left corner is better."
    yield Plot("Detection error trade-off (DET)", note, [plots.det(curves)])


class _Topic(NamedTuple):
    """A section of the report. `protocols` names the fields of a Condition that it shows."""

    title: str
    note: str
    parts: Callable[[Condition], _Parts]
    protocols: dict[str, str]
    uses_pressure: bool = True
    folded: bool = True


_TOPICS = (
    _Topic(
        "Do requests help a verifier?",
        "",
        _return_visits,
        {"returns": "Return visits"},
        folded=False,
    ),
    _Topic("Choosing a threshold", "", _thresholds, {"thresholds": "Thresholds"}, folded=False),
    _Topic(
        "How good are the gate's triplets?",
        "The gate's choice is compared with two that need no gate, with the 2006 paper's choice of"
        " lowest COV, and with the gate's own rule when COV is left out of it.",
        _triplets,
        {"enrolment": "Enrolment"},
    ),
    _Topic(
        "Can a forger take over a triplet?",
        "",
        _takeover,
        {"takeover": "Takeover"},
        uses_pressure=False,
    ),
    _Topic("Are junk and accidents refused?", "", _junk, {"junk": "Junk"}, uses_pressure=False),
    _Topic(
        "Are harmless differences accepted?",
        "",
        _fairness,
        {"harmless": "Harmless changes", "devices": "Other devices", "marks": "Simple marks"},
        uses_pressure=False,
    ),
    _Topic(
        "Are terminals with no clock served?",
        "",
        _untimed,
        {"untimed": "Untimed and mixed tills"},
        uses_pressure=False,
    ),
    _Topic(
        "Are infrequent customers remembered?",
        "",
        _infrequent,
        {"infrequent": "A change of name"},
        uses_pressure=False,
    ),
    _Topic(
        "Does utility predict errors?",
        "This measures utility as a ranking. It is not what requests to sign again achieve.",
        _utility,
        {"discard": "Discarding", "utility_correlation": "The correlation with labels"},
    ),
    _Topic(
        "How accurate are our comparators?",
        "These two label signatures for training, and stand in for the papers' verifiers.",
        _comparators,
        {"comparators": "Skilled forgeries"},
    ),
)


def gate_sections(condition: Condition) -> Iterator[Section]:
    """Give a section for each topic that has results, or a reason for having none."""
    for topic in _TOPICS:
        skipped = {
            title: condition.skipped[name]
            for name, title in topic.protocols.items()
            if name in condition.skipped
        }
        if (parts := list(topic.parts(condition))) or skipped:
            yield Section(topic.title, topic.note, parts, skipped, topic.folded)


def section_without_pressure(condition: Condition) -> Section:
    """Repeat the parts that change when the pen's pressure is taken out of the corpus."""
    return Section(
        "The same without pen pressure",
        "The gate ignores pressure, but the verifiers use it. These are their figures for a device"
        " that reports none, such as a touch screen.",
        [part for topic in _TOPICS if topic.uses_pressure for part in topic.parts(condition)],
        {},
    )
