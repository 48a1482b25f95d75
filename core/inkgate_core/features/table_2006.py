"""The 33 features of Guest and Fairhurst 2006, in the order of its Table 1.

Every live signature needs them, so they share one kernel. The symbols are those of
docs/features.md.
"""

import math

import numpy as np

from inkgate_core.features.feature import Feature, Source
from inkgate_core.jit import kernel, subroutine
from inkgate_core.trace import STEP_MS, Floats, Indices, Trace, stroke_end

# An exact zero would count the device's resolution, so "still" is a share of the mean speed.
STILL = 0.05
# Keeps the area and the aspect of a straight line finite.
LEAST_SIDE = 0.01
# Whole device units give many equal velocities, and rounding must not decide which is the peak.
TIE = 1e-6
# Anything smaller counts as zero in a denominator, so that no ratio can overflow.
TINY = 1e-30

FEATURES_2006 = tuple(
    Feature(name, formula, unit, Source.TABLE_2006)
    for name, formula, unit in (
        ("pen_down_share", "D / T", ""),
        ("sample_count", "number of samples", "samples"),
        ("leftward_share", "time with vx < −ε, over D", ""),
        ("downward_share", "time with vy < −ε, over D", ""),
        ("path_length", "L", "mm"),
        ("pen_down_ms", "D", "ms"),
        ("mean_y_speed", "mean |vy|", "mm/s"),
        ("min_vy_over_mean", "min vy / mean |vy|", ""),
        ("width", "W", "mm"),
        ("mean_x_speed", "mean |vx|", "mm/s"),
        ("min_vx_over_mean", "min vx / mean |vx|", ""),
        ("upward_share", "time with vy > ε, over D", ""),
        ("rightward_share", "time with vx > ε, over D", ""),
        ("length_over_area", "L / (W′ · H′)", "1/mm"),
        ("height", "H", "mm"),
        ("min_vx_time", "τ(min vx) / D", ""),
        ("min_vy_time", "τ(min vy) / D", ""),
        ("aspect", "W′ / H′", ""),
        ("midpoint_height", "(mean y − min y) / H′", ""),
        ("still_y_count", "steps with |vy| ≤ ε", "samples"),
        ("still_x_count", "steps with |vx| ≤ ε", "samples"),
        ("midpoint_crossings", "steps that cross the line y = mean y", ""),
        ("mean_over_max_speed", "mean v / max v", ""),
        ("mean_over_max_y_speed", "mean |vy| / max |vy|", ""),
        ("pen_lifts", "number of strokes − 1", ""),
        ("mean_over_max_x_speed", "mean |vx| / max |vx|", ""),
        ("second_stroke_time", "time of the second pen-down / T; 0 for one stroke", ""),
        ("first_move_ms", "τ(first step with v > ε); 0 if none", "ms"),
        ("velocity_correlation", "Pearson's r of vx and vy; 0 if either is constant", ""),
        ("max_vx_time", "τ(max vx) / D", ""),
        ("max_speed_time", "τ(max v) / D", ""),
        ("max_vy_time", "τ(max vy) / D", ""),
        ("first_moment", "mean distance of the samples from their centroid", "mm"),
    )
)
_STATIC = (
    *("path_length", "width", "length_over_area", "height", "aspect", "midpoint_height"),
    *("midpoint_crossings", "pen_lifts", "first_moment"),
)
NEEDS_TIME = np.array([feature.name not in _STATIC for feature in FEATURES_2006])


def features_2006(trace: Trace) -> Floats:
    """Return the values of `FEATURES_2006`. One that needs time is NaN if the trace has none."""
    values = _measure_2006(*trace[:3], trace.stroke_starts, trace.units_per_mm or 1.0)
    return values if trace.is_timed else np.where(NEEDS_TIME, np.nan, values)


@subroutine
def measure_2006(
    t_ms: Floats, x: Floats, y: Floats, stroke_starts: Indices, units_per_mm: float
) -> Floats:
    """Do what `features_2006` does, for a kernel that has the trace's columns."""
    values = np.zeros(33)
    width, height, midpoint, above_bottom, moment = _extents(x, y)
    least_side = LEAST_SIDE * max(width, height)
    wide, high = max(width, least_side), max(height, least_side)

    vx, vy, speed, crossings = _steps(x, y, stroke_starts, midpoint)
    down_ms, total_ms = len(speed) * STEP_MS, t_ms[-1] - t_ms[0]
    mean_speed, _, top_speed, _, max_speed_at = _peaks(speed, TIE * max(width, height))
    length = mean_speed * down_ms / 1000
    mean_vx, min_vx, top_vx, min_vx_at, max_vx_at = _peaks(vx, TIE * mean_speed)
    mean_vy, min_vy, top_vy, min_vy_at, max_vy_at = _peaks(vy, TIE * mean_speed)
    left_ms, right_ms, still_x, _ = _directions(vx, STILL * mean_speed)
    downward_ms, upward_ms, still_y, _ = _directions(vy, STILL * mean_speed)
    _, _, _, first_move_ms = _directions(speed, STILL * mean_speed)
    second_stroke_ms = t_ms[stroke_starts[1]] - t_ms[0] if len(stroke_starts) > 1 else 0.0

    for rank, value in enumerate(
        (
            ratio(down_ms, total_ms),
            float(len(x)),
            ratio(left_ms, down_ms),
            ratio(downward_ms, down_ms),
            length / units_per_mm,
            down_ms,
            mean_vy / units_per_mm,
            ratio(min_vy, mean_vy),
            width / units_per_mm,
            mean_vx / units_per_mm,
            ratio(min_vx, mean_vx),
            ratio(upward_ms, down_ms),
            ratio(right_ms, down_ms),
            ratio(length, wide * high) * units_per_mm,
            height / units_per_mm,
            ratio(min_vx_at, down_ms),
            ratio(min_vy_at, down_ms),
            ratio(wide, high),
            ratio(above_bottom, high),
            still_y,
            still_x,
            crossings,
            ratio(mean_speed, top_speed),
            ratio(mean_vy, top_vy),
            len(stroke_starts) - 1.0,
            ratio(mean_vx, top_vx),
            ratio(second_stroke_ms, total_ms),
            first_move_ms,
            correlation(vx, vy, TIE * mean_speed),
            ratio(max_vx_at, down_ms),
            ratio(max_speed_at, down_ms),
            ratio(max_vy_at, down_ms),
            moment / units_per_mm,
        )
    ):
        values[rank] = value
    return values


_measure_2006 = kernel(measure_2006)


@subroutine
def ratio(numerator: float, denominator: float) -> float:
    """Divide by a quantity that is never negative, giving 0 where it is 0."""
    return numerator / denominator if denominator > TINY else 0.0


@kernel
def correlation(a: Floats, b: Floats, noise: float) -> float:
    """Return Pearson's r, or 0 if the standard deviation of either side is within `noise`."""
    mean_a = mean_b = 0.0
    for at in range(len(a)):
        mean_a += a[at]
        mean_b += b[at]
    mean_a, mean_b = ratio(mean_a, float(len(a))), ratio(mean_b, float(len(a)))
    aa = bb = ab = 0.0
    for at in range(len(a)):
        aa += (a[at] - mean_a) ** 2
        bb += (b[at] - mean_b) ** 2
        ab += (a[at] - mean_a) * (b[at] - mean_b)
    return ratio(ab, math.sqrt(aa * bb)) if min(aa, bb) > len(a) * noise**2 else 0.0


@subroutine
def _extents(x: Floats, y: Floats) -> tuple[float, float, float, float, float]:
    """Return width, height, mean y, its height above the bottom, and the first moment."""
    left = right = x[0]
    bottom = top = y[0]
    # Offsets from the first sample keep the mean of equal values exact.
    sum_x = sum_y = 0.0
    for at in range(len(x)):
        left, right = min(left, x[at]), max(right, x[at])
        bottom, top = min(bottom, y[at]), max(top, y[at])
        sum_x += x[at] - x[0]
        sum_y += y[at] - y[0]
    mean_x, mean_y = x[0] + sum_x / len(x), y[0] + sum_y / len(x)
    distance = 0.0
    for at in range(len(x)):
        distance += math.sqrt((x[at] - mean_x) ** 2 + (y[at] - mean_y) ** 2)
    return right - left, top - bottom, mean_y, mean_y - bottom, distance / len(x)


@subroutine
def _steps(
    x: Floats, y: Floats, stroke_starts: Indices, midpoint: float
) -> tuple[Floats, Floats, Floats, float]:
    """Return vx, vy and the speed of each step, and how many steps cross the midpoint."""
    count = len(x) - len(stroke_starts)
    vx, vy, speed = np.empty(count), np.empty(count), np.empty(count)
    step, crossings = 0, 0.0
    for stroke in range(len(stroke_starts)):
        for at in range(stroke_starts[stroke] + 1, stroke_end(stroke_starts, stroke, len(x))):
            vx[step] = (x[at] - x[at - 1]) * (1000 / STEP_MS)
            vy[step] = (y[at] - y[at - 1]) * (1000 / STEP_MS)
            speed[step] = math.sqrt(vx[step] ** 2 + vy[step] ** 2)
            crossings += (y[at] > midpoint) != (y[at - 1] > midpoint)
            step += 1
    return vx, vy, speed, crossings


@subroutine
def _peaks(velocity: Floats, tie: float) -> tuple[float, float, float, float, float]:
    """Return mean |velocity|, its minimum, max |velocity|, and τ of its minimum and maximum."""
    if len(velocity) == 0:
        return 0.0, 0.0, 0.0, 0.0, 0.0
    low, high, total = math.inf, -math.inf, 0.0
    low_at = high_at = 0
    for step in range(len(velocity)):
        value = velocity[step]
        total += abs(value)
        if value < low - tie:
            low, low_at = value, step + 1
        if value > high + tie:
            high, high_at = value, step + 1
    return total / len(velocity), low, max(high, -low), low_at * STEP_MS, high_at * STEP_MS


@subroutine
def _directions(velocity: Floats, still: float) -> tuple[float, float, float, float]:
    """Return the time going back, the time going on, the still steps, and τ of the first move."""
    back = on = 0
    for step in range(len(velocity)):
        back += velocity[step] < -still
        on += velocity[step] > still
    first_move_ms = 0.0
    for step in range(len(velocity)):
        if abs(velocity[step]) > still:
            first_move_ms = (step + 1) * STEP_MS
            break
    return back * STEP_MS, on * STEP_MS, float(len(velocity) - back - on), first_move_ms
