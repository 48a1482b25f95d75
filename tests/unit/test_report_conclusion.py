"""The evaluation report's conclusion follows from the figures, whichever way they point."""

import pytest

from inkgate_core.evaluation.evaluate import Census, Evaluation
from inkgate_core.evaluation.measures import Estimate
from inkgate_core.evaluation.protocols.results import (
    Budget,
    Condition,
    Protocols,
    Returns,
    VisitErrors,
)
from inkgate_core.evaluation.report.conclusion import conclude
from inkgate_core.policy import Policy

GAIN, LOSS = Estimate(0.02, 0.01, 0.03), Estimate(-0.02, -0.04, -0.01)
UNSURE_GAIN, UNSURE_LOSS = Estimate(0.02, -0.01, 0.05), Estimate(-0.02, -0.05, 0.01)
NONE = Estimate(0, 0, 0)


def about(share):
    return Estimate(share, share - 0.01, share + 0.01)


def errors(clean, spoilt, independent=GAIN, false_accepts=NONE):
    rows = [("dtw", 0, clean), ("dtw", 0.05, spoilt)]
    rows += [("step counts", 0, independent), ("step counts", 0.05, independent)]
    return [
        VisitErrors(
            judge=verifier,
            spoilt_share=share,
            false_rejects_ungated=about(0.1),
            false_rejects=about(0.1 - avoided.value),
            false_accepts_ungated=about(0.05),
            false_accepts=about(0.05 + false_accepts.value),
            false_rejects_avoided=avoided,
            false_accepts_added=false_accepts,
        )
        for verifier, share, avoided in rows
    ]


def conclusion(errors, signers=40, budget=None, at_budget=None):
    condition = Condition(
        pressure=False,
        model="given",
        returns=Returns(about(0.05), NONE, errors),
        budget=budget,
        returns_at_budget=at_budget and Returns(about(0.02), NONE, at_budget),
        skipped={} if budget else {"budget": "there are too few tries"},
    )
    return conclude(
        Evaluation(
            inkgate="0",
            corpora=[Census("ours", signers, 800, 800)],
            policy=Policy(),
            protocols=Protocols([condition]),
        )
    )


@pytest.mark.parametrize(
    ("measured", "said"),
    [
        (errors(GAIN, GAIN), "helps our DTW verifier: its false rejects fall from 10.0% to 8.0%."),
        (
            errors(LOSS, GAIN),
            "does harm: our DTW verifier's false rejects rise from 10.0% to 12.0%",
        ),
        (errors(UNSURE_GAIN, GAIN), "helps only when accidents spoil some captures"),
        (errors(UNSURE_LOSS, UNSURE_LOSS), "may do harm"),
        (errors(UNSURE_GAIN, UNSURE_GAIN), "brings no clear benefit"),
        (errors(GAIN, GAIN, independent=UNSURE_GAIN), "independent verifier shows no clear gain"),
        (errors(GAIN, GAIN, independent=LOSS), "independent verifier does worse"),
        (errors(GAIN, GAIN, false_accepts=GAIN), "False accepts rise by 2.0 points"),
        ([], "cannot show whether the gate helps, as it has no forgeries"),
    ],
)
def test_the_headline_claims_only_what_the_intervals_support(measured, said):
    assert said in conclusion(measured).headline


def test_the_benefit_is_the_one_at_the_recommended_threshold():
    budget = Budget(0.02, True, 33, {33: about(0.02)})
    said = conclusion(errors(GAIN, GAIN), budget=budget, at_budget=errors(LOSS, LOSS))
    assert "at threshold 33, asking again does harm" in said.headline
    assert said.findings["Requests"].startswith("At --threshold 33, 2.0%")


@pytest.mark.parametrize("measured", [errors(GAIN, GAIN), errors(UNSURE_GAIN, UNSURE_GAIN)])
def test_dtw_is_explained_once_where_it_first_appears(measured):
    said = conclusion(measured)
    texts = [text for text in (said.headline, *said.findings.values()) if "DTW" in text]
    assert ["dynamic time warping" in text for text in texts] == [True] + [False] * len(texts[1:])


def test_a_few_signers_support_no_claim():
    assert "cannot show" in conclusion(errors(GAIN, GAIN), signers=4).headline


def test_a_loss_is_called_a_rise_and_an_uncertain_one_is_called_uncertain():
    findings = conclusion(errors(LOSS, UNSURE_LOSS)).findings
    assert findings["False rejects"].endswith("a rise of 2.0 points (1.0 to 4.0).")
    assert findings["With accidents"].endswith("that may be chance.")


@pytest.mark.parametrize(
    ("budget", "said"),
    [
        (Budget(0.05, True, 49, {49: about(0.048), 50: about(0.051)}), "use --threshold 49,"),
        (Budget(0.05, True, None, {1: about(0.09)}), "9.0% are refused even at --threshold 1"),
        (None, "None was found, as there are too few tries."),
    ],
)
def test_the_threshold_is_given_or_its_absence_explained(budget, said):
    assert said in conclusion([], budget=budget).findings["Threshold"]
