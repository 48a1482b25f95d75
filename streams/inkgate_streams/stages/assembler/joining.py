"""A signature's events, joined into one message. An imported signature becomes the same."""

from inkgate_schemas import limits
from inkgate_schemas.capture import COLUMNS
from inkgate_schemas.codec import from_epoch_ms, to_epoch_ms
from inkgate_schemas.events import PenSamples, Reference, StoredSignature
from inkgate_schemas.ink import Column
from inkgate_schemas.reasons import Reason
from inkgate_streams.stages.assembler.draft import Draft
from inkgate_streams.stages.messages import CommandMessage, Signature
from inkgate_streams.stages.stored_ink import as_array


def join(draft: Draft, events: list[PenSamples], fault: Reason | None) -> Signature:
    """Join events that are in order. A signature with a fault goes on without its ink."""
    first, header = events[0], draft.header
    captured_at_ms = to_epoch_ms(first.captured_at) if first.captured_at else header.started_at_ms
    # A signature that was cleared or timed out is no attempt, and nor is an empty pad.
    is_alone = header.is_alone or header.is_guest or fault is not None or not draft.samples
    if fault is None and (not draft.is_whole or draft.samples > limits.MAX_SAMPLES):
        fault = Reason.TOO_LONG
    return Signature(
        user_id=first.user_id,
        signature_id=first.signature_id,
        device_id=first.device_id,
        captured_at_ms=captured_at_ms,
        started_at_ms=header.started_at_ms,
        received_at_ms=header.received_at_ms,
        session_id=first.session_id,
        device_model=first.device_model,
        fault=fault,
        ink=None if fault else _ink(events, captured_at_ms),
        is_alone=is_alone,
        is_erased=header.is_alone,
        is_guest=header.is_guest,
        is_queued=first.queued,
        request_id=first.request_id if first.last else None,
    )


def imported(command: CommandMessage, stored: StoredSignature) -> Signature:
    """Make the message for the signature of an `import`."""
    captured_at_ms = to_epoch_ms(stored.captured_at)
    columns = {name: as_array(own) for name in COLUMNS if (own := getattr(stored, name))}
    ink = None
    if stored.x:
        ink = Reference(
            **columns,
            signature_id=stored.signature_id,
            device_id=stored.device_id,
            captured_at=from_epoch_ms(captured_at_ms),
            units_per_mm=stored.units_per_mm,
            y_axis=stored.y_axis,
            sample_rate_hz=stored.sample_rate_hz,
        )
    return Signature(
        user_id=command.user_id,
        signature_id=stored.signature_id,
        device_id=stored.device_id,
        captured_at_ms=captured_at_ms,
        started_at_ms=command.received_at_ms,
        received_at_ms=command.received_at_ms,
        session_id=None,
        device_model=stored.device_model,
        fault=None if ink else Reason.EMPTY,
        ink=ink,
        source=command.source,
        command=command,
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
        signature_id=first.signature_id,
        device_id=first.device_id,
        captured_at=from_epoch_ms(captured_at_ms),
        units_per_mm=first.units_per_mm,
        y_axis=first.y_axis or "down",
        sample_rate_hz=first.sample_rate_hz,
        t=as_array(t) if t and len(t) == len(x) else None,
        x=as_array(x),
        y=as_array(y),
        stroke=as_array(stroke),
        pressure=as_array(pressure) if pressure and len(pressure) == len(x) else None,
    )
