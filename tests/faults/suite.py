"""Strikes workers and broker with seeded faults under load, and then checks the guarantee."""

import contextlib
import random
import shutil
import signal
import time
from collections import Counter
from functools import partial
from itertools import count, cycle, islice

from inkgate_schemas import topics
from inkgate_streams.settings import Lifetimes
from tests.faults import saboteur
from tests.faults.oracle import check_against_embedded
from tests.faults.traffic import Traffic
from tests.rig.broker import Broker
from tests.rig.cluster import Cluster
from tests.rig.processes import wait_until
from tests.rig.proxy import Proxy

SESSION_TIMEOUT_S = 3
LIFETIMES = Lifetimes(signature_timeout_s=2)


class Suite:
    """Two workers, each behind a proxy, and a third that comes and goes."""

    def __init__(self, broker, cluster, proxies, seed):
        self._broker, self._cluster = broker, cluster
        self._random = random.Random(seed)
        self._orders = count()
        self._proxies = {}
        self._order_files = {}
        self._workers = []
        for proxy in proxies:
            self._workers.append(self._start(proxy.address))
            self._proxies[self._workers[-1]] = proxy
        self._agents = cycle(self._random.sample(topics.AGENTS, len(topics.AGENTS)))
        self.faults = {
            "kill -9": self._kill,
            **{f"kill -9 after {s}": partial(self._kill_after, s) for s in saboteur.COMMIT_STEPS},
            "SIGTERM": self._terminate,
            "a worker joins and leaves": self._visit,
            "frozen in a commit": self._freeze,
            "cut off": self._cut_off,
            "broker killed": self._kill_broker,
            "send rejected": self._reject_sends,
            "data folder wiped": self._wipe,
            "data folder stale": self._restore_stale,
            "a stage raises": self._raise,
        }

    def strike(self, name):
        self.wait_until_ready()
        time.sleep(self._random.uniform(0, 0.5))
        self.faults[name](self._random.choice(self._workers))

    def wait_until_ready(self):
        """Wait until the two workers are ready, with each agent's partitions shared by both."""

        def shared(worker):
            for each in self._workers:
                assert each.is_running, each.log
            return worker.get("/readyz")[0] == 200 and all(
                0 < worker.metric("inkgate_partitions", agent=agent) < self._cluster.partitions
                for agent in topics.AGENTS
            )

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
        order.write_text(f"{next(self._agents)} {place}")
        wait_until(lambda: not order.exists(), f"the worker to reach {place}")

    def _until_taken_over_from(self, worker):
        (other,) = set(self._workers) - {worker}
        everything = len(topics.AGENTS) * self._cluster.partitions
        other.wait_for(
            lambda: other.metric("inkgate_partitions", state="active") == everything, "a takeover"
        )
        time.sleep(1)

    def _kill(self, worker):
        worker.kill()
        worker.start()

    def _kill_after(self, step, worker):
        self._sabotage(worker, step)
        assert worker.process.wait(60) == -signal.SIGKILL
        worker.start()

    def _terminate(self, worker):
        assert worker.stop() == 0, worker.log
        worker.start()

    def _visit(self, _):
        visitor = self._start(self._broker.address).wait_until_ready()
        time.sleep(1)
        assert visitor.stop() == 0, visitor.log

    def _freeze(self, worker):
        self._sabotage(worker, f"freeze after {self._random.choice(saboteur.COMMIT_STEPS[:3])}")
        self._until_taken_over_from(worker)
        worker.process.send_signal(signal.SIGCONT)

    def _cut_off(self, worker):
        self._proxies[worker].cut()
        self._until_taken_over_from(worker)
        self._proxies[worker].mend()

    def _kill_broker(self, _):
        self._broker.kill()
        self._broker.start()

    def _reject_sends(self, _):
        def retries():
            return sum(worker.metric("inkgate_send_retries_total") for worker in self._workers)

        topic = self._random.choice([topics.QUALITY, topics.FEATURES, topics.CHANGELOGS["quality"]])
        before = retries()
        self._cluster.configure(topic, max_message_bytes=100)
        wait_until(lambda: retries() > before + 3, "sends to be rejected")
        self._cluster.configure(topic)

    def _wipe(self, worker):
        worker.kill()
        shutil.rmtree(worker.data_dir)
        worker.start()

    def _restore_stale(self, worker):
        assert worker.stop() == 0, worker.log
        backup = shutil.copytree(worker.data_dir, worker.folder / "backup")
        worker.start()
        self.wait_until_ready()
        time.sleep(1)
        worker.kill()
        shutil.rmtree(worker.data_dir)
        backup.rename(worker.data_dir)
        worker.start()

    def _raise(self, worker):
        self._sabotage(worker, "raise")


def run_suite(folder, *, seed, faults, signatures, rate, report=lambda line: None):
    """Strike each kind of fault in turn, in a seeded order. Return what was counted."""
    with contextlib.ExitStack() as stack:
        proxies = [stack.enter_context(contextlib.closing(Proxy())) for _ in range(2)]
        listeners = {f"PROXY{n}": proxy.listener for n, proxy in enumerate(proxies)}
        broker = stack.enter_context(Broker(folder / "broker", listeners))
        cluster = stack.enter_context(Cluster(broker.address, folder, partitions=6))
        suite = Suite(broker, cluster, proxies, seed)
        suite.wait_until_ready()
        traffic = Traffic(cluster, seed, signatures, rate)
        traffic.start()

        kinds = random.Random(seed).sample(list(suite.faults), len(suite.faults))
        struck = Counter()
        for name in islice(cycle(kinds), faults or len(kinds)):
            report(f"{struck.total() + 1:4}  {name}, after {traffic.sent} signatures")
            suite.strike(name)
            struck[name] += 1
        traffic.finish()
        suite.wait_until_ready()
        cluster.settle(900)
        wait_until(lambda: _nothing_is_open(cluster), "unfinished signatures to time out")
        cluster.settle()
        outputs = check_against_embedded(cluster, LIFETIMES)
        assert outputs[topics.QUALITY.name] == traffic.sent
        return {"faults": struck.total(), "signatures": traffic.sent, **outputs}


def _nothing_is_open(cluster):
    return not any(key.startswith(b"d") for _, key in cluster.table("assembler"))
