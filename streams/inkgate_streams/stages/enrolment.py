"""The enrolment stage: each user's best triplet, announced whenever it changes."""

from msgspec import Struct
from msgspec.msgpack import Decoder

from inkgate_core.enrolment.live import Enrolment, enrol, withdraw
from inkgate_core.policy import Policy
from inkgate_schemas import topics
from inkgate_schemas.codec import event_id
from inkgate_schemas.events import EnrolReady
from inkgate_streams.stages.batch import Batch, Chosen, Context, Outgoing, Outputs
from inkgate_streams.stages.messages import CHANGE_OR_ORDER, PoolChange, unapplied
from inkgate_streams.stages.packed_ink import encode_with_ink, unpack_ink
from inkgate_streams.stages.state import Foresight, State, digest, user_key


class Enrolled(Struct, array_like=True, gc=False):
    """A user's row. Each signature that the enrolment keeps has a row with its packed ink."""

    version: int
    enrolment: Enrolment


_ENROLLED, _INK, _VERSION = Decoder(Enrolled), Decoder(bytes), Decoder(int)


def choose_triplets(state: State, batch: Batch, context: Context) -> Outputs:
    """Follow each user's pool, and erase users when ordered to."""
    outputs = Outputs()
    for _, message in unapplied(state, batch.records, CHANGE_OR_ORDER):
        if isinstance(message, PoolChange):
            _follow(message, state, context.policy, outputs)
        else:
            _erase(message.user_id, state, outputs)
    return outputs


def foresee_triplets(state: State, users: list[bytes]) -> Foresight:
    """Name these users' rows, and the ink of their triplets, most of which the next will keep."""
    yield users
    enrolled = {key: state.get(key, _ENROLLED) for key in users}
    yield [
        key + digest(signature_id)
        for key, user in enrolled.items()
        if user
        for signature_id in user.enrolment.triplet or ()
    ]


def _follow(change: PoolChange, state: State, policy: Policy, outputs: Outputs) -> None:
    key = user_key(change.user_id)
    user = state.get(key, _ENROLLED)
    if user is None:
        if not change.joined:
            return
        user = Enrolled(state.get(_floor_key(key), _VERSION) or 0, Enrolment())
    enrolment = user.enrolment
    triplet, stored = enrolment.triplet, enrolment.kept()

    for signature_id in change.withdrawn:
        withdraw(enrolment, signature_id, policy)
    for candidate, ink in change.joined:
        if candidate.signature_id not in enrolment.kept():
            state.put(key + digest(candidate.signature_id), ink)
            stored.append(candidate.signature_id)
            enrol(enrolment, candidate, policy)
    kept = enrolment.kept()
    for signature_id in stored:
        if signature_id not in kept:
            state.delete(key + digest(signature_id))

    if enrolment.triplet != triplet:
        user.version += 1
        _announce(change.user_id, user, state, policy, outputs)
        outputs.facts.append(Chosen(enrolment.triplet and enrolment.cov, triplet is not None))
    state.put(key, user)


def _announce(user_id: str, user: Enrolled, state: State, policy: Policy, outputs: Outputs) -> None:
    if user.enrolment.triplet is None:
        _send(user_id, user.version, None, outputs)
        return
    key = user_key(user_id)
    inks = state.require_all([key + digest(each) for each in user.enrolment.triplet], _INK)
    ready = EnrolReady(
        event_id=event_id("enrol-ready", user_id, user.version),
        user_id=user_id,
        version=user.version,
        cov=user.enrolment.cov,
        strategy=policy.strategy,
        signatures=[*map(unpack_ink, inks)],
    )
    _send(user_id, user.version, encode_with_ink(ready), outputs)


def _erase(user_id: str, state: State, outputs: Outputs) -> None:
    key = user_key(user_id)
    version = state.get(_floor_key(key), _VERSION) or 0
    if user := state.get(key, _ENROLLED):
        for signature_id in user.enrolment.kept():
            state.delete(key + digest(signature_id))
        state.delete(key)
        state.purge(key)
        if user.enrolment.triplet:
            outputs.facts.append(Chosen(None, had_triplet=True))
        version = max(version, user.version + 1)
        state.put(_floor_key(key), version)
    _send(user_id, version, None, outputs)


def _floor_key(key: bytes) -> bytes:
    """The row of the highest version erased among the users whose keys share 16 bits.

    New users count on from there, so versions rise across an erasure that leaves no row of
    the user's own.
    """
    return b"floor" + key[-2:]


def _send(user_id: str, version: int, value: bytes | None, outputs: Outputs) -> None:
    headers = ((topics.VERSION_HEADER, b"%d" % version),)
    outputs.records.append(Outgoing(topics.ENROL_READY, user_id.encode(), value, headers))
