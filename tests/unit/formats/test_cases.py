"""The files in tests/unit/cases that stand for a way of saving ink, through `inkgate score`."""

import json
import re

import numpy as np
import pytest
from typer.testing import CliRunner

from inkgate_core.formats import parse_json_ink, read_signature
from inkgate_core.reading import Reading
from inkgate_streams.cli.main import app
from tests.programs import REPOSITORY
from tests.unit.formats.writers import columns

CASES = REPOSITORY / "tests/unit/cases"
# Most of the files hold this one signature, of seven strokes.
STROKES = [group["points"] for group in json.loads((CASES / "time-key-t.json").read_text())]
T, X, Y = ([point[key] for stroke in STROKES for point in stroke] for key in "txy")
STROKE = [number for number, stroke in enumerate(STROKES) for _ in stroke]


def score(path, *options):
    return CliRunner().invoke(app, ["score", str(path), *options], catch_exceptions=False)


@pytest.mark.parametrize("name", ["lifts-action-column.csv", "csv-quoted-line-break.csv"])
def test_a_table_is_read_as_its_control(name):
    assert read_signature(CASES / name) == read_signature(CASES / "lifts.control.csv")


@pytest.mark.parametrize(
    "name", ["hover-pressure.csv", "time-key-t.json", "json-in-a-string.json", "flat-points.json"]
)
def test_a_timed_file_gives_the_seven_strokes_and_is_accepted(name):
    assert columns(read_signature(CASES / name)) == (T, X, Y, STROKE)
    assert score(CASES / name).stdout.startswith("accept")


def test_wacom_columns_give_times_and_strokes_across_the_counters_wrap():
    ink = read_signature(CASES / "wacom-stu-columns.csv")
    assert ([(t - ink.t[0]) % 2**16 for t in ink.t], ink.stroke) == (T, STROKE)
    assert score(CASES / "wacom-stu-columns.csv").stdout.startswith("accept")


@pytest.mark.parametrize("name", ["nexo-points.json", "jsignature-native.json"])
def test_an_untimed_file_is_accepted_by_its_form(name):
    ink = read_signature(CASES / name)
    assert (ink.x, ink.stroke) == (pytest.approx(X, abs=1), STROKE)
    assert re.match(r"accept .*\(untimed\)", score(CASES / name).stdout)
    assert score(CASES / name, "--sample-rate-hz", "60").stdout.startswith("accept")


TERMINALS = CASES / "terminals"
TOLD = {
    "windows-ink.json": Reading(time_unit="us"),
    "deepsign-4col.txt": Reading(columns="x y t pressure"),
    "deepsign-6col.txt": Reading(columns="x,y,t,-,-,pressure"),
}


@pytest.mark.parametrize("name", sorted(path.name for path in TERMINALS.iterdir()))
def test_what_terminals_send_is_read_as_its_control_by_file_and_in_a_request(name):
    control = read_signature(TERMINALS / "control.json")
    ink = read_signature(TERMINALS / name, TOLD.get(name))
    assert ink.stroke == control.stroke
    assert np.corrcoef(ink.x, control.x)[0, 1] > 0.999
    assert np.corrcoef(ink.y, control.y)[0, 1] * (1 if ink.y_axis == "down" else -1) > 0.999
    assert ink.t is None or np.diff(ink.t) == pytest.approx(np.diff(control.t))
    text = json.dumps((TERMINALS / name).read_text()).encode()
    assert parse_json_ink(text, TOLD.get(name)) == ink


@pytest.mark.parametrize("name", TOLD)
def test_a_file_that_needs_an_option_names_it(name):
    assert ("--time-unit" if TOLD[name].time_unit else "--columns") in score(
        TERMINALS / name
    ).stderr


def test_the_null_point_is_dropped():
    ink = read_signature(CASES / "one-null-point.json")
    assert (ink.t, len(set(ink.stroke))) == ([t for t in T if t != 356], 7)


@pytest.mark.parametrize(
    ("name", "cause"),
    [("time-in-seconds.json", "--time-unit"), ("topaz-style.sig", "unknown format")],
)
def test_a_file_that_cannot_be_read_gets_its_cause(name, cause):
    result = score(CASES / name)
    assert (result.exit_code, result.stdout) == (1, "")
    assert cause in result.stderr


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("tick,x,y,stroke\n0,1,2,0", "no column gives times, and these went unused: `tick`\n"),
        ('[[{"x": 1, "y": 2, "when": 0}]]', "gives times, and these went unused: `when`\n"),
        ("t,x,y,flag\n0,1,2,0", "no column gives pen lifts, and these went unused: `flag`\n"),
        ("t,x,y,stroke,note\n0,1,2,0,a", None),
    ],
)
def test_unused_columns_are_named_when_times_or_lifts_are_lacking(tmp_path, text, warning):
    (tmp_path / "capture").write_text(text)
    result = score(tmp_path / "capture")
    assert result.exit_code == 0
    assert result.stderr.endswith(warning) if warning else result.stderr == ""
