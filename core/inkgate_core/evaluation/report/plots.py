"""The report's plots, each as an SVG image. They hold no text that a user gave."""

from collections.abc import Mapping, Sequence
from io import BytesIO

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from scipy.special import ndtri

from inkgate_core.evaluation.paper_2006 import Paper2006
from inkgate_core.strategies import STRATEGIES
from inkgate_core.training.labels import BINS

Points = tuple[Sequence[float], Sequence[float]]

# Okabe and Ito's colours, which stay apart for colour-blind readers.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
_DET_TICKS = np.array([0.5, 2, 5, 10, 20, 40, 60])
# At this width, 10-point text is 13 pixels high on a phone that is 390 pixels wide.
_WIDTH_IN = 3.8


def over_feature_counts(
    results: Paper2006, measure: str, comparator: str, best_baseline: float
) -> bytes:
    """Draw one rate under one comparator, in a panel for each of the paper's two methods."""
    figure = Figure((_WIDTH_IN, 5.6), layout="constrained")
    panels = figure.subplots(2, sharex=True, sharey=True)
    for method, axes in enumerate(panels, 1):
        for curve in results.curves:
            rule, session, highest = STRATEGIES[curve.strategy]
            if (curve.comparator, rule) == (comparator, f"method{method}"):
                line, colour = "--" if highest else "-", _COLOURS[session or 0]
                label, rates = curve.strategy.partition("-")[2], getattr(curve, measure)
                axes.plot(results.feature_counts, rates, line, color=colour, label=label)
        axes.axhline(best_baseline, color="black", linestyle=":", label="baseline")
        axes.set_title(f"{comparator}, Method {method}")
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.grid(alpha=0.3)
    panels[-1].set_xlabel("Number of features in the COV")
    legend = panels[0].get_legend_handles_labels()
    figure.legend(*legend, loc="outside lower center", ncols=2, columnspacing=1, frameon=False)
    return _svg(figure)


def confusion_matrix(shares: list[list[float]]) -> bytes:
    """Draw the share of signatures for each labelled bin and each predicted bin."""
    figure, axes = _one_panel(height_in=3.2)
    axes.pcolormesh(BINS, BINS, shares, cmap="Blues", vmin=0)
    for (row, column), share in np.ndenumerate(shares):
        colour = "white" if share > 0.6 * np.max(shares) else "black"
        axes.text(BINS[column], BINS[row], f"{share:.1%}", color=colour, ha="center", va="center")
    axes.set(xticks=BINS, yticks=BINS, xlabel="Predicted bin", ylabel="Labelled bin")
    axes.invert_yaxis()
    return _svg(figure)


def det(curves: Mapping[str, Points]) -> bytes:
    """Draw (false accepts, false rejects) on normal-deviate axes."""
    figure, axes = _one_panel(height_in=3.7)
    for name, points in curves.items():
        axes.plot(*ndtri(np.clip(points, 1e-4, 1 - 1e-4)), label=name)
    ticks, labels = ndtri(_DET_TICKS / 100), [f"{tick:g}" for tick in _DET_TICKS]
    axes.plot(ticks, ticks, ":", color="black", label="equal errors")
    axes.set_xticks(ticks, labels)
    axes.set_yticks(ticks, labels)
    axes.set(xlim=ticks[[0, -1]], ylim=ticks[[0, -1]], aspect="equal")
    axes.set(xlabel="False accepts (%)", ylabel="False rejects (%)")
    axes.grid(alpha=0.3)
    axes.legend()
    return _svg(figure)


def error_versus_discard(curves: Mapping[str, Points]) -> bytes:
    """Draw (share discarded, false rejects), beside what discarding at random would leave."""
    figure, axes = _one_panel(height_in=3.2)
    for name, (discarded, error) in curves.items():
        axes.step(discarded, error, where="post", label=name)
    start = float(np.mean([error[0] for _, error in curves.values()]))
    axes.axhline(start, color="black", linestyle=":", label="discarding at random")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    axes.set(xlim=(0, None), ylim=(0, None))
    axes.set(xlabel="Discarded, lowest utility first", ylabel="False rejects left")
    axes.grid(alpha=0.3)
    axes.legend()
    return _svg(figure)


def _one_panel(*, height_in: float) -> tuple[Figure, Axes]:
    figure = Figure((_WIDTH_IN, height_in), layout="constrained")
    axes = figure.subplots()
    axes.set_prop_cycle(color=_COLOURS)
    return figure, axes


def _svg(figure: Figure) -> bytes:
    image = BytesIO()
    # Without a fixed salt and date, two runs on one corpus would write different reports.
    with matplotlib.rc_context({"svg.hashsalt": "inkgate"}):
        figure.savefig(image, format="svg", metadata={"Date": None})
    return image.getvalue()
