"""Features of what a signature looks like, beyond the 33. The symbols are in docs/features.md."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from inkgate_core.features.feature import Feature, Source
from inkgate_core.features.table_2006 import LEAST_SIDE, TIE, correlation, ratio
from inkgate_core.jit import kernel, subroutine
from inkgate_core.trace import Floats, Indices, Trace, stroke_end

# The longer side of the redrawn image. A fixed size frees its features from the device's units.
IMAGE_PIXELS = 256


class Drawing:
    """A trace scaled so that its longer side is 1, and redrawn as an image with y up."""

    image: NDArray[np.bool_]
    ink_x: Floats
    ink_y: Floats
    loops: int
    loop_pixels: int
    pieces: int

    def __init__(self, trace: Trace) -> None:
        # The live gate imports this package, and must start without SciPy.
        from scipy import ndimage

        x, y = trace.x - trace.x.min(), trace.y - trace.y.min()
        side = max(x.max(), y.max())
        self.side_mm = float(side / (trace.units_per_mm or 1.0))
        self.x, self.y = x * ratio(1.0, side), y * ratio(1.0, side)
        self.width, self.height = max(self.x.max(), LEAST_SIDE), max(self.y.max(), LEAST_SIDE)
        self.median_y = float(np.median(self.y))

        self.image = _redraw(self.x, self.y, trace.stroke_starts)
        self.ink_x, self.ink_y = self._centres(self.image)
        # Paper joins only edge to edge, so that it cannot leak through a diagonal line.
        paper, regions = ndimage.label(np.pad(~self.image, 1, constant_values=True))
        self.loops = regions - 1
        self.loop_pixels = int(np.count_nonzero(paper > paper[0, 0]))
        self.pieces = ndimage.label(self.image, np.ones((3, 3), bool))[1]

    def negative_moment(self, p: int, q: int) -> float:
        """Return the moment of the paper's pixels, over the number of all pixels."""
        rows, columns = (_centres_along(size) for size in self.image.shape)
        everywhere = (columns**p).sum() * (rows**q).sum()
        return float((everywhere - (self.ink_x**p * self.ink_y**q).sum()) / self.image.size)

    def central_moment(self, p: int, q: int) -> float:
        x, y = self.ink_x - self.ink_x.mean(), self.ink_y - self.ink_y.mean()
        return float((x**p * y**q).mean())

    @staticmethod
    def _centres(image: NDArray[np.bool_]) -> tuple[Floats, Floats]:
        rows, columns = np.nonzero(image)
        return _centres_along(image.shape[1])[columns], _centres_along(image.shape[0])[rows]


def _centres_along(pixels: int) -> Floats:
    return np.asarray((np.arange(pixels) + 0.5) / pixels)


@kernel
def _redraw(x: Floats, y: Floats, stroke_starts: Indices) -> NDArray[np.bool_]:
    """Join each stroke's samples with lines one pixel wide."""
    image = np.zeros((_pixel(y.max()) + 1, _pixel(x.max()) + 1), np.bool_)
    for stroke in range(len(stroke_starts)):
        first = stroke_starts[stroke]
        for at in range(first, stroke_end(stroke_starts, stroke, len(x))):
            column, row = _pixel(x[at]), _pixel(y[at])
            before = max(at - 1, first)
            across, up = _pixel(x[before]) - column, _pixel(y[before]) - row
            count = max(abs(across), abs(up), 1)
            for k in range(count):
                image[row + round(up * k / count), column + round(across * k / count)] = True
    return image


@subroutine
def _pixel(place: float) -> int:
    return int(place * (IMAGE_PIXELS - 1) + 0.5 + TIE)


def _moment(p: int, q: int) -> tuple[Feature, Callable[[Drawing], float]]:
    formula = f"mean over ink pixels of (X − mean X)^{p} · (Y − mean Y)^{q}"
    return Feature(f"moment_{p}{q}", formula, "", _OURS), lambda d: d.central_moment(p, q)


_NAMED, _OURS = Source.NAMED_2013, Source.OURS

STATIC: dict[Feature, Callable[[Drawing], float]] = {
    Feature("median_midpoint", "median y − min y", "mm", _NAMED): lambda d: d.median_y * d.side_mm,
    Feature("median_midpoint_height", "(median y − min y) / H′", "", _NAMED): (
        lambda d: d.median_y / d.height
    ),
    Feature("pixel_centroid_y", "mean Y of ink pixels", "", _NAMED): lambda d: d.ink_y.mean(),
    Feature("negative_moment_01", "Σ Y over paper pixels / all pixels", "", _NAMED): (
        lambda d: d.negative_moment(0, 1)
    ),
    Feature("loop_pixels", "paper pixels that ink encloses", "pixels", _NAMED): (
        lambda d: d.loop_pixels
    ),
    Feature("median_midpoint_width", "(median x − min x) / W′", "", _OURS): (
        lambda d: np.median(d.x) / d.width
    ),
    Feature("pixel_centroid_x", "mean X of ink pixels", "", _OURS): lambda d: d.ink_x.mean(),
    Feature("negative_moment_10", "Σ X over paper pixels / all pixels", "", _OURS): (
        lambda d: d.negative_moment(1, 0)
    ),
    Feature("loops", "regions of paper that ink encloses", "", _OURS): lambda d: d.loops,
    Feature("ink_pieces", "connected regions of ink", "", _OURS): lambda d: d.pieces,
    Feature("ink_pixels", "ink pixels", "pixels", _OURS): lambda d: len(d.ink_x),
    Feature("ink_density", "ink pixels / all pixels", "", _OURS): lambda d: d.image.mean(),
    Feature("inked_column_share", "columns that hold ink / all columns", "", _OURS): (
        lambda d: d.image.any(axis=0).mean()
    ),
    Feature("baseline_correlation", "Pearson's r of x and y", "", _OURS): (
        lambda d: correlation(d.x, d.y, TIE)
    ),
    Feature("start_to_end", "distance from first sample to last / max(W, H)", "", _OURS): (
        lambda d: np.hypot(d.x[-1] - d.x[0], d.y[-1] - d.y[0])
    ),
    **dict(_moment(p, q) for p, q in ((2, 0), (1, 1), (0, 2), (3, 0), (0, 3))),
}
