"""Works out the report's conclusion: whether the gate helps, by how much, and at what threshold.

A difference counts only if its 95% interval leaves out zero.
"""

import math
from collections.abc import Iterator

from inkgate_core.comparison.dtw import DTW
from inkgate_core.evaluation.evaluate import Evaluation
from inkgate_core.evaluation.measures import Estimate
from inkgate_core.evaluation.protocols import step_counts
from inkgate_core.evaluation.protocols.enrolment import BASELINE, GATE
from inkgate_core.evaluation.protocols.results import Condition, Returns, VisitErrors
from inkgate_core.evaluation.report.layout import Conclusion, percent, points

# With fewer signers, a bootstrap interval is too narrow to rest a conclusion on.
LEAST_SIGNERS = 5
_FEW_SIGNERS = 20
_DTW = "(DTW, or dynamic time warping, aligns two signatures to compare them.)"


def conclude(results: Evaluation) -> Conclusion:
    """Draw the conclusion from the corpus as it was given, with its pressure if it has any.

    The benefit is the one at the threshold that it recommends, and by the user's own verifier.
    """
    condition, signers = results.protocols.conditions[0], results.corpora[0].signers
    threshold = results.policy.threshold
    if condition.budget and condition.returns_at_budget:
        threshold = condition.budget.threshold or threshold
    judge = results.verifier or DTW.name
    findings = {
        "Threshold": _threshold(condition),
        **dict(_requests(condition, threshold)),
        **dict(_verification(condition, judge)),
        **dict(_without_pressure(results.protocols.conditions)),
        **dict(_indication(condition, threshold, judge)),
        **dict(_triplets(condition)),
    }
    headline = _headline(condition, signers, threshold, judge)
    conclusion = Conclusion(headline, findings, list(_caveats(results, signers)))
    return _with_dtw_explained(conclusion)


def _with_dtw_explained(conclusion: Conclusion) -> Conclusion:
    """Spell out the abbreviation where the reader first meets it."""
    texts = [conclusion.headline, *conclusion.findings.values(), *conclusion.caveats]
    for place, text in enumerate(texts):
        if "DTW" in text:
            texts[place] = f"{text} {_DTW}"
            break
    count = len(conclusion.findings)
    findings = dict(zip(conclusion.findings, texts[1:], strict=False))
    return Conclusion(texts[0], findings, texts[count + 1 :])


def _returns(condition: Condition) -> Returns | None:
    return condition.returns_at_budget or condition.returns


def _errors(condition: Condition, judge: str) -> list[VisitErrors]:
    """Give one verifier's errors: with the signatures as they are, and then with some spoilt.

    A file of scores has only the first.
    """
    returns = _returns(condition)
    return [own for own in returns.errors if own.judge == judge] if returns else []


def _called(judge: str) -> str:
    return "our DTW verifier" if judge == DTW.name else "your verifier"


def _headline(condition: Condition, signers: int, threshold: int, judge: str) -> str:
    cannot_show = "This corpus cannot show whether the gate helps"
    if not condition.returns:
        return f"{cannot_show}, as {condition.skipped['returns']}."
    if not (errors := _errors(condition, judge)):
        return f"{cannot_show}, as it has no forgeries of an enrolled, returning signer."
    if signers < LEAST_SIGNERS:
        return f"{cannot_show}, as it has fewer than {LEAST_SIGNERS} signers."
    clean, spoilt = errors[0], errors[-1]
    effect = _effect(clean, spoilt, _called(judge))
    sentences = [f"On this corpus, at threshold {threshold}, asking again {effect}."]
    if clean.false_accepts_added.low > 0:
        sentences.append(f"False accepts rise by {points(clean.false_accepts_added).value}.")
    if judge != DTW.name:
        return " ".join(sentences)
    independent = _errors(condition, step_counts.NAME)[0]
    if independent.false_rejects_avoided.high < 0:
        sentences.append("An independent verifier does worse with the gate than without it.")
    elif clean.false_rejects_avoided.low > 0 >= independent.false_rejects_avoided.low:
        sentences.append("An independent verifier shows no clear gain.")
    return " ".join(sentences)


def _effect(clean: VisitErrors, spoilt: VisitErrors, verifier: str) -> str:
    gain, change = clean.false_rejects_avoided, _change(clean)
    if gain.low > 0:
        return f"helps {verifier}: its false rejects fall {change}"
    if gain.high < 0:
        return f"does harm: {verifier}'s false rejects rise {change}"
    if spoilt.false_rejects_avoided.low > 0:
        return "clearly helps only when accidents spoil some captures"
    if gain.value < 0:
        return f"may do harm: {verifier}'s false rejects rise {change}"
    return "brings no clear benefit"


def _verification(condition: Condition, judge: str) -> Iterator[tuple[str, str]]:
    if not (errors := _errors(condition, judge)):
        return
    clean = errors[0]
    before, after = percent(clean.false_accepts_ungated).value, percent(clean.false_accepts).value
    yield (
        "False rejects",
        f"With the gate, the share of return visits that {_called(judge)} wrongly rejects goes"
        f" {_change_and_size(clean)}.",
    )
    for spoilt in errors[1:]:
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
    is_ours = judge == DTW.name
    other, other_spoilt = _errors(condition, step_counts.NAME if is_ours else DTW.name)
    yield (
        "Another verifier",
        f"{'An independent' if is_ours else 'Our DTW'} verifier's false rejects go"
        f" {_change_and_size(other)}. With accidents, they go {_change(other_spoilt)}.",
    )


def _without_pressure(conditions: list[Condition]) -> Iterator[tuple[str, str]]:
    if len(conditions) > 1 and (errors := _errors(conditions[1], DTW.name)):
        yield (
            "Without pressure",
            "If our verifiers are not given the corpus's pressure, the DTW one's false rejects go"
            f" {_change_and_size(errors[0])}.",
        )


def _indication(condition: Condition, threshold: int, judge: str) -> Iterator[tuple[str, str]]:
    """Say what little a corpus without return visits or forgeries does show."""
    if _errors(condition, judge):
        return
    for row in condition.thresholds:
        caught = row.errors_avoided[judge]
        if row.threshold == threshold and not math.isnan(caught.value):
            yield (
                "An indication",
                f"The gate refuses {percent(row.requests)} of the genuine signatures, and these"
                f" cause {percent(caught)} of {_called(judge)}'s false rejects. The next try may"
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
    if returns := _returns(condition):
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
        f"By our DTW verifier, the gate's triplet verifies {compared} a customer's first three"
        " signatures: the equal"
        f" error rate, at which false rejects equal false accepts, is {percent(gate.eer).value}"
        f" against {percent(first.eer).value}. The last three, with no gate, give"
        f" {percent(last.eer).value}, but make a reference of any forger who signs.",
    )


def _caveats(results: Evaluation, signers: int) -> Iterator[str]:
    condition = results.protocols.conditions[0]
    if condition.thresholds and not results.verifier:
        yield (
            "Our DTW verifier is a close relative of the gate's own comparison, so it flatters the"
            " gate. The independent one shares no comparison code with the gate, but is weak."
            " Expect less benefit under your own verifier, which --verifier measures."
        )
    if signers < _FEW_SIGNERS:
        yield "The corpus has few signers, so its figures are rough, and so are their intervals."
    if results.refitted:
        yield "These figures are for a model trained on such a corpus, and not for the shipped one."
    if condition.budget:
        yield (
            "A threshold holds for one model and one kind of device. Confirm it on your own traffic"
            " with inkgate calibrate."
        )
