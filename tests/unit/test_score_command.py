import json
import subprocess
import sys

import msgspec
import numpy as np
import pytest
from typer.testing import CliRunner

from inkgate_core.synthetic import FAULTS, JUNK, SyntheticSigner
from inkgate_schemas.events import Verdict
from inkgate_streams.cli.main import app
from tests.unit.formats import writers
from tests.unit.formats.writers import INK

RNG = np.random.default_rng(0)


@pytest.fixture
def save(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(name, data):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(data)
        return name

    return write


def score(*arguments):
    return CliRunner().invoke(app, ["score", *arguments], catch_exceptions=False)


def verdicts(*arguments):
    lines = score("--json", *arguments).stdout.splitlines()
    return [msgspec.json.decode(line, type=Verdict) for line in lines]


def test_one_signature_gets_one_score_in_every_format(save):
    names = [save(name, write(INK)) for name, write in writers.TIMED.items()]
    judged = verdicts(*names, "--units-per-mm", "100", "--y-axis", "up")
    assert [verdict.signature_id for verdict in judged] == names
    assert {(v.decision, v.score, v.admitted) for v in judged} == {
        ("accept", judged[0].score, True)
    }


def test_files_do_not_affect_each_other(save):
    dot = save("dot", writers.svc(JUNK["dot"](INK, RNG)))
    assert [(v.decision, v.reasons) for v in verdicts(dot, dot, dot)] == [
        ("reacquire", ["too_simple"])
    ] * 3


def test_earlier_signatures_expose_a_strangers(save):
    for take in range(6):
        save(f"earlier/{take}", writers.svc(SyntheticSigner(3).sign(0, take)))
    own = save("own", writers.svc(SyntheticSigner(3).sign(0, 7)))
    stranger = save("stranger", writers.svc(SyntheticSigner(7).sign()))
    assert [v.decision for v in verdicts(own, stranger)] == ["accept", "accept"]
    judged = verdicts(own, stranger, "--earlier", "earlier")
    assert [v.decision for v in judged] == ["accept", "reacquire"]


def test_a_bad_file_gets_one_line_and_the_others_are_still_scored(save):
    result = score(save("bad.xml", b"<ink><trace>"), "absent", save("[red]", writers.svc(INK)))
    assert result.exit_code == 1
    assert result.stdout.split()[::2] == ["accept", "[red]"]
    first, second = result.stderr.splitlines()
    assert first.startswith("inkgate: bad.xml: malformed XML")
    assert second == "inkgate: absent: No such file or directory"


def test_a_file_without_time_is_scored_with_or_without_a_rate(save):
    name = save("terminal.bin", writers.point_array(INK))
    result = score(name)
    assert result.exit_code == 0
    assert "(untimed)" in result.stdout
    assert "--sample-rate-hz" not in result.stdout
    assert verdicts(name, "--sample-rate-hz", "100")[0].decision == "accept"


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"[]", "empty"),
        (b'[{"points": [{"x": 1, "y": 1, "time": 5}]}]', "too_simple"),
        (writers.signature_pad(FAULTS["second_finger"](INK, RNG)), "stray_touch"),
    ],
    ids=["no strokes", "one dot", "two fingers"],
)
def test_a_poor_signature_is_a_verdict_not_an_error(save, data, reason):
    result = score("--json", save("pad.json", data))
    assert (result.exit_code, json.loads(result.stdout)["reasons"][0]) == (0, reason)


def test_scoring_loads_no_library_that_only_training_or_kafka_needs(save):
    script = (
        "import sys; from inkgate_streams.cli.main import app;"
        "app(['score', sys.argv[1]], standalone_mode=False);"
        "print({'statsmodels', 'pandas', 'matplotlib', 'faust', 'aiokafka'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", script, save("a", writers.svc(INK))]
    assert subprocess.check_output(command, text=True).splitlines()[-1] == "set()"
