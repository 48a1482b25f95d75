from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inkgate_core.formats import parse_signature
from inkgate_core.reading import Reading
from inkgate_schemas.errors import InkgateError
from tests.unit.formats.writers import columns, inkml_document

XYT = '<channel name="X"/><channel name="Y"/><channel name="T"/>'
VIEW = '<traceView traceDataRef="{}"/>'
STORED = """<definitions><traceGroup xml:id="g"><trace xml:id="a">1 0, '1 0, 1 0, 1 0</trace>
    <trace xml:id="b">5 0, 6 0, 7 0</trace></traceGroup><trace xml:id="spare">9 9</trace>
    <traceView xml:id="v" traceDataRef="#a" from="2"/></definitions>"""


def read(body, channels="XY", **settings):
    return parse_signature(inkml_document(body, channels), Reading(**settings))


def test_differences_stay_in_force_for_their_channel():
    ink = parse_signature(inkml_document("""<trace>10 20,'2'-3,"1"0,1-1,*!7,!#1F 8</trace>"""))
    assert ink.x == [10, 12, 15, 19, 24, 31]
    assert ink.y == [20, 17, 14, 10, 7, 8]


def test_axes_and_time_are_brought_to_one_unit():
    context = """<definitions><context xml:id="c"><inkSource><traceFormat>
        <channel name="X"/><channel name="Y" orientation="-ve"/><channel name="T" units="s"/>
        <intermittentChannels><channel name="B1"/></intermittentChannels></traceFormat>
        <channelProperty channel="X" name="resolution" value="1000" units="1/cm"/>
        <channelProperty channel="Y" name="resolution" value="50" units="1/mm"/>
        </inkSource></context></definitions>"""
    body = """<traceGroup contextRef="#c"><traceGroup><trace>1 1 0, 2 2 0.5 T</trace></traceGroup>
        <trace type="penUp">9 9 0.6</trace><trace timeOffset="900">3 3 0</trace>
        <trace continuation="end" timeOffset="910">4 4 0</trace></traceGroup>"""
    ink = parse_signature(inkml_document(context + body))
    assert columns(ink) == ([0, 500, 900, 910], [1, 2, 3, 4], [2, 4, 6, 8], [0, 0, 1, 1])
    assert (ink.units_per_mm, ink.y_axis) == (100, "up")


def test_without_a_time_channel_keeps_its_pauses_given_a_rate():
    data = inkml_document('<trace>1 1, 2 2</trace><trace timeOffset="300">3 3, 4 4</trace>')
    assert parse_signature(data).t is None
    assert parse_signature(data, Reading(sample_rate_hz=100)).t == [0, 10, 300, 310]


@given(st.lists(st.integers(-999, 999), min_size=3, max_size=20))
def test_second_differences_run_together_give_the_values(xs):
    steps = [b - a for a, b in pairwise(xs)]
    changes = [f"{b - a:+}{b - a:+}" for a, b in pairwise(steps)]
    changes[0] = f'"{steps[1] - steps[0]}"{steps[1] - steps[0]}'
    ink = read(f"<trace>{xs[0]} {xs[0]},'{steps[0]}'{steps[0]},{','.join(changes)}</trace>")
    assert ink.x == ink.y == xs


@pytest.mark.parametrize(
    ("views", "x", "stroke"),
    [
        ('<traceView traceDataRef="#g"/>', [1, 2, 3, 4, 5, 6, 7], [0, 0, 0, 0, 1, 1, 1]),
        ('<traceGroup><traceView traceDataRef="b"/></traceGroup>', [5, 6, 7], [0, 0, 0]),
        ('<traceView><traceView traceDataRef="#b"/></traceView>', [5, 6, 7], [0, 0, 0]),
        ('<traceView traceDataRef="#a" from="2" to="3"/>', [2, 3], [0, 0]),
        ('<traceView traceDataRef="#g" from="1:4" to="2:2"/>', [4, 5, 6], [0, 1, 1]),
        ('<traceView traceDataRef="#v" from="2"/>', [3, 4], [0, 0]),
        ('<traceView traceDataRef="#b"/>' * 2, [5, 6, 7], [0, 0, 0]),
        (
            '<traceView traceDataRef="#b" to="1"/><traceView traceDataRef="#b" from="2"/>',
            [5, 6, 7],
            [0, 0, 0],
        ),
        ('<trace>8 0</trace><traceView traceDataRef="#b" to="1"/>', [8, 5], [0, 1]),
    ],
)
def test_a_view_draws_the_points_that_it_selects_once(views, x, stroke):
    ink = read(STORED + views)
    assert (ink.x, ink.stroke) == (x, stroke)


@pytest.mark.parametrize("stored", ["", STORED])
def test_a_view_that_labels_a_drawn_trace_adds_no_ink(stored):
    body = '<trace id="0">1 1, 2 2</trace><traceGroup><traceView traceDataRef="0"/></traceGroup>'
    assert read(stored + body).x == [1, 2]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ('<traceView traceDataRef="#nothing"/>', "does not define"),
        ('<traceView xml:id="me" traceDataRef="#me"/>', "circular"),
        ('<traceView traceDataRef="#a" to="5"/>', "lies outside"),
        ('<traceView traceDataRef="#a" from="0"/>', "not a position"),
        ('<context><timestamp xml:id="t" timestampRef="#t"/></context>', "circular"),
        (
            "".join(
                f'<traceGroup xml:id="n{n}">{VIEW.format(ref) * 9}</traceGroup>'
                for n, ref in enumerate(["a", *(f"n{n}" for n in range(20))])
            ),
            "nested too deeply",
        ),
    ],
    ids=["lost", "circular view", "too far", "zero", "circular time", "views of views"],
)
def test_a_bad_reference_is_refused_with_its_cause(body, cause):
    with pytest.raises(InkgateError, match=cause):
        read(STORED + body)


@pytest.mark.parametrize(
    "later",
    [
        'time="1700000000300"',
        'timeString="2023-11-14T22:13:20.300Z"',
        'timestampRef="#t0" timeOffset="300"',
    ],
)
@pytest.mark.parametrize(
    "second",
    [
        '<trace contextRef="#c1">3 3 0, 4 4 10</trace>',
        '<context timestampRef="#t1"/><trace>3 3 0, 4 4 10</trace>',
        '<trace timestampRef="#t1">3 3 0, 4 4 10</trace>',
        '<trace timeOffset="300">3 3 0, 4 4 10</trace>',
        '<trace contextRef="#c1">3 3 300, 4 4 310</trace>',
        "<traceFormat>"
        + XYT.replace('"T"', '"T" respectTo="#t1"')
        + "</traceFormat><trace>3 3 0, 4 4 10</trace>",
    ],
)
def test_timestamps_put_traces_on_one_clock(later, second):
    own_format = XYT.replace('"T"', '"T" respectTo="#t0"') if "respectTo" in second else XYT
    body = f"""<definitions><timestamp xml:id="t0" time="1700000000000"/>
        <timestamp xml:id="t1" {later}/><context xml:id="c1" timestampRef="#t1"/></definitions>
        <context timestampRef="#t0"><traceFormat>{own_format}</traceFormat></context>
        <trace>1 1 0, 2 2 10</trace>{second}"""
    assert read(body).t == [0, 10, 300, 310]


def test_strokes_are_put_in_the_order_of_writing():
    body = """<traceGroup><trace>1 1 0, 2 2 10</trace><trace>5 5 400</trace></traceGroup>
        <traceGroup><trace>3 3 200, 4 4 210</trace></traceGroup>"""
    assert columns(read(body, "XYT"))[:2] == ([0, 10, 200, 210, 400], [1, 2, 3, 4, 5])


def test_a_counter_that_wraps_keeps_the_order_of_the_file():
    assert read("<trace>1 1 65500</trace><trace>2 2 90</trace>", "XYT").x == [1, 2]


def test_traces_whose_clocks_all_start_afresh_follow_each_other():
    assert read("<trace>1 1 0, 2 2 10</trace>" * 2, "XYT").t == [0, 10, 20, 30]


def test_times_without_a_unit_that_look_like_seconds_are_asked_about():
    body = f"<trace>{', '.join(f'{i} {i} {i / 100}' for i in range(20))}</trace>"
    with pytest.raises(InkgateError, match="--time-unit"):
        read(body, "XYT")
    assert read(body, "XYT", time_unit="s").t == pytest.approx(range(0, 200, 10))


def test_an_intermittent_channel_keeps_its_value_until_it_gives_another():
    ink = read(f"""<traceFormat>{XYT}<intermittentChannels><channel name="F"/>
        <channel name="S" type="boolean" default="T"/></intermittentChannels></traceFormat>
        <trace>1 1 0, 2 2 10 7, 3 3 20, 4 4 30 ? F, 5 5 40, 6 6 50 9 T, 7 7 60 *</trace>""")
    assert (ink.x, ink.stroke) == ([1, 2, 3, 6, 7], [0, 0, 0, 1, 1])
    assert ink.pressure == [7, 7, 7, 9, 9]


def test_pressure_tells_contact_in_a_trace_that_may_hover():
    ink = read('<trace type="indeterminate">1 1 5, 2 2 0, 3 3 5</trace>', "XYF")
    assert (ink.x, ink.stroke) == ([1, 3], [0, 1])


def test_reversed_axes_give_no_mirror_image():
    ink = read("""<trace>1 1, 2 3</trace><traceFormat><channel name="X" orientation="-ve"/>
        <channel name="Y" orientation="-ve"/></traceFormat><trace>-4 -5</trace>""")
    assert (ink.x, ink.y, ink.y_axis) == ([1, 2, 4], [1, 3, 5], "down")


@pytest.mark.parametrize(("units", "units_per_mm"), [("1/mm", 20), ("1/dev", None)])
def test_the_resolutions_of_a_sole_source_hold_though_nothing_refers_to_it(units, units_per_mm):
    ink = parse_signature(
        f"""<ink><definitions><canvas><traceFormat><channel name="Y"/></traceFormat></canvas>
        <inkSource><traceFormat>{XYT}</traceFormat><channelProperties>
        <channelProperty channel="X" name="resolution" value="20" units="{units}"/>
        <channelProperty channel="Y" name="resolution" value="10" units="{units}"/>
        </channelProperties></inkSource></definitions><trace>1 1 0, 2 2 9</trace></ink>""".encode()
    )
    assert (ink.y, ink.t, ink.units_per_mm) == ([2, 4], [0, 9], units_per_mm)
