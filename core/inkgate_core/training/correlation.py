"""Rank correlation, by which training orders features and evaluation checks scores."""

import numpy as np
from scipy.stats import rankdata

from inkgate_core.trace import Floats, Indices


def rank_correlation(first: Floats | Indices, second: Floats | Indices) -> float:
    """Return Spearman's ρ; NaN if either side is constant."""
    a, b = (rankdata(side) - (len(side) + 1) / 2 for side in (first, second))
    return float(a @ b / np.sqrt((a @ a) * (b @ b))) if a.any() and b.any() else np.nan
