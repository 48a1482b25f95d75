"""Load for the fault suite: interleaved signatures, repeats, commands and broken records."""

import random
import threading
import time
from itertools import chain, islice, zip_longest

from inkgate_schemas import topics
from inkgate_schemas.events import Command
from inkgate_streams.simulation import simulate

_AT_ONCE = 10


class Traffic(threading.Thread):
    """Sends until it is told to finish and has sent at least `signatures`."""

    def __init__(self, cluster, seed, signatures, rate):
        super().__init__(daemon=True)
        self._cluster, self._wanted, self._rate = cluster, signatures, rate
        self._random = random.Random(seed)
        self._attempts = simulate(customers=max(20, signatures // 40), tills=20, seed=seed)
        self._finishing = False
        self.sent = 0

    def finish(self):
        self._finishing = True
        self.join()
        assert self.sent >= self._wanted, "The traffic ended early"

    def run(self):
        while not (self._finishing and self.sent >= self._wanted):
            started = time.monotonic()
            signatures = [attempt.events for attempt in islice(self._attempts, _AT_ONCE)]
            events = [event for event in chain(*zip_longest(*signatures)) if event]
            self._cluster.send(events + self._random.sample(events, 2))
            self.sent += _AT_ONCE
            if self._random.random() < 0.3:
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
        time.sleep(0.003)
