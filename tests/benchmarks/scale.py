"""Speed, memory, storage and recovery as the number of enrolled users grows.

Users are enrolled by writing to the changelogs the rows that the embedded gate made for their
signer's first signatures, which is far quicker than signing for each of them.
"""

import random
import time

from inkgate_schemas import topics
from inkgate_streams.embedded import EmbeddedGate
from inkgate_streams.kafka.connection import partition_of
from inkgate_streams.stages.state import digest, user_key
from tests.benchmarks import bench
from tests.benchmarks.workload import events, inks, signature

_SIGNING, _TURNS = 10_000, 5


def measure(small=10_000, large=1_000_000):
    """The small case runs before and after the large one, as a shared machine's speed drifts."""
    cases = [(small, 3), (small, 3), (large, 3), (small, 3), (small, 19)]
    return [
        {"users": users, "signatures each": takes} | _at(users, takes) for users, takes in cases
    ]


def _at(users, takes):
    with bench.fresh_cluster() as cluster:
        worker = cluster.worker(*bench.PATIENT).wait_until_ready()
        worker.stop()
        enrolled = _enrol(cluster, users, takes)
        result = {"enrolled": enrolled, "recovery from the changelog, s": _start_up(worker)}
        peak_mb = bench.memory_mb(worker.process)
        bench.wait_until_quiet(worker.process)
        worker.stop()
        result["bytes on disk a user"] = bench.folder_bytes(worker.data_dir) // users
        result["changelog bytes a user"] = bench.changelog_bytes(cluster) // users
        result["recovery with the local store, s"] = _start_up(worker)

        # Further turns, where there are users enough, show the rate once files are open.
        signing = random.Random(1).sample(range(users), min(users, _TURNS * _SIGNING))
        turns = []
        for done in range(_SIGNING, len(signing) + 1, _SIGNING):
            load = (e for user in signing[done - _SIGNING : done] for e in signature(user, takes))
            turns.append(bench.work_off(cluster, [worker.process], load, {topics.QUALITY: done}))
        result["CPU µs a signature"] = [round(1e6 * cpu_s / _SIGNING) for cpu_s, _ in turns]
        result["signatures a second"] = [round(_SIGNING / seconds) for _, seconds in turns]
        result["memory after recovery, MB"] = peak_mb
        result["memory after signing, MB"] = bench.memory_mb(worker.process)
        return result


def _start_up(worker):
    started = time.monotonic()
    worker.start()
    worker.wait_until_ready(3600)
    return round(time.monotonic() - started, 1)


def _enrol(cluster, users, takes):
    """Return how many of the users have a triplet."""
    signers, gate = len(inks()), EmbeddedGate()
    outputs = gate.send(events(signers, range(takes), "signature"), int(time.time() * 1000))
    with_triplet = {sent.key for sent in outputs if sent.topic is topics.ENROL_READY}
    models = [n for n in range(signers) if f"user-{n}".encode() in with_triplet]
    rows = {
        n: [
            (topics.CHANGELOGS[agent], key.split(digest(f"user-{n}")), row)
            for agent, store in gate.stores.items()
            for key, row in store.rows.items()
            if user_key(f"user-{n}") in key
        ]
        for n in range(signers)
    }
    for user in range(users):
        name = f"user-{user}"
        own, partition = digest(name), partition_of(name.encode(), cluster.partitions)
        for topic, around, row in rows[user % signers]:
            cluster.send_raw(topic, row, own.join(around), partition=partition)
        cluster.producer.poll(0)
    cluster.flush()
    return sum(user % signers in models for user in range(users))
