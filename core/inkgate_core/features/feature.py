"""The declaration of a feature, from which its column and its row in the docs are made."""

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple


class Source(StrEnum):
    """Who names a feature. Neither paper gives formulas, so all of those are ours."""

    TABLE_2006 = "2006, Table 1"
    NAMED_2013 = "2013, named"
    OURS = "ours"


class Feature(NamedTuple):
    """One number that describes a whole signature. A pure number has the unit ""."""

    name: str
    formula: str
    unit: str
    source: Source

    @property
    def is_scale_free(self) -> bool:
        """Whether the value is the same at any size, and so on devices whose units are unknown."""
        return "mm" not in self.unit


def markdown_table(features: Sequence[Feature]) -> str:
    """Lay out the declarations as docs/features.md holds them."""
    rows = [("#", "Name", "Formula", "Unit", "Source"), ("---",) * 5]
    for number, (name, formula, unit, source) in enumerate(features, 1):
        rows.append((str(number), f"`{name}`", formula.replace("|", r"\|"), unit, source))
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
