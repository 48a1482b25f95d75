"""Features of how a signature was made, beyond the 33. The symbols are in docs/features.md."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from inkgate_core.features.feature import Feature, Source
from inkgate_core.features.table_2006 import STILL, TIE, correlation, ratio
from inkgate_core.trace import STEP_MS, Floats, Trace

STEP_S = STEP_MS / 1000


class Kinematics:
    """A trace's derivatives in mm and seconds. None of them spans a pen lift."""

    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.stroke_samples = np.diff(trace.stroke_starts, append=len(trace.x))
        self._stroke = np.repeat(np.arange(len(self.stroke_samples)), self.stroke_samples)
        self.mm = np.stack([trace.x, trace.y]) / (trace.units_per_mm or 1.0)
        self.vx, self.vy = self.derivative(self.mm, 1)
        self.ax, self.ay = self.derivative(self.mm, 2)
        self.jx, self.jy = self.derivative(self.mm, 3)
        self.v, self.a = np.hypot(self.vx, self.vy), np.hypot(self.ax, self.ay)
        self.j = np.hypot(self.jx, self.jy)
        self.still = STILL * mean(self.v)
        self.down_s = len(self.v) * STEP_S
        self.pressure = np.zeros(len(trace.x)) if trace.pressure is None else trace.pressure

    def derivative(self, values: Floats, order: int) -> Floats:
        within = self._stroke[order:] == self._stroke[:-order]
        return np.asarray(np.diff(values, order)[..., within] / STEP_S**order)

    def reversals(self, velocity: Floats) -> int:
        """Count changes of sign within strokes, passing over still steps."""
        moving = np.abs(velocity) > self.still
        return int(np.count_nonzero(np.diff(velocity[moving] > 0) & self._joined(moving)))

    def turns(self) -> Floats:
        """Return the angle from each moving step to the stroke's next, from 0 to π."""
        moving = self.v > self.still
        heading = (self.vx + 1j * self.vy)[moving]
        return np.asarray(np.abs(np.angle(heading[1:] * heading[:-1].conj()))[self._joined(moving)])

    def air_length(self) -> float:
        starts = self.trace.stroke_starts[1:]
        return float(np.hypot(*(self.mm[:, starts] - self.mm[:, starts - 1])).sum())

    def direction_entropy(self) -> float:
        # Sectors are centred on the compass points, where whole device units put many steps.
        sector = np.rint(np.arctan2(self.vy, self.vx) / (np.pi / 4)).astype(int) % 8
        lengths = np.bincount(sector, self.v)
        shares = lengths[lengths > 0] / lengths.sum()
        return float(shares @ np.log2(1 / shares))

    def speed_pressure_correlation(self) -> float:
        at_step_ends = np.delete(self.pressure, self.trace.stroke_starts)
        return correlation(self.v / (mean(self.v) or 1.0), at_step_ends, TIE)

    def _joined(self, steps: NDArray[np.bool_]) -> NDArray[np.bool_]:
        return np.asarray(np.diff(np.delete(self._stroke, self.trace.stroke_starts)[steps]) == 0)


def mean(values: Floats) -> float:
    return ratio(float(values.sum()), float(len(values)))


def deviation(values: Floats) -> float:
    return float(np.sqrt(mean((values - mean(values)) ** 2)))


def peak(values: Floats) -> float:
    return float(np.abs(values).max(initial=0.0))


_NAMED, _OURS = Source.NAMED_2013, Source.OURS

DYNAMIC: dict[Feature, Callable[[Kinematics], float]] = {
    Feature("max_x_acceleration", "max |ax|", "mm/s²", _NAMED): lambda m: peak(m.ax),
    Feature("max_x_jerk", "max |jx|", "mm/s³", _NAMED): lambda m: peak(m.jx),
    Feature("max_y_acceleration", "max |ay|", "mm/s²", _OURS): lambda m: peak(m.ay),
    Feature("max_y_jerk", "max |jy|", "mm/s³", _OURS): lambda m: peak(m.jy),
    Feature("mean_acceleration", "mean a", "mm/s²", _OURS): lambda m: mean(m.a),
    Feature("mean_jerk", "mean j", "mm/s³", _OURS): lambda m: mean(m.j),
    Feature("mean_speed", "mean v", "mm/s", _OURS): lambda m: mean(m.v),
    Feature("max_speed", "max v", "mm/s", _OURS): lambda m: peak(m.v),
    Feature("speed_variation", "sd v / mean v", "", _OURS): (
        lambda m: ratio(deviation(m.v), mean(m.v))
    ),
    Feature("acceleration_over_speed", "mean a / mean v", "1/s", _OURS): (
        lambda m: ratio(mean(m.a), mean(m.v))
    ),
    Feature("jerk_over_speed", "mean j / mean v", "1/s²", _OURS): (
        lambda m: ratio(mean(m.j), mean(m.v))
    ),
    Feature("pause_share", "time with v ≤ ε, over D", "", _OURS): (
        lambda m: mean(1.0 * (m.v <= m.still))
    ),
    Feature("total_ms", "T", "ms", _OURS): lambda m: m.trace.t_ms[-1],
    Feature("mean_stroke_ms", "D / number of strokes", "ms", _OURS): (
        lambda m: 1000 * m.down_s / len(m.stroke_samples)
    ),
    Feature("longest_stroke_share", "the longest stroke's duration / D", "", _OURS): (
        lambda m: ratio((m.stroke_samples.max() - 1) * STEP_S, m.down_s)
    ),
    Feature("air_over_path", "straight distance across pen lifts / L", "", _OURS): (
        lambda m: ratio(m.air_length(), m.v.sum() * STEP_S)
    ),
    Feature("x_reversals", "changes of sign of vx in strokes, where |vx| > ε", "", _OURS): (
        lambda m: m.reversals(m.vx)
    ),
    Feature("y_reversals", "changes of sign of vy in strokes, where |vy| > ε", "", _OURS): (
        lambda m: m.reversals(m.vy)
    ),
    Feature("total_turning", "Σ |angle| between a stroke's steps with v > ε", "rad", _OURS): (
        lambda m: m.turns().sum()
    ),
    Feature("direction_entropy", "entropy of L over eight compass directions", "bit", _OURS): (
        Kinematics.direction_entropy
    ),
    Feature("mean_pressure", "mean p", "", _OURS): lambda m: mean(m.pressure),
    Feature("pressure_deviation", "sd p", "", _OURS): lambda m: deviation(m.pressure),
    Feature("pressure_rate", "mean |dp/dt|", "1/s", _OURS): (
        lambda m: mean(np.abs(m.derivative(m.pressure, 1)))
    ),
    Feature("speed_pressure_correlation", "Pearson's r of v and p", "", _OURS): (
        Kinematics.speed_pressure_correlation
    ),
}
