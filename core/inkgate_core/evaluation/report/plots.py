"""The report's plots, each as an SVG image. They hold no text that a user gave."""

from collections.abc import Mapping, Sequence
from io import BytesIO

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from scipy.special import ndtri

from inkgate_core.evaluation.paper_2006 import Curve
from inkgate_core.strategies import STRATEGIES
from inkgate_core.training.labels import BIN_NAMES, BINS

Points = tuple[Sequence[float], Sequence[float]]

# Okabe and Ito's colours, which stay apart for colour-blind readers.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
_DET_TICKS = np.array([0.5, 1, 2, 5, 10, 20, 40, 60])


def over_feature_counts(
    counts: list[int], curves: Sequence[Curve], measure: str, best_baseline: Mapping[str, float]
) -> bytes:
    """Draw one rate of the curves, in a panel for each comparator and method."""
    figure = Figure((10, 3 * len(best_baseline)), layout="constrained")
    panels = figure.subplots(len(best_baseline), 2, sharex=True, sharey="row", squeeze=False)
    for row, (comparator, baseline) in zip(panels, best_baseline.items(), strict=True):
        for method, axes in enumerate(row, 1):
            for curve in curves:
                rule, session, highest = STRATEGIES[curve.strategy]
                if (curve.comparator, rule) == (comparator, f"method{method}"):
                    line, colour = "--" if highest else "-", _COLOURS[session or 0]
                    label = curve.strategy.partition("-")[2]
                    axes.plot(counts, getattr(curve, measure), line, color=colour, label=label)
            axes.axhline(baseline, color="black", linestyle=":", label="best baseline")
            axes.set_title(f"{comparator}, Method {method}")
            axes.yaxis.set_major_formatter(PercentFormatter(1))
            axes.grid(alpha=0.3)
    figure.supxlabel("Number of features, n")
    figure.supylabel(measure.replace("_", " ").capitalize())
    figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside right center")
    return _svg(figure)


def confusion_matrix(shares: list[list[float]]) -> bytes:
    figure, axes = _one_panel(5.5, 4.2)
    axes.pcolormesh(BINS, BINS, shares, cmap="Blues", vmin=0)
    for (row, column), share in np.ndenumerate(shares):
        colour = "white" if share > 0.6 * np.max(shares) else "black"
        axes.text(BINS[column], BINS[row], f"{share:.1%}", color=colour, ha="center", va="center")
    names = [f"{number}\n{name}" for number, name in zip(BINS, BIN_NAMES, strict=True)]
    axes.set_xticks(BINS, names)
    axes.set_yticks(BINS, names)
    axes.set(xlabel="Predicted bin", ylabel="Labelled bin")
    axes.invert_yaxis()
    return _svg(figure)


def det(curves: Mapping[str, Points]) -> bytes:
    """Draw (false accepts, false rejects) on normal-deviate axes."""
    figure, axes = _one_panel(6.5, 5)
    for name, points in curves.items():
        axes.plot(*ndtri(np.clip(points, 1e-4, 1 - 1e-4)), label=name)
    ticks, labels = ndtri(_DET_TICKS / 100), [f"{tick:g}%" for tick in _DET_TICKS]
    axes.plot(ticks, ticks, ":", color="black", label="equal errors")
    axes.set_xticks(ticks, labels)
    axes.set_yticks(ticks, labels)
    axes.set(xlim=ticks[[0, -1]], ylim=ticks[[0, -1]], aspect="equal")
    axes.set(xlabel="Forgeries accepted", ylabel="Genuine signatures rejected")
    axes.grid(alpha=0.3)
    axes.legend()
    return _svg(figure)


def error_versus_discard(curves: Mapping[str, Points]) -> bytes:
    """Draw (share discarded, false rejects), beside what discarding at random would leave."""
    figure, axes = _one_panel(7, 4)
    for name, (discarded, error) in curves.items():
        axes.step(discarded, error, where="post", label=name)
    start = float(np.mean([error[0] for _, error in curves.values()]))
    axes.axhline(start, color="black", linestyle=":", label="discarding at random")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    axes.set(xlim=(0, None), ylim=(0, None))
    axes.set(xlabel="Signatures discarded, lowest utility first", ylabel="False rejects left")
    axes.grid(alpha=0.3)
    axes.legend()
    return _svg(figure)


def _one_panel(width_in: float, height_in: float) -> tuple[Figure, Axes]:
    figure = Figure((width_in, height_in), layout="constrained")
    axes = figure.subplots()
    axes.set_prop_cycle(color=_COLOURS)
    return figure, axes


def _svg(figure: Figure) -> bytes:
    image = BytesIO()
    # Without a fixed salt and date, two runs on one corpus would write different reports.
    with matplotlib.rc_context({"svg.hashsalt": "inkgate"}):
        figure.savefig(image, format="svg", metadata={"Date": None})
    return image.getvalue()
