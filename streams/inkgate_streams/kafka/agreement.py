"""What a worker does while others in its group have other settings, or another model.

A partition may move to any worker, and the one that keeps least would shrink every pool that it
meets. So each keeps as much as any of them would, until all agree.
"""

import dataclasses
import logging
import math
from collections.abc import Sequence
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import asdict, replace
from prometheus_client import CollectorRegistry, Gauge

from inkgate_streams.stages.batch import Context

log = logging.getLogger(__name__)

Declared = dict[str, Any]
Group = TypeVar("Group", bound=Struct)

# Less of any of these destroys something. None is no limit.
_RETAINING = ("pool_size", "max_held", "hold_hours", "expiry_days", "signature_timeout_s")


class Agreement:
    """A worker's own settings, which it `declared` to its group, and how the others' differ."""

    def __init__(self, own: Context, registry: CollectorRegistry) -> None:
        self._own = own
        self.declared = asdict(own.policy) | asdict(own.lifetimes) | {"model": own.model.name}
        self._differences = ""
        self._gauge = Gauge(
            "inkgate_settings_differ",
            "1 while another worker has other settings, or another model.",
            registry=registry,
        )

    def context_among(self, workers: Sequence[Declared]) -> Context:
        """Give the context to work by, and report any change in the differences."""
        values = {
            name: [*dict.fromkeys([own, *(other.get(name, own) for other in workers)])]
            for name, own in self.declared.items()
        }
        most = {
            name: max(values[name], key=lambda value: math.inf if value is None else value)
            for name in _RETAINING
        }
        self._report(
            "; ".join(
                f"--{name.replace('_', '-')} is {own} here and {', '.join(map(str, others))} "
                f"elsewhere{f', so {most[name]} applies' if name in most else ''}"
                for name, (own, *others) in values.items()
                if others
            )
        )
        policy, lifetimes = _with(self._own.policy, most), _with(self._own.lifetimes, most)
        return dataclasses.replace(self._own, policy=policy, lifetimes=lifetimes)

    def _report(self, differences: str) -> None:
        if differences and differences != self._differences:
            log.warning("The workers' settings differ: %s", differences)
        elif self._differences and not differences:
            log.info("The workers' settings agree again")
        self._differences = differences
        self._gauge.set(bool(differences))


def _with(group: Group, values: Declared) -> Group:
    return replace(group, **{k: v for k, v in values.items() if k in group.__struct_fields__})
