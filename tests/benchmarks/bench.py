"""A broker and topics to measure on, and the clocks to measure with."""

import contextlib
import re
import signal
import tempfile
import time
from pathlib import Path

import psutil
from confluent_kafka import TopicPartition

from inkgate_schemas import topics
from inkgate_schemas.codec import encode
from tests.rig.broker import Broker
from tests.rig.cluster import Cluster
from tests.rig.processes import wait_until

# A worker is frozen while its backlog is published, and must not lose its partitions meanwhile.
PATIENT = ("--session-timeout-s", 300, "--stuck-after-s", 600)


@contextlib.contextmanager
def running_broker(is_optimised=False):
    """Java's optimising compiler makes the broker quicker, once it has had a core for a while."""
    options = ["-XX:TieredStopAtLevel=4"] if is_optimised else []
    with (
        tempfile.TemporaryDirectory(prefix="inkgate-bench-") as folder,
        Broker(folder, properties={"log.cleaner.backoff.ms": 3_600_000}, options=options) as broker,
    ):
        yield broker


@contextlib.contextmanager
def fresh_cluster(broker=None, create=True):
    """New topics, on a broker of their own unless one is given."""
    with contextlib.nullcontext(broker) if broker else running_broker() as running:
        folder = tempfile.mkdtemp(dir=running.folder)
        with Cluster(running.address, folder, partitions=6, create=create) as cluster:
            yield cluster


def encoded(events):
    return [(encode(event), event.user_id) for event in events]


def send(cluster, load):
    for value, key in load:
        cluster.send_raw(topics.PEN_SAMPLES, value, key)
    cluster.flush()


def cpu_s(*processes):
    """User and system time of all threads."""
    return sum(sum(psutil.Process(process.pid).cpu_times()[:2]) for process in processes)


def memory_mb(process):
    return round(psutil.Process(process.pid).memory_info().rss / 1e6)


def peak_memory_mb(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return round(int(re.search(r"VmHWM:\s+(\d+)", status)[1]) * 1024 / 1e6)


def wait_until_quiet(*processes):
    def quiet():
        before = cpu_s(*processes)
        time.sleep(1)
        return cpu_s(*processes) - before < 0.1

    wait_until(quiet, "background work to end", 1800)


def let_settle(cluster, processes):
    if not cluster.workers:
        time.sleep(5)  # Quix Streams commits at this interval.
    wait_until_quiet(*processes)


class Verdicts(contextlib.closing):
    """Reads the verdicts that are committed from now on."""

    def __init__(self, cluster):
        super().__init__(cluster.consumer())
        ends = cluster.ends([topics.QUALITY])
        self.thing.assign([TopicPartition(*tp, offset) for tp, offset in ends.items()])

    def __enter__(self):
        return self

    def wait_for(self, count):
        deadline = time.monotonic() + 1800
        while count > 0:
            assert time.monotonic() < deadline, "Verdicts are missing"
            count -= len(self.thing.consume(count, 0.05))


def work_off(cluster, processes, load, signatures):
    """Let workers loose on a backlog. Return the CPU seconds and the seconds that it takes.

    The CPU time runs until they are quiet, so that it covers state that is written late.
    """
    for process in processes:
        process.send_signal(signal.SIGSTOP)
    with Verdicts(cluster) as verdicts:
        send(cluster, load)
        cpu_before, started = cpu_s(*processes), time.monotonic()
        for process in processes:
            process.send_signal(signal.SIGCONT)
        verdicts.wait_for(signatures)
    seconds = time.monotonic() - started
    let_settle(cluster, processes)
    return cpu_s(*processes) - cpu_before, seconds


def private_bytes(broker, cluster):
    """The size of the changelogs, and of any topics between the agents."""
    public = [cluster.name(topic) for topic in (*topics.INPUTS, *topics.OUTPUTS)]
    logs = (broker.folder / "kafka").glob(f"*{cluster.prefix}*/*.log")
    return sum(
        log.stat().st_size for log in logs if log.parent.name.rpartition("-")[0] not in public
    )


def folder_bytes(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
