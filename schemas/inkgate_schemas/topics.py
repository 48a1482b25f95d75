"""Every topic, with its key, its event type and its settings on the broker."""

from collections.abc import Mapping
from dataclasses import dataclass

from inkgate_schemas.events import (
    Command,
    DeadLetter,
    EnrolReady,
    JudgedSignature,
    PenSamples,
    Reacquire,
    Verdict,
)
from inkgate_schemas.limits import MAX_EVENT_BYTES, MAX_RECORD_BYTES
from inkgate_schemas.results import Result

HOUR_MS = 3_600_000
DAY_MS = 24 * HOUR_MS
COMPACTION_LAG_MS = DAY_MS
TOMBSTONE_RETENTION_MS = 7 * DAY_MS
_COMMAND_RETENTION_MS = 30 * DAY_MS

DEFAULT_PREFIX = "inkgate"
VERSION_HEADER = "version"


@dataclass(frozen=True, eq=False)
class Topic:
    """A topic. `event` is None where the format is the gate's own."""

    name: str
    summary: str
    config: Mapping[str, object]
    event: type | None = None
    key: str = "user_id"

    def under(self, prefix: str) -> str:
        """Give the topic's name on the broker."""
        return f"{prefix}.{self.name}"


_COMMON: dict[str, object] = {
    # Time-outs, expiry and retention follow the broker's clock, which no till can set.
    "message.timestamp.type": "LogAppendTime",
    "max.message.bytes": MAX_RECORD_BYTES,
    # Only closed segments are deleted or compacted.
    "segment.ms": HOUR_MS,
    "unclean.leader.election.enable": "false",
}
_FOR_A_DAY = _COMMON | {"cleanup.policy": "delete", "retention.ms": DAY_MS}
_FOR_A_WEEK = _FOR_A_DAY | {"retention.ms": 7 * DAY_MS}
# The broker unpacks what tills compress and checks its size again, so no small batch can
# swell inside a worker.
_INPUT = _FOR_A_DAY | {
    "compression.type": "uncompressed",
    "max.message.bytes": MAX_EVENT_BYTES + 2**16,
}
_COMPACTED = _COMMON | {
    "cleanup.policy": "compact",
    "max.compaction.lag.ms": COMPACTION_LAG_MS,
    "delete.retention.ms": TOMBSTONE_RETENTION_MS,
}

PEN_SAMPLES = Topic("pen-samples", "Pen samples from tills.", _INPUT, PenSamples)
COMMANDS = Topic(
    "commands", "Commands about users.", _INPUT | {"retention.ms": _COMMAND_RETENTION_MS}, Command
)

QUALITY = Topic("quality", "One verdict for each signature.", _FOR_A_WEEK, Verdict)
REACQUIRE = Topic("reacquire", "Requests to tills.", _FOR_A_DAY, Reacquire, key="device_id")
JUDGED = Topic(
    "judged", "Each verdict with its signature's ink, for verifiers.", _FOR_A_DAY, JudgedSignature
)
ENROL_READY = Topic("enrol-ready", "Each user's best triplet.", _COMPACTED, EnrolReady)
RESULTS = Topic("results", "One result for each command.", _FOR_A_DAY, Result)
DEAD_LETTER = Topic("dead-letter", "Records that are no valid event.", _FOR_A_DAY, DeadLetter)

REROUTED = Topic("rerouted", "Input that arrived on the wrong partition.", _FOR_A_DAY)
STATE = Topic("state", "The changelog of the gate's table.", _COMPACTED, key="row")

INPUTS = (PEN_SAMPLES, COMMANDS)
OUTPUTS = (QUALITY, REACQUIRE, JUDGED, ENROL_READY, RESULTS, DEAD_LETTER)
PRIVATE = (REROUTED, STATE)
TOPICS = (*INPUTS, *OUTPUTS, *PRIVATE)

# What an erasure's receipt promises. Kafka removes whole segments, which takes a few hours more.
_SEGMENT_DELAY_MS = 3 * HOUR_MS
INK_GONE_WITHIN_MS = max(DAY_MS, COMPACTION_LAG_MS) + _SEGMENT_DELAY_MS
# Commands last the longest. They hold ids, and an `import` holds ink too.
ALL_GONE_WITHIN_MS = _COMMAND_RETENTION_MS + _SEGMENT_DELAY_MS

# The private topics of release 0.1, which `inkgate upgrade` reads and then deletes.
FORMAT_1 = tuple(
    Topic(name, "", {})
    for name in (
        *("signatures", "features", "admitted"),
        *(f"{agent}-changelog" for agent in ("assembler", "features", "quality", "enrolment")),
    )
)
