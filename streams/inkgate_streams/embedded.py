"""The gate inside one process, with no broker: the same four stages, chained by lists."""

from collections.abc import Iterable
from itertools import count

from inkgate_core.policy import Policy
from inkgate_core.quality.model import Model, load_model
from inkgate_schemas import topics
from inkgate_schemas.codec import encode
from inkgate_schemas.events import Command, PenSamples
from inkgate_streams.partition import Partition
from inkgate_streams.settings import Lifetimes
from inkgate_streams.stages.batch import Context, Outgoing, Record
from inkgate_streams.stages.state import MemoryStore
from inkgate_streams.stages.wiring import STAGES


class EmbeddedGate:
    """Takes events and returns the public records that they cause, with JSON values.

    It has no clock of its own: time passes only as far as its callers say.
    """

    def __init__(
        self,
        policy: Policy | None = None,
        model: Model | None = None,
        lifetimes: Lifetimes | None = None,
        prefix: str = topics.DEFAULT_PREFIX,
    ) -> None:
        self._context = Context(
            policy or Policy(), model or load_model(None), lifetimes or Lifetimes(), prefix
        )
        self.stores = {stage.name: MemoryStore() for stage in STAGES}
        self._partitions = {
            stage.name: Partition(stage, self.stores[stage.name], self._context) for stage in STAGES
        }
        self._queues = {
            topic: queue for p in self._partitions.values() for topic, queue in p.queues.items()
        }
        self._offsets = count()
        self._now_ms = 0

    def send(self, events: Iterable[PenSamples | Command], now_ms: int = 0) -> list[Outgoing]:
        """Handle events that arrive at `now_ms`."""
        return self.feed(
            Record(
                (topics.COMMANDS if isinstance(event, Command) else topics.PEN_SAMPLES).under(
                    self._context.prefix
                ),
                0,
                next(self._offsets),
                now_ms,
                event.user_id.encode(),
                encode(event),
            )
            for event in events
        )

    def feed(self, records: Iterable[Record]) -> list[Outgoing]:
        """Handle raw records of pen-samples and commands, in the order given."""
        public: list[Outgoing] = []
        topic = None
        for record in records:
            if record.topic != topic:
                public += self._drain()
                topic = record.topic
            self._queues[topic].append(record)
            if record.timestamp > self._now_ms:
                self._now_ms = record.timestamp
        return public + self._drain()

    def advance(self, now_ms: int) -> list[Outgoing]:
        """Let time pass, so that signatures time out and users expire."""
        self._now_ms = max(self._now_ms, now_ms)
        return self._drain()

    def finish(self) -> list[Outgoing]:
        """Time out every unfinished signature."""
        timeout_ms = round(self._context.lifetimes.signature_timeout_s * 1000)
        return self.advance(self._now_ms + timeout_ms)

    def _drain(self) -> list[Outgoing]:
        public = []
        for name, partition in self._partitions.items():
            while step := partition.step(self._now_ms):
                self.stores[name].apply(step.changes)
                for sent in step.outputs.records:
                    if sent.topic.event:
                        public.append(sent)
                    else:
                        topic = sent.topic.under(self._context.prefix)
                        self._queues[topic].append(
                            Record(topic, 0, next(self._offsets), 0, sent.key, sent.value)
                        )
        return public
