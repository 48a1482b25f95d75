"""A fitted ordinal regression: plain numbers, scored with NumPy alone."""

import numpy as np
from msgspec import Struct

from inkgate_core.trace import Floats, Indices


class Term(Struct, frozen=True):
    """One feature's part of the linear score: weight · (clip(value, low, high) − mean) / scale."""

    name: str
    low: float
    high: float
    mean: float
    scale: float
    weight: float
    p_value: float


class OrdinalModel(Struct, frozen=True):
    """A proportional-odds regression: P(bin ≤ bins[k]) = logistic(cuts[k] − linear score).

    `bins` holds only those seen in training. Each method takes `values` with a row for each
    signature and a column for each term.
    """

    terms: tuple[Term, ...]
    bins: tuple[int, ...]
    cuts: tuple[float, ...]

    def columns(self, names: list[str]) -> list[int]:
        """Find the terms among the names of a wider table's columns."""
        return [names.index(term.name) for term in self.terms]

    def linear(self, values: Floats) -> Floats:
        """Give the linear score: the sum of the terms."""
        score = np.zeros(len(values))
        for term, column in zip(self.terms, values.T, strict=True):
            score += term.weight * (column.clip(term.low, term.high) - term.mean) / term.scale
        return score

    def probabilities(self, values: Floats) -> Floats:
        """Return the probability of each of `bins`."""
        at_most = 0.5 + 0.5 * np.tanh((np.array(self.cuts) - self.linear(values)[:, None]) / 2)
        return np.asarray(np.diff(at_most, prepend=0.0, append=1.0))

    def expected_bin(self, values: Floats) -> Floats:
        """Give the mean of the bins, weighted by their probabilities."""
        return np.asarray(self.probabilities(values) @ self.bins)

    def likeliest_bin(self, values: Floats) -> Indices:
        """Give the most probable bin."""
        return np.asarray(np.take(self.bins, self.probabilities(values).argmax(axis=1)))
