"""Recognising one capture that is sent again, even moved, rescaled or with another clock."""

import numpy as np
from numpy.typing import NDArray

from inkgate_core.jit import kernel
from inkgate_core.trace import Floats

SKETCH_BYTES = 24
# The mean gap between sketches, in 255ths of the width and height. No hand repeats itself so well.
_LEAST_GAP = 1.5


@kernel
def sketch_of(x: Floats, y: Floats) -> NDArray[np.uint8]:
    """Give the places in the bounding box of twelve evenly spread samples."""
    parts = SKETCH_BYTES // 2
    sketch = np.zeros(SKETCH_BYTES, np.uint8)
    for axis, values in enumerate((x, y)):
        extent = 1e-300
        for value in values:
            extent = max(extent, value)
        for part in range(parts):
            value = values[(2 * part + 1) * len(values) // (2 * parts)]
            sketch[axis * parts + part] = np.rint(255 * (value / extent))
    return sketch


def is_among(sketch: bytes, sketches: bytes) -> bool:
    """Tell whether a sketch all but equals one of several, packed end to end."""
    return _nearest_gap(np.frombuffer(sketch + sketches, np.uint8)) < _LEAST_GAP


@kernel
def _nearest_gap(packed: NDArray[np.uint8]) -> float:
    nearest = 255 * SKETCH_BYTES
    for start in range(SKETCH_BYTES, len(packed), SKETCH_BYTES):
        gap = 0
        for i in range(SKETCH_BYTES):
            gap += abs(int(np.int64(packed[start + i]) - np.int64(packed[i])))
        nearest = min(nearest, gap)
    return nearest / SKETCH_BYTES
