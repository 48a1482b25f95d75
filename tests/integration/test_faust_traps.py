"""Ways in which stock Faust loses, repeats or leaks events. Each test fails without its fix."""

import signal
from pathlib import Path

import pytest
from confluent_kafka.admin import NewPartitions

from inkgate_core.synthetic import SyntheticSigner
from inkgate_schemas import limits, topics
from inkgate_schemas.codec import encode
from inkgate_streams.settings import Lifetimes
from inkgate_streams.stages.wiring import STAGES
from tests.faults import saboteur
from tests.faults.oracle import check_against_embedded
from tests.rig.processes import wait_until
from tests.tills import signed, visit

QUICK = ("--session-timeout-s", 2)
QUALITY_AGENT = STAGES[2]


@pytest.fixture
def sabotaged(cluster):
    """Start a worker that will fail at the place given, as soon as it gets there."""

    def start(order, *arguments):
        path = cluster.folder / "sabotage"
        path.write_text(order)
        worker = cluster.worker(*QUICK, *arguments, command=saboteur.COMMAND, SABOTAGE=str(path))
        return worker, lambda: wait_until(lambda: not path.exists(), order)

    return start


def test_an_agent_that_fails_commits_nothing_and_ends_the_worker(cluster, sabotaged):
    worker, _ = sabotaged("quality disk")
    cluster.send(visit(range(4)))
    assert worker.process.wait(180) == 1
    assert "The disk is gone" in worker.log
    assert cluster.events(topics.QUALITY) == []
    assert cluster.lag(QUALITY_AGENT) > 0
    worker.start()
    cluster.settle()
    assert check_against_embedded(cluster)["quality"] == 4


def test_a_crash_before_the_changelog_repeats_the_same_outputs(cluster, sabotaged):
    worker, _ = sabotaged("quality send_outputs")
    cluster.send(visit(range(4)))
    assert worker.process.wait(180) == -signal.SIGKILL
    assert cluster.lag(QUALITY_AGENT) > 0
    worker.start()
    cluster.settle()
    counts = check_against_embedded(cluster)
    assert counts["quality"] == 4
    assert counts["quality repeated"] > 0


def test_a_rejected_send_holds_the_offset_back_and_fails_the_health_check(cluster):
    worker = cluster.worker("--stuck-after-s", 2).wait_until_ready()
    cluster.configure(topics.QUALITY, max_message_bytes=100)
    wait_until(lambda: cluster.config(topics.QUALITY)["max.message.bytes"] == "100", "the change")
    cluster.send(visit(range(3)))
    worker.wait_for(lambda: worker.get("/healthz") == (503, "quality is stuck\n"), "the alarm")
    assert worker.get("/readyz")[0] == 503
    assert cluster.lag(QUALITY_AGENT) == 3
    cluster.configure(topics.QUALITY)
    cluster.settle()
    assert check_against_embedded(cluster) == {"quality": 3, "enrol-ready": 1}
    worker.wait_until_ready()


def test_a_former_owner_that_wakes_cannot_overwrite_newer_state(cluster, sabotaged):
    former, struck = sabotaged("quality freeze after send_outputs")
    cluster.send(visit(range(3)))
    struck()
    cluster.worker(*QUICK)
    cluster.send(visit(range(3, 12)))
    cluster.settle()
    former.process.send_signal(signal.SIGCONT)
    former.wait_for(lambda: former.metric("inkgate_fenced_total", agent="quality"), "the fence")
    former.wait_until_ready()
    assert check_against_embedded(cluster)["quality"] == 12


def test_a_worker_that_falls_behind_times_out_only_what_really_was_unfinished(cluster):
    lifetimes = Lifetimes(signature_timeout_s=4)
    worker = cluster.worker("--signature-timeout-s", 4).wait_until_ready()
    *begun, last = signed(0, by="sample")
    cluster.send(begun)
    worker.wait_for(lambda: worker.metric("inkgate_records_total") == len(begun), "the events")
    worker.process.send_signal(signal.SIGSTOP)
    cluster.send([last, *signed(1, by="sample")[:5]])
    sent_ms = cluster.records(topics.PEN_SAMPLES)[-1].timestamp

    def brokers_time_ms():
        cluster.send(signed(0, "clock", by="signature"))
        return max(record.timestamp for record in cluster.records(topics.PEN_SAMPLES))

    wait_until(lambda: brokers_time_ms() > sent_ms + 4500, "the time-out to pass")
    worker.process.send_signal(signal.SIGCONT)
    verdicts = cluster.wait_for(topics.QUALITY, 3)
    mine = [v["reasons"] for v in verdicts if v["user_id"] == "user-1"]
    assert mine == [[], ["unfinished"]]
    cluster.settle()
    check_against_embedded(cluster, lifetimes)


def test_broken_and_misplaced_records_from_an_outside_client_split_no_state(cluster):
    cluster.worker()
    cluster.producer = cluster.new_producer(**{"compression.type": "zstd"})
    users = [f"user-{n}" for n in range(12)]
    for take in range(3):
        for n, user in enumerate(users):
            for event in signed(take, user, signer=n):
                # librdkafka's own partitioner, then no key, then another's key.
                cluster.send_raw(topics.PEN_SAMPLES, encode(event), [user, None, "till"][take])
    for broken in (None, b"", b"\xff", b"[" * 100_000):
        cluster.send_raw(topics.PEN_SAMPLES, broken, "user-1", timestamp=2**50)
        cluster.send_raw(topics.COMMANDS, broken, "user-1", timestamp=1)
    cluster.flush()
    cluster.settle()
    assert cluster.records(topics.REROUTED)
    assert len(cluster.events(topics.DEAD_LETTER)) == 8
    assert len(cluster.records(topics.QUALITY)) == 36
    assert sorted(ready["user_id"] for ready in cluster.events(topics.ENROL_READY)) == sorted(users)


def test_a_triplet_of_the_longest_signatures_passes_through_every_topic(cluster):
    cluster.worker()
    signer = SyntheticSigner(1, length=30, sample_rate_hz=600)
    for take in range(3):
        ink = signer.sign(1, take)
        assert 20_000 < len(ink.x) <= limits.MAX_SAMPLES
        ink.t, ink.x, ink.y = ([v + 1 / 3 for v in column] for column in (ink.t, ink.x, ink.y))
        cluster.send(signed(take, ink=ink, by="signature"))
    cluster.settle()
    (ready,) = cluster.records(topics.ENROL_READY)
    assert len(ready.value) > 3 * 2**20


def test_a_worker_listens_only_for_metrics_and_only_on_loopback(cluster):
    worker = cluster.worker().wait_until_ready()
    process = Path("/proc", str(worker.process.pid))
    if not process.exists():
        pytest.skip("There is no /proc to list sockets from")
    own = {str(link.readlink()) for link in (process / "fd").iterdir() if link.exists()}
    tables = [path.read_text() for path in (process / "net").glob("tcp*")]
    sockets = [line.split() for table in tables for line in table.splitlines()[1:]]
    listening = [s[1] for s in sockets if s[3] == "0A" and f"socket:[{s[9]}]" in own]
    assert listening == [f"0100007F:{int(worker.metrics_address.split(':')[1]):04X}"]
    assert worker.get("/table/quality/")[0] == 404


def test_a_second_worker_cannot_use_the_same_data_folder(cluster):
    first = cluster.worker().wait_until_ready()
    second = cluster.inkgate("run", "--data-dir", first.data_dir, "--metrics-port", 0, check=False)
    assert (second.returncode, "its own --data-dir" in second.stderr) == (1, True)


def test_a_topic_that_takes_its_time_from_tills_is_refused(cluster):
    cluster.configure(topics.PEN_SAMPLES, message_timestamp_type="CreateTime")
    worker = cluster.worker()
    assert worker.process.wait(120) == 1
    cause = "pen-samples has message.timestamp.type=CreateTime, and needs LogAppendTime"
    assert cause in worker.log
    assert cause in cluster.inkgate("topics", "create", check=False).stderr


def grow(cluster, *grown):
    growth = [NewPartitions(cluster.name(topic), cluster.partitions + 1) for topic in grown]
    for done in cluster.admin.create_partitions(growth).values():
        done.result()


def test_topics_whose_partition_counts_disagree_or_have_changed_are_refused(cluster):
    worker = cluster.worker().wait_until_ready()
    grow(cluster, topics.PEN_SAMPLES)
    assert worker.process.wait(120) == 1
    assert "pen-samples has changed from 3 to 4" in worker.log

    worker.start()
    assert worker.process.wait(120) == 1
    assert f"disagree: {cluster.prefix}.pen-samples has 4 partitions" in worker.log

    grow(cluster, *(topic for topic in topics.TOPICS if topic is not topics.PEN_SAMPLES))
    worker.start()
    assert worker.process.wait(120) == 1
    assert "changelog has changed from 3 to 4" in worker.log
    assert "Traceback" not in worker.log
