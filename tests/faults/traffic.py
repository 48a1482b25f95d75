"""Load for the fault suite: interleaved signatures, repeats, commands and broken records."""

import contextlib
import random
import threading
import time
from itertools import chain, islice, zip_longest

from confluent_kafka import KafkaException

from inkgate_schemas import topics
from inkgate_schemas.events import Command
from inkgate_streams.simulation import simulate

_AT_ONCE = 10


class Traffic(threading.Thread):
    """Sends until it is told to finish and has sent at least `signatures`.

    A customer with a command under way stays at home until it is carried out, because Kafka
    promises no order from a command to a later signature on another leader.
    """

    def __init__(self, cluster, seed, signatures, rate):
        super().__init__(daemon=True)
        self._cluster, self._wanted, self._rate = cluster, signatures, rate
        self._random = random.Random(seed)
        self._customers = max(40, signatures // 40)
        self._attempts = simulate(customers=self._customers, tills=20, seed=seed)
        self._at_home = set()
        self._finishing = False
        self.sent = 0

    def finish(self):
        self._finishing = True
        self.join()
        assert self.sent >= self._wanted, "The traffic ended early"

    def run(self):
        threading.Thread(target=self._watch_commands, daemon=True).start()
        present = (a.events for a in self._attempts if a.events[0].user_id not in self._at_home)
        while not (self._finishing and self.sent >= self._wanted):
            started = time.monotonic()
            events = [event for event in chain(*zip_longest(*islice(present, _AT_ONCE))) if event]
            self._cluster.send(events + self._random.sample(events, 2))
            self.sent += _AT_ONCE
            if self._random.random() < 0.3 and len(self._at_home) < self._customers / 2:
                self._interrupt(self._random.choice(events))
            if not self._finishing:
                time.sleep(max(0, started + _AT_ONCE / self._rate - time.monotonic()))

    def _interrupt(self, event):
        self._cluster.send_raw(topics.PEN_SAMPLES, b'{"user_id": ', event.user_id)
        self._cluster.flush()
        name = self._random.choice(["confirm", "revoke", "revoke", "erase"])
        # Kafka orders two topics only by their times, so the command gets milliseconds of its own.
        time.sleep(0.003)
        self._cluster.send([Command(event.user_id, name, event.signature_id)])
        self._at_home.add(event.user_id)

    def _watch_commands(self):
        while self.is_alive():
            with contextlib.suppress(KafkaException):
                waiting, ends = set(self._at_home), self._cluster.ends([topics.COMMANDS])
                while self.is_alive() and not self._has_reached(ends):
                    time.sleep(0.5)
                self._at_home -= waiting
            time.sleep(0.5)

    def _has_reached(self, ends):
        committed = self._cluster.committed([topics.COMMANDS])
        return all(committed[tp] >= end for tp, end in ends.items())
