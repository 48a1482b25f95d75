"""CPU time of the whole gate on Kafka, beside the same stages on Quix Streams and plain Faust."""

import subprocess
import sys
from collections import Counter

from inkgate_schemas import topics
from inkgate_streams.embedded import EmbeddedGate
from tests.benchmarks import bench
from tests.benchmarks.workload import FILLING, MEASURED, events
from tests.rig.processes import wait_until

# Name: (what one event holds, signatures in a row, users, runners).
CASES = {
    "by sample": ("sample", 1, 400, ("inkgate", "quix")),
    "by stroke": ("stroke", 1, 1200, ("inkgate", "quix", "faust")),
    "long, by sample": ("sample", 10, 40, ("inkgate", "quix")),
    "long, by stroke": ("stroke", 10, 200, ("inkgate", "quix", "faust")),
}


def measure(cases=CASES):
    return {name: _side_by_side(*CASES[name]) for name in cases}


def measure_second_worker():
    return {
        f"signatures a second, {count} workers": full_load(runner)
        for count, runner in ((1, "inkgate"), (2, "two workers"))
    }


def full_load(runner):
    """Signatures a second, by stroke, with a backlog to clear."""
    case = Case("stroke", 1, 2400)
    return round(case.signatures / case.run(runner)[1])


def _side_by_side(by, length, users, runners):
    case = Case(by, length, users)
    cpu_us = {runner: 1e6 * case.run(runner)[0] / case.signatures for runner in runners}
    return {
        "signatures": case.signatures,
        **{f"{runner} CPU µs a signature": round(us) for runner, us in cpu_us.items()},
        **{f"times {r}": round(cpu_us[r] / cpu_us["inkgate"], 2) for r in runners[1:]},
        "signatures a CPU second": round(1e6 / cpu_us["inkgate"]),
        "changelog bytes a signature": case.changelog_bytes // case.signatures,
    }


class Case:
    """Users whose pools are filled first, and the verdicts that every runner must then give."""

    def __init__(self, by, length, users):
        self.signatures = users * len(MEASURED)
        self._filling = lambda: events(users, FILLING, "signature", length)
        self._measured = lambda split=by: events(users, MEASURED, split, length)
        gate, counts = EmbeddedGate(), Counter()
        self._verdicts, self._counts = set(), []
        for phase in (self._filling(), self._measured("signature")):
            for sent in gate.send(phase):
                counts[sent.topic] += 1
                if sent.topic is topics.QUALITY:
                    self._verdicts.add(sent.value)
            self._counts.append(counts.copy())

    def run(self, runner):
        with bench.fresh_cluster() as cluster:
            processes = _start(runner, cluster)
            try:
                cluster.send(self._filling())
                bench.wait_for_records(cluster, self._counts[0])
                bench.wait_until_quiet(*processes)
                before = bench.changelog_bytes(cluster)
                if not cluster.workers:
                    bench.work_off(cluster, processes, [], {})  # Lets a late commit pass.
                times = bench.work_off(cluster, processes, self._measured(), self._counts[1])
                if cluster.workers:
                    self.changelog_bytes = bench.changelog_bytes(cluster) - before
                assert {m.value() for m in cluster.messages(topics.QUALITY)} == self._verdicts
                return times
            finally:
                for process in processes:
                    process.kill()
                    process.wait()


def _start(runner, cluster):
    if runner in ("quix", "faust"):
        where = (cluster.broker, cluster.prefix, cluster.folder / runner)
        return [subprocess.Popen([sys.executable, "-m", "tests.benchmarks.peers", runner, *where])]
    workers = [cluster.worker(*bench.PATIENT) for _ in range(2 if runner == "two workers" else 1)]
    share = len(topics.AGENTS) * cluster.partitions / len(workers)
    wait_until(
        lambda: all(w.metric("inkgate_partitions", state="active") == share for w in workers),
        "even shares",
    )
    return [worker.process for worker in workers]
