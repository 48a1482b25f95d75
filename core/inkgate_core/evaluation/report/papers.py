"""The report's sections on the two papers."""

import math
from collections.abc import Iterator

from inkgate_core.evaluation.enrolment_check import ENROLLING_RUNS_PERCENT
from inkgate_core.evaluation.paper_2006 import FALSE_REJECTS, RANDOM_DRAWS, Paper2006
from inkgate_core.evaluation.paper_2013 import HALVINGS, Accuracy, Paper2013
from inkgate_core.evaluation.report import plots
from inkgate_core.evaluation.report.layout import Plot, Row, Table, decimal, percent
from inkgate_core.strategies import STRATEGIES
from inkgate_core.training.labels import BIN_NAMES, BINS

_STRONGEST = 12
_CURVES = (
    "Each curve is the triplet of lowest or highest COV, from all sessions or from one. The"
    " baseline is the best of the first, last and random triplets."
)


def parts_2006(results: Paper2006) -> Iterator[Table | Plot]:
    comparators = list(results.rows[0].by_comparator)
    yield Table(
        "Signers who enrol (the paper's Table 2)",
        "A triplet enrols if its signatures are no farther apart than three consecutive ones of"
        f" other signers are, {ENROLLING_RUNS_PERCENT}% of the time. Method 1 takes each signer's"
        " own steadiest features, and Method 2 the paper's fixed list. COV is summed over"
        f" {results.cov_features} features. Random strategies are drawn {RANDOM_DRAWS} times.",
        ["Strategy", "Signers", "Mean COV", *comparators],
        [
            [
                row.strategy,
                str(row.signers),
                f"{row.mean_cov:.0f}",
                *(percent(outcome.enrolled) for outcome in row.by_comparator.values()),
            ]
            for row in results.rows
        ],
    )
    for comparator in comparators:
        outcomes = {row.strategy: row.by_comparator[comparator] for row in results.rows}
        yield Table(
            f"Verification by {comparator} (the paper's Table 3, and forgeries)",
            "Signers who enrolled are verified on all their other signatures. The threshold rejects"
            f" {FALSE_REJECTS:.0%} of other signers' genuine signatures against random triplets."
            " A strategy that enrols few keeps only the steadiest signers, which flatters it here.",
            ["Strategy", "Genuine verified", "Forgeries accepted", "Equal error rate"],
            [
                [name, *map(percent, (o.verified, o.forgeries_accepted, o.equal_error_rate))]
                for name, o in outcomes.items()
            ],
        )
    baselines = [row for row in results.rows if not STRATEGIES[row.strategy].uses_cov]
    for title, note, measure, best in (
        ("Signers who enrol", "These are the paper's Figures 1 to 4.", "enrolled", max),
        ("Signatures verified", "These are the paper's Figures 5 to 8.", "verified", max),
        ("Forgeries accepted", "The paper does not test these.", "forgeries_accepted", min),
    ):
        rates = {
            name: [getattr(row.by_comparator[name], measure).value for row in baselines]
            for name in comparators
        }
        bests = {
            name: best((rate for rate in own if not math.isnan(rate)), default=math.nan)
            for name, own in rates.items()
        }
        if not all(map(math.isnan, bests.values())):
            images = [
                plots.over_feature_counts(results, measure, comparator, baseline)
                for comparator, baseline in bests.items()
            ]
            yield Plot(f"{title}, by the number of features", f"{note} {_CURVES}", images)


def parts_2013(results: Paper2013) -> Iterator[Table | Plot]:
    yield Table(
        "Utility labels (the paper's Table 2)",
        "These are the numbers of genuine signatures in each bin: "
        + ", ".join(f"{at} is {name}" for at, name in enumerate(BIN_NAMES, 1))
        + ". The comparators give the same bin to "
        + ", and to ".join(f"{own.agreement:.0%} of {own.corpus}" for own in results.labels)
        + ".",
        ["Corpus", "Comparator", *(f"Bin {number}" for number in BINS)],
        [
            [labels.corpus, comparator, *map(str, counts)]
            for labels in results.labels
            for comparator, counts in labels.counts.items()
        ],
        labels=2,
    )
    if results.correlations:
        yield Table(
            "Single features against utility",
            f"These are the {_STRONGEST} strongest rank correlations, and results.json has all. As"
            " in the paper, p takes signatures to be independent, which the interval does not.",
            ["Feature", "Overall bin", "p", *results.correlations[0].by_comparator],
            [
                [
                    own.feature,
                    decimal(own.overall),
                    f"{own.p_value:.1g}",
                    *map(decimal, own.by_comparator.values()),
                ]
                for own in results.correlations[:_STRONGEST]
            ],
        )
    if results.accuracies:
        yield from _prediction(results.accuracies)


def _prediction(accuracies: list[Accuracy]) -> Iterator[Table | Plot]:
    yield Table(
        "Predicting the bin (the paper's Table 3)",
        "The paper's two-stage ordinal regression is compared with always guessing the commonest"
        f" bin. The signers are split into halves {HALVINGS} times, and each half is tested on the"
        " other.",
        ["Predictor", "Right bin", "Within one bin", "Rank correlation"],
        [row for accuracy in accuracies for row in _model_and_guess(accuracy)],
    )
    first = accuracies[0]
    design = f"The regression is trained on {first.training}, and tested on {first.testing}."
    yield Plot("Confusion matrix", design, [plots.confusion_matrix(first.confusion)])
    if first.selected:
        yield Table(
            "Features that the second stage keeps most often",
            design,
            ["Feature", "Share of fits"],
            [[name, f"{share:.0%}"] for name, share in first.selected.items()][:_STRONGEST],
        )


def _model_and_guess(own: Accuracy) -> list[Row]:
    model = [percent(own.exact), percent(own.within_one), decimal(own.rank_correlation)]
    guess = [percent(own.constant_exact), percent(own.constant_within_one)]
    return [
        [f"Trained on {own.training}, tested on {own.testing}", *model],
        ["The constant guess there", *guess, ""],
    ]
