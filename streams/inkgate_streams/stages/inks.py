"""A customer's kept signatures, each of which has a row beside their record."""

from collections.abc import Iterable

from inkgate_core.profile import Profile
from inkgate_streams.stages import keys
from inkgate_streams.stages.state import State
from inkgate_streams.stages.stored_ink import KeptInk, pack_ink, profiles_in, unpack_kept


class Inks:
    """The signatures that the table has, and those that this batch has added but not yet packed."""

    def __init__(self, state: State, user_key: bytes, saved: set[str]) -> None:
        self._state, self._prefix, self._saved = state, user_key + keys.INK, saved
        self._added: dict[str, KeptInk] = {}

    def add(self, kept: KeptInk) -> None:
        """Take a signature, in place of any with the same id."""
        self._added[kept.ink.signature_id] = kept

    def read(self, signature_ids: Iterable[str]) -> list[KeptInk]:
        """Give some signatures, with arrays for columns."""
        names = [*signature_ids]
        saved, rows = self._rows(names)
        found = self._added | dict(zip(saved, map(unpack_kept, rows), strict=True))
        return [found[name] for name in names]

    def profiles(self, signature_ids: list[str]) -> dict[str, Profile]:
        """Give the profiles of at least these signatures, without unpacking their ink."""
        saved, rows = self._rows(signature_ids)
        profiles = dict(zip(saved, profiles_in(rows), strict=True))
        for name, kept in self._added.items():
            if kept.profile:
                profiles[name] = kept.profile
        return profiles

    def save(self, named: set[str]) -> None:
        """Write the added signatures that the record names, and delete those that it has let go."""
        for name in self._saved - named:
            self._state.delete(self._prefix + keys.digest(name))
        for name, kept in self._added.items():
            if name in named:
                row = pack_ink(kept.ink, kept.profile, kept.score)
                self._state.put_bytes(self._prefix + keys.digest(name), row)

    def drop_all(self) -> None:
        """Delete the rows by their keys, so that damaged ones go too."""
        self._saved, self._added = set(), {}
        self._state.delete_all(self._prefix)

    def _rows(self, names: list[str]) -> tuple[list[str], list[bytes]]:
        saved = [name for name in names if name not in self._added]
        return saved, self._state.require_all([self._prefix + keys.digest(one) for one in saved])
