"""The parts that a report is made of, and how it writes numbers. Every string is plain text."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from inkgate_core.comparison.dtw import DTW
from inkgate_core.evaluation.measures import Estimate
from inkgate_core.evaluation.protocols import step_counts

UNDEFINED = "–"


class Figure(NamedTuple):
    """A number such as "12.3%", and its interval such as "(10.1 to 14.9)" where it has one."""

    value: str
    interval: str = ""

    def __str__(self) -> str:
        return f"{self.value} {self.interval}".rstrip()


Row = Sequence[str | Figure]


class Table(NamedTuple):
    """A table with a note that explains it. The first `labels` columns name a row."""

    title: str
    note: str
    headers: list[str]
    rows: Sequence[Row]
    labels: int = 1


class Plot(NamedTuple):
    """One or more SVG images with a note that explains them. Each is narrow enough for a phone."""

    title: str
    note: str
    images: list[bytes]


class Section(NamedTuple):
    """A group of tables and plots. A `folded` one shows only its title until it is opened.

    `skipped` gives the reason for each part that the corpus cannot support.
    """

    title: str
    note: str
    parts: list[Table | Plot]
    skipped: dict[str, str]
    folded: bool = True


class Conclusion(NamedTuple):
    """What a report opens with: one sentence, the findings by topic, and what limits them."""

    headline: str
    findings: dict[str, str]
    caveats: list[str]


class Report(NamedTuple):
    """A whole report. `scope` says what was evaluated, and with which settings."""

    title: str
    scope: str
    conclusion: Conclusion
    sections: list[Section]


def verifier_name(name: str) -> str:
    """Give the report's name for one of our two verifiers, or for the user's own."""
    return {DTW.name: "DTW", step_counts.NAME: "Independent"}.get(name, "Own")


def percent(share: float | Estimate, *, digits: int = 1) -> Figure:
    return _figure(share, 100, digits, "%")


def points(difference: float | Estimate) -> Figure:
    """Write a difference between two shares in percentage points."""
    return _figure(difference, 100, 1, " points")


def decimal(number: float | Estimate, *, digits: int = 2) -> Figure:
    return _figure(number, 1, digits, "")


def _figure(number: float | Estimate, scale: int, digits: int, unit: str) -> Figure:
    def written(value: float) -> str:
        return f"{scale * value:z.{digits}f}".replace("-", "\N{MINUS SIGN}")

    estimate = number if isinstance(number, Estimate) else Estimate(number, math.nan, math.nan)
    if math.isnan(estimate.value):
        return Figure(UNDEFINED)
    interval = f"({written(estimate.low)} to {written(estimate.high)})"
    # Where every signer has the same rate, a bootstrap says nothing of the uncertainty.
    return Figure(written(estimate.value) + unit, interval if estimate.low < estimate.high else "")
