"""A signature's events, joined into one message, and a command's event as its own type."""

from typing import Any, assert_never

from inkgate_schemas import limits
from inkgate_schemas.codec import from_epoch_ms, to_epoch_ms
from inkgate_schemas.events import Command, PenSamples, Reference, StoredSignature
from inkgate_schemas.reasons import Reason
from inkgate_streams.stages import messages
from inkgate_streams.stages.assembler.draft import Draft
from inkgate_streams.stages.batch import Batch
from inkgate_streams.stages.dating import Times
from inkgate_streams.stages.messages import DETOUR, IN_TURN, AnyCommand, Signature, Stored
from inkgate_streams.stages.stored_ink import as_array


def join(draft: Draft, events: list[PenSamples], fault: Reason | None, times: Times) -> Signature:
    """Join events that are in order. A signature with a fault goes on without its ink."""
    first, header, age_ms = events[0], draft.header, events[-1].age_ms
    dated_ms = to_epoch_ms(first.captured_at) if first.captured_at else None
    arrived_ms, is_live = header.received_at_ms, not first.queued
    written_at_ms = times.written_at_ms(arrived_ms, age_ms, dated_ms, is_live=is_live)
    by_age_ms = None if age_ms is None else written_at_ms
    undated_ms = header.started_at_ms if by_age_ms is None else by_age_ms
    captured_at_ms = undated_ms if dated_ms is None else dated_ms
    if fault is None and (not draft.is_whole or draft.samples > limits.MAX_SAMPLES):
        fault = Reason.TOO_LONG
    return Signature(
        user_id=first.user_id,
        key=draft.user_key,
        received_at_ms=arrived_ms,
        signature_id=first.signature_id,
        device_id=first.device_id,
        captured_at_ms=captured_at_ms,
        started_at_ms=header.started_at_ms,
        written_at_ms=written_at_ms,
        visit_at_ms=by_age_ms or captured_at_ms,
        stored=header.stored,
        session_id=first.session_id,
        device_model=first.device_model,
        fault=fault,
        ink=None if fault else _ink(_joined(events), captured_at_ms),
        is_guest=header.is_guest,
        is_queued=first.queued,
        request_id=first.request_id if first.last else None,
        receipt_key=draft.receipt_key,
    )


def typed(event: Command, stored: Stored, batch: Batch, **fields: Any) -> AnyCommand:
    """Give a command its type. `fields` are those that every message has."""
    fields["event"], now_ms = event, fields["received_at_ms"]
    match event.command:
        case "confirm":
            return messages.Confirm(**fields)
        case "revoke":
            return messages.Revoke(**fields)
        case "reset":
            return messages.Reset(**fields)
        case "show":
            return messages.Show(**fields)
        case "erase":
            sent_at_ms = min(stored.at_ms, now_ms) if stored.offset == DETOUR else now_ms
            skew_ms = batch.context.clock_skew_ms
            covers = Stored(sent_at_ms + skew_ms, batch.input.samples_end if skew_ms else 0)
            return messages.Erase(**fields, covers=covers)
        case "import":
            assert event.signature  # The event's own check has seen to that.
            dated_ms = to_epoch_ms((signature := event.signature).captured_at)
            return messages.Import(
                **fields,
                ink=_ink(signature, dated_ms) if signature.x else None,
                written_at_ms=batch.times.written_at_ms(now_ms, None, dated_ms, is_live=False) or 0,
                stored=Stored(stored.at_ms, DETOUR if stored.offset == DETOUR else IN_TURN),
            )
        case _:
            assert_never(event.command)


def _joined(events: list[PenSamples]) -> PenSamples:
    """Lengthen the first event's own lists, which spares a whole signature any copy."""
    first = events[0]
    t, x, y = first.t, first.x, first.y = first.t or [], first.x or [], first.y or []
    stroke, pressure = first.stroke, first.pressure = first.stroke or [], first.pressure or []
    for event in events[1:]:
        t += event.t or ()
        x += event.x or ()
        y += event.y or ()
        stroke += event.stroke or ()
        pressure += event.pressure or ()
    return first


def _ink(whole: PenSamples | StoredSignature, at_ms: int) -> Reference:
    """An optional column that only some events have says nothing reliable, and is left out."""
    t, x, pressure = whole.t, whole.x or [], whole.pressure
    return Reference(
        t=as_array(t) if t and len(t) == len(x) else None,
        x=as_array(x),
        y=as_array(whole.y or []),
        stroke=as_array(whole.stroke or []),
        pressure=as_array(pressure) if pressure and len(pressure) == len(x) else None,
        signature_id=whole.signature_id,
        device_id=whole.device_id,
        captured_at=from_epoch_ms(at_ms),
        units_per_mm=whole.units_per_mm,
        y_axis=whole.y_axis or "down",
        sample_rate_hz=whole.sample_rate_hz,
    )
