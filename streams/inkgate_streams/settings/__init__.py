"""The settings of the streams. Those that judge and enrol are in `inkgate_core.policy`."""

from inkgate_streams.settings.gate import Lifetimes, Scoring
from inkgate_streams.settings.gateway import (
    Delivery,
    Gateway,
    Keys,
    Provider,
    is_loopback,
    is_private,
)
from inkgate_streams.settings.kafka import Connection, Worker
from inkgate_streams.settings.logs import Logs

__all__ = [
    "Connection",
    "Delivery",
    "Gateway",
    "Keys",
    "Lifetimes",
    "Logs",
    "Provider",
    "Scoring",
    "Worker",
    "is_loopback",
    "is_private",
]
