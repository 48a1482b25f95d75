"""A lossless coding of whole numbers that change smoothly, as a pen's do.

Each number is replaced by its second difference. A run of zeros becomes one token, twice its
length plus one. Any other difference has its sign moved to the lowest bit, and is then doubled.
Tokens are written seven bits to a byte, lowest first, and the high bit says that more follow.
"""

import numpy as np
from numpy.typing import NDArray

from inkgate_core.jit import kernel

Numbers = NDArray[np.int64]
Bytes = NDArray[np.uint8]


@kernel
def encode_differences(numbers: Numbers) -> Bytes:
    """Code numbers whose magnitudes are under 2**58, so that every token fits in 63 bits."""
    coded = np.empty(9 * len(numbers), np.uint8)
    size = place = value = step = 0
    while place < len(numbers):
        run = 0
        while place < len(numbers) and numbers[place] == value + step:
            value, place, run = value + step, place + 1, run + 1
        token = 2 * run + 1
        if not run:
            bend = numbers[place] - value - step
            value, step, place = numbers[place], step + bend, place + 1
            token = 2 * ((bend << 1) ^ (bend >> 63))
        while token >= 128:
            coded[size], size, token = (token & 127) | 128, size + 1, token >> 7
        coded[size], size = token, size + 1
    return coded[:size]


@kernel
def decode_differences(coded: bytes, numbers: Numbers) -> bool:
    """Fill an array with the numbers, and say whether the code has exactly so many."""
    place = value = step = token = shift = 0
    for byte in coded:
        token, shift = token | ((byte & 127) << (shift & 63)), shift + 7
        if byte < 128:
            run = token >> 1 if token & 1 else 1
            if not token & 1:
                step += (token >> 2) ^ -((token >> 1) & 1)
            if not 0 < run <= len(numbers) - place:
                return False
            for _ in range(run):
                value += step
                numbers[place], place = value, place + 1
            token = shift = 0
    return place == len(numbers) and not shift
