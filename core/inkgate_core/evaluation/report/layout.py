"""What a report is made of, for the terminal or a page. Every string is plain text."""

import math
from typing import NamedTuple

from inkgate_core.evaluation.measures import Estimate

UNDEFINED = "–"


class Table(NamedTuple):
    """The first `labels` columns name a row. A `detail` is for the page, not the terminal."""

    title: str
    note: str
    headers: list[str]
    rows: list[list[str]]
    labels: int = 1
    detail: bool = False


class Plot(NamedTuple):
    title: str
    note: str
    svg: bytes


class Section(NamedTuple):
    """`skipped` gives the reason for each part that the corpus cannot support."""

    title: str
    note: str
    parts: list[Table | Plot]
    skipped: dict[str, str]
    detail: bool = False

    def omissions(self) -> list[str]:
        return [f"{what}: not run, as {why}." for what, why in self.skipped.items()]


def percent(share: float | Estimate, *, digits: int = 1) -> str:
    """Write a share as "12.3%", or an estimate as "12.3% (10.1 to 14.9)"."""
    return _written(share, 100, f".{digits}f", "%")


def decimal(number: float | Estimate) -> str:
    """Write a number as "0.12", or an estimate as "0.12 (0.03 to 0.20)"."""
    return _written(number, 1, ".2f", "")


def count(number: Estimate) -> str:
    """Write an estimated count as "2 (0 to 5)"."""
    return _written(number, 1, ".0f", "")


def _written(figure: float | Estimate, scale: int, form: str, unit: str) -> str:
    value = figure.value if isinstance(figure, Estimate) else figure
    if math.isnan(value):
        return UNDEFINED
    text = f"{scale * value:z{form}}{unit}"
    if isinstance(figure, Estimate) and not math.isnan(figure.low):
        text += f" ({scale * figure.low:z{form}} to {scale * figure.high:z{form}})"
    return text
