"""Signatures through real Kafka and real workers, against `inkgate replay`."""

import orjson
import pytest

from inkgate_schemas import topics
from tests.rig.processes import inkgate, wait_until
from tests.tills import DOT, signed, visit


def two_workers_against_replay(cluster, *source):
    """Return the verdicts and triplets, having checked that replay gives the same."""
    # On a crowded machine, the usual time-out could cost a worker its share.
    workers = [cluster.worker("--session-timeout-s", 60) for _ in range(2)]
    for worker in workers:
        worker.wait_until_ready()
    wait_until(lambda: sorted(worker.owns for worker in workers) == [1, 2], "fair shares", 180)
    cluster.inkgate("publish", *source)
    cluster.settle()
    assert all(worker.metric("inkgate_verdicts_total") for worker in workers)

    events = inkgate("publish", "--print", *source).stdout
    replayed = inkgate("replay", "-", "--prefix", cluster.prefix, stdin=events).stdout
    watched = cluster.inkgate("watch", "--json", "--no-follow").stdout
    assert outcomes(watched) == outcomes(replayed)
    return cluster.events(topics.QUALITY), cluster.events(topics.ENROL_READY)


def outcomes(lines):
    """Each output by its id. Files carry no date, so what follows from the time is left out."""
    found = {}
    for output in map(orjson.loads, lines.splitlines()):
        event = output["value"]
        event.pop("expires_at", None)
        event.pop("received_at", None)
        for signature in event.get("signatures", ()):
            del signature["captured_at"]
        if "abandoned" not in event.get("reasons", ()):  # These take a time-out to come.
            found[event["event_id"]] = output
    return found


def test_all_genuine_task_2_signatures_get_verdicts_and_enrol_their_signers(data_dir, cluster):
    verdicts, triplets = two_workers_against_replay(cluster, data_dir / "svc2004/Task2.zip")
    assert len(verdicts) == 800
    assert len({ready["user_id"] for ready in triplets}) >= 39


def test_synthetic_signatures_get_verdicts_and_enrol_their_signers(cluster):
    source = ("--tills", 5, "--customers", 40, "--signatures", 800, "--seed", 3)
    verdicts, triplets = two_workers_against_replay(cluster, *source)
    finished = inkgate("publish", "--print", *source).stdout.count('"last":true')
    assert len([v for v in verdicts if v["reasons"] != ["abandoned"]]) == finished > 750
    assert len({ready["user_id"] for ready in triplets}) >= 39


@pytest.mark.parametrize("topic", [topics.PEN_SAMPLES, topics.ENROL_READY])
def test_topics_get_their_settings_and_creating_them_again_is_safe(cluster, topic):
    assert "created" not in cluster.inkgate("topics", "create").stdout
    assert {k: str(v) for k, v in topic.config.items()}.items() <= cluster.config(topic).items()
    other_count = cluster.inkgate("topics", "create", "--partitions", 9, check=False)
    assert "cannot change" in other_count.stderr


def test_watch_words_each_output_as_one_line_of_plain_text_without_ink(cluster):
    cluster.worker()
    cluster.send(visit(range(3)) + signed(0, "two\nlines\x1b[2J", ink=DOT))
    cluster.send_raw(topics.PEN_SAMPLES, b"[]")
    cluster.flush()
    cluster.settle()
    lines = cluster.inkgate("watch", "--no-follow").stdout.splitlines()
    assert sorted(line.split()[0] for line in lines) == [
        *("dead-letter", "enrol-ready"),
        *["quality"] * 4,
        "reacquire",
    ]
    assert all(line.isprintable() and len(line) < 150 for line in lines)


def test_a_worker_takes_the_thresholds_that_calibrate_finds_on_the_broker(cluster, tmp_path):
    shadow = cluster.worker("--shadow")
    cluster.inkgate("publish", "--tills", "2", "--signatures", "60")
    cluster.settle()
    shadow.stop()
    devices = tmp_path / "devices.json"
    report = cluster.inkgate("calibrate", "--budget", "0.5", "--out", devices, "--json").stdout
    busiest = orjson.loads(report)["devices"][0]
    assert busiest["threshold"] > 51

    cluster.worker("--devices", devices)
    cluster.send(signed(0, device_model=busiest["device_model"]))
    cluster.settle()
    (verdict,) = (v for v in cluster.events(topics.QUALITY) if not v["shadow_decision"])
    assert verdict["threshold"] == busiest["threshold"]
