"""What a worker checks and opens when it starts."""

import resource
from pathlib import Path

import pytest
from confluent_kafka.admin import NewPartitions

from inkgate_schemas import topics
from tests.rig.processes import INKGATE
from tests.tills import signed


def test_a_worker_listens_on_loopback_alone_and_keeps_its_folder_to_itself(cluster):
    limited = ("bash", "-c", 'ulimit -Sn 512 && exec "$@"', "-", *INKGATE)
    worker = cluster.worker(command=limited).wait_until_ready()
    second = cluster.inkgate("run", "--data-dir", worker.data_dir, "--metrics-port", 0, check=False)
    assert (second.returncode, "its own --data-dir" in second.stderr) == (1, True)
    assert (worker.data_dir / cluster.prefix).stat().st_mode & 0o077 == 0

    process = Path("/proc", str(worker.process.pid))
    if not process.exists():
        pytest.skip("There is no /proc to list sockets from")
    own = {str(link.readlink()) for link in (process / "fd").iterdir() if link.exists()}
    tables = [path.read_text() for path in (process / "net").glob("tcp*")]
    sockets = [line.split() for table in tables for line in table.splitlines()[1:]]
    listening = [s[1] for s in sockets if s[3] == "0A" and f"socket:[{s[9]}]" in own]
    assert listening == [f"0100007F:{int(worker.metrics_address.split(':')[1]):04X}"]
    assert worker.get("/table/state/")[0] == 404
    soft, hard = resource.prlimit(worker.process.pid, resource.RLIMIT_NOFILE)
    assert soft == hard > 512


def test_a_worker_runs_on_its_default_folder_which_is_relative(cluster, tmp_path):
    # The rig names a folder, so the shell leaves out what follows the prefix.
    script = 'cd "$0" && exec "${@:1:6}" --metrics-port 0'
    cluster.worker(command=("bash", "-c", script, tmp_path, *INKGATE)).wait_until_ready()
    cluster.send(signed(0))
    assert cluster.wait_for(topics.QUALITY, 1)[0]["admitted"]
    assert (tmp_path / "inkgate-data" / cluster.prefix / "0").is_dir()


def test_a_topic_that_takes_its_time_from_tills_is_refused(cluster):
    cluster.configure(topics.PEN_SAMPLES, message_timestamp_type="CreateTime")
    worker = cluster.worker()
    cause = "pen-samples has message.timestamp.type=CreateTime, and needs LogAppendTime"
    assert cause in cluster.inkgate("topics", "create", check=False).stderr
    assert worker.process.wait(120) == 1
    assert cause in worker.log


def grow(cluster, *grown):
    growth = [NewPartitions(cluster.name(topic), cluster.partitions + 1) for topic in grown]
    for done in cluster.admin.create_partitions(growth).values():
        done.result()


def test_topics_whose_partition_counts_disagree_or_have_changed_are_refused(cluster):
    worker = cluster.worker().wait_until_ready()
    grow(cluster, topics.PEN_SAMPLES)
    assert worker.process.wait(120) == 1
    assert "pen-samples has changed from 3 to 4" in worker.log
    refusal = cluster.inkgate("topics", "create", check=False).stderr
    assert f"disagree: {cluster.prefix}.pen-samples has 4 partitions" in refusal

    grow(cluster, *(topic for topic in topics.TOPICS if topic is not topics.PEN_SAMPLES))
    worker.start()
    assert worker.process.wait(120) == 1
    assert "state has changed from 3 to 4" in worker.log
    assert "Traceback" not in worker.log
