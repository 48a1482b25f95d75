import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from inkgate_core.trace import USUAL_LIFT_MS, UnusableInkError, clean, last_reached, repair
from inkgate_schemas.ink import Ink
from inkgate_schemas.reasons import Reason


def line(t, stroke=None, **fields):
    steps = list(range(len(t or [0] * 5)))
    return Ink(t=t, x=steps, y=steps, stroke=stroke or [0] * len(steps), **fields)


def test_strokes_are_resampled_at_100_hz_and_lifts_hold_no_samples():
    ink = Ink(t=[1000, 1020, 1200, 1230], x=[5, 9, 20, 50], y=[7, 7, 1, 4], stroke=[3, 3, 8, 8])
    trace = clean(ink)
    assert trace.t_ms.tolist() == [0, 10, 20, 200, 210, 220, 230]
    assert trace.x.tolist() == pytest.approx([0, 2, 4, 15, 25, 35, 45])
    assert trace.y.tolist() == pytest.approx([0, 0, 0, 6, 5, 4, 3])
    assert trace.stroke_starts.tolist() == [0, 3]


@pytest.mark.parametrize(
    "clock",
    [
        pytest.param([0, 10, 10, 30, 40], id="tied"),
        pytest.param([0, 10, 4, 30, 40], id="backward"),
        pytest.param([0, 0, 20, 20, 40], id="in batches"),
        pytest.param([0, 30, 30, 30, 40], id="late, after a stall"),
        pytest.param([65516, 65526, 0, 10, 20], id="16-bit wrap"),
        *(
            pytest.param(
                [wrong if i == place else 5e6 + 10 * i for i in range(5)], id=f"{wrong}@{place}"
            )
            for wrong in (0, 5_002_000, 1.8e12)
            for place in range(5)
        ),
        pytest.param([1.8e12 + 10 * i for i in range(5)], id="epoch"),
    ],
)
def test_an_odd_clock_is_put_right(clock):
    assert repair(line(clock)).t_ms.tolist() == [0, 10, 20, 30, 40]


def test_a_strokes_third_last_sample_sent_again_is_dropped():
    ink = Ink(t=[0, 200, 400, 0, 900], x=[0, 5, 9, 0, 7], y=[0, 1, 2, 0, 7], stroke=[0, 0, 0, 0, 1])
    assert repair(ink).x.tolist() == [0, 5, 9, 7]
    assert repair(replace(ink, stroke=[0] * 5)).x.tolist() == [0, 5, 9, 7]


def test_one_time_for_each_stroke_is_untimed_unless_there_is_a_rate():
    times, strokes = [0] * 5 + [500] * 5, [0] * 5 + [1] * 5
    assert not repair(line(times, strokes)).is_timed
    assert repair(line(times, strokes, sample_rate_hz=50)).t_ms[:3].tolist() == [0, 20, 40]


def test_a_clock_that_restarts_at_each_stroke_still_rises():
    t_ms = repair(line([0, 100, 200, 0, 100, 200], [0, 0, 0, 1, 1, 1])).t_ms
    assert (np.diff(t_ms) > 0).all()
    assert t_ms[-1] == 400 + USUAL_LIFT_MS


def test_a_stroke_tied_to_the_one_before_keeps_its_lift():
    t_ms = repair(line([0, 10, 20, 20, 210, 220], [0, 0, 0, 1, 1, 1])).t_ms
    assert t_ms[3] > 150


def test_the_sample_rate_stands_in_for_absent_or_frozen_times():
    for times in (None, [7] * 5):
        assert repair(line(times, sample_rate_hz=50)).t_ms.tolist() == [0, 20, 40, 60, 80]


@pytest.mark.parametrize(
    ("ink", "reason"),
    [
        (line([0, 10, 10**6, 10**6 + 10]), Reason.TOO_LONG),
        (Ink(t=[], x=[], y=[], stroke=[]), Reason.EMPTY),
    ],
)
def test_ink_that_gives_no_trace_names_the_cause(ink, reason):
    with pytest.raises(UnusableInkError) as raised:
        clean(ink)
    assert raised.value.reason is reason


@pytest.mark.parametrize("pressure", [[0.5] * 5, [0, 1023, 1023, 0, 1023], [4294959104] * 5])
def test_pressure_that_says_nothing_is_dropped(pressure):
    assert clean(line([0, 10, 20, 30, 40], pressure=pressure)).pressure is None


def test_one_wild_pressure_is_bridged():
    ink = line([0, 10, 20, 30, 40], pressure=[100, 200, 4294959104, 400, 500])
    assert clean(ink).pressure.tolist() == pytest.approx([0.2, 0.4, 0.6, 0.8, 1])


@pytest.mark.parametrize("times", [None, [0] * 5, [7] * 5])
def test_ink_without_time_is_followed_at_an_even_pace(times):
    trace = repair(line(times))
    assert not trace.is_timed
    assert np.diff(trace.t_ms) == pytest.approx(trace.t_ms[1])


@pytest.mark.parametrize("wrong", ["stands still", "is zero"])
def test_a_clock_that_fails_for_a_while_leaves_samples_at_about_their_usual_interval(wrong):
    steps = np.full(100, 10.0)
    steps[40:50] = 0 if wrong == "stands still" else 10
    clock = 1.8e12 + steps.cumsum()
    clock[40:50] *= wrong == "stands still"
    assert np.diff(repair(line(clock.tolist())).t_ms) == pytest.approx(10, abs=1.5)


def test_a_clock_that_stands_still_for_much_of_a_signature_is_no_clock():
    assert not repair(line([*range(0, 500, 10), *[500] * 50])).is_timed


@given(st.lists(st.integers(-8, 100), min_size=1), st.integers(1, 20))
def test_the_last_place_reached_is_the_one_that_a_search_finds(quarters, count):
    places = np.sort(quarters) / 4
    expected = np.searchsorted(places, np.arange(count), side="right") - 1
    assert last_reached(places, count).tolist() == expected.clip(0).tolist()
