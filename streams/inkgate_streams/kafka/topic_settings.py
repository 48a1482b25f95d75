"""The settings that topics should have, and what each one is for."""

import math
from collections import defaultdict
from collections.abc import Mapping

from inkgate_schemas.topics import Topic

# The gate refuses to run without these. A managed service may refuse any of the others.
ESSENTIAL = ("message.timestamp.type", "cleanup.policy")

_PROMISES = {
    "retention.ms": "records are not kept for the documented time",
    "segment.ms": "ink may stay on the brokers for up to a segment's age longer than documented",
    "max.compaction.lag.ms": "nothing bounds how long erased or replaced ink stays on the brokers",
    "delete.retention.ms": "a verifier that is away for longer than that can miss an erasure",
    "max.message.bytes": (
        "larger events are refused, and a signature over a third of that size as JSON gets its "
        "verdict but is never enrolled"
    ),
    "min.insync.replicas": "the loss of one broker can lose committed records",
    "unclean.leader.election.enable": "a change of leader can lose committed records",
    "compression.type": "a batch that unpacks to too much becomes dead letters, not a refusal",
}
# More of these than was asked for weakens nothing.
_AT_LEAST = ("max.message.bytes", "min.insync.replicas", "delete.retention.ms")
_AT_MOST = ("segment.ms", "max.compaction.lag.ms")


def wanted_settings(topic: Topic, replicas: int) -> dict[str, str]:
    """Give the settings of a topic with so many replicas."""
    wanted = {setting: str(value) for setting, value in topic.config.items()}
    return wanted | {"min.insync.replicas": str(min(2, replicas))}


def shortfalls(found: Mapping[Topic, tuple[int, Mapping[str, str]]]) -> list[str]:
    """Word a warning for each setting that topics lack, given their replicas and settings."""
    lacking = defaultdict(list)
    for topic, (replicas, settings) in found.items():
        for setting, wanted in wanted_settings(topic, replicas).items():
            if not _will_do(setting, value := settings.get(setting), wanted):
                lacking[setting, value].append(topic.name)
    return [
        f"{setting} was not applied to {', '.join(sorted(names))} (it is {value or 'unknown'}), "
        f"so {_PROMISES[setting]}"
        for (setting, value), names in lacking.items()
    ]


def amount(value: str) -> float:
    """Read a setting's number. Redpanda, among others, gives a negative one for no limit."""
    return math.inf if int(value) < 0 else int(value)


def _will_do(setting: str, value: str | None, wanted: str) -> bool:
    if value is not None and setting in _AT_LEAST:
        return amount(value) >= int(wanted)
    if value is not None and setting in _AT_MOST:
        return amount(value) <= int(wanted)
    return value == wanted
