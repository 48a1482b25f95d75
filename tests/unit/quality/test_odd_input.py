"""What real devices send, and what people draw instead of signing."""

import math

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from inkgate_core.evaluation.protocols.devices import reframed
from inkgate_core.features.table_2006 import NEEDS_TIME
from inkgate_core.profile import describe
from inkgate_core.synthetic import FAULTS, SyntheticSigner
from inkgate_core.synthetic.harmless import at_rate, in_pixels
from inkgate_schemas.events import Decision
from inkgate_schemas.ink import Ink
from inkgate_schemas.limits import MAX_DURATION_MS, MAX_MAGNITUDE, MAX_SAMPLES
from inkgate_schemas.reasons import MESSAGES, Reason
from tests.unit.quality.signing import DOT, Till, moved, only, points_of, signature

INK = signature(6)
COUNT = len(INK.x)
WIDTH = np.ptp(INK.x)


def verdict_on(ink, good=6):
    return Till(good).send("probe", ink)


def retimed(ink, change):
    return replace(ink, t=change(np.array(ink.t, float)).tolist())


def tied(t, back=0):
    t[5::9] = t[4:-1:9] - back
    return t


def irregular(ink):
    """The same motion, sampled at gaps from 0.1 to 8 ms."""
    dense = at_rate(ink, 10_000)
    places = np.random.default_rng(0).integers(1, 81, len(dense.x)).cumsum()
    return only(dense, places[places < len(dense.x)])


def throttled(ink):
    """As signature_pad does by default: no point within 16 ms or 5 pixels of the last."""
    ink = in_pixels(at_rate(ink, 125), WIDTH / 400)
    points, kept = points_of(ink), [0]
    for i in range(1, len(points)):
        last = kept[-1]
        far = ink.t[i] - ink.t[last] >= 16 and abs(points[i] - points[last]) > 5
        if far or ink.stroke[i] != ink.stroke[last]:
            kept.append(i)
    return only(ink, kept)


@pytest.mark.parametrize(
    "ink",
    [
        pytest.param(reframed(INK), id="other units, origin and axis"),
        pytest.param(moved(INK, 2 * points_of(INK)), id="pixel ratio 2"),
        pytest.param(replace(INK, units_per_mm=None), id="unknown units"),
        pytest.param(retimed(INK, lambda t: (t - t[0] + 65_000) % 65_536), id="16-bit wrap"),
        pytest.param(replace(INK, pressure=[0.5] * COUNT), id="constant pressure"),
        pytest.param(replace(INK, pressure=[i % 2 * 1023 for i in range(COUNT)]), id="on or off"),
        pytest.param(replace(INK, pressure=[4294959104] * COUNT), id="unsigned pressure"),
        pytest.param(replace(INK, pressure=[i // 2 for i in range(COUNT)]), id="slow pressure"),
    ],
)
@pytest.mark.parametrize("good", [0, 6])
def test_the_same_capture_written_otherwise_gets_the_same_score(ink, good):
    assert verdict_on(ink, good).score == verdict_on(INK, good).score


@pytest.mark.parametrize(
    "ink",
    [
        pytest.param(retimed(INK, tied), id="tied times"),
        pytest.param(retimed(INK, lambda t: tied(t, back=15)), id="backward times"),
        pytest.param(irregular(INK), id="gaps from 0.1 to 8 ms"),
        pytest.param(at_rate(INK, 60), id="60 Hz"),
        pytest.param(at_rate(INK, 200), id="200 Hz"),
        pytest.param(in_pixels(at_rate(INK, 125), WIDTH / 300), id="mouse"),
        pytest.param(throttled(INK), id="signature_pad"),
        pytest.param(replace(INK, t=None, sample_rate_hz=100), id="rate in place of times"),
    ],
)
def test_another_device_joins_a_pool_that_a_tablet_began(ink):
    verdict = verdict_on(ink)
    assert (verdict.decision, verdict.admitted) == (Decision.ACCEPT, True)
    assert np.isfinite(np.frombuffer(describe(ink).features, np.float32)).all()


def test_a_pause_that_the_pad_left_out_is_no_fault():
    ink = throttled(INK)
    points, within = points_of(ink), np.diff(ink.stroke) == 0
    slowest = np.where(within, np.abs(np.diff(points)), np.inf).argmin()
    paused = retimed(ink, lambda t: t + 1500 * (np.arange(len(t)) > slowest))
    assert verdict_on(paused, good=0).decision is Decision.ACCEPT


def with_palm_taps(ink):
    far = max(ink.x) + WIDTH
    return Ink(
        t=[*ink.t, ink.t[-1] + 30, ink.t[-1] + 60],
        x=[*ink.x, far, far + 3],
        y=ink.y + ink.y[:2],
        stroke=[*ink.stroke, 98, 99],
    )


def with_dropouts(ink):
    ink = replace(at_rate(ink, 100), stroke=[0] * len(at_rate(ink, 100).x))
    return only(ink, [i for i in range(len(ink.x)) if i % 50 < 25])


def spoilt(fault):
    return FAULTS[fault](INK, np.random.default_rng(1))


@pytest.mark.parametrize(
    ("ink", "reason"),
    [
        (Ink(t=[], x=[], y=[], stroke=[]), Reason.EMPTY),
        (DOT, Reason.TOO_SIMPLE),
        (replace(INK, units_per_mm=2.0 * WIDTH), Reason.TOO_SIMPLE),
        (spoilt("sparse"), Reason.LOW_SAMPLE_RATE),
        (with_dropouts(INK), Reason.GAPS),
        (spoilt("second_finger"), Reason.STRAY_TOUCH),
        (spoilt("palm"), Reason.STRAY_TOUCH),
        (with_palm_taps(INK), Reason.STRAY_TOUCH),
        (spoilt("jolt"), Reason.JOLT),
    ],
    ids=lambda value: value if isinstance(value, Reason) else "",
)
@pytest.mark.parametrize("good", [0, 6])
def test_a_faulty_capture_is_asked_for_again_by_name_and_cannot_be_confirmed(ink, reason, good):
    till = Till(good)
    verdict = till.send("probe", ink)
    assert (verdict.decision, verdict.reasons) == (Decision.REACQUIRE, [reason])
    assert till.confirm("probe") == []
    assert not verdict.admitted
    assert not verdict.held
    assert verdict.bin == (None if reason is Reason.EMPTY else 1)


def test_every_reason_has_a_message():
    assert set(MESSAGES) == set(Reason)


SHAPES = {
    "dot": lambda s: 0j * s,
    "line": lambda s: s + 0j,
    "tick": lambda s: s + 1j * np.abs(s - 0.3),
    "loop": lambda s: 0.5 * np.cos(7 * s) + 0.3j * np.sin(7 * s),
}


@settings(max_examples=200)
@given(
    shape=st.sampled_from(sorted(SHAPES)),
    count=st.integers(1, 300),
    step_ms=st.floats(2, 30),
    size=st.floats(1, 1e6),
    angle=st.floats(0, 2 * math.pi),
    noise=st.floats(0, 0.02),
)
def test_junk_is_refused_at_any_size_rate_angle_or_noise(shape, count, step_ms, size, angle, noise):
    jitter = np.random.default_rng(count).normal(0, noise, (count, 2)) @ [1, 1j]
    points = (SHAPES[shape](np.linspace(0, 1, count)) + jitter) * size * np.exp(1j * angle)
    blank = [0] * count
    ink = moved(Ink(t=[step_ms * i for i in range(count)], x=blank, y=blank, stroke=blank), points)
    assert verdict_on(ink, good=0).decision is Decision.REACQUIRE


def test_a_minute_of_writing_is_accepted_and_enrols():
    till, signer = Till(), SyntheticSigner(1, length=30, sample_rate_hz=333)
    assert all(till.send(str(take), signer.sign(0, take)).admitted for take in range(3))
    assert till.enrolment.triplet == ("0", "1", "2")


def assert_is_judged_soundly(ink):
    profile, verdict = describe(ink), verdict_on(ink, good=3)
    assert len(msgspec.msgpack.encode(profile)) < 12_500
    if not profile.fault:
        assessed = np.isfinite(np.frombuffer(profile.features, np.float32))
        assert (assessed == ~(NEEDS_TIME & profile.is_untimed)).all()
    assert verdict.utility is None or 0 <= verdict.utility <= 4
    for score in (verdict.score, *verdict.components.values()):
        assert score is None or 1 <= score <= 100


numbers = st.floats(-MAX_MAGNITUDE, MAX_MAGNITUDE) | st.integers(-50, 50)


@settings(max_examples=200)
@given(
    rows=st.lists(st.tuples(numbers | st.floats(0, 999), numbers, numbers, st.integers(0, 2))),
    units=st.sampled_from([None, 1e-6, 1e9]),
    rate=st.sampled_from([None, 0.1, 100, 100_000]),
    timed=st.booleans(),
)
def test_any_valid_ink_is_judged_soundly(rows, units, rate, timed):
    t, x, y, stroke = ([row[k] for row in rows] for k in range(4))
    ink = Ink(t=t if timed else None, x=x, y=y, stroke=stroke, units_per_mm=units)
    assert_is_judged_soundly(replace(ink, sample_rate_hz=rate))


@given(
    width=st.integers(-320, 10),
    height=st.integers(-320, 10),
    pace=st.floats(1e-6, 300),
    units=st.sampled_from([None, 1e-6, 1e9]),
)
def test_a_signature_stretched_to_any_extreme_is_judged_soundly(width, height, pace, units):
    points = points_of(INK)
    ink = moved(INK, points.real * 10.0**width + 1j * points.imag * 10.0**height)
    assert_is_judged_soundly(replace(retimed(ink, lambda t: (t - t[0]) * pace), units_per_mm=units))


@pytest.mark.parametrize("stroke_length", [1, 2, 50, MAX_SAMPLES])
@pytest.mark.parametrize("duration_ms", [1, MAX_DURATION_MS])
def test_the_largest_legal_ink_is_judged_soundly(stroke_length, duration_ms):
    steps = np.arange(MAX_SAMPLES)
    x, y = (MAX_MAGNITUDE * np.sin(steps / period) for period in (11, 17))
    t = np.linspace(0, duration_ms, MAX_SAMPLES)
    ink = Ink(t=t.tolist(), x=x.tolist(), y=y.tolist(), stroke=(steps // stroke_length).tolist())
    assert_is_judged_soundly(ink)
