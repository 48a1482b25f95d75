"""Works out the report's conclusion: whether the gate helps, by how much, and at what threshold.

A difference counts only if its 95% interval leaves out zero.
"""

import math
from collections.abc import Iterator

from inkgate_core.comparison.dtw import DTW
from inkgate_core.evaluation.evaluate import Evaluation
from inkgate_core.evaluation.measures import Estimate
from inkgate_core.evaluation.protocols.enrolment import BASELINE, GATE
from inkgate_core.evaluation.protocols.results import Condition, VisitErrors
from inkgate_core.evaluation.report.layout import Conclusion, percent, points

# With fewer signers, a bootstrap interval is too narrow to rest a conclusion on.
LEAST_SIGNERS = 5
_FEW_SIGNERS = 20


def conclude(results: Evaluation) -> Conclusion:
    """Draw the conclusion from the corpus as it was given, with its pressure if it has any."""
    condition, signers = results.protocols.conditions[0], results.corpora[0].signers
    threshold = results.policy.threshold
    findings = {
        **dict(_requests(condition, threshold)),
        "Threshold": _threshold(condition),
        **dict(_verification(condition)),
        **dict(_without_pressure(results.protocols.conditions)),
        **dict(_indication(condition, threshold)),
        **dict(_triplets(condition)),
    }
    return Conclusion(_headline(condition, signers), findings, list(_caveats(condition, signers)))


def _errors(condition: Condition, *, by_dtw: bool) -> list[VisitErrors]:
    """Give one verifier's errors: with the signatures as they are, and then with some spoilt."""
    errors = condition.returns.errors if condition.returns else []
    return [own for own in errors if (own.judge == DTW.name) == by_dtw]


def _headline(condition: Condition, signers: int) -> str:
    cannot_show = "This corpus cannot show whether the gate helps"
    if not condition.returns:
        return f"{cannot_show}, as {condition.skipped['returns']}."
    if not condition.returns.errors:
        return f"{cannot_show}, as it has no forgeries of an enrolled, returning signer."
    if signers < LEAST_SIGNERS:
        return f"{cannot_show}, as it has fewer than {LEAST_SIGNERS} signers."
    clean, spoilt = _errors(condition, by_dtw=True)
    independent, _ = _errors(condition, by_dtw=False)
    sentences = [f"On this corpus, asking again {_effect(clean, spoilt)}."]
    if clean.false_accepts_added.low > 0:
        sentences.append(f"False accepts rise by {points(clean.false_accepts_added).value}.")
    if independent.false_rejects_avoided.high < 0:
        sentences.append("An independent verifier does worse with the gate than without it.")
    elif clean.false_rejects_avoided.low > 0 >= independent.false_rejects_avoided.low:
        sentences.append("An independent verifier shows no clear gain.")
    return " ".join(sentences)


def _effect(clean: VisitErrors, spoilt: VisitErrors) -> str:
    gain, change = clean.false_rejects_avoided, _change(clean)
    if gain.low > 0:
        return f"helps our DTW verifier: its false rejects fall {change}"
    if gain.high < 0:
        return f"does harm: our DTW verifier's false rejects rise {change}"
    if spoilt.false_rejects_avoided.low > 0:
        return "clearly helps only when accidents spoil some captures"
    if gain.value < 0:
        return f"may do harm: our DTW verifier's false rejects rise {change}"
    return "brings no clear benefit"


def _verification(condition: Condition) -> Iterator[tuple[str, str]]:
    if not _errors(condition, by_dtw=True):
        return
    clean, spoilt = _errors(condition, by_dtw=True)
    other, other_spoilt = _errors(condition, by_dtw=False)
    before, after = percent(clean.false_accepts_ungated).value, percent(clean.false_accepts).value
    yield (
        "False rejects",
        "With the gate, the share of return visits that our DTW verifier wrongly rejects goes"
        f" {_change_and_size(clean)}.",
    )
    yield (
        "With accidents",
        f"When we spoil {spoilt.spoilt_share:.0%} of first tries, with a palm or a knock for"
        f" example, it goes {_change_and_size(spoilt)}.",
    )
    yield (
        "False accepts",
        f"Forgers get another try too. Their success goes from {before} to {after},"
        f" {_size(clean.false_accepts_added, 'rise', 'fall')}.",
    )
    yield (
        "Another verifier",
        f"An independent verifier's false rejects go {_change_and_size(other)}. With accidents,"
        f" they go {_change(other_spoilt)}.",
    )


def _without_pressure(conditions: list[Condition]) -> Iterator[tuple[str, str]]:
    if len(conditions) > 1 and (errors := _errors(conditions[1], by_dtw=True)):
        yield (
            "Without pressure",
            "If the verifiers are not given the corpus's pressure, the DTW one's false rejects go"
            f" {_change_and_size(errors[0])}.",
        )


def _indication(condition: Condition, threshold: int) -> Iterator[tuple[str, str]]:
    """Say what little a corpus without return visits or forgeries does show."""
    if _errors(condition, by_dtw=True):
        return
    for row in condition.thresholds:
        caught = row.errors_avoided[DTW.name]
        if row.threshold == threshold and not math.isnan(caught.value):
            yield (
                "An indication",
                f"The gate refuses {percent(row.requests)} of the genuine signatures, and these"
                f" cause {percent(caught)} of our DTW verifier's false rejects. The next try may"
                " fail too, so requests would gain less than that.",
            )


def _change(errors: VisitErrors) -> str:
    before, after = percent(errors.false_rejects_ungated), percent(errors.false_rejects)
    return f"from {before.value} to {after.value}"


def _change_and_size(errors: VisitErrors) -> str:
    return f"{_change(errors)}, {_size(errors.false_rejects_avoided, 'fall', 'rise')}"


def _size(difference: Estimate, if_positive: str, if_negative: str) -> str:
    if difference.value == 0:
        return "which is no change"
    word, size = if_positive, difference
    if difference.value < 0:
        word, size = if_negative, Estimate(-difference.value, -difference.high, -difference.low)
    return f"a {word} of {points(size)}" + ("" if size.low > 0 else " that may be chance")


def _requests(condition: Condition, threshold: int) -> Iterator[tuple[str, str]]:
    if returns := condition.returns:
        yield (
            "Requests",
            f"At --threshold {threshold}, {percent(returns.first_tries_refused)} of returning"
            f" customers are asked to sign again, and {percent(returns.referred).value} of visits"
            " are referred to staff.",
        )


def _threshold(condition: Condition) -> str:
    budget = condition.budget
    if budget is None:
        return f"None was found, as {condition.skipped['budget']}."
    tries = "returning customers' first tries" if budget.of_return_visits else "genuine signatures"
    goal = f"a budget of {100 * budget.share:g}% of {tries}"
    if budget.threshold is None:
        faults = percent(budget.requests[1]).value
        return f"None meets {goal}: {faults} are refused even at --threshold 1."
    finding = (
        f"For {goal}, use --threshold {budget.threshold}, which asks for"
        f" {percent(budget.requests[budget.threshold])} again."
    )
    if above := budget.requests.get(budget.threshold + 1):
        finding += f" One higher asks for {percent(above).value}."
    return finding


def _triplets(condition: Condition) -> Iterator[tuple[str, str]]:
    rows = {own.triplet: own for own in condition.enrolment if own.judge == DTW.name}
    if not rows:
        return
    gate, first, last = rows[GATE], rows[BASELINE], rows["last three"]
    if gate.eer_ratio.high < 1:
        compared = "better than"
    elif gate.eer_ratio.low > 1:
        compared = "worse than"
    else:
        compared = "neither clearly better nor worse than"
    yield (
        "Triplets",
        f"The gate's triplet verifies {compared} a customer's first three signatures: the equal"
        f" error rate, at which false rejects equal false accepts, is {percent(gate.eer).value}"
        f" against {percent(first.eer).value}. The last three, with no gate, give"
        f" {percent(last.eer).value}, but make a reference of any forger who signs.",
    )


def _caveats(condition: Condition, signers: int) -> Iterator[str]:
    if condition.thresholds:
        yield (
            "Our DTW verifier is a close relative of the gate's own comparison, so it flatters the"
            " gate. Expect less benefit under your verifier. The independent one shares no"
            " comparison code with the gate, but is weak."
        )
    if signers < _FEW_SIGNERS:
        yield "The corpus has few signers, so its figures are rough, and so are their intervals."
    if condition.budget:
        yield (
            "A threshold holds for one model and one kind of device. Confirm it on your own traffic"
            " with inkgate calibrate."
        )
