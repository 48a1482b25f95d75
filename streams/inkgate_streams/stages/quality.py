"""The quality stage: a verdict for each signature, and each user's pool.

A user has one small row, and one row for each pooled or held signature, so that a visit does
not rewrite the pool.
"""

from collections.abc import Iterator, Mapping

from msgspec import Struct
from msgspec.msgpack import Decoder

from inkgate_core.enrolment.live import Candidate
from inkgate_core.profile import PROFILE_VERSION, Profile
from inkgate_core.quality import gate
from inkgate_core.quality.history import History
from inkgate_schemas import topics
from inkgate_schemas.codec import encode
from inkgate_streams.stages.batch import Batch, Context, Judged, Outputs, Record
from inkgate_streams.stages.features import packed_profile
from inkgate_streams.stages.messages import (
    SIGNATURE_OR_ORDER,
    Message,
    Order,
    PoolChange,
    Signature,
    unapplied,
)
from inkgate_streams.stages.state import State, digest, pack, user_key
from inkgate_streams.stages.verdicts import request_for, verdict_for


class Kept(Struct, array_like=True, gc=False):
    """A signature's row. It has the ink, so that a later release can describe it afresh."""

    profile: bytes
    ink: bytes


class Standing(Struct, array_like=True, gc=False):
    """A user's row."""

    profile_version: int
    history: History


_KEPT, _STANDING, _PROFILE = Decoder(Kept), Decoder(Standing), Decoder(Profile)


def judge_signatures(state: State, batch: Batch, context: Context) -> Outputs:
    """Judge signatures against their users' pools, and carry out orders."""
    outputs = Outputs()
    for record, message in unapplied(state, batch.records, SIGNATURE_OR_ORDER):
        pool = Pool(state, message.user_id)
        if isinstance(message, Order):
            _obey(message, pool, context, outputs)
        elif message.signature_id in pool:
            _refuse_reuse(record, message, pool, outputs)
        else:
            _judge(message, pool, context, outputs)
        pool.save()
    return outputs


def _judge(signature: Signature, pool: "Pool", context: Context, outputs: Outputs) -> None:
    arrival = gate.Arrival(
        signature_id=signature.signature_id,
        captured_at_ms=signature.captured_at_ms,
        received_at_ms=signature.received_at_ms,
        session_id=signature.session_id,
        profile=None if signature.fault else pool.receive(signature),
        fault=signature.fault,
    )
    judgement = gate.judge(pool.history, arrival, pool, context.policy, context.model)
    verdict = verdict_for(signature, judgement, context.model)
    outputs.send(topics.QUALITY, signature.user_id, encode(verdict))
    if request := request_for(signature, judgement):
        outputs.send(topics.REACQUIRE, signature.device_id, encode(request))
    outputs.facts.append(
        Judged(verdict, signature.device_model, judgement.attempt, arrival.received_at_ms)
    )
    _announce(signature, pool, judgement.candidates, [], outputs)


def _obey(order: Order, pool: "Pool", context: Context, outputs: Outputs) -> None:
    signature_id = order.signature_id or ""
    match order.command:
        case "confirm":
            joined = gate.confirm(
                pool.history, signature_id, order.received_at_ms, pool, context.policy
            )
            _announce(order, pool, joined, [], outputs)
        case "revoke":
            gate.revoke(pool.history, signature_id)
            # Enrolment may still have a signature that has aged out of the pool.
            _announce(order, pool, [], [signature_id], outputs)
        case "tidy":
            gate.expire_held(pool.history, order.received_at_ms, context.policy)
        case "erase":
            pool.erase()
            outputs.send(topics.ADMITTED, order.user_id, pack(order))


def _announce(
    cause: Message, pool: "Pool", joined: list[Candidate], withdrawn: list[str], outputs: Outputs
) -> None:
    if joined or withdrawn:
        inked = [(candidate, pool.row(candidate.signature_id).ink) for candidate in joined]
        change = PoolChange(cause.serial, cause.user_id, inked, withdrawn)
        outputs.send(topics.ADMITTED, cause.user_id, pack(change))


def _refuse_reuse(record: Record, signature: Signature, pool: "Pool", outputs: Outputs) -> None:
    """Meet an id that is still in the pool although the assembler's receipt for it has expired."""
    if signature.ink != pool.row(signature.signature_id).ink:
        outputs.refuse(record, "conflict", "`signature_id` names an earlier signature of the user")


class Pool(Mapping[str, Profile]):
    """One user's rows while one message is handled. Profiles are read when they are asked for."""

    def __init__(self, state: State, user_id: str) -> None:
        self._state = state
        self._key = user_key(user_id)
        self._rows: dict[str, Kept] = {}
        self._profiles: dict[str, Profile] = {}
        standing = state.get(self._key, _STANDING)
        self._existed = standing is not None
        self.history = standing.history if standing else History()
        self._stored = self.history.kept()
        if standing and standing.profile_version != PROFILE_VERSION:
            self._describe_afresh()

    def __getitem__(self, signature_id: str) -> Profile:
        if signature_id not in self._profiles:
            self._profiles[signature_id] = _PROFILE.decode(self.row(signature_id).profile)
        return self._profiles[signature_id]

    def __contains__(self, signature_id: object) -> bool:
        return signature_id in self._stored

    def __iter__(self) -> Iterator[str]:
        return iter(self._stored)

    def __len__(self) -> int:
        return len(self._stored)

    def row(self, signature_id: str) -> Kept:
        """Read a signature's row."""
        if signature_id not in self._rows:
            self._rows[signature_id] = self._state.require(self._key + digest(signature_id), _KEPT)
        return self._rows[signature_id]

    def receive(self, signature: Signature) -> Profile:
        """Take in a new signature, which is stored only if the history comes to keep it."""
        current = signature.profile_version == PROFILE_VERSION
        profile = signature.profile if current else packed_profile(signature.ink)
        self._rows[signature.signature_id] = Kept(profile, signature.ink)
        return self[signature.signature_id]

    def erase(self) -> None:
        """Forget the user."""
        self.history = History()
        if self._existed:
            self._state.purge(self._key)

    def save(self) -> None:
        """Write the rows that changed."""
        kept = self.history.kept()
        for signature_id in self._stored:
            if signature_id not in kept:
                self._state.delete(self._key + digest(signature_id))
        for signature_id in kept:
            if signature_id not in self._stored:
                self._state.put(self._key + digest(signature_id), self._rows[signature_id])
        if kept or self.history != History():
            self._state.put(self._key, Standing(PROFILE_VERSION, self.history))
        elif self._existed:
            self._state.delete(self._key)

    def _describe_afresh(self) -> None:
        for signature_id in self._stored:
            row = self.row(signature_id)
            row.profile = packed_profile(row.ink)
            self._state.put(self._key + digest(signature_id), row)
        gate.remeasure(self.history, self)
