"""A worker's memory over twenty minutes of synthetic traffic."""

import time

from tests.benchmarks import bench
from tests.faults.traffic import Traffic


def measure(minutes=20, rate=300):
    with bench.fresh_cluster() as cluster:
        worker = cluster.worker().wait_until_ready()
        traffic = Traffic(cluster, seed=1, signatures=minutes * 30 * rate, rate=rate)
        traffic.start()
        memory_mb = []
        for _ in range(minutes):
            time.sleep(60)
            memory_mb.append(bench.memory_mb(worker.process))
        traffic.finish()
        return {"signatures": traffic.sent, "MB after each minute": memory_mb}
