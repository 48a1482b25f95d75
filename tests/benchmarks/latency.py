"""Time from sending a signature's last event to receiving its verdict, under steady load."""

import gc
import os
import time

import numpy as np
import orjson
from confluent_kafka import TopicPartition

from inkgate_schemas import topics
from inkgate_schemas.codec import encode
from tests.benchmarks import bench
from tests.benchmarks.workload import FILLING, MEASURED, events, signature
from tests.rig import releases
from tests.rig.processes import INKGATE

RELEASES = ("inkgate", "0.2")
_SECONDS = 10


def measure(rates=(500, 200, 20, 500, 500, 500)):
    """A first run is not counted. Near the limit, runs differ widely, so there are three."""
    with bench.running_broker(is_optimised=True) as broker:
        _at(broker, rates[0], "inkgate")
        return [
            {"signatures a second": rate} | {name: _at(broker, rate, name) for name in RELEASES}
            for rate in rates[1:]
        ]


def _at(broker, rate, release):
    users = max(40, rate * _SECONDS // len(MEASURED))
    early, late = FILLING[: -len(MEASURED)], FILLING[-len(MEASURED) :]
    load = [
        (f"user-{user}", f"s{take}", [encode(event) for event in signature(user, take)])
        for take in (*late, *MEASURED)
        for user in range(users)
    ]
    gc.collect()
    gc.freeze()  # Or collecting in this process would count as the gate's delay.
    with bench.fresh_cluster(broker) as cluster:
        command = INKGATE if release == "inkgate" else releases.command_of(release)
        worker = cluster.worker(command=command).wait_until_ready()
        with bench.Verdicts(cluster) as verdicts:
            cluster.send(events(users, early, "signature"))
            verdicts.wait_for(users * len(early))
        bench.wait_until_quiet(worker.process)
        os.sync()
        # The first half fills the pools, and gives the broker's Java time to be compiled.
        waits_ms = play(cluster, load, rate)[len(load) // 2 :]
    gc.unfreeze()
    median, high = np.percentile(waits_ms, [50, 99]).tolist()
    return {"signatures": len(waits_ms), "median ms": round(median, 1), "p99 ms": round(high, 1)}


def play(cluster, load, rate):
    """Send on a fixed schedule, and count each wait from when its signature was due."""
    producer = cluster.new_producer(partitioner="murmur2_random", **{"max.in.flight": 5})
    consumer = cluster.consumer()
    verdicts = [TopicPartition(cluster.name(topics.QUALITY), n) for n in range(cluster.partitions)]
    for tp in verdicts:
        tp.offset = consumer.get_watermark_offsets(tp, 60)[1]
    consumer.assign(verdicts)
    topic = cluster.name(topics.PEN_SAMPLES)
    producer.list_topics(topic, 60)
    started = time.perf_counter() + 1
    due_at, waits_ms = {}, []
    while len(waits_ms) < len(load):
        next_due = started + len(due_at) / rate
        if len(due_at) < len(load) and time.perf_counter() >= next_due:
            user, signature_id, values = load[len(due_at)]
            due_at[user, signature_id] = next_due
            for value in values:
                producer.produce(topic, value, user)
            producer.poll(0)
        elif message := consumer.poll(0):
            verdict = orjson.loads(message.value())
            due = due_at[verdict["user_id"], verdict["signature_id"]]
            waits_ms.append(1000 * (time.perf_counter() - due))
        elif time.perf_counter() > started + 20 * _SECONDS:
            raise TimeoutError("Verdicts are missing")
        else:
            time.sleep(0.0003)
    consumer.close()
    return waits_ms
