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
    junk,
    second_judge,
    takeover,
)
from inkgate_core.evaluation.protocols.folds import FOLDS, unseen_models
from inkgate_core.evaluation.protocols.results import Condition, Protocols
from inkgate_core.evaluation.protocols.subjects import Subject, UnsupportedError
from inkgate_core.policy import Policy
from inkgate_core.quality.model import Model, load_model
from inkgate_core.training.comparisons import (
    Compared,
    Progress,
    compare_corpus,
    no_progress,
    scorers_of,
    without_pressure,
)
from inkgate_core.training.fit import Described
from inkgate_core.training.targets import paper_bins
from inkgate_core.training.train import can_be_labelled, too_few_signers
from inkgate_schemas.errors import InkgateError


def run_protocols(
    compared: Sequence[Compared], policy: Policy, progress: Progress = no_progress
) -> Protocols:
    """Run every protocol that the corpus supports, and again with its pressure removed."""
    # Shadow mode would hide the very decisions that are measured.
    policy = msgspec.structs.replace(policy, shadow=False)
    described = [Described.of(one.signer) for one in compared]
    has_pressure = any(s.ink.pressure for one in compared for s in one.signer.genuine)
    bare = compared
    if has_pressure:
        bare = compare_corpus(Corpus("", [without_pressure(one.signer) for one in compared]))
    try:
        models = unseen_models(bare, described)
        source = f"cross-validated by signer, in {min(FOLDS, len(compared))} folds"
    except InkgateError as error:
        models = [load_model()] * len(compared)
        source = f"the shipped model, as {error}"
    conditions = []
    for pressure in (True, False) if has_pressure else (False,):
        own = compared if pressure else bare
        subjects = [_subject(*one, policy) for one in zip(own, described, models, strict=True)]
        conditions.append(Condition(pressure=pressure, model=source))
        _measure(conditions[-1], own, subjects, progress)
    return Protocols(conditions)


def _measure(
    condition: Condition, compared: Sequence[Compared], subjects: list[Subject], progress: Progress
) -> None:
    protocols: dict[str, Callable[[], object]] = {
        "discard": partial(discard.discard, subjects),
        "enrolment": partial(enrolment.enrolment, subjects),
        "takeover": partial(takeover.takeover, subjects),
        "junk": partial(junk.junk, subjects),
        "devices": partial(devices.devices, subjects),
        "utility_correlation": partial(_utility_correlation, compared, subjects),
        "comparators": partial(accuracy.accuracy, compared),
        "thresholds": partial(discard.thresholds, subjects),
    }
    task = f"Protocols {'with' if condition.pressure else 'without'} pressure"
    for done, (name, protocol) in enumerate(protocols.items(), 1):
        try:
            setattr(condition, name, protocol())
        except UnsupportedError as error:
            condition.skipped[name] = str(error)
        progress(task, done, len(protocols))


def _subject(compared: Compared, described: Described, model: Model, policy: Policy) -> Subject:
    specimens = compared.signer.genuine + compared.signer.forgeries
    judges = {
        DTW.name: compared.matrices[DTW.name],
        second_judge.NAME: second_judge.matrix([specimen.ink for specimen in specimens]),
    }
    profiles = [described.profiles[specimen.id] for specimen in specimens]
    return Subject(compared.signer, profiles, judges, policy, model)


def _utility_correlation(compared: Sequence[Compared], subjects: list[Subject]) -> Estimate:
    labelled = [one for one in compared if can_be_labelled(one.signer)]
    if not labelled:
        raise UnsupportedError(too_few_signers(0, 1))
    bins = paper_bins([one.signer for one in labelled], list(scorers_of(labelled).values()))
    return discard.utility_correlation([s for s in subjects if can_be_labelled(s.signer)], bins)
