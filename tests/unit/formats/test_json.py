import json
import re

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inkgate_core.formats import parse_json_ink, parse_signature
from inkgate_core.reading import Reading
from inkgate_schemas.errors import InkgateError
from tests.programs import REPOSITORY
from tests.unit.formats import writers
from tests.unit.formats.writers import INK, columns

STROKES = writers.strokes(INK)
PAIRS = [[[x, y] for _, x, y, _ in stroke] for stroke in STROKES]
COLUMNS = {"t": INK.t, "x": INK.x, "y": INK.y, "stroke": INK.stroke}


def strokes(t="time", x="x", y="y", clock=lambda ms: ms):
    return [[{t: clock(p[0]), x: p[1], y: p[2]} for p in stroke] for stroke in STROKES]


def flat(extra=lambda stroke, index, last: {}):
    return [
        point | extra(number, index, index == len(stroke) - 1)
        for number, stroke in enumerate(strokes())
        for index, point in enumerate(stroke)
    ]


def events(key, down, move, up):
    return flat(lambda _, index, last: {key: up if last else move if index else down})


def nexo(x="X", y="Y"):
    lift = [(0, 0xFFFF, 0xFFFF)]
    return [{x: f"{p[1]:X}", y: f"{p[2]:x}"} for stroke in STROKES for p in stroke + lift]


def taps(tap, move):
    return [
        {"dx": x, "dy": y, "type": move if 0 < index < len(stroke) - 1 else tap}
        for stroke in PAIRS
        for index, (x, y) in enumerate(stroke)
    ]


def read(value, **told):
    return parse_json_ink(json.dumps(value).encode(), Reading(**told))


TIMED = {
    "t": strokes("t"),
    "timeStamp and clientX": strokes("timeStamp", "clientX", "clientY"),
    "capitals": strokes("Time", "X", "Y"),
    "named seconds": strokes("t_s", clock=lambda ms: ms / 1000),
    "numbers as text": strokes(clock=str),
    "iso times": strokes(clock=lambda ms: f"1970-01-01T00:00:{ms / 1000:06.3f}Z"),
    "time before t": [[point | {"t": 0.5} for point in stroke] for stroke in strokes()],
    "in a string": json.dumps(strokes(), indent=1),
    "in two strings": json.dumps(json.dumps(strokes())),
    "in an object": {"width": 600, "Strokes": strokes()},
    "in a string in an object": {"signature": json.dumps(strokes())},
    "a table in a string": writers.csv_text(INK),
    "columns": COLUMNS,
    "columns in a string": json.dumps(COLUMNS),
    "columns with time": {"time": INK.t, "x": INK.x, "y": INK.y, "stroke": INK.stroke},
    "columns for each stroke": [
        dict(zip("txy", zip(*s, strict=True), strict=False)) for s in STROKES
    ],
    "an array of one event": [COLUMNS | {"signature_id": "s", "seq": 0}],
    "flat": flat(),
    "flat with strokes": flat(lambda stroke, *_: {"strokeId": stroke}),
    "flat with a label": flat(lambda *_: {"direction": "up"}),
    "flat with nulls": [point for stroke in strokes() for point in [*stroke, None]],
    "flat with pointer events": events("type", "pointerdown", "pointermove", "pointerup"),
    "flat with starts only": events("kind", "start", None, None),
    "under any name, beside a box": {
        "a": {"bounds": [{"x": 0, "y": 0}, {"x": 9, "y": 9}], "b": [{"c": strokes()}]},
    },
    "beside what was undone": {"undone": strokes()[:2], "strokes": strokes()},
    "among a form's fields": [
        {"label": "Name", "value": "A"},
        {"label": "Sign", "value": strokes()},
    ],
    "strokes by number": dict(enumerate(strokes())),
    "one wrapped flat list": [{"points": flat(lambda stroke, *_: {"stroke": stroke})}],
    "places of their own": [
        [{"Position": {"X": x, "Y": y}, "Tilt": {"X": 0, "Y": 0}, "t": t} for t, x, y, _ in s]
        for s in STROKES
    ],
    "places as pairs": [
        {"controlPoints": [{"location": [x, y], "size": [3, 3], "t": t} for t, x, y, _ in s]}
        for s in STROKES
    ],
    "triples with a clock": [[[x, y, t] for t, x, y, _ in s] for s in STROKES],
    "strokes that start in seconds": [
        {
            "creationDate": 7e8 + s[0][0] / 1000,
            "transform": [[1, 0], [0, 1]],
            "inputs": {
                "inputs": [{"x": x, "y": y, "elapsedTimeMillis": t - s[0][0]} for t, x, y, _ in s]
            },
        }
        for s in STROKES
    ],
    "pencilkit": [
        {
            "creationDate": f"2027-01-04T10:00:{s[0][0] / 1000:06.3f}Z",
            "points": [
                {"location": [x, y], "timeOffset": (t - s[0][0]) / 1000} for t, x, y, _ in s
            ],
        }
        for s in STROKES
    ],
    "a start beside a running clock": [{"startTime": s[0]["time"], "p": s} for s in strokes()],
    "zero pressure opens each stroke": flat(lambda _, index, __: {"p": str(index and 500)}),
    "flat from android": events("action", 0, 2, 1),
}
UNTIMED = {
    "jsignature": [{"x": [p[1] for p in s], "y": [p[2] for p in s]} for s in STROKES],
    "null times": strokes(clock=lambda _: None),
    "nexo": {"SignaturePoint": nexo()},
    "nexo in its message": {
        "CapturedSignature": {"AreaSize": {"X": "F"}, "SignaturePoint": nexo()}
    },
    "pairs": {"lines": PAIRS},
    "pairs with pressure": [[[*pair, 0.5] for pair in stroke] for stroke in PAIRS],
    "flat pairs with nulls": [pair for stroke in PAIRS for pair in [*stroke, None]],
    "taps": taps("PointType.tap", "PointType.move"),
    "taps by number": taps(0, 1),
    "vector text in an object": {"id": "ab12" * 8, "Signature": writers.pax(INK)},
    "beside its picture": {"png": "iVBORw0KGgo" + "A" * 999, "vector": writers.pax(INK)},
    **{
        f"lifts at {lift}": [{"X": x, "Y": y} for s in PAIRS for x, y in [lift, *s]]
        for lift in [(0, 0), (-1, -1), (-10_000, -10_000), (65535, 65535), (0, 65535)]
    },
    "bare nexo": nexo("x", "y")[:-1],
}


@pytest.mark.parametrize("name", TIMED)
def test_every_shape_gives_the_same_ink_as_a_file_and_as_a_request(name):
    data = json.dumps(TIMED[name]).encode()
    ink = parse_signature(data)
    assert columns(ink) == (pytest.approx(INK.t), INK.x, INK.y, INK.stroke)
    assert parse_json_ink(msgspec.Raw(data)) == ink


@pytest.mark.parametrize("name", UNTIMED)
def test_shapes_without_time_take_a_rate_from_the_user_or_from_a_wrapper(name):
    assert columns(read(UNTIMED[name])) == (None, INK.x, INK.y, INK.stroke)
    wrapped = read({"ink": UNTIMED[name], "sample_rate_hz": 80, "y_axis": "up"})
    assert wrapped == read(UNTIMED[name], sample_rate_hz=80, y_axis="up")
    assert (wrapped.sample_rate_hz, wrapped.y_axis) == (80, "up")


def test_each_shape_in_the_manual_is_read():
    page = (REPOSITORY / "docs/formats.md").read_text("utf-8")
    examples = re.findall(r'\| `([\[{"].*)` \|\n', page)
    assert len(examples) == 9
    assert [parse_signature(example.encode()).y[0] for example in examples] == [2] * 9


def test_ink_that_runs_through_the_origin_is_not_lifted_there():
    ink = read([{"x": n, "y": n} for n in [0, 1, 2, 1, 0, -1, -2, -3]])
    assert (len(ink.x), set(ink.stroke)) == (8, {0})


def test_the_numbers_of_a_bare_point_may_be_named():
    rows = [[[t, 7, x, y] for t, x, y, _ in stroke] for stroke in STROKES]
    assert columns(read(rows, columns="t,-,x,y")) == columns(INK)


@settings(max_examples=60)
@given(
    st.lists(st.sampled_from(["a", "data", "Result", 0]), max_size=8),
    st.sampled_from(
        ["t", "columns", "flat with strokes", "flat with nulls", "columns for each stroke"]
    ),
)
def test_no_nesting_changes_the_ink(keys, name):
    value = TIMED[name]
    for key in keys:
        value = {"ok": True, "tags": [], key: value} if key else [value]
    assert read(value) == read(TIMED[name])


def test_digits_are_hexadecimal_only_in_nexo():
    points = [{"X": "10", "Y": "20"}]
    assert (read({"SignaturePoint": points}).x, read(points).x) == ([16], [10])


@pytest.mark.parametrize("lost", [None, float("nan"), -float("inf")])
@pytest.mark.parametrize("key", ["x", "y", "time"])
@pytest.mark.parametrize("index", [0, 3])
def test_a_point_that_was_nan_is_dropped_and_its_stroke_kept(lost, key, index):
    damaged, without = strokes(), strokes()
    damaged[1][index][key] = lost
    del without[1][index]
    assert read(damaged) == read(without)


@pytest.mark.parametrize("value", [[], [[]], {"strokes": []}, dict.fromkeys(COLUMNS, ())])
def test_no_samples_are_empty_ink(value):
    assert read(value).x == []


@pytest.mark.parametrize(
    "shape", [strokes(clock=lambda ms: ms / 1000), COLUMNS | {"t": [t / 1000 for t in INK.t]}]
)
def test_seconds_are_asked_about_and_read_when_named(shape):
    with pytest.raises(InkgateError, match=r"as in `t_s`, or give `time_unit`$"):
        read(shape)
    with pytest.raises(InkgateError, match="--time-unit"):
        parse_signature(json.dumps(shape).encode())
    assert read(shape, time_unit="s").t == pytest.approx(INK.t)


def test_nanoseconds_since_1970_are_read_when_named():
    ink = read(strokes("time_ns", clock=lambda ms: (1_700_000_000_000 + ms) * 10**6))
    assert [t - ink.t[0] for t in ink.t] == pytest.approx(INK.t, abs=1e-3)


def test_one_time_for_each_of_many_slow_strokes_is_passed_on_with_the_rate():
    ink = read([[{"x": 1, "y": 1, "time": 900 * n}] * 3 for n in range(20)], sample_rate_hz=60)
    assert (ink.t[:4], ink.sample_rate_hz) == ([0, 0, 0, 900], 60)


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ([{"points": [{"x": 1, "y": 1}, {"x": "7351 px", "y": 1}]}], r"\$\[0\].points\[1\]`: `x`"),
        ([{"x": 7351e20, "y": 1}], r"\$\[0\]`: `x` is not a number"),
        ([{"x": True, "y": 1}], "`x` is not a number"),
        ([{"left": 7351, "7351": 1}], r"has no `x` \(not used: `left`\)"),
        ([{"x": 1, "y": 1}, {"x": [7351], "y": [1]}], r"\$\[1\]`: `x` is not a number"),
        ({"a": strokes(), "b": strokes()}, r"several signatures, at `\$.a` and `\$.b`"),
        ([{"strokes": strokes()}] * 2, "several signatures"),
        ({"signatures": [COLUMNS, COLUMNS]}, "several signatures"),
        ({"1001": flat(), "1002": flat()}, "several signatures"),
        ([{"points": flat()}, {"points": "7351"}], r"\$\[1\]` is not a stroke"),
        ([{"x": 7351, "y": n, "flag": "ab"[n % 2]} for n in range(9)], "`flag` may mark"),
        ([{"dx": 7351, "dy": (-1) ** n} for n in range(9)], "steps"),
        ([{"x": n, "y": 1, "points": [[0, 0], [7351, 1]]} for n in (1, 2)], "origins"),
        ([[[1, 7351, 0], [2, 3, 1]]], "`columns`"),
        ({"signature": "7351 is no ink"}, r"\$.signature`: unknown format"),
        ([[[7351, 2, 3]]], r"\$\[0\]\[0\]` is not a point"),
        ({"x": [7351, 2], "y": [1]}, "`y` has 1 values but `x` has 2"),
        (COLUMNS | {"y_axis": "7351"}, r"\$.y_axis"),
        ({"SignaturePoint": [{"X": "7351G", "Y": "1"}]}, r"SignaturePoint\[0\]`: `x`"),
        ([COLUMNS | {"signature_id": "s", "seq": 0}] * 2, "several JSON events$"),
        ([{"x": 1, "y": 1, "signature_id": n} for n in (7351, 2)], "several signatures"),
        ("data:image/png;base64,iVBORw0KGgo7351", "a picture"),
        ({"7351": []}, "no list of strokes"),
        ([{"x": 1, "y": 1}] * 50_001, "limit"),
        ([{f"k{n}": 1 for n in range(201)}], "limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_error_names_the_field_and_quotes_no_ink(value, cause):
    with pytest.raises(InkgateError, match=cause) as refusal:
        read(value)
    assert "7351" not in str(refusal.value)


KEYS = st.sampled_from(
    [
        "x",
        "y",
        "t",
        "time",
        "stroke",
        "pressure",
        "pen",
        "button",
        "action",
        "type",
        "points",
        "SignaturePoint",
        "y_axis",
        "seq",
    ]
)
LEAVES = st.sampled_from([None, True, 0, 2, -1.5, 1e300, 10**30, "", "FFFF", "up", "move", "1:2"])
POINTS = st.lists(
    st.builds(lambda more: {"x": 1, "y": 2} | more, st.dictionaries(KEYS, LEAVES, max_size=3))
)
VALUES = st.recursive(
    LEAVES | POINTS, lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner), max_leaves=8
)


@settings(max_examples=200)
@given(VALUES)
def test_any_json_gives_valid_ink_or_one_line(value):
    try:
        ink = read(value)
    except InkgateError as error:
        outcome = str(error).isprintable() and len(str(error)) < 250
    else:
        outcome = msgspec.json.decode(msgspec.json.encode(ink), type=type(ink)) == ink
    assert outcome
