"""The commands that need no broker, run as a user runs them."""

import re
import subprocess
import sys

import orjson
import pytest

from inkgate_core.formats import to_iso_record
from inkgate_core.synthetic import SyntheticSigner
from inkgate_schemas import limits
from inkgate_schemas.codec import encode
from inkgate_schemas.events import Command
from tests.rig.processes import inkgate
from tests.tills import DOT, signed, visit


def lines(events):
    return "".join(encode(event).decode() + "\n" for event in events)


def replayed(text, *options, **variables):
    done = inkgate("replay", "-", *options, stdin=text, **variables)
    return [orjson.loads(line) for line in done.stdout.splitlines()]


def test_the_demo_accepts_and_enrols_signers_and_stops_junk():
    summary = inkgate("demo").stdout
    table = {
        kind.strip(): tuple(map(int, counts))
        for kind, *counts in re.findall(r"│([a-z ]+)│ +(\d+) │ +(\d+) │ +(\d+) │", summary)
    }
    assert table["genuine"][1] > 0.9 * table["genuine"][0]
    assert table["dot"][1:] == table["line"][1:] == (0, 0)
    assert table["shifted copy"][2] == 0
    assert "40 of 40 customers enrolled" in summary


def test_replay_prints_outputs_alone_and_times_out_what_is_unfinished():
    text = lines(visit(range(3))) + "not JSON\n" + lines([Command("user-1", "erase")])
    text += lines(signed(0, "user-2", by="sample")[:5])
    outputs = [(o["topic"], o["key"], o["value"]) for o in replayed(text, "--prefix", "shop")]
    assert sorted((topic, key or "") for topic, key, _ in outputs) == [
        ("shop.dead-letter", ""),
        *[("shop.enrol-ready", "user-1")] * 2,
        *[("shop.quality", "user-1")] * 3,
        ("shop.quality", "user-2"),
        ("shop.reacquire", "till-1"),
        ("shop.results", "user-1"),
    ]
    assert ("shop.enrol-ready", "user-1", None) in outputs
    (letter,) = (value for topic, _, value in outputs if topic == "shop.dead-letter")
    assert text.splitlines()[letter["source"]["offset"] - 1] == "not JSON"


def test_replay_reads_a_file_as_windows_saves_it(tmp_path):
    text = lines(visit(range(3)))
    path = tmp_path / "events.jsonl"
    path.write_text("\n" + text.replace("\n", "\n\n").rstrip(), "utf-8-sig", newline="\r\n")
    printed = inkgate("replay", path).stdout.splitlines()
    assert [orjson.loads(line) for line in printed] == replayed(text)


def test_replay_refuses_an_endless_line_and_goes_on():
    outputs = replayed("x" * 3 * limits.MAX_EVENT_BYTES + "\n" + lines(signed(0)))
    assert [output["topic"] for output in outputs] == ["inkgate.dead-letter", "inkgate.quality"]


def test_a_setting_can_be_a_variable_and_shadow_mode_asks_nobody_again():
    (output,) = replayed(lines(signed(0, ink=DOT)), INKGATE_SHADOW="true")
    verdict = output["value"]
    assert (verdict["decision"], verdict["shadow_decision"]) == ("accept", "reacquire")


def test_publish_prints_the_good_files_and_names_the_bad_one(tmp_path):
    for take in range(3):
        (tmp_path / f"{take}.sign").write_bytes(to_iso_record(SyntheticSigner(1).sign(1, take)))
    (tmp_path / "broken.json").write_text("[{")
    done = inkgate("publish", "--print", "--user", "u", *sorted(tmp_path.iterdir()), check=False)
    assert (done.returncode, "broken.json" in done.stderr) == (1, True)
    topics = [output["topic"] for output in replayed(done.stdout)]
    assert topics == ["inkgate.quality"] * 3 + ["inkgate.enrol-ready"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["replay", "absent.jsonl"], "absent.jsonl"),
        (["replay", "-", "--threshold", "0"], "--threshold"),
        (["publish"], "--tills"),
        (["run", "--sasl-mechanism", "OAUTHBEARER"], "--sasl-token-file"),
        (["erase", "u", "--sasl-username", "gate"], "--sasl-password"),
        (["erase", "u", "--tls-ca", "absent.pem"], "absent.pem"),
        (["erase", "u", "--broker", "127.0.0.1:port"], "--broker"),
    ],
)
def test_a_mistake_gets_one_line_that_names_it(arguments, cause):
    done = inkgate(*arguments, stdin="", check=False)
    assert done.returncode == 1
    (line,) = done.stderr.splitlines()
    assert cause in line


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [
        ("inkgate_streams.clients", {"faust", "numba", "numpy"}),
        ("inkgate_streams.cli.main", {"faust", "numba", "numpy", "aiokafka"}),
        ("inkgate_streams.embedded", {"faust", "aiokafka", "statsmodels", "matplotlib"}),
    ],
)
def test_light_modules_load_no_heavy_library(module, unwanted):
    code = f"import sys, {module}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert module in loaded
    assert not unwanted.intersection(loaded)
