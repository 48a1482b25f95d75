"""A history is what the gate stores of one user. It holds no ink, and names profiles by id."""

from collections.abc import Sequence

from msgspec import Struct

from inkgate_core.comparison.pairs import POOL_KINDS, with_inserted, without
from inkgate_core.description.sketch import SKETCH_BYTES
from inkgate_core.enrolment.live import Enrolment
from inkgate_core.profile import Profile
from inkgate_core.quality.copies import is_among

SESSION_GAP_MS = 10 * 60_000
# More than a pool's worth, so that a copy is still known after its original has left.
REMEMBERED_SKETCHES = 32
# After this many timed signatures in a row were held, a pool no longer follows its owner.
DRIFTED_AFTER = 5
_REMEMBERED_TILLS = 8


class Member(Struct, frozen=True, array_like=True, gc=False):
    """A signature of the pool.

    `facing_deg` is its angle from the user's first signature. `deviation` is its local deviation
    from the members before it, and is 0 if there were none. `written_at_ms` is 0 if unknown.
    """

    signature_id: str
    session: int
    facing_deg: float = 0.0
    deviation: float = 0.0
    written_at_ms: int = 0
    is_untimed: bool = False


class Held(Struct, frozen=True, array_like=True, gc=False):
    """A recent attempt that was not admitted. Unless it `is_faulty`, it awaits a `confirm`.

    It `is_late` if the pool had a newer signature when it arrived.
    """

    signature_id: str
    session: int
    received_at_ms: int
    is_faulty: bool = False
    written_at_ms: int = 0
    is_late: bool = False
    is_untimed: bool = False


class Visit(Struct, frozen=True, array_like=True, gc=False):
    """A customer's stay at one till, whose last `requests` signatures were not accepted."""

    device_id: str
    session_id: str | None
    captured_at_ms: int
    requests: int


class History(Struct, omit_defaults=True):
    """One user's pool, held signatures, sketches and current session."""

    pool: list[Member] = []  # In order of writing.
    pairs: bytes = b""  # The pool's table of distances.
    held: list[Held] = []  # In order of arrival.
    sketches: bytes = b""
    session: int = 0  # Counts from 1.
    session_id: str | None = None
    captured_at_ms: int = 0
    visits: list[Visit] = []  # Only those that await another try.
    held_in_a_row: int = 0  # Timed, sound signatures since a timed one was last admitted.

    @property
    def is_drifted(self) -> bool:
        """Whether the triplet has stopped following its owner, so staff should confirm or reset."""
        return self.held_in_a_row >= DRIFTED_AFTER

    def confirmable(self) -> list[str]:
        """List the held signatures that a `confirm` would admit, oldest first."""
        return [held.signature_id for held in self.held if not held.is_faulty]

    def references(self, enrolment: Enrolment) -> list[str]:
        """List a triplet, and then the pool's others of its kind, newest first."""
        if not (triplet := enrolment.triplet):
            return []
        is_untimed = triplet[0] in enrolment.untimed
        others = [one.signature_id for one in reversed(self.pool) if one.is_untimed == is_untimed]
        return [*triplet, *(one for one in others if one not in triplet)]

    def pooled(self) -> list[str]:
        """List the signatures of the pool."""
        return [member.signature_id for member in self.pool]

    def kept(self) -> list[str]:
        """List the signatures whose profiles are still needed."""
        return [one.signature_id for one in self.pool + self.held]

    def newer_than(self, written_at_ms: int) -> list[str]:
        """List the signatures of the pool that were written after a time."""
        if self.pool and self.pool[-1].written_at_ms <= written_at_ms:
            return []
        return [one.signature_id for one in self.pool if one.written_at_ms > written_at_ms]

    def starts_session(self, captured_at_ms: int, session_id: str | None) -> bool:
        """Tell whether a signature belongs to another session than the latest did."""
        return not self.session or not _continues(self, captured_at_ms, session_id)

    def update_session(self, captured_at_ms: int, session_id: str | None) -> None:
        """Note that the user has signed."""
        if self.starts_session(captured_at_ms, session_id):
            self.session, self.session_id = self.session + 1, session_id
        self.captured_at_ms = captured_at_ms

    def count_attempt(
        self, device_id: str, captured_at_ms: int, session_id: str | None, *, is_accepted: bool
    ) -> int:
        """Note a try, and give its number among those in a row of this visit to this till."""
        attempt, others = 1, []
        for visit in self.visits:
            if visit.device_id != device_id:
                others.append(visit)
            elif _continues(visit, captured_at_ms, session_id):
                attempt += visit.requests
        if not is_accepted:
            others.append(Visit(device_id, session_id, captured_at_ms, attempt))
        self.visits = others[-_REMEMBERED_TILLS:]
        return attempt

    def keep_sketch(self, profile: Profile) -> None:
        """Keep a signature's sketch, by which its copies are known."""
        self.sketches = (self.sketches + profile.sketch)[-REMEMBERED_SKETCHES * SKETCH_BYTES :]

    def has_original_of(self, profile: Profile) -> bool:
        """Tell whether a signature is a copy of one whose sketch is kept."""
        return is_among(profile.path, profile.sketch, self.sketches, profile.intricacy)

    def admit(self, member: Member, row: bytes, pool_size: int) -> None:
        """Add a signature and its row of distances to the pool, in place of the oldest."""
        place = len(self.pool) - len(self.newer_than(member.written_at_ms))
        self.pool.insert(place, member)
        self.pairs = with_inserted(self.pairs, row, POOL_KINDS, place)
        self.trim(pool_size)

    def trim(self, pool_size: int) -> None:
        """Drop the oldest signatures of a pool that is too large, but leave three of each kind."""
        while len(self.pool) > pool_size:
            oldest, count = _commoner_kind(self.pool)
            if count <= 3:
                return
            self.drop(oldest)

    def hold(self, held: Held, max_held: int) -> None:
        """Keep a recent attempt, in place of the oldest of the commoner kind."""
        self.held.append(held)
        while len(self.held) > max_held:
            oldest, _ = _commoner_kind(self.held)
            del self.held[oldest]

    def drop(self, place: int) -> None:
        """Take a signature out of the pool."""
        self.pairs = without(self.pairs, POOL_KINDS, place, len(self.pool))
        del self.pool[place]


def _continues(earlier: History | Visit, captured_at_ms: int, session_id: str | None) -> bool:
    if session_id is not None:
        return session_id == earlier.session_id
    return abs(captured_at_ms - earlier.captured_at_ms) <= SESSION_GAP_MS


def _commoner_kind(signatures: Sequence[Member | Held]) -> tuple[int, int]:
    """Give the first place and the number of the timed or the untimed, whichever are more.

    Room is made among those, so that visits to one kind of till never push out the other kind.
    Of equal numbers, the kind of the oldest goes.
    """
    kinds = [one.is_untimed for one in signatures]
    kind = kinds[0] if 2 * kinds.count(kinds[0]) >= len(kinds) else not kinds[0]
    return kinds.index(kind), kinds.count(kind)
