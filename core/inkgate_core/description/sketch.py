"""A signature's path and sketch, by which `quality/copies.py` recognises a copy of it.

The path is the pen's place at even steps of time. The sketch holds a few points of the path, with
their times, and where a few of the samples lie. It is small, so it can outlast its signature.
"""

import numpy as np
from numpy.typing import NDArray

from inkgate_core.comparison.motion import smooth
from inkgate_core.jit import subroutine
from inkgate_core.trace import Floats, Indices, stroke_end

Bytes = NDArray[np.uint8]

PATH_STEPS = 128
SKETCH_POINTS = 12
SKETCH_BYTES = 4 * SKETCH_POINTS
# Another sample rate moves a stroke's ends, so sketches keep this far from them.
_MARGIN_MS = 30.0


@subroutine
def path_of(t_ms: Floats, x: Floats, y: Floats) -> Bytes:
    """Give a row of x and y at even steps of time, smoothed, in 255ths of the ink's longer side."""
    count = 2 * PATH_STEPS
    fine, longer, i = np.empty((2, count)), 1e-300, 0
    for k in range(count):
        now_ms = t_ms[-1] * k / (count - 1)
        while i < len(x) - 2 and t_ms[i + 1] < now_ms:
            i += 1
        share = (now_ms - t_ms[i]) / (t_ms[i + 1] - t_ms[i])
        fine[0, k] = x[i] + share * (x[i + 1] - x[i])
        fine[1, k] = y[i] + share * (y[i + 1] - y[i])
        longer = max(longer, fine[0, k], fine[1, k])
    path = np.empty((PATH_STEPS, 2), np.uint8)
    for axis in range(2):
        smoothed = smooth(fine[axis])
        for step in range(PATH_STEPS):
            path[step, axis] = np.rint(255 * (smoothed[2 * step] / longer))
    return path


@subroutine
def sketch_of(path: Bytes, t_ms: Floats, x: Floats, y: Floats, starts: Indices) -> Bytes:
    """Give a row of step, x and y for points spread evenly over the time on the pad.

    A fourth column holds the x or the y, by turns, of evenly spread samples.
    """
    ends = np.empty((len(starts), 2))
    contact_ms = 0.0
    for stroke in range(len(starts)):
        first_ms, last_ms = t_ms[starts[stroke]], t_ms[stroke_end(starts, stroke, len(t_ms)) - 1]
        margin_ms = min(_MARGIN_MS, (last_ms - first_ms) / 2.5)
        ends[stroke, 0], ends[stroke, 1] = first_ms + margin_ms, last_ms - margin_ms
        contact_ms += ends[stroke, 1] - ends[stroke, 0]
    sketch = np.empty((SKETCH_POINTS, 4), np.uint8)
    stroke, now_ms = 0, ends[0, 0] - contact_ms / (2 * SKETCH_POINTS)
    for point in range(SKETCH_POINTS):
        now_ms += contact_ms / SKETCH_POINTS
        while now_ms > ends[stroke, 1] and stroke + 1 < len(starts):
            now_ms += ends[stroke + 1, 0] - ends[stroke, 1]
            stroke += 1
        step = min(int(now_ms / t_ms[-1] * (PATH_STEPS - 0.5) + 0.5), PATH_STEPS - 1)
        sketch[point, 0], sketch[point, 1], sketch[point, 2] = step, path[step, 0], path[step, 1]
    for axis, values in enumerate((x, y)):
        extent = 1e-300
        for value in values:
            extent = max(extent, value)
        for point in range(axis, SKETCH_POINTS, 2):
            value = values[(2 * point + 1) * len(values) // (2 * SKETCH_POINTS)]
            sketch[point, 3] = np.rint(255 * (value / extent))
    return sketch
