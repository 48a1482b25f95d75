"""Speed, memory, storage, recovery and failover as the number of enrolled users grows.

Users are enrolled by writing to the changelog the rows that the embedded gate made for their
signer's first signatures, which is far quicker than signing for each of them.
"""

import random
import time

from inkgate_schemas import topics
from inkgate_streams.embedded import EmbeddedGate
from inkgate_streams.kafka.connection import partition_of
from inkgate_streams.stages.keys import digest, user_key
from tests.benchmarks import bench
from tests.benchmarks.workload import events, inks, signature
from tests.rig.processes import wait_until

_SIGNING, _TURNS = 10_000, 3


def measure(cases=((10_000, 3), (1_000_000, 3), (10_000, 19))):
    return [{"users": users, "signatures each": n} | _at(users, n) for users, n in cases]


def measure_failover(users=1_000_000, takes=3, kills=3):
    """Seconds from kill -9 until signatures on every partition are answered, by default."""
    with bench.fresh_cluster() as cluster:
        enrol_users(cluster, users, takes)
        started = time.monotonic()
        victim = cluster.worker().wait_until_ready(3600)
        result = {"users": users, "start without a copy, s": round(time.monotonic() - started)}
        other, seconds = cluster.worker(), []
        for kill in range(kills):
            wait_until(lambda: _is_half_and_warm(victim) and _is_half_and_warm(other), "it", 3600)
            load = bench.encoded(e for user in range(60) for e in signature(user, takes + kill))
            with bench.Verdicts(cluster) as verdicts:
                victim.kill()
                killed = time.monotonic()
                bench.send(cluster, load)
                verdicts.wait_for(60)
            seconds.append(round(time.monotonic() - killed, 1))
            result["memory of the survivor, MB"] = bench.memory_mb(other.process)
            result["bytes on disk a user"] = bench.folder_bytes(other.data_dir) // users
            victim.start()
        return result | {"failover, s": seconds}


def _is_half_and_warm(worker):
    return worker.owns == worker.metric("inkgate_partitions", state="standby") == 3


def _at(users, takes):
    with bench.running_broker() as broker, bench.fresh_cluster(broker) as cluster:
        enrol_users(cluster, users, takes)
        started = time.monotonic()
        worker = cluster.worker(*bench.PATIENT).wait_until_ready(3600)
        result = {"start without a copy, s": round(time.monotonic() - started, 1)}
        peak_mb = bench.memory_mb(worker.process)
        bench.wait_until_quiet(worker.process)
        worker.stop()
        result["bytes on disk a user"] = bench.folder_bytes(worker.data_dir) // users
        result["changelog bytes a user"] = bench.private_bytes(broker, cluster) // users
        started = time.monotonic()
        worker.start()
        worker.wait_until_ready(3600)
        result["start with its copy, s"] = round(time.monotonic() - started, 1)

        # Further turns, where there are users enough, show the rate once files are open.
        signing = random.Random(1).sample(range(users), min(users, _TURNS * _SIGNING))
        turns = []
        for done in range(_SIGNING, len(signing) + 1, _SIGNING):
            load = (e for user in signing[done - _SIGNING : done] for e in signature(user, takes))
            turns.append(bench.work_off(cluster, [worker.process], bench.encoded(load), _SIGNING))
        result["CPU µs a signature"] = [round(1e6 * cpu_s / _SIGNING) for cpu_s, _ in turns]
        result["signatures a second"] = [round(_SIGNING / seconds) for _, seconds in turns]
        result["memory, MB"] = max(peak_mb, bench.memory_mb(worker.process))
        return result


def enrol_users(cluster, users, takes):
    assert cluster.worker().wait_until_ready().stop() == 0  # It begins each changelog.
    signers, gate = len(inks()), EmbeddedGate()
    gate.send(events(signers, range(takes), "signature"), int(time.time() * 1000))
    rows = {
        n: [
            (key.split(digest(f"user-{n}")), row)
            for key, row in gate.store.rows.items()
            if user_key(f"user-{n}") in key
        ]
        for n in range(signers)
    }
    for user in range(users):
        name = f"user-{user}"
        own, partition = digest(name), partition_of(name.encode(), cluster.partitions)
        for around, row in rows[user % signers]:
            cluster.send_raw(topics.STATE, row, own.join(around), partition=partition)
        cluster.producer.poll(0)
    cluster.flush()
