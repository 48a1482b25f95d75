"""The users in a store, and their current triplets."""

from collections.abc import Iterator

from msgspec.msgpack import decode

from inkgate_core.policy import Policy
from inkgate_schemas.codec import event_id
from inkgate_schemas.events import EnrolReady
from inkgate_streams.stages import keys
from inkgate_streams.stages.assembler.users import decode_user
from inkgate_streams.stages.enrolment import EnrolmentRow
from inkgate_streams.stages.state import State, Store
from inkgate_streams.stages.stored_ink import encode_with_ink, unpack_ink


def user_keys(store: Store, start: bytes = b"") -> Iterator[bytes]:
    """Yield the keys of the users, from one on."""
    while found := next(store.scan(keys.USER, start), None):
        yield (key := found[0][: keys.USER_KEY_BYTES])
        start = key + b"\xff"


def triplet_at(store: Store, key: bytes, policy: Policy) -> tuple[str, int, bytes | None] | None:
    """Give a user's id, and the version and the event of their triplet."""
    if (row := store.get(key + keys.ENROLMENT)) is None:
        return None
    user, user_id = decode(row, type=EnrolmentRow), decode_user(store.get(key)).user_id or ""
    if not (triplet := user.enrolment.triplet):
        return user_id, user.version, None
    inks = State(store).require_all([key + keys.INK + keys.digest(each) for each in triplet])
    ready = EnrolReady(
        event_id=event_id("enrol-ready", user_id, user.version),
        user_id=user_id,
        version=user.version,
        cov=user.enrolment.cov,
        strategy=policy.strategy,
        signatures=[*map(unpack_ink, inks)],
        notes=user.enrolment.notes(),
    )
    return user_id, user.version, encode_with_ink(ready)
