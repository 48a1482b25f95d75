"""The protocols that measure the whole gate on a corpus, with and without pressure."""

from collections.abc import Callable, Sequence
from functools import partial

import msgspec

from inkgate_core.comparison.dtw import DTW
from inkgate_core.corpus import Corpus
from inkgate_core.evaluation.measures import Estimate
from inkgate_core.evaluation.protocols import (
    accuracy,
    devices,
    discard,
    enrolment,
    harmless,
    infrequent,
    junk,
    marks,
    returns,
    step_counts,
    takeover,
    untimed,
)
from inkgate_core.evaluation.protocols.budget import returns_at, threshold_for_budget
from inkgate_core.evaluation.protocols.folds import FOLDS, unseen_models
from inkgate_core.evaluation.protocols.results import Budget, Condition, Protocols
from inkgate_core.evaluation.protocols.subjects import OwnJudge, Subject, UnsupportedError
from inkgate_core.policy import DEFAULT_BUDGET, Policy
from inkgate_core.quality.model import Model
from inkgate_core.quality.model_file import load_model
from inkgate_core.training.comparisons import (
    Compared,
    Progress,
    compare_corpus,
    no_progress,
    scorers_of,
    without_pressure,
)
from inkgate_core.training.plugins import OwnVerifier
from inkgate_core.training.simulation import DescribedSigner
from inkgate_core.training.targets import paper_bins
from inkgate_core.training.train import can_be_labelled, too_few_signers
from inkgate_schemas.errors import InkgateError

_Protocols = dict[str, Callable[[], object]]
"""What measures each field of a Condition."""


def run_protocols(
    compared: Sequence[Compared],
    policy: Policy,
    progress: Progress = no_progress,
    model: Model | None = None,
    drawings: Sequence[marks.Mark] = (),
    budget: float = DEFAULT_BUDGET,
    verifier: OwnVerifier | None = None,
) -> Protocols:
    """Run every protocol that the corpus supports, and again with its pressure removed.

    A given `model` is judged as it is. With none, models are cross-validated on the corpus.
    The user's own `verifier` is a third judge, of the corpus as it is given.
    """
    # Shadow mode would hide the very decisions that are measured.
    policy = msgspec.structs.replace(policy, shadow=False)
    described = [DescribedSigner.of(one.signer) for one in compared]
    has_pressure = any(s.ink.pressure for one in compared for s in one.signer.genuine)
    bare = compared
    if has_pressure:
        bare = compare_corpus(Corpus("", [without_pressure(one.signer) for one in compared]))
    models, source = _models(bare, described, model)

    def subjects_of(own: Sequence[Compared]) -> list[Subject]:
        judge = verifier if own is compared else None
        return [_subject(*one, policy, judge) for one in zip(own, described, models, strict=True)]

    # The gate ignores pressure, so what needs no verifier is measured once.
    subjects = subjects_of(bare)
    unjudged = Condition(pressure=False, model=source)
    protocols: _Protocols = {
        "takeover": partial(takeover.takeover, subjects),
        "junk": partial(junk.junk, subjects),
        "harmless": partial(harmless.harmless, subjects),
        "untimed": partial(untimed.untimed, subjects),
        "infrequent": partial(infrequent.infrequent, subjects),
        "devices": partial(devices.devices, subjects),
        "budget": partial(threshold_for_budget, subjects, budget),
    }
    if drawings:
        protocols["marks"] = partial(marks.marks, drawings, policy, model or load_model())
    _measure(unjudged, protocols, "Protocols of the gate alone", progress)

    conditions = []
    for pressure in (True, False) if has_pressure else (False,):
        condition = msgspec.structs.replace(
            unjudged, pressure=pressure, skipped={**unjudged.skipped}
        )
        own = (compared, subjects_of(compared)) if pressure else (bare, subjects)
        judged = _judged(*own, condition.budget)
        _measure(
            condition, judged, f"Protocols {'with' if pressure else 'without'} pressure", progress
        )
        conditions.append(condition)
    return Protocols(conditions)


def _models(
    compared: Sequence[Compared], described: Sequence[DescribedSigner], model: Model | None
) -> tuple[list[Model], str]:
    """Give each signer's model, and say where those came from."""
    if model:
        source = f"{model.name}, trained on {model.provenance.corpus} and not refitted"
        return [model] * len(compared), source
    try:
        source = f"cross-validated by signer, in {min(FOLDS, len(compared))} folds"
        return unseen_models(compared, described), source
    except InkgateError as error:
        return [load_model()] * len(compared), f"the shipped model, as {error}"


def _judged(
    compared: Sequence[Compared], subjects: list[Subject], budget: Budget | None
) -> _Protocols:
    return {
        "discard": partial(discard.discard, subjects),
        "enrolment": partial(enrolment.enrolment, subjects),
        "returns": partial(returns.returns, subjects),
        "returns_at_budget": partial(returns_at, subjects, budget),
        "utility_correlation": partial(_utility_correlation, compared, subjects),
        "comparators": partial(accuracy.accuracy, compared),
        "thresholds": partial(discard.thresholds, subjects, budget.requests if budget else ()),
    }


def _measure(condition: Condition, protocols: _Protocols, task: str, progress: Progress) -> None:
    for done, (name, protocol) in enumerate(protocols.items(), 1):
        try:
            setattr(condition, name, protocol())
        except UnsupportedError as error:
            condition.skipped[name] = str(error)
        progress(task, done, len(protocols))


def _subject(
    compared: Compared,
    described: DescribedSigner,
    model: Model,
    policy: Policy,
    verifier: OwnVerifier | None,
) -> Subject:
    specimens = compared.signer.genuine + compared.signer.forgeries
    judges = {
        DTW.name: compared.matrices[DTW.name],
        step_counts.NAME: step_counts.matrix([specimen.ink for specimen in specimens]),
    }
    profiles = [described.profiles[specimen.id] for specimen in specimens]
    own = OwnJudge(verifier, verifier.scorer_for(compared.signer)) if verifier else None
    return Subject(compared.signer, profiles, judges, policy, model, own)


def _utility_correlation(compared: Sequence[Compared], subjects: list[Subject]) -> Estimate:
    labelled = [one for one in compared if can_be_labelled(one.signer)]
    if not labelled:
        raise UnsupportedError(too_few_signers(0, 1))
    bins = paper_bins([one.signer for one in labelled], list(scorers_of(labelled).values()))
    return discard.utility_correlation([s for s in subjects if can_be_labelled(s.signer)], bins)
