"""This module defines what a verifier must do, and makes one from any distance between two inks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Generic, Protocol, TypeVar, runtime_checkable

import numpy as np

from inkgate_core.trace import Floats, Indices, Trace, repair
from inkgate_schemas.ink import Ink

Template = TypeVar("Template")
Form = TypeVar("Form")

# References that are all copies of one another have no spread to divide by.
_LEAST_SPREAD = 1e-6


@runtime_checkable
class VerifierPlugin(Protocol[Template]):
    """A signature verifier. The built-in comparators meet this, and so must a plug-in."""

    def enrol(self, references: Sequence[Ink]) -> Template:
        """Make a template, of any type, from three or more signatures."""

    def distance(self, template: Template, probe: Ink) -> float:
        """Say how unlike the template a signature is. A similarity can simply be negated."""


@dataclass(frozen=True)
class Comparator(Generic[Form]):
    """A verifier made from a distance between two prepared signatures.

    A probe's distance is its least plus its mean distance to the references, over the square
    root of their mean distance to one another.
    """

    name: str
    prepare: Callable[[Trace], Form]
    compare: Callable[[Form, Form], float]

    def enrol(self, references: Sequence[Ink]) -> tuple[list[Form], float]:
        forms = [self.prepare(repair(ink)) for ink in references]
        return forms, float(np.mean([self.compare(a, b) for a, b in combinations(forms, 2)]))

    def distance(self, template: tuple[list[Form], float], probe: Ink) -> float:
        forms, spread = template
        own = self.prepare(repair(probe))
        return float(_combined(np.array([self.compare(own, form) for form in forms]), spread))

    def matrix(self, inks: Sequence[Ink]) -> Floats:
        """Compare every signature with every other."""
        forms = [self.prepare(repair(ink)) for ink in inks]
        matrix = np.zeros((len(forms), len(forms)))
        for i, j in combinations(range(len(forms)), 2):
            matrix[i, j] = matrix[j, i] = self.compare(forms[i], forms[j])
        return matrix


def verify(matrix: Floats, probes: Indices | int, references: Indices) -> Floats:
    """Give what `Comparator.distance` would, from a matrix of distances between signatures.

    The last axis of `references` runs over one template. Its other axes broadcast with `probes`,
    so many probes can meet one template, or one probe many.
    """
    size = references.shape[-1]
    within = matrix[references[..., :, None], references[..., None, :]]
    spread = within.sum(axis=(-2, -1)) / (size * (size - 1))
    return _combined(matrix[np.asarray(probes)[..., None], references], spread)


def _combined(distances: Floats, spread: Floats | float) -> Floats:
    closeness = distances.min(axis=-1) + distances.mean(axis=-1)
    return np.asarray(closeness / np.sqrt(np.maximum(spread, _LEAST_SPREAD)))
