"""Puts an evaluation's results in the order of the report."""

from msgspec.structs import replace

from inkgate_core.evaluation.evaluate import Evaluation
from inkgate_core.evaluation.report.conclusion import conclude
from inkgate_core.evaluation.report.gate import gate_sections, section_without_pressure
from inkgate_core.evaluation.report.layout import Report, Section, Table
from inkgate_core.evaluation.report.papers import parts_2006, parts_2013

_EXPERIMENTS = "The experiments"
_WORDS = {
    "Request": "The gate refuses a signature, and the till asks the customer to sign again.",
    "Referred": "The gate has refused three tries in a row, and leaves the visit to staff.",
    "Budget": "The share of tries that you are willing to ask for again. Set it with --budget.",
    "Verifier": "A system that decides who signed. The gate itself never does.",
    "DTW verifier": "Our verifier that aligns two signatures by dynamic time warping.",
    "Independent verifier": "Our verifier that compares histograms of the pen's steps between"
    " samples. It has no part in the gate or its training. In results.json it is 'step counts'.",
    "Own verifier": "Your verifier, if you gave one with --verifier or --scores.",
    "False reject": "A verifier turns away a genuine signature.",
    "False accept": "A verifier lets a forgery through.",
    "Equal error rate": "The rate of both errors when a verifier is set to make them equal.",
    "Pool": "A customer's recent signatures that the gate trusts, and compares new ones with.",
    "Triplet": "The three signatures of the pool that a verifier enrols as its references.",
    "Utility": "The gate's prediction of how well a signature will verify, from 1 to 4.",
    "COV": "Coefficient of variation: how far a triplet's features spread around their mean.",
}


def build_report(results: Evaluation) -> Report:
    """Build the report: the conclusion first, then the gate's protocols, then the papers."""
    # The table of return visits bears out the conclusion, so it is at the same threshold.
    condition, *without_pressure = (
        replace(own, returns=own.returns_at_budget or own.returns)
        for own in results.protocols.conditions
    )
    first, second = results.paper_2006, results.paper_2013
    sections = [
        *gate_sections(condition),
        *map(section_without_pressure, without_pressure),
        Section(
            "The 2006 paper's experiments",
            "Guest and Fairhurst ask which three signatures to enrol from. Our two comparators"
            " stand in for their two commercial verifiers.",
            list(parts_2006(first)) if first else [],
            first.skipped if first else {_EXPERIMENTS: results.skipped["paper_2006"]},
        ),
        Section(
            "The 2013 paper's experiments",
            "Guest and Henniger ask whether a signature's own features predict its utility, in four"
            " bins from unacceptable to excellent. The labels come from our comparators.",
            list(parts_2013(second)) if second else [],
            second.skipped if second else {_EXPERIMENTS: results.skipped["paper_2013"]},
        ),
        Section(
            "Words used in this report",
            "",
            [Table("", "", ["Word", "Meaning"], list(_WORDS.items()), labels=2)],
            {},
        ),
    ]
    title = f"Evaluation on {results.corpora[0].name}"
    return Report(title, _scope(results), conclude(results), sections)


def _scope(results: Evaluation) -> str:
    corpora = " ".join(
        f"{own.name} has {_counted(own.signers, 'signer', 'signers')},"
        f" {_counted(own.genuine, 'genuine signature', 'genuine signatures')} and"
        f" {_counted(own.forgeries, 'forgery', 'forgeries')}."
        for own in results.corpora
    )
    own = f" Your verifier is {results.verifier}." if results.verifier else ""
    condition, threshold = results.protocols.conditions[0], results.policy.threshold
    at_budget = ""
    if condition.budget and condition.returns_at_budget and condition.budget.threshold != threshold:
        at_budget = f" (return visits: {condition.budget.threshold})"
    return (
        f"{corpora} inkgate {results.inkgate} ran with threshold {threshold}{at_budget} and the"
        f" {results.policy.strategy} strategy.{own} Quality model: {condition.model}. Brackets hold"
        " 95% intervals, bootstrapped over signers."
    )


def _counted(count: int, one: str, many: str) -> str:
    return f"{count:,} {one if count == 1 else many}"
