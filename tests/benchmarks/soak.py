"""A worker's memory over twenty minutes of synthetic traffic, and failover from a killed one."""

import time

from inkgate_schemas import topics
from tests.benchmarks import bench
from tests.faults.traffic import Traffic
from tests.rig.processes import wait_until
from tests.tills import signed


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


def measure_failover(kills=3):
    """Seconds from kill -9 until signatures on every partition are answered, by default."""
    seconds, users = [], [f"user-{n}" for n in range(60)]
    with bench.fresh_cluster() as cluster:
        victim, _ = cluster.worker(), cluster.worker()
        share = len(topics.AGENTS) * cluster.partitions / 2
        for take in range(kills):
            wait_until(lambda: victim.metric("inkgate_partitions", state="active") == share, "half")
            load = [event for user in users for event in signed(take, user)]
            victim.kill()
            killed = time.monotonic()
            cluster.send(load)
            bench.wait_for_records(cluster, {topics.QUALITY: len(users) * (take + 1)})
            seconds.append(round(time.monotonic() - killed, 1))
            cluster.settle()
            victim.start()
    return {"seconds": seconds}
