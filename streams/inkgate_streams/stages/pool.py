"""One user's rows in the quality table.

A user has one small row, and two for each pooled or held signature, so that a visit does not
rewrite the pool. Profiles lie together, apart from the ink, which is seldom read: it is kept for
a `confirm`, and so that a later release can describe it afresh.
"""

from msgspec import Raw, Struct
from msgspec.msgpack import Decoder

from inkgate_core.profile import PROFILE_VERSION, Profile
from inkgate_core.quality import gate
from inkgate_core.quality.history import History
from inkgate_streams.stages.features import packed_profile
from inkgate_streams.stages.messages import Signature
from inkgate_streams.stages.state import Foresight, State, digest, user_key


class Standing(Struct, array_like=True, gc=False):
    """A user's row."""

    profile_version: int
    history: History


_STANDING, _PROFILE, _INK = Decoder(Standing), Decoder(Profile), Decoder(bytes)


def foresee_pools(state: State, users: list[bytes]) -> Foresight:
    """Name the rows that judging these users' signatures reads."""
    yield users
    standings = {key: state.get(key, _STANDING) for key in users}
    yield [
        profile_key
        for key, standing in standings.items()
        if standing
        for profile_key in _profile_keys(key, standing.history.kept()).values()
    ]


def _profile_keys(user: bytes, signature_ids: list[str]) -> dict[str, bytes]:
    prefix = user + b"p"
    return {signature_id: prefix + digest(signature_id) for signature_id in signature_ids}


class Pool:
    """A user's history, and the profiles and ink of the signatures that it keeps."""

    def __init__(self, state: State, user_id: str) -> None:
        self._state = state
        self._key = user_key(user_id)
        self._newcomer: Signature | None = None
        standing = state.get(self._key, _STANDING)
        self._existed = standing is not None
        self.history = standing.history if standing else History()
        self._profile_keys = _profile_keys(self._key, self.history.kept())
        if standing and standing.profile_version != PROFILE_VERSION:
            self._describe_afresh()

    def __contains__(self, signature_id: object) -> bool:
        return signature_id in self._profile_keys

    def profiles(self) -> dict[str, Profile]:
        """Read the stored profiles, by signature id."""
        profiles = self._state.require_all([*self._profile_keys.values()], _PROFILE)
        return dict(zip(self._profile_keys, profiles, strict=True))

    def ink(self, signature_id: str) -> bytes:
        """Read a signature's packed ink."""
        if self._newcomer and self._newcomer.signature_id == signature_id:
            return self._newcomer.ink
        return self._state.require(self._ink_key(signature_id), _INK)

    def receive(self, signature: Signature) -> Profile:
        """Take in a new signature, which is stored only if the history comes to keep it."""
        if signature.profile_version != PROFILE_VERSION:
            signature.profile = packed_profile(signature.ink)
        self._newcomer = signature
        return _PROFILE.decode(signature.profile)

    def erase(self) -> None:
        """Forget the user."""
        self.history = History()
        if self._existed:
            self._state.purge(self._key)

    def save(self) -> None:
        """Write the rows that changed."""
        kept = set(self.history.kept())
        for signature_id, key in self._profile_keys.items():
            if signature_id not in kept:
                self._state.delete(key)
                self._state.delete(self._ink_key(signature_id))
        if (new := self._newcomer) and new.signature_id in kept:
            (key,) = _profile_keys(self._key, [new.signature_id]).values()
            self._state.put(key, Raw(new.profile))
            self._state.put(self._ink_key(new.signature_id), new.ink)
        if kept or self.history != History():
            self._state.put(self._key, Standing(PROFILE_VERSION, self.history))
        elif self._existed:
            self._state.delete(self._key)

    def _ink_key(self, signature_id: str) -> bytes:
        return self._key + b"i" + digest(signature_id)

    def _describe_afresh(self) -> None:
        for signature_id, key in self._profile_keys.items():
            self._state.put(key, Raw(packed_profile(self.ink(signature_id))))
        gate.remeasure(self.history, self.profiles())
