"""CPU time of the whole gate on Kafka, beside release 0.1 and the same stages on other runners."""

import statistics
import subprocess
import sys

import orjson

from inkgate_schemas import topics
from inkgate_streams.embedded import EmbeddedGate
from tests.benchmarks import bench
from tests.benchmarks.workload import FILLING, MEASURED, events
from tests.rig import release_0_1
from tests.rig.processes import wait_until

# Name: (what one event holds, signatures in a row, users).
CASES = {
    "by stroke": ("stroke", 1, 800),
    "by sample": ("sample", 1, 250),
    "long, by stroke": ("stroke", 10, 150),
}


def measure(cases=CASES, runners=("inkgate", "0.1"), turns=3):
    """The runners take turns, as a shared machine's speed drifts."""
    with bench.running_broker() as broker:
        return {name: _side_by_side(broker, Case(*CASES[name]), runners, turns) for name in cases}


def measure_peers():
    return measure(runners=("inkgate", "quix", "faust"), turns=1)


def measure_second_worker():
    case = Case("stroke", 1, 2400)
    with bench.running_broker() as broker:
        return {
            f"signatures a second, {runner}": round(case.signatures / case.run(broker, runner)[1])
            for runner in ("inkgate", "two workers")
        }


def _side_by_side(broker, case, runners, turns):
    runs = {runner: [] for runner in runners}
    for _ in range(turns):
        for runner in runners:
            runs[runner].append(case.run(broker, runner))
    return {"signatures": case.signatures} | {
        runner: {
            "CPU µs a signature": [round(1e6 * cpu_s / case.signatures) for cpu_s, _, _ in own],
            "signatures a second": round(case.signatures / statistics.median(r[1] for r in own)),
            "private bytes a signature": own[0][2] // case.signatures,
        }
        for runner, own in runs.items()
    }


class Case:
    """Users whose pools are filled first, and the verdicts that today's stages must then give."""

    def __init__(self, by, length, users):
        self.signatures, self._users = users * len(MEASURED), users
        self._filling = bench.encoded(events(users, FILLING, "signature", length))
        self._measured = bench.encoded(events(users, MEASURED, by, length))
        outputs = EmbeddedGate().send(events(users, [*FILLING, *MEASURED], "signature", length))
        self._verdicts = {_gist(sent.value) for sent in outputs if sent.topic is topics.QUALITY}

    def run(self, broker, runner):
        """Return the CPU seconds, the seconds, and the bytes written to private topics."""
        with bench.fresh_cluster(broker, create=runner != "0.1") as cluster:
            processes = _start(runner, cluster)
            try:
                with bench.Verdicts(cluster) as verdicts:
                    bench.send(cluster, self._filling)
                    verdicts.wait_for(len(self._filling))
                bench.let_settle(cluster, processes)
                before = bench.private_bytes(broker, cluster)
                times = bench.work_off(cluster, processes, self._measured, self.signatures)
                given = {_gist(message.value()) for message in cluster.messages(topics.QUALITY)}
                assert given == self._verdicts or runner == "0.1"
                return *times, bench.private_bytes(broker, cluster) - before
            finally:
                for process in processes:
                    process.kill()
                    process.wait()


def _gist(value):
    verdict = orjson.loads(value)
    return verdict["event_id"], verdict["decision"], verdict["score"], verdict["admitted"]


def _start(runner, cluster):
    if runner in ("quix", "faust"):
        where = (cluster.broker, cluster.prefix, cluster.folder / runner)
        return [subprocess.Popen([sys.executable, "-m", "tests.benchmarks.peers", runner, *where])]
    if runner == "0.1":
        release_0_1.install()
        release_0_1.create_topics(cluster)
        worker = cluster.worker(*bench.PATIENT, command=release_0_1.COMMAND)
        return [worker.wait_until_ready().process]
    workers = [cluster.worker(*bench.PATIENT) for _ in range(2 if runner == "two workers" else 1)]
    wait_until(lambda: all(w.owns == cluster.partitions / len(workers) for w in workers), "shares")
    return [worker.process for worker in workers]
