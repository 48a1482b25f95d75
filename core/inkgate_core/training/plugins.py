"""A user's own verifier, as a Python object or as a file of scores."""

import csv
import math
from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import permutations
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple

import numpy as np

from inkgate_core.comparison.verifier import VerifierPlugin, verify
from inkgate_core.corpus import Signer, Specimen
from inkgate_core.training.comparisons import Scorer
from inkgate_schemas.errors import InkgateError


class OwnVerifier(NamedTuple):
    """A user's own verifier: its name for the model's provenance, and its scorer of any signer.

    `distance` verifies any signature against references. A file of scores cannot.
    """

    name: str
    scorer_for: Callable[[Signer], Scorer]
    distance: Callable[[Specimen, Sequence[Specimen]], float] | None = None


def load_plugin(reference: str) -> OwnVerifier:
    """Import `module:name`, a VerifierPlugin or a class that makes one with no arguments."""
    try:
        found = resolve_name(reference)
        verifier = found() if isinstance(found, type) else found
    except Exception as error:
        raise InkgateError(f"cannot load the verifier {reference!r}: {error!r}") from None
    if not isinstance(verifier, VerifierPlugin):
        raise InkgateError(
            f"{reference!r} is no verifier: it needs the methods `enrol` and `distance`"
        )
    return OwnVerifier(reference, partial(_asking, verifier), partial(_ask, verifier))


def read_scores(path: Path) -> OwnVerifier:
    """Read a CSV file with the columns probe, reference, and either distance or similarity."""
    scores: dict[tuple[str, str], float] = {}
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        rows = csv.DictReader(file, skipinitialspace=True, restval="")
        try:
            rows.fieldnames = [name.strip().lower() for name in rows.fieldnames or ()]
            column = _score_column(set(rows.fieldnames))
            for row in rows:
                if row["probe"] or row["reference"]:
                    pair = row["probe"].strip(), row["reference"].strip()
                    scores[pair] = _checked(row[column], column)
        except (ValueError, csv.Error) as error:
            raise InkgateError(f"{path}, line {rows.line_num}: {error}") from None
    if column == "similarity":
        best = max(scores.values(), default=0.0)
        scores = {pair: best - score for pair, score in scores.items()}
    return OwnVerifier(path.name, lambda signer: _looking_up(scores, signer, path))


def _ask(verifier: VerifierPlugin[Any], probe: Specimen, references: Sequence[Specimen]) -> float:
    try:
        template = verifier.enrol([reference.ink for reference in references])
        answer = float(verifier.distance(template, probe.ink))
    except Exception as error:
        # The plug-in's own message may hold ink.
        cause = f"raised {type(error).__name__}"
    else:
        if math.isfinite(answer):
            return answer
        cause = f"gave {answer}"
    names = ", ".join(reference.id for reference in references)
    raise InkgateError(f"the verifier {cause} for {probe.id} against {names}")


def _asking(verifier: VerifierPlugin[Any], signer: Signer) -> Scorer:
    specimens = signer.genuine + signer.forgeries

    @cache
    def distance(probe: int, *triplet: int) -> float:
        return _ask(verifier, specimens[probe], [specimens[place] for place in triplet])

    return lambda probe, triplets: np.array([distance(probe, *row) for row in triplets.tolist()])


def _score_column(names: set[str]) -> str:
    kinds = names & {"distance", "similarity"}
    if len(kinds) != 1 or not {"probe", "reference"} <= names:
        raise ValueError("the header must name probe, reference, and distance or similarity")
    return kinds.pop()


def _checked(text: str, column: str) -> float:
    score = float(text)
    if not math.isfinite(score) or (column == "distance" and score < 0):
        raise ValueError(f"{text} is no {column}")
    return score


def _looking_up(scores: dict[tuple[str, str], float], signer: Signer, path: Path) -> Scorer:
    """Make a signer's scorer from a file's scores.

    A pair may be listed in either order. Listed in both, each order keeps its own score.
    """
    ids = [specimen.id for specimen in signer.genuine + signer.forgeries]
    matrix = np.zeros((len(ids), len(ids)))
    for i, j in permutations(range(len(ids)), 2):
        score = scores.get((ids[i], ids[j]), scores.get((ids[j], ids[i])))
        if score is None:
            raise InkgateError(f"{path} has no score for {ids[i]} against {ids[j]}")
        matrix[i, j] = score
    return partial(verify, matrix)
