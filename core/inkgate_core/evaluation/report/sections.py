"""Puts an evaluation's results in the order of the report."""

from inkgate_core.evaluation.evaluate import Evaluation
from inkgate_core.evaluation.report.gate import gate_parts
from inkgate_core.evaluation.report.layout import Section
from inkgate_core.evaluation.report.papers import parts_2006, parts_2013

_EXPERIMENTS = "The experiments"


def summary(results: Evaluation) -> str:
    """Say what was evaluated, and with which settings."""
    corpora = " ".join(
        f"{own.name}: signers {own.signers}, genuine signatures {own.genuine},"
        f" forgeries {own.forgeries}."
        for own in results.corpora
    )
    return (
        f"{corpora} Run by inkgate {results.inkgate}, with threshold {results.policy.threshold} and"
        f" strategy {results.policy.strategy}. A dash is a figure that the corpus leaves undefined."
    )


def sections(results: Evaluation) -> list[Section]:
    gate = [
        Section(
            f"The gate, {'with' if condition.pressure else 'without'} pressure",
            f"Quality model: {condition.model}.",
            list(gate_parts(condition)),
            {name.replace("_", " ").capitalize(): why for name, why in condition.skipped.items()},
            detail=place > 0,
        )
        for place, condition in enumerate(results.protocols.conditions)
    ]
    first, second = results.paper_2006, results.paper_2013
    return [
        *gate,
        Section(
            "Guest and Fairhurst 2006",
            "Which three signatures to enrol from. Our comparators stand in for its two systems.",
            list(parts_2006(first)) if first else [],
            first.skipped if first else {_EXPERIMENTS: results.skipped["paper_2006"]},
        ),
        Section(
            "Guest and Henniger 2013",
            "Utility from a signature's own features. The labels come from our comparators.",
            list(parts_2013(second)) if second else [],
            second.skipped if second else {_EXPERIMENTS: results.skipped["paper_2013"]},
        ),
    ]
