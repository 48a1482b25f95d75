import contextlib
import subprocess
import sys
from itertools import pairwise
from math import atan2, dist, hypot, log2, pi, sqrt
from pathlib import Path
from statistics import correlation, fmean, pstdev

import msgspec
import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from inkgate_core.corpus import read_corpus
from inkgate_core.features import FEATURES, FEATURES_2006, all_features, features_2006
from inkgate_core.features.feature import markdown_table
from inkgate_core.synthetic import SyntheticSigner
from inkgate_core.trace import UnusableInkError, clean
from inkgate_schemas.ink import Ink
from inkgate_schemas.limits import MAX_MAGNITUDE, MAX_SAMPLES
from tests.unit.slow_features import slow_features_2006

NAMES = [feature.name for feature in FEATURES]


def drawn(*strokes, pressure=None):
    """Ink in mm, with 10 ms between samples and 60 ms between strokes."""
    stroke = [number for number, points in enumerate(strokes) for _ in points]
    x, y = (list(axis) for axis in zip(*(p for points in strokes for p in points), strict=True))
    t = [10 * place + 50 * number for place, number in enumerate(stroke)]
    return Ink(t=t, x=x, y=y, stroke=stroke, pressure=pressure, units_per_mm=1, y_axis="up")


def measured(ink):
    return dict(zip(NAMES, all_features(clean(ink)), strict=True))


# Steps in x:  0 3 12 1  0 | -4  0 2  0  3
# Steps in y:  0 4  5 0 -7 | -3 15 0 -1 -4
HOOK = [(0, 0), (0, 0), (3, 4), (15, 9), (16, 9), (16, 2)]
FLAG = [(10, 1), (6, -2), (6, 13), (8, 13), (8, 12), (11, 8)]
STEP_LENGTHS = [0, 5, 13, 1, 7, 5, 15, 2, 1, 5]
PRESSURES = [1, 2, 4, 8, 10, 5, 2, 6, 6, 6, 3, 1]
MEAN_A = 1e4 * fmean(map(hypot, [3, 9, 11, 1, 4, 2, 2, 3], [4, 1, 5, 7, 18, 15, 1, 3]))
MEAN_J = 1e6 * fmean(map(hypot, [6, 20, 10, 2, 4, 5], [3, 6, 2, 33, 14, 2]))
OF_HOOK_AND_FLAG = {
    "pen_down_share": 100 / 160,
    "sample_count": 12,
    "leftward_share": 0.1,
    "downward_share": 0.4,
    "path_length": 54,
    "pen_down_ms": 100,
    "mean_y_speed": 390,
    "min_vy_over_mean": -7 / 3.9,
    "width": 16,
    "mean_x_speed": 250,
    "min_vx_over_mean": -4 / 2.5,
    "upward_share": 0.3,
    "rightward_share": 0.5,
    "length_over_area": 54 / (16 * 15),
    "height": 15,
    "min_vx_time": 0.6,
    "min_vy_time": 0.5,
    "aspect": 16 / 15,
    "midpoint_height": (5.75 + 2) / 15,
    "still_y_count": 3,
    "still_x_count": 4,
    "midpoint_crossings": 3,
    "mean_over_max_speed": 5.4 / 15,
    "mean_over_max_y_speed": 3.9 / 15,
    "pen_lifts": 1,
    "mean_over_max_x_speed": 2.5 / 12,
    "second_stroke_time": 110 / 160,
    "first_move_ms": 20,
    "velocity_correlation": (72 - 17 * 9 / 10) / sqrt((183 - 17**2 / 10) * (341 - 9**2 / 10)),
    "max_vx_time": 0.3,
    "max_speed_time": 0.7,
    "max_vy_time": 0.7,
    "first_moment": fmean(dist(point, (8.25, 5.75)) for point in HOOK + FLAG),
    "max_x_acceleration": 11e4,
    "max_x_jerk": 20e6,
    "max_y_acceleration": 18e4,
    "max_y_jerk": 33e6,
    "mean_acceleration": MEAN_A,
    "mean_jerk": MEAN_J,
    "mean_speed": 540,
    "max_speed": 1500,
    "speed_variation": pstdev(STEP_LENGTHS) / 5.4,
    "acceleration_over_speed": MEAN_A / 540,
    "jerk_over_speed": MEAN_J / 540,
    "pause_share": 0.1,
    "total_ms": 160,
    "mean_stroke_ms": 50,
    "longest_stroke_share": 0.5,
    "air_over_path": hypot(6, 1) / 54,
    "x_reversals": 1,
    "y_reversals": 3,
    "total_turning": (atan2(4, 3) + pi / 2) + (atan2(3, 4) + 3 * pi / 2 + atan2(3, 4)),
    "direction_entropy": sum(mm / 54 * log2(54 / mm) for mm in (3, 18, 15, 5, 8, 5)),
    "mean_pressure": 0.45,
    "pressure_deviation": pstdev(PRESSURES) / 10,
    "pressure_rate": 23,
    "speed_pressure_correlation": correlation(STEP_LENGTHS, PRESSURES[1:6] + PRESSURES[7:]),
    "median_midpoint": 6 + 2,
    "median_midpoint_height": 8 / 15,
    "median_midpoint_width": 8 / 16,
    "baseline_correlation": correlation(*zip(*HOOK, *FLAG, strict=True)),
    "start_to_end": hypot(11, 8) / 16,
}

# One mm is one pixel: a box of 11 by 21 pixels, and a line of 156 along the bottom.
BOX = [(0, 0), (10, 0), (10, 20), (0, 20), (0, 0)]
LINE = [(100, 0), (255, 0)]
PIXELS = [(x, y) for x in range(11) for y in range(21) if x in (0, 10) or y in (0, 20)]
PIXELS += [(x, 0) for x in range(100, 256)]
X, Y = ((np.array(PIXELS) + 0.5) / (256, 21)).T
OF_BOX_AND_LINE = {
    "pixel_centroid_x": X.mean(),
    "pixel_centroid_y": Y.mean(),
    "negative_moment_10": 0.5 - X.sum() / (256 * 21),
    "negative_moment_01": 0.5 - Y.sum() / (256 * 21),
    "loop_pixels": 9 * 19,
    "loops": 1,
    "ink_pieces": 2,
    "ink_pixels": 60 + 156,
    "ink_density": 216 / (256 * 21),
    "inked_column_share": (11 + 156) / 256,
    "moment_20": X.var(),
    "moment_11": np.cov(X, Y, bias=True)[0, 1],
    "moment_02": Y.var(),
    "moment_30": np.mean((X - X.mean()) ** 3),
    "moment_03": np.mean((Y - Y.mean()) ** 3),
}


@pytest.mark.parametrize("name", NAMES)
def test_each_feature_has_the_value_worked_out_on_a_simple_shape(name):
    if name in OF_BOX_AND_LINE:
        ink, expected = drawn(BOX, LINE), OF_BOX_AND_LINE[name]
    else:
        ink, expected = drawn(HOOK, FLAG, pressure=PRESSURES), OF_HOOK_AND_FLAG[name]
    assert measured(ink)[name] == pytest.approx(expected)


def test_there_are_33_features_of_2006_among_at_least_69_with_names_of_their_own():
    assert FEATURES[:33] == FEATURES_2006
    assert len(set(NAMES)) == len(NAMES) >= 69


def test_a_loop_of_diagonal_lines_does_not_leak():
    diamond = [(0, 10), (10, 0), (20, 10), (10, 20), (0, 10)]
    assert measured(drawn(diamond, LINE))["loop_pixels"] == 9**2 + 10**2


def test_a_level_line_has_a_bounded_aspect_and_no_correlation():
    line = measured(drawn([(x / 7, 0) for x in range(50)]))
    assert line["aspect"] == pytest.approx(100)
    assert line["velocity_correlation"] == line["second_stroke_time"] == line["loops"] == 0


@given(st.integers(0, 10_000))
def test_the_kernel_equals_the_slow_version(seed):
    trace = clean(SyntheticSigner(seed).sign(0, 0))
    assert features_2006(trace) == pytest.approx(slow_features_2006(trace))


@pytest.fixture(scope="module")
def real_inks(data_dir):
    signers = read_corpus(data_dir / "svc2004" / "sample").signers
    return [specimen.ink for signer in signers for specimen in signer.genuine]


def test_the_kernel_equals_the_slow_version_on_real_signatures(real_inks):
    for trace in map(clean, real_inks):
        assert features_2006(trace) == pytest.approx(slow_features_2006(trace))


@pytest.mark.parametrize("units_known", [True, False])
def test_units_origin_and_axis_change_only_sizes_whose_units_are_unknown(real_inks, units_known):
    same = np.array([units_known or feature.is_scale_free for feature in FEATURES])
    for ink in real_inks:
        moved = msgspec.structs.replace(
            ink,
            x=[0.37 * x + 1234.5 for x in ink.x],
            y=[99 - 0.37 * y for y in ink.y],
            y_axis="down",
            units_per_mm=0.37 * ink.units_per_mm if units_known else None,
        )
        before, after = all_features(clean(ink)), all_features(clean(moved))
        assert np.isclose(before, after, rtol=1e-6).tolist() == same.tolist()


numbers = st.integers(-3, 3) | st.floats(-MAX_MAGNITUDE, MAX_MAGNITUDE)
samples = st.tuples(st.integers(0, 500), numbers, numbers, st.integers(0, 1), numbers)


@given(st.lists(samples, min_size=1, max_size=30), st.sampled_from([None, 1e-6, 1e9]))
@example([(0, 5, 5, 0, 0)], None)
@example([(0, 5, 5, 0, 0), (90, 5, 5, 0, 0)], None)
@example([(0, 0, 0, 0, 0), (10, 1, 1, 1, 0), (20, 2, 0, 0, 0)], None)
@example([(0, 0, 0, 0, 0), (50, 0, 9, 0, 0)], None)
@example([(0, 0, 0, 0, 0), (50, 5e-324, 1e-200, 0, 0)], 1e9)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_features_are_finite_for_any_ink_that_makes_a_trace(rows, units_per_mm):
    t, x, y, stroke, pressure = map(list, zip(*rows, strict=True))
    ink = Ink(t=t, x=x, y=y, stroke=stroke, pressure=pressure, units_per_mm=units_per_mm)
    with contextlib.suppress(UnusableInkError):
        values = all_features(trace := clean(ink))
        assert np.isfinite(values).all() if trace.is_timed else not np.isinf(values).any()


@pytest.mark.parametrize("stroke_samples", [1, 2, MAX_SAMPLES])
def test_features_are_finite_for_the_longest_scribble(stroke_samples):
    x, y = np.random.default_rng(0).integers(0, 9999, (2, MAX_SAMPLES)).tolist()
    stroke = [place // stroke_samples for place in range(MAX_SAMPLES)]
    values = measured(Ink(x=x, y=y, stroke=stroke, sample_rate_hz=100))
    assert np.isfinite(list(values.values())).all()
    assert values["pen_lifts"] == sum(a != b for a, b in pairwise(stroke))


def test_the_docs_hold_the_table_of_the_declarations():
    page = Path(__file__).parents[2] / "docs" / "features.md"
    assert page.read_text("utf-8").endswith("\n\n" + markdown_table(FEATURES) + "\n"), (
        "replace the table with the output of `inkgate features --list`"
    )


def test_what_the_live_gate_imports_from_the_papers_loads_no_statistics_library():
    script = (
        "import sys, inkgate_core.features, inkgate_core.enrolment.selection;"
        "import inkgate_core.quality.ordinal;"
        "print(*{'scipy.stats', 'scipy.ndimage', 'statsmodels', 'pandas'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == []
