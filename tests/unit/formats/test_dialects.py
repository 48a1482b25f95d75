"""Ink as apps and terminals write it in their own ways. It is read right, or refused by name."""

import json
import struct
from itertools import groupby, pairwise

import pytest

from inkgate_core.formats import parse_signature
from inkgate_schemas.errors import InkgateError
from tests.unit.formats.writers import INK

LEFT, TOP = min(INK.x) - 40, min(INK.y) - 70
SCALE = 600 / (max(INK.x) - LEFT)
STROKES = [
    [(round((x - LEFT) * SCALE) + 40, round((y - TOP) * SCALE) + 70) for x, y, _ in stroke]
    for _, stroke in groupby(zip(INK.x, INK.y, INK.stroke, strict=True), lambda point: point[2])
]
RULE = '<line x1="5%" y1="80%" x2="95%" y2="80%" stroke="grey"/>'


def read(data):
    if not isinstance(data, bytes):
        data = (data if isinstance(data, str) else json.dumps(data)).encode()
    ink = parse_signature(data)
    points = zip(ink.x, ink.y, ink.stroke, strict=True)
    return [[point[:2] for point in stroke] for _, stroke in groupby(points, lambda p: p[2])]


def distinct(strokes):
    return [[point for point, _ in groupby(stroke)] for stroke in strokes]


def flat(marker, strokes=STROKES):
    return [point for stroke in strokes for point in [*stroke, marker]]


def packed(layout, points):
    return b"".join(struct.pack(layout, *point) for point in points)


def path_data(points):
    return "M" + "L".join(f"{x},{y}" for x, y in points)


def drawing(paint, strokes=STROKES, beside=""):
    paths = "".join(f'<path {paint} d="{path_data(stroke)}"/>' for stroke in strokes)
    return f"<svg>{beside}{paths}</svg>"


@pytest.mark.parametrize(
    "marker",
    [(-1, 0), (-999, -999), (9999, 9999), (-32768, -32768), (2**31 - 1, 2**31 - 1), (None, None)],
)
def test_an_apps_own_marker_lifts_the_pen(marker):
    assert read([{"x": x, "y": y} for x, y in flat(marker)]) == STROKES


def test_a_corner_that_the_pen_runs_into_twice_is_ink():
    stroke = [(n, n) for n in [*range(5, 30), *range(28, 4, -1), *range(6, 30)]]
    assert read([{"x": x, "y": y} for x, y in stroke]) == [stroke]


def test_a_column_that_may_hold_the_lifts_is_named():
    labelled = [{"x": x, "y": x % 7, "line": x // 10} for x in range(60)]
    with pytest.raises(InkgateError, match="`line` may mark the pen lifts"):
        read(labelled)
    with pytest.raises(InkgateError, match="`drag` may mark the pen lifts"):
        read({"x": [1, 2, 8, 9], "y": [1, 3, 5, 6], "drag": [False, True, False, True]})


def test_segments_that_meet_are_one_stroke():
    segments = [segment for stroke in STROKES for segment in pairwise(stroke)]
    assert distinct(read(segments)) == distinct(STROKES)


def test_a_list_of_svg_paths_keeps_its_short_strokes():
    strokes = [*STROKES, [(3, 4), (5, 9)]]
    assert read({"paths": [path_data(stroke) for stroke in strokes]}) == strokes
    assert read([{"path": path_data(stroke)} for stroke in strokes]) == strokes
    with pytest.raises(InkgateError, match="several places"):
        read({"mine": ["M1,2L3,4"], "yours": ["M5,6L7,8"]})


def test_jsignatures_pair_of_type_and_drawing_is_read_whole_or_joined():
    pair = ["image/svg+xml", drawing('stroke="black" fill="none"')]
    assert read(pair) == read(",".join(pair)) == STROKES


@pytest.mark.parametrize("order", "<>")
def test_a_point_array_may_be_signed_or_padded(order):
    raised = [[(x, y - STROKES[0][0][1] - 5) for x, y in stroke] for stroke in STROKES]
    assert read(packed(f"{order}hh", flat((-1, -1), raised))) == raised
    assert read(packed(f"{order}hh", flat((-1, -1))) + bytes(402)) == STROKES


@pytest.mark.parametrize("order", "<>")
def test_a_point_array_of_another_layout_is_refused(order):
    with pytest.raises(InkgateError, match="32 bits"):
        read(packed(f"{order}ii", flat((-1, -1))))
    with pytest.raises(InkgateError, match="remove any header"):
        read(bytes(2) + packed(f"{order}hh", flat((-1, -1))) + bytes(2))


def test_the_line_to_sign_on_is_no_ink():
    assert read(drawing('stroke="black"', beside=RULE)) == STROKES


@pytest.mark.parametrize("paint", ["", 'fill="black"', 'fill="black" stroke="black"'])
def test_outlines_are_refused_however_they_are_painted(paint):
    outlines = [[*stroke, *((x + 2, y) for x, y in stroke[::-1]), stroke[0]] for stroke in STROKES]
    with pytest.raises(InkgateError, match="filled outlines"):
        read(drawing(paint, outlines, RULE))


@pytest.mark.parametrize("dot", ['<circle cx="{}" cy="{}" r="1"/>', '<rect x="{}" y="{}"/>'])
def test_a_drawing_of_dots_is_refused(dot):
    with pytest.raises(InkgateError, match="only dots"):
        read(f"<svg>{''.join(dot.format(*point) for point in flat((0, 0)))}</svg>")
