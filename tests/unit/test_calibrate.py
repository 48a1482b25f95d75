import json
from itertools import product

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from inkgate_core.policy import DEFAULT_THRESHOLD
from inkgate_core.synthetic import SyntheticSigner
from inkgate_core.synthetic.faults import sparse
from inkgate_core.synthetic.terminals import without_time
from inkgate_core.training.calibration import Calibration
from inkgate_schemas.capture import pen_events
from inkgate_schemas.errors import InkgateError
from inkgate_schemas.events import Decision, Verdict
from inkgate_schemas.reasons import Note, Reason
from inkgate_streams.cli.main import app
from tests.rig.gateway import running_gateway
from tests.tills import DOT


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def inkgate(*arguments, stdin=None):
    return CliRunner().invoke(app, arguments, stdin, catch_exceptions=False)


def verdict(score=80, reason=None, fidelity=90, **fields):
    usual = dict.fromkeys(("event_id", "user_id", "signature_id", "device_id", "model"), "a")
    return Verdict(
        **usual | fields,
        decision=Decision.REACQUIRE if reason else Decision.ACCEPT,
        score=score,
        bin=None,
        utility=None,
        reasons=[reason] if reason else [],
        components={"fidelity": fidelity},
        admitted=False,
        held=False,
    )


def lines(events):
    return msgspec.json.Encoder().encode_lines(events)


def calibrated(verdicts, budget):
    calibration = Calibration()
    for one in verdicts:
        calibration.add(one)
    return calibration.devices(budget)


@given(st.lists(st.integers(1, 100), min_size=50, max_size=200), st.floats(0.1, 0.5))
def test_the_threshold_is_the_highest_that_keeps_within_the_budget(scores, budget):
    (result,) = calibrated(map(verdict, scores), budget)
    within = [t for t in range(1, 101) if sum(s < t for s in scores) <= budget * len(scores)]
    assert result.threshold == max(within)


def test_faults_use_up_the_budget_and_retries_copies_and_empty_pads_do_not():
    others = [
        verdict(5, Reason.JOLT, attempt=2),
        verdict(1, Reason.LOW_QUALITY, notes=[Note.COPY]),
        verdict(None, Reason.EMPTY),
    ]
    tries = [verdict(None, Reason.GAPS)] * 4 + [*map(verdict, range(5, 101))]
    (result,) = calibrated(tries + 20 * others, 0.1)
    assert (result.first_tries, result.faults, result.threshold) == (100, 0.04, 11)


def test_thresholds_from_shadow_traffic_meet_the_budget_on_that_traffic(folder):
    events = [
        event
        for take in range(12)
        for user in range(16)
        for event in pen_events(
            DOT if (user, take % 4) == (0, 3) else SyntheticSigner(user).sign(take // 4, take),
            user_id=f"user {user}",
            signature_id=str(take),
            device_id=f"till {user % 3}",
            by="signature",
            session_id=str(take),
            device_model="pad" if user < 15 else "rare",
        )
    ]
    (folder / "events.jsonl").write_bytes(lines(events))
    (folder / "devices.json").write_text('{"devices": {"pad": {"max_jolt": 0.5}}}')
    shadow = inkgate("replay", "events.jsonl", "--shadow").stdout
    report = json.loads(inkgate("calibrate", "-", "--budget", "0.3", "--json", stdin=shadow).stdout)
    pad, rare = report["devices"]
    assert (rare["threshold"], pad["first_tries"]) == (None, 180)
    assert report["customers"][0] == {
        "name": "user 0",
        "asked": 3,
        "signatures": 12,
        "reason": "too_simple",
        "faulty": 0,
    }
    assert report["tills"][0]["name"] == "till 0"
    written = json.loads((folder / "devices.json").read_text())["devices"]
    assert written == {"pad": {"max_jolt": 0.5, "threshold": pad["threshold"]}}

    live = inkgate("replay", "events.jsonl", "--devices", "devices.json").stdout.splitlines()
    verdicts = [line["value"] for line in map(json.loads, live) if "quality" in line["topic"]]
    assert {(v["device_model"], v["threshold"]) for v in verdicts} == {
        ("pad", pad["threshold"]),
        ("rare", DEFAULT_THRESHOLD),
    }
    asked = [v["decision"] != "accept" for v in verdicts if v["device_model"] == "pad"]
    assert 0.15 < sum(asked) / len(asked) <= pad["asked_at_threshold"] <= 0.3


def test_a_quiet_broken_pad_comes_first_although_its_faults_are_excused(folder):
    rng = np.random.default_rng(0)
    events = [
        event
        for take in range(8)
        for user in range(13)
        for ink in [DOT if user and (user + take) % 5 == 0 else SyntheticSigner(user).sign(0, take)]
        for event in pen_events(
            ink if user else sparse(ink, rng),
            user_id=f"user {user}",
            signature_id=str(take),
            device_id=f"till {user % 3}" if user else "broken",
            by="signature",
            device_model="pad" if user else "old pad",
        )
    ]
    (folder / "events.jsonl").write_bytes(lines(events))
    verdicts = inkgate("replay", "events.jsonl").stdout
    done = inkgate("calibrate", "-", "--json", stdin=verdicts)
    report = json.loads(done.stdout)
    broken, *others = report["tills"]
    assert (broken["name"], broken["faulty"]) == ("broken", 8)
    assert broken["asked"] < min(till["asked"] for till in others)
    assert report["devices"][0]["device_model"] == "old pad"
    assert "inkgate calibrate CORPUS" in done.stderr


def test_a_shop_with_no_broker_calibrates_through_its_gateway(folder):
    with running_gateway(folder, "--data-dir", folder / "data", "--shadow") as gateway:
        for take in range(10):
            ink = msgspec.to_builtins(SyntheticSigner(take).sign())
            sent = {"signature_id": str(take), "user_id": str(take), "ink": ink}
            assert gateway.call("/v1/signatures", gateway.token("till"), sent).status == 200
        options = ("--gateway", gateway.url, "--token", gateway.token("verifier"))
        done = inkgate("calibrate", *options, "--budget", "0.5", "--json")
    (device,) = json.loads(done.stdout)["devices"]
    written = json.loads((folder / "devices.json").read_text())["devices"]
    assert (device["first_tries"], written) == (10, {"": {"threshold": device["threshold"]}})
    assert "sitting" not in done.stderr


def test_a_corpus_of_terminals_gets_a_threshold_for_each_device_model(folder):
    rows = ["file,user_id,visit,device_model"]
    for user, visit, take in product(range(5), range(2), range(3)):
        ink = without_time(SyntheticSigner(user).sign(visit, take))
        (folder / f"{user}{visit}{take}").write_bytes(msgspec.json.encode(ink))
        rows.append(f"{user}{visit}{take},{user},{visit},{'rare' if user == 3 else 'terminal'}")
    (folder / "list.csv").write_text("\n".join(rows))
    done = inkgate("calibrate", "--manifest", "list.csv", "--budget", "0.5", "--json")
    tries = {one["device_model"]: one["first_tries"] for one in json.loads(done.stdout)["devices"]}
    assert tries == {"terminal": 12, "rare": 3}
    assert [*json.loads((folder / "devices.json").read_text())["devices"]] == ["terminal"]
    assert "needs 10 first tries" in done.stderr


def test_ids_stay_text_in_the_terminal():
    text = lines([verdict(5, Reason.JOLT, user_id="\x1b[2Jx", device_model="a\nb")])
    printed = inkgate("calibrate", "-", stdin=text).stdout
    assert "[2Jx" in printed
    assert "\x1b" not in printed
    assert "a\nb" not in printed


@pytest.mark.parametrize(
    ("text", "cause"),
    [(b"\n", "no verdicts"), (lines([verdict()]) + b'{"x": [1]}', "line 2: not a verdict")],
)
def test_input_that_is_no_verdicts_is_named_and_nothing_is_written(folder, text, cause):
    with pytest.raises(InkgateError, match=cause):
        inkgate("calibrate", "-", stdin=text)
    assert not (folder / "devices.json").exists()


def test_a_mistyped_limit_is_refused_by_name(folder):
    (folder / "devices.json").write_text('{"devices": {"pad": {"treshold": 40}}}')
    with pytest.raises(InkgateError, match="unknown field `treshold`"):
        inkgate("replay", "-", "--devices", "devices.json", stdin=b"")
