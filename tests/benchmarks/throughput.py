"""CPU time of the whole gate on Kafka, beside release 0.2 and two forms of it on Quix Streams."""

import contextlib
import statistics
import subprocess
import sys
from collections import defaultdict
from itertools import product

import orjson
from msgspec.structs import replace

from inkgate_schemas import topics
from inkgate_streams.embedded import EmbeddedGate
from tests.benchmarks import bench
from tests.benchmarks.workload import FILLING, MEASURED, signature
from tests.rig import releases
from tests.rig.processes import wait_until

RUNNERS = ("inkgate", "0.2", "Quix, stages", "Quix, script")
# What one event holds, and the users who sign in that way.
USERS = {"signature": range(800), "stroke": range(800, 1600), "sample": range(1600, 1800)}
# Each turn is two signatures from each user. One more is left, by which the bytes are counted.
TURNS, LAST = [MEASURED[start : start + 2] for start in (0, 2, 4)], MEASURED[6:]


def measure(runners=RUNNERS, users=USERS):
    """The runners take turns, as a shared machine's speed drifts."""
    everyone = [user for own in users.values() for user in own]
    with bench.running_broker() as broker, contextlib.ExitStack() as stack:
        running = {name: stack.enter_context(_Runner(name, broker)) for name in runners}
        for runner in running.values():
            runner.work_off(everyone, FILLING, "signature")
        runs = defaultdict(list)
        for takes, by, name in product(TURNS, users, runners):
            runs[by, name].append(running[name].work_off(users[by], takes, by))
        figures = {f"by {by}": {name: _summary(runs[by, name]) for name in runners} for by in users}
        figures["private bytes a signature"] = {
            name: runner.private_bytes(everyone) for name, runner in running.items()
        }
        expected = EmbeddedGate().send(_events(everyone, [*FILLING, *MEASURED], "signature"))
        verdicts = {_gist(sent.value) for sent in expected if sent.topic is topics.QUALITY}
        for name in {"inkgate", "Quix, stages"}.intersection(runners):
            given = running[name].cluster.messages(topics.QUALITY)
            assert {_gist(message.value()) for message in given} == verdicts, name
        return figures


def measure_untimed(users=range(800)):
    """The same signatures with and without their times, by turns."""
    runs = defaultdict(list)
    with bench.running_broker() as broker, contextlib.ExitStack() as stack:
        kinds = {"timed": False, "untimed": True}
        running = {name: stack.enter_context(_Runner(name, broker)) for name in kinds}
        for takes, name in product([FILLING, *TURNS], kinds):
            runs[name].append(running[name].work_off(users, takes, "signature", kinds[name]))
    return {name: _summary(own[1:]) for name, own in runs.items()}


def measure_second_worker(users=range(2400)):
    figures = {}
    with bench.running_broker() as broker:
        for name in ("inkgate", "two workers"):
            with _Runner(name, broker) as runner:
                runner.work_off(users, FILLING, "signature")
                figures[name] = _summary([runner.work_off(users, MEASURED, "stroke")])
    return figures


class _Runner(contextlib.ExitStack):
    """One way to run the gate, with topics of its own."""

    def __init__(self, name, broker):
        super().__init__()
        self._broker = broker
        self.cluster = self.enter_context(bench.fresh_cluster(broker))
        self._processes = _start(name, self.cluster)
        for process in self._processes:
            self.callback(process.wait)
            self.callback(process.kill)

    def work_off(self, users, takes, by, is_untimed=False):
        """Clear a backlog, and return the CPU microseconds for each signature, and their rate."""
        events, count = _events(users, takes, by), len(users) * len(takes)
        load = bench.encoded(replace(one, t=None) if is_untimed else one for one in events)
        cpu_s, seconds = bench.work_off(self.cluster, self._processes, load, count)
        return 1e6 * cpu_s / count, count / seconds

    def private_bytes(self, users):
        """No user signs twice here, so no two signatures share the writing of a row."""
        before = bench.private_bytes(self._broker, self.cluster)
        self.work_off(users, LAST, "stroke")
        return (bench.private_bytes(self._broker, self.cluster) - before) // len(users)


def _events(users, takes, by):
    return (event for take in takes for user in users for event in signature(user, take, by))


def _summary(runs):
    cpu_us, rates = zip(*runs, strict=True)
    return {
        "CPU µs a signature, median": round(statistics.median(cpu_us)),
        "range": f"{min(cpu_us):.0f} to {max(cpu_us):.0f}",
        "signatures a second": round(statistics.median(rates)),
    }


def _gist(value):
    verdict = orjson.loads(value)
    return verdict["event_id"], verdict["decision"], verdict["score"], verdict["admitted"]


def _start(name, cluster):
    if name.startswith("Quix"):
        where = (name.split()[-1], cluster.broker, cluster.prefix, cluster.folder / "quix")
        peer = subprocess.Popen([sys.executable, "-m", "tests.benchmarks.peers", *where])
        wait_until(lambda: (cluster.folder / "quix").exists(), "Quix Streams", 300)
        return [peer]
    if name in releases.COMMITS:
        worker = cluster.worker(*bench.PATIENT, command=releases.command_of(name))
        return [worker.wait_until_ready().process]
    workers = [cluster.worker(*bench.PATIENT) for _ in range(2 if name == "two workers" else 1)]
    wait_until(lambda: all(w.owns == 6 / len(workers) for w in workers), "their shares", 300)
    return [worker.process for worker in workers]
