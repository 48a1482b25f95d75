"""What a report is made of, for the terminal or a page. Every string is plain text."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from inkgate_core.evaluation.measures import Estimate

UNDEFINED = "–"


class Figure(NamedTuple):
    """A number such as "12.3%", and its interval such as "(10.1 to 14.9)" where it has one."""

    value: str
    interval: str = ""


Row = Sequence[str | Figure]


class Table(NamedTuple):
    """The first `labels` columns name a row. A `detail` is for the page, not the terminal."""

    title: str
    note: str
    headers: list[str]
    rows: Sequence[Row]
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


def percent(share: float | Estimate, *, digits: int = 1) -> Figure:
    return _figure(share, 100, digits, "%")


def decimal(number: float | Estimate, *, digits: int = 2) -> Figure:
    return _figure(number, 1, digits, "")


def _figure(number: float | Estimate, scale: int, digits: int, unit: str) -> Figure:
    def written(value: float) -> str:
        return f"{scale * value:z.{digits}f}"

    estimate = number if isinstance(number, Estimate) else Estimate(number, math.nan, math.nan)
    if math.isnan(estimate.value):
        return Figure(UNDEFINED)
    interval = f"({written(estimate.low)} to {written(estimate.high)})"
    return Figure(written(estimate.value) + unit, "" if math.isnan(estimate.low) else interval)
