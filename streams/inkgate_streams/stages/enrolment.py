"""The enrolment stage: each user's best triplet, published whenever it changes.

As the last stage it knows all that a message has led to. So it also sends each verdict and
result, and it keeps each signature's ink for as long as either the pool or the enrolment needs it.
"""

from collections.abc import Iterable
from contextlib import suppress

from msgspec import DecodeError, Struct
from msgspec.msgpack import Decoder
from msgspec.structs import replace

from inkgate_core.enrolment.live import Enrolment, enrol, withdraw
from inkgate_core.profile import PROFILE_VERSION
from inkgate_schemas import topics
from inkgate_schemas.codec import event_id, from_epoch_ms
from inkgate_schemas.events import Decision, EnrolReady, Reference
from inkgate_schemas.results import BriefVerdict, Outcome, UserRecord
from inkgate_streams.stages import keys
from inkgate_streams.stages.batch import Batch
from inkgate_streams.stages.explanation import explain
from inkgate_streams.stages.messages import CommandMessage, PoolChange, Signature
from inkgate_streams.stages.recent_verdicts import recent_verdicts, remember_verdict
from inkgate_streams.stages.records import Outgoing, Outputs, TripletChanged
from inkgate_streams.stages.results import answer_repeat, answer_request, in_brief, send_result
from inkgate_streams.stages.state import State
from inkgate_streams.stages.stored_ink import encode_with_ink, unpack_ink
from inkgate_streams.stages.verdicts import send_verdict

# More versions than any user reaches. An erasure skips them if it cannot read the last one.
_VERSIONS_IN_A_LIFETIME = 10**6


class EnrolmentRow(Struct, array_like=True, gc=False):
    """A user's enrolment, its version, and the version of the profiles that it was measured on."""

    version: int
    enrolment: Enrolment
    profile_version: int = 1


_ENROLMENT_ROW, _VERSION = Decoder(EnrolmentRow), Decoder(int)


def choose_triplets(batch: Batch) -> None:
    """Send each verdict, follow each user's pool, and finish each command."""
    for message in batch.each_message():
        if isinstance(message, Signature):
            user = None if message.is_alone else _read_enrolment(batch.state, message.user_id)
            if message.command:
                _answer_import(message, message.command, batch)
            else:
                _send_verdict_and_answer(message, user, batch)
            _apply_pool_change(message.user_id, user, message.change, batch)
        else:
            _finish_command(message, batch)


def _send_verdict_and_answer(signature: Signature, user: EnrolmentRow | None, batch: Batch) -> None:
    brief = None
    if verdict := signature.verdict:
        version = user.version if user and user.enrolment.triplet else None
        send_verdict(signature, verdict, version, batch)
        if not signature.is_alone:
            remember_verdict(signature, verdict, batch)
        brief = in_brief(verdict)
    elif signature.source:
        # The id is still in the pool, although the assembler's receipt for it has expired.
        if _is_stored(signature, batch.state):
            brief = BriefVerdict(Decision.ACCEPT, None, 1)
        elif not signature.request_id:
            reason = "`signature_id` names an earlier signature of the user"
            batch.outputs.refuse(signature.source, "conflict", reason)
    if signature.request_id:
        answer_request(signature, brief, batch)


def _answer_import(signature: Signature, command: CommandMessage, batch: Batch) -> None:
    if signature.change is None and _is_stored(signature, batch.state):
        command.outcome, command.reason = Outcome.UNCHANGED, "The gate has this signature already."
    elif signature.change is None:
        command.outcome = Outcome.REFUSED
        command.reason = "Its id names other ink, or another till's."
    send_result(command, batch.outputs)


def _is_stored(signature: Signature, state: State) -> bool:
    """Tell whether the ink that is kept under a signature's id is that signature's."""
    (stored,) = _inks(state, signature.user_id, [signature.signature_id])
    ink = signature.ink and replace(signature.ink, captured_at=stored.captured_at)
    return ink is not None and encode_with_ink(ink) == encode_with_ink(stored)


def _finish_command(command: CommandMessage, batch: Batch) -> None:
    """Do the enrolment's part of a command, and send its result."""
    record = None
    match command.command:
        case "repeat":
            answer_repeat(command, batch.outputs)
            return
        case "erase" | "reset":
            _forget(command, batch.state, batch.outputs)
        case _ if command.outcome is Outcome.UNKNOWN_USER:
            pass
        case _:
            user = _read_enrolment(batch.state, command.user_id)
            if user and command.signature_id in user.enrolment.kept():
                # It may have aged out of the pool, and so be unknown to the quality stage.
                if command.command == "revoke":
                    command.outcome = Outcome.APPLIED
                elif command.outcome is Outcome.UNKNOWN_SIGNATURE:
                    command.outcome = Outcome.UNCHANGED
            _apply_pool_change(command.user_id, user, command.change, batch)
            if command.command == "show":
                record = _show(command, user, batch)
    send_result(command, batch.outputs, record)


def _show(command: CommandMessage, user: EnrolmentRow | None, batch: Batch) -> UserRecord:
    state, user_id = batch.state, command.user_id
    record = UserRecord(user_id=user_id, triplet=_triplet(user_id, user, batch) if user else None)
    if not command.triplet_only:
        named = command.pooled + command.held
        others = [each for each in (user.enrolment.kept() if user else ()) if each not in named]
        record.pool = _inks(state, user_id, command.pooled)
        record.held = _inks(state, user_id, command.held)
        record.candidates = _inks(state, user_id, others)
        record.verdicts = recent_verdicts(state, user_id)
        expiry_ms = round(batch.context.lifetimes.expiry_days * topics.DAY_MS)
        record.last_seen_at = from_epoch_ms(command.last_seen_ms)
        record.last_session_id = command.session_id
        record.expires_at = from_epoch_ms(command.last_seen_ms + expiry_ms)
        record.explanation = explain(record)
    return record


def _read_enrolment(state: State, user_id: str) -> EnrolmentRow | None:
    return state.read(keys.user_key(user_id) + keys.ENROLMENT, _ENROLMENT_ROW)


def _apply_pool_change(
    user_id: str, stored: EnrolmentRow | None, change: PoolChange | None, batch: Batch
) -> None:
    """Update a user's candidates and stored ink, and publish the triplet if it has changed."""
    if not change or not (change.joined or change.withdrawn or change.released or change.inks):
        return
    state, policy, key = batch.state, batch.context.policy, keys.user_key(user_id)
    user = stored or EnrolmentRow(_version_floor(state, key), Enrolment(), PROFILE_VERSION)
    enrolment = user.enrolment
    triplet, candidates = enrolment.triplet, enrolment.kept()

    # New ink under the id of an old candidate replaces that candidate.
    replaced = [signature_id for signature_id in change.inks if signature_id in candidates]
    for signature_id in change.withdrawn + replaced:
        withdraw(enrolment, signature_id, policy)
    for signature_id, ink in change.inks.items():
        state.put_bytes(_ink_key(key, signature_id), ink)
    for candidate in change.joined:
        enrol(enrolment, candidate, policy)
    needed = {*change.kept, *enrolment.kept()}
    for signature_id in (*candidates, *change.released, *change.inks):
        if signature_id not in needed:
            state.delete(_ink_key(key, signature_id))

    if enrolment.triplet != triplet or any(each in (triplet or ()) for each in replaced):
        user.version += 1
        _publish_triplet(user_id, user, batch)
        batch.outputs.facts.append(
            TripletChanged(enrolment.triplet and enrolment.cov, triplet is not None)
        )
    if change.joined or (stored and (change.withdrawn or replaced)):
        state.put(key + keys.ENROLMENT, user)


def _publish_triplet(user_id: str, user: EnrolmentRow, batch: Batch) -> None:
    if topics.ENROL_READY in batch.context.unread:
        return
    ready = _triplet(user_id, user, batch)
    value = encode_with_ink(ready) if ready else None
    if value and not batch.outputs.fits(value):
        # It was admitted under a higher limit. The former triplet must not stand in for it.
        value = None
        batch.outputs.facts.append("oversized")
    _send(user_id, user.version, value, batch.outputs)


def _triplet(user_id: str, user: EnrolmentRow, batch: Batch) -> EnrolReady | None:
    if not user.enrolment.triplet:
        return None
    return EnrolReady(
        event_id=event_id("enrol-ready", user_id, user.version),
        user_id=user_id,
        version=user.version,
        cov=user.enrolment.cov,
        strategy=batch.context.policy.strategy,
        signatures=_inks(batch.state, user_id, user.enrolment.triplet),
        notes=user.enrolment.notes(),
    )


def _forget(command: CommandMessage, state: State, outputs: Outputs) -> None:
    """Drop a user's ink and enrolment. An erasure also drops their verdicts, unlike a reset."""
    key = keys.user_key(command.user_id)
    version = floor = _version_floor(state, key)
    try:
        if user := state.read(key + keys.ENROLMENT, _ENROLMENT_ROW):
            version = max(floor, user.version + 1)
            if user.enrolment.triplet:
                outputs.facts.append(TripletChanged(None, had_triplet=True))
    except (DecodeError, UnicodeDecodeError):
        version = floor + _VERSIONS_IN_A_LIFETIME
    if version != floor:
        state.put(keys.VERSION_FLOOR + key[-2:], version)
    spared = {_ink_key(key, each) for each in (command.change.kept if command.change else ())}
    if inks := [ink for ink, _ in state.scan(key + keys.INK) if ink not in spared]:
        command.outcome = Outcome.APPLIED
    state.apply(dict.fromkeys(inks))
    state.delete_all(key + keys.ENROLMENT)
    if command.command == "erase":
        state.delete_all(key + keys.VERDICTS)
        outputs.erased[command.user_id] = len(outputs.records)
    if command.outcome is Outcome.APPLIED or version != floor:
        state.purge(key)
        _send(command.user_id, version, None, outputs)


def _inks(state: State, user_id: str, signature_ids: Iterable[str]) -> list[Reference]:
    key = keys.user_key(user_id)
    return [*map(unpack_ink, state.require_all([_ink_key(key, each) for each in signature_ids]))]


def _version_floor(state: State, key: bytes) -> int:
    """Read the version that a new user counts on from, so that versions rise across an erasure."""
    floors = state.get_all([keys.VERSION_FLOOR + key[-2:], keys.VERSION_FLOOR])
    return max((_VERSION.decode(floor) for floor in floors if floor), default=0)


def _ink_key(user_key: bytes, signature_id: str) -> bytes:
    return user_key + keys.INK + keys.digest(signature_id)


def _send(user_id: str, version: int, value: bytes | None, outputs: Outputs) -> None:
    headers = ((topics.VERSION_HEADER, b"%d" % version),)
    outputs.records.append(Outgoing(topics.ENROL_READY, user_id.encode(), value, headers))


def publish_again(user_id: str, batch: Batch) -> None:
    """Send a restored user's triplet, or a tombstone if they have none or its rows are damaged."""
    key = keys.user_key(user_id)
    with suppress(ValueError, LookupError):
        if user := batch.state.read(key + keys.ENROLMENT, _ENROLMENT_ROW):
            _publish_triplet(user_id, user, batch)
            return
    _send(user_id, _version_floor(batch.state, key), None, batch.outputs)
