"""Abruptness measures how far a signature's hardest push stands out from its other movements.

A soft knock passes every check of the capture, because some hands write as sharply. It is seldom
as smooth as its own signer's other signatures, so likeness compares this measure with theirs.
"""

import math

import numpy as np

from inkgate_core.jit import subroutine
from inkgate_core.trace import Floats, Indices, stroke_end

# A push is measured over a sixth of a sweep to each side, which keeps it the same at any pace.
_SPANS_A_SWEEP, _LEAST_SPAN_MS = 6.0, 30.0
# A longer step than this, and than so many ticks, is a pause or a stall, and hides the movement.
_PAUSE_MS, _PAUSE_TICKS = 45.0, 2.5
# Smaller jolts than this are the device's noise.
_LEAST_JOLT = 0.004


def abruptness_of(push: float, jolt: float) -> float:
    """Combine the hardest push, which shows a soft knock, with the measure of a sharp one."""
    return round(push * math.sqrt(max(jolt, _LEAST_JOLT)), 4)


@subroutine
def hardest_push(
    t_ms: Floats, x: Floats, y: Floats, starts: Indices, tick_ms: float, sweeps: float
) -> float:
    """Give the greatest acceleration on the pad over the mean one, or 1 if there is none."""
    moves, moving_ms = _moves(t_ms, x, y, starts, max(_PAUSE_MS, _PAUSE_TICKS * tick_ms))
    span_ms = max(_LEAST_SPAN_MS, moving_ms / (_SPANS_A_SWEEP * max(sweeps, 1.0)))
    peak, total, count, before, after = 0.0, 0.0, 0, 0, 0
    for i in range(len(moves)):
        first_ms, last_ms = moves[i, 0] - span_ms, moves[i, 0] + span_ms
        if first_ms < moves[0, 0] or last_ms >= moves[-1, 0]:
            continue
        while moves[before + 1, 0] <= first_ms:
            before += 1
        while moves[after + 1, 0] < last_ms:
            after += 1
        if moves[before, 3] == moves[after + 1, 3]:
            bend = _place(moves, before, first_ms) + _place(moves, after, last_ms)
            bend -= 2 * complex(moves[i, 1], moves[i, 2])
            push = math.sqrt(bend.real**2 + bend.imag**2)
            peak, total, count = max(peak, push), total + push, count + 1
    return peak * count / total if total else 1.0


@subroutine
def _moves(
    t_ms: Floats, x: Floats, y: Floats, starts: Indices, pause_ms: float
) -> tuple[Floats, float]:
    """Give a row of time, x, y and run for each sample that moved, and the time within runs.

    A lift or a pause starts a new run.
    """
    moves, count, run, moving_ms = np.empty((len(x), 4)), 0, 0, 0.0
    for stroke in range(len(starts)):
        first = starts[stroke]
        for i in range(first, stroke_end(starts, stroke, len(x))):
            if i > first and x[i] == x[i - 1] and y[i] == y[i - 1]:
                continue
            if i == first or t_ms[i] - moves[count - 1, 0] > pause_ms:
                run += 1
            else:
                moving_ms += t_ms[i] - moves[count - 1, 0]
            moves[count, 0], moves[count, 1], moves[count, 2] = t_ms[i], x[i], y[i]
            moves[count, 3], count = run, count + 1
    return moves[:count], moving_ms


@subroutine
def _place(moves: Floats, i: int, now_ms: float) -> complex:
    """Give the pen's place at a time between one row and the next."""
    share: float = (now_ms - moves[i, 0]) / (moves[i + 1, 0] - moves[i, 0])
    here, there = complex(moves[i, 1], moves[i, 2]), complex(moves[i + 1, 1], moves[i + 1, 2])
    return here + share * (there - here)
