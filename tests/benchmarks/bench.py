"""A broker and topics to measure on, and the clocks to measure with."""

import contextlib
import shutil
import signal
import tempfile
import time
from pathlib import Path

import psutil
from confluent_kafka import TopicPartition

from inkgate_schemas import topics
from tests.rig.broker import Broker
from tests.rig.cluster import Cluster
from tests.rig.processes import wait_until

# A worker is frozen while its backlog is published, and must not lose its partitions meanwhile.
PATIENT = ("--session-timeout-s", 300, "--stuck-after-s", 600)


@contextlib.contextmanager
def fresh_cluster():
    folder = Path(tempfile.mkdtemp(prefix="inkgate-bench-"))
    try:
        with (
            Broker(folder / "broker", properties={"log.cleaner.enable": "false"}) as broker,
            Cluster(broker.address, folder, partitions=6) as cluster,
        ):
            yield cluster
    finally:
        shutil.rmtree(folder)


def cpu_s(*processes):
    """User and system time of all threads."""
    return sum(sum(psutil.Process(process.pid).cpu_times()[:2]) for process in processes)


def memory_mb(process):
    return round(psutil.Process(process.pid).memory_info().rss / 1e6)


def wait_until_quiet(*processes):
    def quiet():
        before = cpu_s(*processes)
        time.sleep(1)
        return cpu_s(*processes) - before < 0.1

    wait_until(quiet, "background work to end", 1800)


def wait_for_records(cluster, counts):
    """Wait until topics hold so many records, at almost no cost to the machine."""
    consumer = cluster.consumer()

    def held(topic):
        partitions = [TopicPartition(cluster.name(topic), n) for n in range(cluster.partitions)]
        return sum(consumer.get_watermark_offsets(tp, 60)[1] for tp in partitions)

    for topic, count in counts.items():
        wait_until(lambda t=topic, n=count: held(t) >= n, f"{count} in {topic.name}", 1800)
    consumer.close()


def work_off(cluster, processes, events, counts):
    """Let workers loose on a backlog. Return the CPU seconds and the seconds that it takes.

    The CPU time runs until they are quiet, so that it covers state that is written late.
    """
    wait_until_quiet(*processes)
    for process in processes:
        process.send_signal(signal.SIGSTOP)
    cluster.send(events)
    cpu_before, started = cpu_s(*processes), time.monotonic()
    for process in processes:
        process.send_signal(signal.SIGCONT)
    wait_for_records(cluster, counts)
    seconds = time.monotonic() - started
    time.sleep(5)  # Quix Streams commits at this interval.
    wait_until_quiet(*processes)
    return cpu_s(*processes) - cpu_before, seconds


def changelog_bytes(cluster):
    names = [cluster.name(topic) for topic in topics.CHANGELOGS.values()]
    logs = (cluster.folder / "broker/kafka").glob("*/*.log")
    return sum(log.stat().st_size for log in logs if log.parent.name.rpartition("-")[0] in names)


def folder_bytes(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
