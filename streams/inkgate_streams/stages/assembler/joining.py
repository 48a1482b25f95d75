"""A signature's events, joined into one message."""

from inkgate_schemas import limits
from inkgate_schemas.codec import from_epoch_ms, to_epoch_ms
from inkgate_schemas.events import PenSamples, Reference
from inkgate_schemas.ink import Column
from inkgate_schemas.reasons import Reason
from inkgate_streams.stages.assembler.drafts import Draft
from inkgate_streams.stages.messages import Signature
from inkgate_streams.stages.state import pack


def join(
    draft: Draft, events: list[PenSamples], fault: Reason | None, serial: int, now_ms: int
) -> Signature:
    """Join events that are in order. A signature with a fault goes on without its ink."""
    first = events[0]
    captured_at_ms = to_epoch_ms(first.captured_at) if first.captured_at else draft.started_at_ms
    reference = b""
    if fault is None:
        if draft.is_whole and draft.samples <= limits.MAX_SAMPLES:
            ink = _ink(events, captured_at_ms)
            reference = pack(ink) if _duration_ms(ink) <= limits.MAX_DURATION_MS else b""
        fault = None if reference else Reason.TOO_LONG
    return Signature(
        serial=serial,
        user_id=first.user_id,
        signature_id=first.signature_id,
        device_id=first.device_id,
        captured_at_ms=captured_at_ms,
        received_at_ms=now_ms,
        session_id=first.session_id,
        device_model=first.device_model,
        fault=fault,
        reference=reference,
    )


def _ink(events: list[PenSamples], captured_at_ms: int) -> Reference:
    t: Column = []
    x: Column = []
    y: Column = []
    stroke: Column = []
    pressure: Column = []
    for event in events:
        t += event.t or ()
        x += event.x or ()
        y += event.y or ()
        stroke += event.stroke or ()
        pressure += event.pressure or ()
    first = events[0]
    # An optional column that only some events have says nothing reliable.
    return Reference(
        t=t if t and len(t) == len(x) else None,
        x=x,
        y=y,
        stroke=stroke,
        pressure=pressure if pressure and len(pressure) == len(x) else None,
        units_per_mm=first.units_per_mm,
        y_axis=first.y_axis or "down",
        sample_rate_hz=first.sample_rate_hz,
        signature_id=first.signature_id,
        device_id=first.device_id,
        captured_at=from_epoch_ms(captured_at_ms),
    )


def _duration_ms(ink: Reference) -> float:
    if ink.t:
        return max(ink.t) - min(ink.t)
    return 1000 * len(ink.x) / ink.sample_rate_hz if ink.sample_rate_hz else 0
