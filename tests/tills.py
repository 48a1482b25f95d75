"""Events to send to the gate, and its outputs to read."""

from datetime import UTC, datetime, timedelta

import orjson

from inkgate_core.synthetic import SyntheticSigner
from inkgate_schemas import topics
from inkgate_schemas.capture import pen_events
from inkgate_schemas.codec import encode
from inkgate_schemas.events import Command
from inkgate_schemas.ink import Ink
from inkgate_streams.stages.records import Record

START = datetime(2026, 3, 2, 10, tzinfo=UTC)
DOT = Ink(t=[0], x=[5], y=[5], stroke=[0])


def signed(take, user="user-1", *, signer=1, ink=None, by="stroke", **details):
    """The events of a user's signature `s<take>`, each take a few seconds after the last."""
    details.setdefault("captured_at", START + timedelta(seconds=10 * take))
    ink = ink or SyntheticSigner(signer).sign(1, take)
    return pen_events(
        ink, user_id=user, signature_id=f"s{take}", device_id="till-1", by=by, **details
    )


def visit(takes, user="user-1", **options):
    return [event for take in takes for event in signed(take, user, **options)]


def record(event, offset=0, time_ms=0, partition=0):
    """An input record, from an event or from the bytes of a pen-samples record."""
    topic = topics.COMMANDS if isinstance(event, Command) else topics.PEN_SAMPLES
    value = event if event is None or isinstance(event, bytes) else encode(event)
    return Record(topic.under(topics.DEFAULT_PREFIX), partition, offset, time_ms, None, value)


def read(outputs, topic=topics.QUALITY):
    """One topic's events among the outputs, with None for a tombstone."""
    return [sent.value and orjson.loads(sent.value) for sent in outputs if sent.topic is topic]


def triplet(ready):
    return [signature["signature_id"] for signature in ready["signatures"]]
