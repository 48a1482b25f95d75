"""Synthetic files with the habits of real hands and capture libraries."""

import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from inkgate_core.quality.devices import load_devices
from inkgate_schemas.errors import InkgateError
from inkgate_streams.cli.main import app

CASES = Path(__file__).parents[1] / "cases"


def printed(*arguments):
    result = CliRunner().invoke(app, [*map(str, arguments)], catch_exceptions=False)
    return [json.loads(line) for line in result.stdout.splitlines()]


def verdict(name, *options):
    earlier = ["--earlier", CASES / "earlier"] if name.startswith("later") else []
    (found,) = printed("score", "--json", CASES / f"{name}.json", *earlier, *options)
    return found


@pytest.mark.parametrize(
    ("name", "notes"),
    [
        ("touch-slop", []),
        ("rate-25hz", ["coarse"]),
        ("sigpad-small", []),
        ("three-high-dots", []),
        ("later-control", []),
        ("later-turned-180", ["turned"]),
        ("later-turned-30", ["turned"]),
        ("later-full-stop", []),
        ("later-pause-500ms", []),
        ("later-clock-100ms", ["coarse"]),
        ("later-mouse", []),
        ("time-zero-mid", []),
    ],
)
def test_a_harmless_habit_is_accepted(name, notes):
    found = verdict(name)
    assert (found["decision"], found["notes"]) == ("accept", notes)


def test_signature_pads_repeated_point_changes_nothing():
    echoed, control = verdict("sigpad-v2-last-point"), verdict("sigpad-v2-last-point.control")
    for field in ("decision", "score", "utility", "components"):
        assert echoed[field] == control[field]
    assert control["decision"] == "accept"


def test_one_time_for_each_stroke_is_untimed_unless_there_is_a_rate():
    assert verdict("one-time-per-stroke")["notes"] == ["untimed"]
    assert verdict("one-time-per-stroke", "--sample-rate-hz", 60)["notes"] == []


def test_a_new_flourish_costs_at_most_one_request(tmp_path):
    strokes = json.loads((CASES / "later-control.json").read_text())
    other = json.loads((CASES / "earlier/6.json").read_text())
    underline = json.loads((CASES / "later-underline.json").read_text())[len(strokes) :]
    (tmp_path / "again.json").write_text(json.dumps(other + underline))
    earlier = [*(CASES / f"earlier/{n}.json" for n in range(1, 6)), CASES / "later-underline.json"]
    options = [word for path in earlier for word in ("--earlier", path)]
    (second,) = printed("score", "--json", tmp_path / "again.json", *options)
    assert second["decision"] == "accept"


def test_someone_who_signs_from_across_the_counter_for_good_is_never_asked_again():
    lines = printed("replay", CASES / "turned-180-for-good.jsonl")
    verdicts = [line["value"] for line in lines if line["topic"].endswith("quality")]
    assert [v["decision"] for v in verdicts] == ["accept"] * 12
    assert abs(verdicts[6]["rotation_deg"]) > 170
    triplets = [line["value"]["signatures"] for line in lines if line["topic"].endswith("ready")]
    sides = [{int(one["signature_id"][1:]) >= 6 for one in triplet} for triplet in triplets]
    assert (sides[0], sides[-1], max(map(len, sides))) == ({False}, {True}, 1)


def test_an_error_in_a_device_file_names_the_device():
    with pytest.raises(InkgateError, match=r"device 'pad-b'.*threshold"):
        load_devices(CASES / "devices-no-name-in-error.json")


def test_a_clock_that_restarts_at_each_stroke_costs_no_request(tmp_path):
    strokes = json.loads((CASES / "later-control.json").read_text())
    for points in (stroke["points"] for stroke in strokes):
        for point in reversed(points):
            point["time"] -= points[0]["time"]
    (tmp_path / "ink.json").write_text(json.dumps(strokes))
    (found,) = printed("score", "--json", tmp_path / "ink.json", "--earlier", CASES / "earlier")
    assert (found["decision"], found["notes"]) == ("accept", [])
