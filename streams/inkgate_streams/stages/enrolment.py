"""The enrolment stage: each user's best triplet, announced whenever it changes.

As the last stage it knows all that a message has led to. So it also sends each verdict, and it
keeps each signature's ink for as long as either the pool or the enrolment needs it.
"""

from msgspec import DecodeError, Struct
from msgspec.msgpack import Decoder

from inkgate_core.enrolment.live import Enrolment, enrol, withdraw
from inkgate_core.profile import PROFILE_VERSION
from inkgate_schemas import topics
from inkgate_schemas.codec import event_id
from inkgate_schemas.events import EnrolReady
from inkgate_streams.stages import keys
from inkgate_streams.stages.batch import Batch
from inkgate_streams.stages.messages import PoolChange, Signature
from inkgate_streams.stages.records import Chosen, Outgoing, Outputs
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
    """Send each verdict, follow each user's pool, and erase users when ordered to."""
    for message in batch.each_message():
        if isinstance(message, Signature):
            _answer(message, batch)
        elif message.command == "erase":
            _erase(message.user_id, message.change or PoolChange(), batch.state, batch.outputs)
            continue
        change = message.change
        if change and (change.joined or change.withdrawn or change.released or change.inks):
            _follow(message.user_id, change, batch)


def _answer(signature: Signature, batch: Batch) -> None:
    if signature.judgement:
        send_verdict(signature, signature.judgement, batch.context.model, batch.outputs)
    elif signature.source:
        # The id is still in the pool, although the assembler's receipt for it has expired.
        key = _ink_key(keys.user_key(signature.user_id), signature.signature_id)
        stored = unpack_ink(*batch.state.require_all([key]))
        if not signature.ink or encode_with_ink(signature.ink) != encode_with_ink(stored):
            reason = "`signature_id` names an earlier signature of the user"
            batch.outputs.refuse(signature.source, "conflict", reason)


def _follow(user_id: str, change: PoolChange, batch: Batch) -> None:
    state, policy, key = batch.state, batch.context.policy, keys.user_key(user_id)
    stored = state.read(key + keys.ENROLMENT, _ENROLMENT_ROW)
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
        _announce(user_id, user, batch)
        batch.outputs.facts.append(Chosen(enrolment.triplet and enrolment.cov, triplet is not None))
    if change.joined or (stored and (change.withdrawn or replaced)):
        state.put(key + keys.ENROLMENT, user)


def _announce(user_id: str, user: EnrolmentRow, batch: Batch) -> None:
    value = None
    if triplet := user.enrolment.triplet:
        key = keys.user_key(user_id)
        inks = batch.state.require_all([_ink_key(key, each) for each in triplet])
        ready = EnrolReady(
            event_id=event_id("enrol-ready", user_id, user.version),
            user_id=user_id,
            version=user.version,
            cov=user.enrolment.cov,
            strategy=batch.context.policy.strategy,
            signatures=[*map(unpack_ink, inks)],
        )
        value = encode_with_ink(ready)
        if not batch.outputs.fits(value):
            # It was admitted under a higher limit. The former triplet must not stand in for it.
            value = None
            batch.outputs.facts.append("oversized")
    _send(user_id, user.version, value, batch.outputs)


def _erase(user_id: str, change: PoolChange, state: State, outputs: Outputs) -> None:
    key = keys.user_key(user_id)
    version = floor = _version_floor(state, key)
    try:
        if user := state.read(key + keys.ENROLMENT, _ENROLMENT_ROW):
            version = max(floor, user.version + 1)
            if user.enrolment.triplet:
                outputs.facts.append(Chosen(None, had_triplet=True))
    except (DecodeError, UnicodeDecodeError):
        version = floor + _VERSIONS_IN_A_LIFETIME
    if version != floor:
        state.put(keys.VERSION_FLOOR + key[-2:], version)
    spared = {_ink_key(key, signature_id) for signature_id in change.kept}
    state.apply({ink: None for ink, _ in state.scan(key + keys.INK) if ink not in spared})
    state.delete_all(key + keys.ENROLMENT)
    state.purge(key)
    _send(user_id, version, None, outputs)


def _version_floor(state: State, key: bytes) -> int:
    """Read the version that a new user counts on from, so that versions rise across an erasure."""
    return state.read(keys.VERSION_FLOOR + key[-2:], _VERSION) or 0


def _ink_key(user_key: bytes, signature_id: str) -> bytes:
    return user_key + keys.INK + keys.digest(signature_id)


def _send(user_id: str, version: int, value: bytes | None, outputs: Outputs) -> None:
    headers = ((topics.VERSION_HEADER, b"%d" % version),)
    outputs.records.append(Outgoing(topics.ENROL_READY, user_id.encode(), value, headers))
