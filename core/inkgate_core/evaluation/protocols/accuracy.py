"""How well each comparator tells skilled forgeries from genuine signatures."""

from collections.abc import Callable, Sequence

import numpy as np

from inkgate_core.comparison.verifier import verify
from inkgate_core.evaluation.measures import bootstrap, det_curve, equal_error_rate
from inkgate_core.evaluation.protocols.results import ComparatorAccuracy
from inkgate_core.evaluation.protocols.subjects import UnsupportedError
from inkgate_core.trace import Floats, Indices
from inkgate_core.training.comparisons import COMPARATORS, Compared

REFERENCES = 5
DRAWS = 10
_DET_POINTS = np.geomspace(0.001, 1, 61)

Split = tuple[Indices, Indices]
"""The places of the references, and of the genuine probes."""


def _across_sessions(sessions: Indices, rng: np.random.Generator) -> Split:
    first = sessions == sessions[0]
    return rng.permutation(np.flatnonzero(first))[:REFERENCES], np.flatnonzero(~first)


def _first_five(sessions: Indices, rng: np.random.Generator) -> Split:
    places = np.arange(len(sessions))
    return places[:REFERENCES], places[REFERENCES:]


def _any_five(sessions: Indices, rng: np.random.Generator) -> Split:
    places = rng.permutation(len(sessions))
    return places[:REFERENCES], places[REFERENCES:]


SPLITS = {
    "random from the first session, tested on later ones": _across_sessions,
    "the first five, tested on the rest": _first_five,
    "random from all sessions, tested on the rest": _any_five,
}


def accuracy(compared: Sequence[Compared]) -> list[ComparatorAccuracy]:
    """Give each comparator's EER and DET curve, for each way to draw the references."""
    results = []
    for comparator in COMPARATORS:
        for name, split in SPLITS.items():
            rng = np.random.default_rng(0)
            trials = [_distances(one, comparator.name, split, rng) for one in compared]
            trials = [trial for trial in trials if all(map(len, trial))]
            if trials:
                genuine, forged = map(np.concatenate, zip(*trials, strict=True))
                det = det_curve(genuine=genuine, forged=forged)
                rejects = np.interp(_DET_POINTS, det.false_accepts, det.false_rejects)
                eer = bootstrap(trials, _eer, rounds=300)
                results.append(
                    ComparatorAccuracy(
                        comparator.name, name, eer, _DET_POINTS.tolist(), rejects.tolist()
                    )
                )
    if not results:
        raise UnsupportedError(f"no signer has {REFERENCES + 1} genuine signatures and a forgery")
    return results


def _distances(
    one: Compared,
    comparator: str,
    split: Callable[[Indices, np.random.Generator], Split],
    rng: np.random.Generator,
) -> tuple[Floats, Floats]:
    matrix = one.matrices[comparator]
    sessions = np.array([specimen.session for specimen in one.signer.genuine])
    genuine, forged = [np.empty(0)], [np.empty(0)]
    for _ in range(DRAWS):
        references, probes = split(sessions, rng)
        if len(references) == REFERENCES:
            genuine.append(verify(matrix, probes, references))
            forged.append(verify(matrix, np.arange(len(sessions), len(matrix)), references))
    return np.concatenate(genuine), np.concatenate(forged)


def _eer(trials: list[tuple[Floats, Floats]]) -> float:
    genuine, forged = map(np.concatenate, zip(*trials, strict=True))
    return equal_error_rate(genuine=genuine, forged=forged)
