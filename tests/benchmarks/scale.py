"""Speed, memory, storage, recovery and failover with 10,000 users and with a million.

Users are enrolled by writing to the changelog the rows that the embedded gate made for their
signer, in the order of their keys as a restore does. That is far quicker than signing for each.
"""

import contextlib
import random
import statistics
import sys
import time
from collections import defaultdict
from itertools import product

from inkgate_schemas import topics
from inkgate_streams.embedded import EmbeddedGate
from inkgate_streams.kafka.connection import partition_of
from inkgate_streams.stages.keys import digest, user_key
from inkgate_streams.stages.timers import RECEIPT_LIFETIME_MS
from tests.benchmarks import bench
from tests.benchmarks.workload import events, inks, signature
from tests.rig.processes import wait_until

_SIGNING, _TURNS, _KILLS = 3000, 3, 3
_ENROLLED, _VISITS = 18, {"first visit after a takeover": 18, "later visit": 19}


def measure(sizes=(10_000, 100_000)):
    """The sizes take turns, as a shared machine's speed drifts. Failover is that of the largest."""
    with bench.running_broker() as broker, contextlib.ExitStack() as stack:
        clusters = {users: stack.enter_context(bench.fresh_cluster(broker)) for users in sizes}
        figures = {users: _load(broker, cluster, users) for users, cluster in clusters.items()}
        signing = {users: random.Random(1).sample(range(users), 10_000) for users in sizes}
        runs = defaultdict(list)
        for visit, turn, users in product(_VISITS, range(_TURNS), sizes):
            own = signing[users][turn * _SIGNING :][:_SIGNING]
            load = bench.encoded(e for user in own for e in signature(user, _VISITS[visit]))
            processes = [clusters[users].workers[-1].process]
            runs[users, visit].append(bench.work_off(clusters[users], processes, load, _SIGNING))
        for (users, visit), own in runs.items():
            figures[users][visit] = {
                "CPU µs a signature": [round(1e6 * cpu_s / _SIGNING) for cpu_s, _ in own],
                "signatures a second": round(_SIGNING / statistics.median(s for _, s in own)),
            }
        for users, cluster in clusters.items():
            figures[users]["peak memory, MB"] = bench.peak_memory_mb(cluster.workers[-1].process)
            assert cluster.workers[-1].stop() == 0
        print(figures, file=sys.stderr, flush=True)
        largest = max(sizes)
        figures[largest] |= _fail_over(clusters[largest], signing[largest][_TURNS * _SIGNING :])
        return figures


def _load(broker, cluster, users):
    enrol_users(cluster, users, _ENROLLED)
    figures = {"changelog bytes a user": bench.private_bytes(broker, cluster) // users}
    started = time.monotonic()
    worker = cluster.worker(*bench.PATIENT).wait_until_ready(3600)
    figures["start without a copy, s"] = round(time.monotonic() - started, 1)
    bench.wait_until_quiet(worker.process)
    figures["bytes on disk a user"] = bench.folder_bytes(worker.data_dir) // users
    print(users, figures, file=sys.stderr, flush=True)
    return figures


def _fail_over(cluster, users):
    """Time from kill -9 until signatures on every partition are answered, by default."""
    victim, seconds = cluster.worker("--data-dir", cluster.workers[-1].data_dir), []
    other = cluster.worker()
    for kill in range(_KILLS):
        wait_until(lambda: _is_half_and_warm(victim) and _is_half_and_warm(other), "it", 3600)
        own = users[kill * 60 :][:60]
        load = bench.encoded(event for user in own for event in signature(user, _ENROLLED))
        with bench.Verdicts(cluster) as verdicts:
            victim.kill()
            killed = time.monotonic()
            bench.send(cluster, load)
            verdicts.wait_for(len(own))
        seconds.append(round(time.monotonic() - killed, 1))
        victim.start()
    return {"failover, s": seconds, "survivor's peak MB": bench.peak_memory_mb(other.process)}


def _is_half_and_warm(worker):
    return worker.owns == worker.metric("inkgate_partitions", state="standby") == 3


def enrol_users(cluster, users, takes):
    """Give each user so many signatures, from long enough ago that their receipts are gone."""
    assert cluster.worker().wait_until_ready().stop() == 0  # It begins each changelog.
    signers, gate, now_ms = len(inks()), EmbeddedGate(), int(time.time() * 1000)
    gate.send(events(signers, range(takes), "signature"), now_ms - RECEIPT_LIFETIME_MS)
    gate.advance(now_ms)
    rows = {
        n: [
            (key.split(digest(f"user-{n}")), row)
            for key, row in sorted(gate.store.rows.items())
            if user_key(f"user-{n}") in key
        ]
        for n in range(signers)
    }
    for own, user in sorted((digest(f"user-{user}"), user) for user in range(users)):
        name = f"user-{user}"
        partition = partition_of(name.encode(), cluster.partitions)
        for around, row in rows[user % signers]:
            cluster.send_raw(topics.STATE, row, own.join(around), partition=partition)
        cluster.producer.poll(0)
    cluster.flush()
