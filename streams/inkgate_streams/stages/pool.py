"""One user's rows of the quality stage.

A user has one row with their history, and a cached profile for each pooled or held signature.
Profiles are over twice the size of the ink that they describe, so they stay out of the changelog
and of backups. A worker that lacks one works it out from the ink, and keeps it from then on.
"""

from collections.abc import Iterable

from msgspec import Struct
from msgspec.msgpack import Decoder
from msgspec.structs import replace

from inkgate_core.description.sketch import SKETCH_BYTES
from inkgate_core.enrolment.live import Candidate
from inkgate_core.profile import PROFILE_VERSION, Profile, describe
from inkgate_core.quality import admission
from inkgate_core.quality.history import REMEMBERED_SKETCHES, History
from inkgate_schemas.codec import to_epoch_ms
from inkgate_schemas.events import Reference
from inkgate_streams.stages import keys
from inkgate_streams.stages.messages import PoolChange, Signature
from inkgate_streams.stages.state import State
from inkgate_streams.stages.stored_ink import pack_ink, unpack_ink


class HistoryRow(Struct, array_like=True, gc=False):
    """A user's history, and the version of the profiles that it was measured on."""

    profile_version: int
    history: History


# Sketches are half of a history. All but so many have a row that most visits do not rewrite.
_NEWER_SKETCHES = 6

_HISTORY_ROW, _PROFILE = Decoder(HistoryRow), Decoder(Profile)


def erase_pool(state: State, user_id: str) -> None:
    """Delete a user's history and profiles, without decoding any."""
    key = keys.user_key(user_id)
    state.delete_all(key + keys.HISTORY)
    state.delete_all(key + keys.PROFILE)
    # A standby may have cached profiles that this worker lacks, but each belongs to some ink.
    for ink_key, _ in [*state.scan(key + keys.INK)]:
        state.delete(key + keys.PROFILE + ink_key.removeprefix(key + keys.INK))


class Pool:
    """A user's history, and the profiles of the signatures that it keeps."""

    def __init__(self, state: State, user_id: str, now_ms: int) -> None:
        self._state = state
        self._key = keys.user_key(user_id)
        row = state.read(self._key + keys.HISTORY, _HISTORY_ROW)
        self._existed = row is not None
        self.history = row.history if row else History()
        self._older_sketches = state.get(self._key + keys.SKETCHES) or b""
        self.history.sketches = self._with_older_sketches(self.history.sketches)
        self._profile_keys = self._keys(self.history.kept())
        if row and row.profile_version != PROFILE_VERSION:
            self._describe_afresh(now_ms)

    def __contains__(self, signature_id: object) -> bool:
        return signature_id in self._profile_keys

    def profiles(self) -> dict[str, Profile]:
        """Give the profiles of the kept signatures, by signature id."""
        rows = self._state.get_all([*self._profile_keys.values()])
        return {
            signature_id: _PROFILE.decode(row) if row else self._describe(self._ink(signature_id))
            for signature_id, row in zip(self._profile_keys, rows, strict=True)
        }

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
            (key,) = self._keys([newcomer.signature_id]).values()
            self._state.put(key, newcomer.profile)
            change.inks[newcomer.signature_id] = pack_ink(newcomer.ink)
        if kept or self.history != History():
            history = replace(self.history, sketches=self._save_older_sketches())
            self._state.put(self._key + keys.HISTORY, HistoryRow(PROFILE_VERSION, history))
        elif self._existed:
            self._state.delete(self._key + keys.HISTORY)
        return change

    def _with_older_sketches(self, newer: bytes) -> bytes:
        return (self._older_sketches + newer)[-REMEMBERED_SKETCHES * SKETCH_BYTES :]

    def _save_older_sketches(self) -> bytes:
        """Return the few sketches that are newer than their row, or else write that row again."""
        sketches = self.history.sketches
        for count in range(_NEWER_SKETCHES + 1):
            newer = sketches[max(0, len(sketches) - count * SKETCH_BYTES) :]
            if self._with_older_sketches(newer) == sketches:
                return newer
        self._state.put_bytes(self._key + keys.SKETCHES, sketches)
        self._older_sketches = sketches
        return b""

    def _keys(self, signature_ids: Iterable[str]) -> dict[str, bytes]:
        prefix = self._key + keys.PROFILE
        return {signature_id: prefix + keys.digest(signature_id) for signature_id in signature_ids}

    def _ink(self, signature_id: str) -> Reference:
        (row,) = self._state.require_all([self._key + keys.INK + keys.digest(signature_id)])
        return unpack_ink(row)

    def _describe(self, ink: Reference) -> Profile:
        self._state.put(self._profile_keys[ink.signature_id], profile := describe(ink))
        return profile

    def _describe_afresh(self, now_ms: int) -> None:
        """Bring the rows up to date after a release has changed how ink is described."""
        inks = [*map(self._ink, self._profile_keys)]
        profiles = {ink.signature_id: self._describe(ink) for ink in inks}
        captured_at_ms = {ink.signature_id: to_epoch_ms(ink.captured_at) for ink in inks}
        admission.date_pool(self.history, captured_at_ms, now_ms)
        admission.remeasure(self.history, profiles)
