"""One user's rows of the quality stage.

A user has one small row, and a profile's row for each pooled or held signature, so that a visit
does not rewrite the pool. The ink is seldom read here: only to describe it afresh, when a release
has changed the profile.
"""

from collections.abc import Iterable

from msgspec import Struct
from msgspec.msgpack import Decoder

from inkgate_core.enrolment.live import Candidate
from inkgate_core.profile import PROFILE_VERSION, Profile, describe
from inkgate_core.quality import admission
from inkgate_core.quality.history import History
from inkgate_schemas.codec import to_epoch_ms
from inkgate_streams.stages import keys
from inkgate_streams.stages.messages import PoolChange, Signature
from inkgate_streams.stages.state import State
from inkgate_streams.stages.stored_ink import pack_ink, unpack_ink


class HistoryRow(Struct, array_like=True, gc=False):
    """A user's history, and the version of the profiles that it was measured on."""

    profile_version: int
    history: History


_HISTORY_ROW, _PROFILE = Decoder(HistoryRow), Decoder(Profile)


def erase_pool(state: State, user_id: str) -> bool:
    """Delete a user's history and profiles, whatever they hold. Say whether there were profiles."""
    key = keys.user_key(user_id)
    had_profiles = any(state.scan(key + keys.PROFILE))
    state.delete_all(key + keys.HISTORY)
    state.delete_all(key + keys.PROFILE)
    return had_profiles


class Pool:
    """A user's history, and the profiles of the signatures that it keeps."""

    def __init__(self, state: State, user_id: str, now_ms: int) -> None:
        self._state = state
        self._key = keys.user_key(user_id)
        row = state.read(self._key + keys.HISTORY, _HISTORY_ROW)
        self._existed = row is not None
        self.history = row.history if row else History()
        self._profile_keys = self._keys(keys.PROFILE, self.history.kept())
        if row and row.profile_version != PROFILE_VERSION:
            self._describe_afresh(now_ms)

    def __contains__(self, signature_id: object) -> bool:
        return signature_id in self._profile_keys

    def profiles(self) -> dict[str, Profile]:
        """Read the stored profiles, by signature id."""
        rows = self._state.require_all([*self._profile_keys.values()])
        return dict(zip(self._profile_keys, map(_PROFILE.decode, rows), strict=True))

    def save(
        self,
        newcomer: Signature | None = None,
        joined: Iterable[Candidate] = (),
        withdrawn: Iterable[str] = (),
    ) -> PoolChange:
        """Write the rows that changed, with a new signature's if the history has kept it."""
        kept = self.history.kept()
        change = PoolChange(joined=[*joined], withdrawn=[*withdrawn], kept=kept)
        for signature_id, key in self._profile_keys.items():
            if signature_id not in kept:
                self._state.delete(key)
                change.released.append(signature_id)
        if newcomer and newcomer.ink and newcomer.signature_id in kept:
            (key,) = self._keys(keys.PROFILE, [newcomer.signature_id]).values()
            self._state.put(key, newcomer.profile)
            change.inks[newcomer.signature_id] = pack_ink(newcomer.ink)
        if kept or self.history != History():
            self._state.put(self._key + keys.HISTORY, HistoryRow(PROFILE_VERSION, self.history))
        elif self._existed:
            self._state.delete(self._key + keys.HISTORY)
        return change

    def _keys(self, kind: bytes, signature_ids: Iterable[str]) -> dict[str, bytes]:
        prefix = self._key + kind
        return {signature_id: prefix + keys.digest(signature_id) for signature_id in signature_ids}

    def _describe_afresh(self, now_ms: int) -> None:
        rows = self._state.require_all([*self._keys(keys.INK, self._profile_keys).values()])
        inks = [*map(unpack_ink, rows)]
        for key, ink in zip(self._profile_keys.values(), inks, strict=True):
            self._state.put(key, describe(ink))
        captured_at_ms = {ink.signature_id: to_epoch_ms(ink.captured_at) for ink in inks}
        admission.date_pool(self.history, captured_at_ms, now_ms)
        admission.remeasure(self.history, self.profiles())
