"""Strikes workers and three brokers with seeded faults under load, then checks the guarantee."""

import contextlib
import random
import shutil
import signal
import time
from collections import Counter
from functools import partial
from itertools import count, cycle, islice

from confluent_kafka import ElectionType

from inkgate_schemas import topics
from inkgate_streams.settings import Lifetimes
from inkgate_streams.stages import keys
from tests.faults import saboteur
from tests.faults.oracle import check_against_embedded, check_with_java
from tests.faults.traffic import Traffic
from tests.rig.cluster import Cluster
from tests.rig.processes import wait_until

SESSION_TIMEOUT_S = 3
# Longer than any outage. A record that waits for its replicas is stamped before it can be read, so
# a worker rightly counts a signature's silence from later than the embedded run would.
LIFETIMES = Lifetimes(signature_timeout_s=55)


class Suite:
    """Two workers, each with a proxy to every broker, and a third worker that comes and goes."""

    def __init__(self, brokers, cluster, links, seed):
        self._brokers, self._cluster = brokers, cluster
        self._random = random.Random(seed)
        self._orders = count()
        self._order_files = {}
        # Each is told of one broker only, and must find the others.
        self._links = {self._start(link.proxies[0].address): link for link in links}
        self._workers = [*self._links]
        self.faults = {
            "kill -9": self._kill,
            **{f"kill -9 after {s}": partial(self._kill_after, s) for s in saboteur.COMMIT_STEPS},
            "SIGTERM": self._terminate,
            "a worker joins and leaves": self._visit,
            "frozen in a commit": self._freeze,
            "cut off": self._cut_off,
            "connections reset": self._reset,
            "send rejected": self._reject_sends,
            "data folder wiped": self._wipe,
            "data folder stale": self._restore_stale,
            "a stage raises": partial(self._sabotage, place="raise"),
            "a leader killed": partial(self._kill_broker, self._leader),
            "the group's coordinator killed": partial(self._kill_broker, self._group_coordinator),
            "a transaction's coordinator killed": partial(self._kill_broker, self._txn_coordinator),
            "a rolling restart": self._roll,
            "too few replicas": self._lose_two_brokers,
        }

    def strike(self, name):
        self.wait_until_ready()
        time.sleep(self._random.uniform(0, 0.5))
        self.faults[name](self._random.choice(self._workers))

    def wait_until_ready(self):
        """Wait until the two workers are ready, and share the partitions."""

        def shared(worker):
            for each in self._workers:
                assert each.is_running, each.log
            return worker.get("/readyz")[0] == 200 and worker.owns == self._cluster.partitions / 2

        for worker in self._workers:
            worker.wait_for(partial(shared, worker), "both workers to have partitions")

    def _start(self, address):
        order = self._cluster.folder / f"sabotage-{next(self._orders)}"
        worker = self._cluster.worker(
            *("--session-timeout-s", SESSION_TIMEOUT_S),
            *("--signature-timeout-s", LIFETIMES.signature_timeout_s),
            broker=address,
            command=saboteur.COMMAND,
            SABOTAGE=str(order),
        )
        self._order_files[worker] = order
        return worker

    def _sabotage(self, worker, place):
        order = self._order_files[worker]
        order.write_text(place)
        wait_until(lambda: not order.exists(), f"the worker to reach {place}")

    def _until_taken_over_from(self, worker):
        (other,) = set(self._workers) - {worker}
        other.wait_for(lambda: other.owns == self._cluster.partitions, "a takeover")
        self._until_answered(other)

    def _until_answered(self, *workers):
        for worker in workers:
            before = worker.metric("inkgate_verdicts_total")
            worker.wait_for(
                lambda w=worker, n=before: w.metric("inkgate_verdicts_total") > n + 5, "verdicts"
            )

    def _kill(self, worker):
        worker.kill()
        worker.start()

    def _kill_after(self, step, worker):
        self._sabotage(worker, f"kill after {step}")
        assert worker.process.wait(60) == -signal.SIGKILL
        worker.start()

    def _terminate(self, worker):
        assert worker.stop() == 0, worker.log
        worker.start()

    def _visit(self, _):
        visitor = self._start(self._brokers.address)
        self._until_answered(visitor)
        assert visitor.stop() == 0, visitor.log

    def _freeze(self, worker):
        self._sabotage(worker, f"freeze after {self._random.choice(saboteur.COMMIT_STEPS)}")
        self._until_taken_over_from(worker)
        worker.process.send_signal(signal.SIGCONT)

    def _cut_off(self, worker):
        with self._links[worker].cut():
            self._until_taken_over_from(worker)

    def _reset(self, worker):
        for _ in range(8):
            self._links[worker].reset()
            time.sleep(0.5)

    def _reject_sends(self, _):
        def restarts():
            return sum(worker.metric("inkgate_restarts_total") for worker in self._workers)

        topic, before = self._random.choice([topics.QUALITY, topics.STATE]), restarts()
        self._cluster.configure(topic, max_message_bytes=100)
        wait_until(lambda: restarts() > before + 3, "sends to be rejected")
        self._cluster.configure(topic, max_message_bytes=topic.config["max.message.bytes"])

    def _wipe(self, worker):
        worker.kill()
        shutil.rmtree(worker.data_dir)
        worker.start()

    def _restore_stale(self, worker):
        assert worker.stop() == 0, worker.log
        backup = shutil.copytree(worker.data_dir, worker.folder / "backup")
        worker.start()
        self._until_answered(worker)
        worker.kill()
        shutil.rmtree(worker.data_dir)
        backup.rename(worker.data_dir)
        worker.start()

    def _leader(self):
        topic = self._cluster.name(self._random.choice([*topics.INPUTS, topics.STATE]))
        return self._cluster.admin.list_topics(topic, 60).topics[topic].partitions[0].leader

    def _group_coordinator(self):
        return self._coordinator("__consumer_offsets", self._cluster.group)

    def _txn_coordinator(self):
        return self._coordinator("__transaction_state", f"{self._cluster.prefix}.state-0")

    def _coordinator(self, topic, name):
        """The leader of the partition that Kafka gives a name, by Java's hash of it."""
        log = self._cluster.admin.list_topics(timeout=60).topics[topic].partitions
        java_hash = 0
        for letter in name:
            java_hash = (31 * java_hash + ord(letter)) & 0xFFFFFFFF
        return log[(java_hash & 0x7FFFFFFF) % len(log)].leader

    def _kill_broker(self, choose, _):
        node = self._brokers.nodes[choose()]
        node.kill()
        node.launch()
        self._heal()

    def _roll(self, _):
        for node in self._brokers.nodes.values():
            node.stop()
            node.launch()
            self._heal()

    def _lose_two_brokers(self, _):
        lost = self._random.sample([*self._brokers.nodes.values()], 2)
        for node in lost:
            node.kill()
        wait_until(
            lambda: any(worker.get("/readyz")[0] == 503 for worker in self._workers), "an alarm"
        )
        for node in lost:
            node.launch()
        self._heal()

    def _heal(self):
        for node in self._brokers.nodes.values():
            node.wait_until_serving()
        self._brokers.wait_until_in_sync()
        self._cluster.admin.elect_leaders(ElectionType.PREFERRED, None).exception()


def run_suite(folder, brokers, links, *, seed, faults, signatures, rate, report=lambda line: None):
    """Strike the named faults, or so many of all kinds in a seeded order. Return the counts."""
    with contextlib.ExitStack() as stack:
        cluster = stack.enter_context(Cluster(brokers.address, folder, partitions=6))
        suite = Suite(brokers, cluster, links, seed)
        suite.wait_until_ready()
        traffic = Traffic(cluster, seed, signatures, rate)
        traffic.start()

        kinds = random.Random(seed).sample(list(suite.faults), len(suite.faults))
        struck, started = Counter(), time.monotonic()
        for name in islice(cycle(kinds), faults) if isinstance(faults, int) else faults:
            seconds = time.monotonic() - started
            report(
                f"{struck.total() + 1:4}  {name}, after {seconds:.0f} s, {traffic.sent} signatures"
            )
            suite.strike(name)
            struck[name] += 1
        traffic.finish()
        suite.wait_until_ready()
        cluster.settle(900)
        wait_until(lambda: _nothing_is_open(cluster), "unfinished signatures to time out", 600)
        outputs = check_against_embedded(cluster, LIFETIMES)
        assert outputs[topics.QUALITY.name] == traffic.sent
        outputs["read by Kafka's Java client"] = check_with_java(cluster)
        return {"faults": struck.total(), "signatures": traffic.sent, **outputs}


def _nothing_is_open(cluster):
    return not any(key.startswith(keys.OPEN) for _, key in cluster.table())
