"""A signature's events, joined into one message."""

from inkgate_schemas import limits
from inkgate_schemas.codec import to_epoch_ms
from inkgate_schemas.events import PenSamples
from inkgate_schemas.ink import Column
from inkgate_schemas.reasons import Reason
from inkgate_streams.stages.assembler.drafts import Draft
from inkgate_streams.stages.messages import Signature
from inkgate_streams.stages.packed_ink import PackedInk, pack_column
from inkgate_streams.stages.state import pack


def join(
    draft: Draft, events: list[PenSamples], fault: Reason | None, serial: int, now_ms: int
) -> Signature:
    """Join events that are in order. A signature with a fault goes on without its ink."""
    first = events[0]
    captured_at_ms = to_epoch_ms(first.captured_at) if first.captured_at else draft.started_at_ms
    if fault is None and (not draft.is_whole or draft.samples > limits.MAX_SAMPLES):
        fault = Reason.TOO_LONG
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
        ink=b"" if fault else pack(_ink(events, captured_at_ms)),
    )


def _ink(events: list[PenSamples], captured_at_ms: int) -> PackedInk:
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
    return PackedInk(
        signature_id=first.signature_id,
        device_id=first.device_id,
        captured_at_ms=captured_at_ms,
        units_per_mm=first.units_per_mm,
        y_axis=first.y_axis or "down",
        sample_rate_hz=first.sample_rate_hz,
        t=pack_column(t) if t and len(t) == len(x) else None,
        x=pack_column(x),
        y=pack_column(y),
        stroke=pack_column(stroke),
        pressure=pack_column(pressure) if pressure and len(pressure) == len(x) else None,
    )
