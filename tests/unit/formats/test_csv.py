import pytest

from inkgate_core.formats import parse_signature
from inkgate_core.reading import Reading
from inkgate_schemas.errors import InkgateError
from tests.unit.formats import writers
from tests.unit.formats.writers import INK, columns, csv_text

CLEAN = csv_text(INK)
SECONDS = csv_text(INK, "Time (s);X;Y;Stroke", "{s:.3f};{x}.0;{y}.0;{stroke}")
SAVED = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", "  "),
    "padding": CLEAN.replace(",", " , "),
    "old mac lines": CLEAN.replace("\n", "\r"),
    "title": 'sep=,\n"Till 3, x and y in café units",,\n,,\n' + CLEAN,
    "blank rows": CLEAN.replace("\n", "\r\n,,,,\r\n\r\n"),
    "comments": "# " + CLEAN + "# end\n",
    "quotes and spare columns": csv_text(
        INK, ',"Y ",note,x,TIMESTAMP,Stroke ID,', '7,"{y}","a, b",{x},{t},s{stroke},'
    ),
    "line breaks in cells": csv_text(
        INK, 't,x,y,stroke,"a\nnote"', '{t},{x},{y},{stroke},"1,2\r\n\n# ""3"""'
    ),
    "a quote in a comment": CLEAN.replace("\n", '\n# pad,"5 inch\n', 1),
    "a vendor's names": csv_text(INK, "timeCount,rawX,rawY,sw", "{t},{x},{y},1"),
    "two clocks": csv_text(INK, "timeCount,t,x,y,stroke", "0,{t},{x},{y},{stroke}"),
    "words that are no events": csv_text(INK, "t,x,y,y_axis,action", "{t},{x},{y},up,sign"),
    "no lifts marked": csv_text(INK, "t,x,y", "{t},{x},{y}"),
    "lost samples": CLEAN.replace("\n", "\n0,NaN,NaN,0,1\n0,,,0,1\n0,-inf,N/A,0,1\n", 1),
    "seconds": SECONDS,
    "units row": csv_text(INK, "t,x,y,stroke\n[s],px,px,-", "{s},{x},{y},{stroke}"),
    "unknown units": csv_text(INK, "t,x,y,stroke\n,(dots),(dots),-", "{t},{x},{y},{stroke}"),
    "decimal commas": SECONDS.replace(".", ","),
    "thousands": csv_text(INK, "t,x,y,stroke", '{t},"{x:,.1f}","{y:,}",{stroke}'),
    "clock": csv_text(INK, "time,x,y,stroke", "1970-01-01 00:00:{s:06.3f},{x},{y},{stroke}"),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_table_is_the_same_however_it_was_saved(name):
    t, *rest = columns(parse_signature(SAVED[name].encode()))
    assert (t, *rest) == (pytest.approx(INK.t), *columns(INK)[1:])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_text_is_the_same_in_the_encodings_that_windows_uses(encoding):
    texts = [writers.TIMED[name](INK).decode() for name in ("svc", "signature-pad", "inkml")]
    for text in [SAVED["title"], *texts]:
        assert columns(parse_signature(text.encode(encoding))) == columns(INK)


def test_svc_is_the_same_after_a_spreadsheet():
    count, rows = writers.svc(INK).decode().split("\r\n", 1)
    assert parse_signature(f"{count};;;;;;\n{rows.replace(' ', ';')}\n\n".encode()) == INK


@pytest.mark.parametrize(
    ("heading", "cells", "kept"),
    [
        ("pen", "1 1 0 0 1 1", [0, 1, 4, 5]),
        ("Pen state", "down move up up down move", [0, 1, 4, 5]),
        ("pen_up", "FALSE FALSE TRUE TRUE FALSE FALSE", [0, 1, 4, 5]),
        ("pressure", "9 9 0 0 9 9", [0, 1, 4, 5]),
        ("pressure", "300 300 4 7 300 300", [0, 1, 4, 5]),
        ("pressure", ".6 .6 .01 0 .02 .6 .6", [0, 1, 5, 6]),
        ("pressure", "2 3 0 0 0 0 300 300", [0, 1, 6, 7]),
        ("button", "0 1 0 1", [0, 1, 2, 3]),
        ("sw", "1 1 0 1 1", [0, 1, 3, 4]),
        ("action", "ACTION_DOWN ACTION_UP ACTION_HOVER_MOVE ACTION_DOWN ACTION_MOVE", [0, 1, 3, 4]),
        ("action", "0 2 7 0 1", [0, 1, 3, 4]),
        ("action", "down down up down down", [0, 1, 3, 4]),
        ("state", "down up down move", [0, 1, 2, 3]),
        ("what", "mousemove mousedown mouseup mousemove mousedown mouseup", [1, 2, 4, 5]),
        ("phase", "began moved began ended", [0, 1, 2, 3]),
    ],
)
def test_strokes_follow_the_pen_state_or_the_pressure(heading, cells, kept):
    rows = [f"{10 * i},{i},0,{cell}" for i, cell in enumerate(cells.split())]
    ink = parse_signature("\n".join([f"t,x,y,{heading}", *rows]).encode())
    assert (ink.x, ink.stroke) == (kept, [0, 0, 1, 1])


def test_units_in_the_header_give_the_size():
    assert parse_signature(b"t,x [cm],y [cm]\n0,1.5,2").units_per_mm == 0.1


@pytest.mark.parametrize(
    ("text", "option", "reading"),
    [
        (csv_text(INK, "t,x,y", "{s},{x},{y}"), "--time-unit", Reading(time_unit="s")),
        (csv_text(INK, "t,x,y", "{t}000,{x},{y}"), "--time-unit", Reading(time_unit="us")),
        (csv_text(INK, "t;x;y", "{t};{x:,};{y}"), "--decimal-mark", Reading(decimal_mark="point")),
    ],
    ids=["seconds", "microseconds", "thousands"],
)
def test_what_can_be_read_in_two_ways_is_asked_not_guessed(text, option, reading):
    with pytest.raises(InkgateError, match=option):
        parse_signature(text.encode())
    ink = parse_signature(text.encode(), reading)
    assert (ink.t, ink.x) == (pytest.approx(INK.t), INK.x)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("t,x,y\n0,1,2\n\n10,#REF!,2", "line 4: `x` is not a number"),
        ("t,x,y\n#VALUE!,1,2", "line 2: `t` is not a number"),
        ("t,x,y\n0,1,2\n10,1", "line 3: `y` is missing"),
        ("t,x,y\n0,1,5,2,5", "line 2 has more cells"),
        ('t,x,y,note\n0,1,2,"a\nb"\n10,?,2', "line 4: `x` is not a number"),
        ('t,x,y,note\n0,1,2,"a\n10,1,2,b', "line 2 opens a quote"),
        ("t,x,y,action\n0,1,2,down\n9,1,2,twirl", "line 3: the action"),
        ("t,x,y\n-1e308,1,2\n1e308,1,2", "out of range"),
        ("t,x,y,x\n0,1,2,3", "two columns for `x`"),
        ("t,x_mm,y_px\n0,1,2", "different units"),
        ("t,x,y,pen\n0,1,2,maybe", "line 2: the pen state"),
        ("t,x,y\n" + "1.52373E+12,1,2\n" * 30, "rounded the times"),
        ("signature_id,t,x,y\na,0,1,2\nb,0,1,2", "several signatures"),
        ("0,1,2\n10,2,3", "header that names x and y"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(text, cause):
    with pytest.raises(InkgateError, match=cause):
        parse_signature(text.encode())
