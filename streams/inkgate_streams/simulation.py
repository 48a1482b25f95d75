"""Synthetic customers at synthetic tills, for the demo, load tests and dashboards."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import lru_cache

import numpy as np

from inkgate_core.synthetic import FAULTS, JUNK, SyntheticSigner
from inkgate_schemas.capture import Granularity, pen_events
from inkgate_schemas.events import PenSamples

GENUINE = "genuine"

_DEVICE_MODELS = ("counter-pad", "handheld", "kiosk")
_SPOILERS = JUNK | FAULTS
_MISHAPS = (*_SPOILERS, "unfinished", "forgery")
_FIRST_VISIT = datetime(2026, 1, 5, 9, tzinfo=UTC)


@dataclass(frozen=True)
class Attempt:
    """One signature's events, and what it really is: `GENUINE`, or the name of a mishap."""

    kind: str
    events: list[PenSamples]


def simulate(
    *, customers: int, tills: int, seed: int, mishap_rate: float = 0.1, by: Granularity = "stroke"
) -> Iterator[Attempt]:
    """Yield signatures without end. After a mishap, a customer signs again at the same till."""
    rng = np.random.default_rng(seed)
    signer = lru_cache(maxsize=20_000)(lambda customer: SyntheticSigner(seed * 2**32 + customer))
    visits = [0] * customers
    last_genuine: dict[int, tuple[int, int]] = {}
    while True:
        customer, till = int(rng.integers(customers)), int(rng.integers(tills))
        visits[customer] += 1
        visit, take, kind = visits[customer], 0, ""
        while kind not in (GENUINE, "forgery"):
            take += 1
            # Whatever spoiled one attempt may well spoil the next.
            spoiled = rng.random() < (mishap_rate if take == 1 else 0.3)
            kind = _MISHAPS[rng.integers(len(_MISHAPS))] if spoiled else GENUINE
            if kind == "shifted_copy" and customer not in last_genuine:
                kind = GENUINE
            # The hand drifts from one month to the next, not with each week's shopping.
            occasion = (1 + visit // 5, 8 * visit + take)
            if kind == "shifted_copy":
                occasion = last_genuine[customer]
            elif kind == GENUINE:
                last_genuine[customer] = occasion
            hand = signer(customer)
            ink = hand.forge(visit) if kind == "forgery" else hand.sign(*occasion)
            events = pen_events(
                _SPOILERS[kind](ink, rng) if kind in _SPOILERS else ink,
                user_id=f"customer-{seed}-{customer}",
                signature_id=f"v{visit}-{take}",
                device_id=f"till-{till}",
                by=by,
                captured_at=_FIRST_VISIT + timedelta(weeks=visit % 100_000, seconds=20 * take),
                device_model=_DEVICE_MODELS[till % len(_DEVICE_MODELS)],
            )
            events[-1].last = kind != "unfinished"
            yield Attempt(kind, events)
