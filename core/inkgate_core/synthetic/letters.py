"""Invented names, as plans for a pen. The unit is the height of a small letter."""

import numpy as np

from inkgate_core.synthetic.lognormal import Plan

# A letter is a list of movements: (x, y, turn), where a turn of None is made in the air.
Movement = tuple[float, float, float | None]

SMALL: dict[str, list[Movement]] = {
    "a": [(0.9, 1.0, -0.6), (0.3, 0.0, 3.0), (1.0, 1.0, 1.2), (1.2, -0.1, 0.8)],
    "d": [(0.9, 1.0, -0.6), (0.3, 0.0, 3.0), (1.2, 2.5, 1.0), (1.2, -0.1, 0.7)],
    "e": [(0.8, 1.1, 1.5), (0.6, -0.1, 2.8)],
    "g": [(0.9, 1.0, -0.6), (0.3, 0.0, 3.0), (1.0, 1.0, 1.2), (0.5, -1.7, -0.9), (1.0, 0.1, -2.0)],
    "h": [(0.9, 2.6, 1.1), (0.4, -0.2, 0.9), (1.1, 1.1, -0.9), (1.4, -0.1, 0.6)],
    "i": [(0.6, 1.1, 0.8), (0.7, -0.1, 0.8)],
    "l": [(0.9, 2.7, 1.1), (0.7, -0.2, 1.4)],
    "n": [(0.5, 1.1, -0.5), (0.5, -0.2, -0.4), (1.2, 1.1, -0.9), (1.4, -0.1, 0.6)],
    "o": [(0.8, 1.0, -0.5), (0.5, -0.1, 3.0), (0.8, 1.0, 3.0)],
    "t": [(0.7, 2.2, 0.5), (0.8, -0.1, 0.5), (0.0, 1.4, None), (1.4, 1.5, 0.2)],
    "u": [(0.5, 1.1, 0.6), (0.6, -0.2, 0.8), (1.2, 1.1, 0.8), (1.4, -0.1, 0.8)],
    "y": [(0.4, 1.1, 0.5), (0.6, 0.0, 0.9), (1.2, 1.1, 0.8), (0.6, -1.7, -0.9), (1.2, 0.1, -2.0)],
}
CAPITALS: dict[str, list[Movement]] = {
    "A": [(0, 0, None), (1.2, 3.2, 0.3), (1.8, -0.2, 0.2), (0.2, 1.1, None), (2.0, 1.3, 0.2)],
    "B": [(0.4, 2.9, None), (0.2, 0, -0.2), (0, 2.7, None), (0.6, 1.5, -4.2), (0.6, 0, -4.2)],
    "C": [(1.5, 2.2, None), (1.2, 3.1, 2.2), (0.0, 0.9, 1.5), (1.6, 0.2, 2.0)],
    "D": [(0.6, 2.8, None), (0.3, 0, -0.3), (0, 2.9, None), (2.0, 1.4, -1.8), (0.2, -0.1, -1.6)],
    "H": [(0.3, 3, None), (0.1, 0, -0.3), (1.6, 3.1, None), (1.3, -0.1, 0.3), (0.3, 1.4, 1.3)],
    "J": [(0.8, 0.4, None), (1.2, 3.1, -2.2), (0.5, -1.6, -0.8), (1.3, 0.4, -2.2)],
    "K": [(0.4, 3, None), (0.1, 0, -0.2), (1.8, 3, None), (0.2, 1.3, -0.5), (1.7, -0.1, 0.5)],
    "L": [(0.2, 1.8, None), (1.5, 3.1, 1.8), (0.1, -0.1, 0.4), (1.9, 0, -0.7)],
    "M": [(0, 0, None), (0.8, 3.1, 0.3), (1.1, 0.5, 0.2), (2.0, 3.0, 0.2), (2.3, -0.1, 0.5)],
    "P": [(0.6, 2.8, None), (0.2, -0.4, -0.2), (0, 2.5, None), (1.8, 2.6, -1.6), (0.6, 1.2, -1.6)],
    "S": [(1.6, 2.8, None), (0.4, 1.9, 3.0), (1.3, 0.5, -0.8), (0, 0.3, -2.4)],
    "T": [(0, 2.8, None), (2.3, 3.1, -0.3), (1.2, 2.9, None), (0.9, -0.1, 0.2)],
    "W": [(0, 3, None), (0.4, -0.2, 0.4), (1.1, 2, 0.4), (1.5, -0.2, 0.5), (2.2, 3.1, 0.7)],
}
LEAST_MOVEMENTS = 4


def invent_name(rng: np.random.Generator, movements: int) -> Plan:
    """Plan a name of about this many movements. Intervals are relative, about 1 each."""
    small, capitals = list(SMALL.values()), list(CAPITALS.values())
    width, lifts = rng.uniform(0.85, 1.25), rng.uniform(0.2, 1.3)
    moves: list[Movement] = []
    cursor, letters_left = 0.0, 0
    while len(moves) < max(movements, LEAST_MOVEMENTS):
        if letters_left:
            letter = small[rng.integers(len(small))]
            if rng.random() < lifts:
                letter = [(0.2, 0.3, None), *letter]
            letters_left -= 1
        else:
            letter, letters_left = capitals[rng.integers(len(capitals))], int(rng.integers(2, 6))
            cursor += 0.5
        moves += [(cursor + x * width, y, turn) for x, y, turn in letter]
        cursor += max(x for x, _, _ in letter) * width
    moves += _flourish(rng, cursor)

    target = np.array([complex(x, y) for x, y, _ in moves])
    down = np.array([turn is not None for _, _, turn in moves])
    reach = np.abs(np.diff(target, prepend=target[0]))
    # Isochrony: a longer movement is mostly made faster, and takes only a little more time.
    interval = (0.6 + 0.25 * reach**0.8) * np.where(down, 1.0, 1.15)
    return Plan(target, np.array([turn or 0.0 for _, _, turn in moves]), interval, down)


def _flourish(rng: np.random.Generator, end: float) -> list[Movement]:
    start = max(end - 9, 0.5)
    endings: list[list[Movement]] = [
        [(end + 1.2, 0.7, 0.7)],
        [(end + 0.6, 0.6, 1.0), (start, -1.0, 0.3)],
        [(start, -1.0, None), (end + 0.5, -0.6, -0.2)],
        [(end + 0.4, 0.4, 1.0), (start, -0.8, 0.2), (end + 0.8, -1.0, -0.25)],
    ]
    return endings[rng.integers(len(endings))]
