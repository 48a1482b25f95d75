"""What a verifier reads over HTTP: the feed, the verdicts and a user's references."""

from typing import Annotated, Literal

from msgspec import Meta, Raw, Struct

from inkgate_schemas.events import Id
from inkgate_schemas.results import ScoredReference

Kind = Literal["signature", "triplet", "withdrawn", "verdict"]

# As a cursor, this skips all that has happened so far.
NOW = "now"


class FeedQuery(Struct, forbid_unknown_fields=True):
    """Which page to read."""

    after: Annotated[
        str, Meta(description="The last page's `cursor`, or `now`. Without it, all that is kept.")
    ] = ""
    limit: Annotated[int, Meta(ge=1, le=10_000, description="The most events to give.")] = 500
    wait_s: Annotated[
        float, Meta(ge=0, le=60, description="How long to wait if there is no event yet.")
    ] = 0


class FeedEvent(Struct, gc=False):
    """One event about a user.

    `data` is the `judged` event of a `signature`, the enrol-ready event of a `triplet`, the
    `quality` event of a `verdict`, or the `version` at which a triplet was `withdrawn`.
    """

    kind: Kind
    user_id: Id
    data: Raw


class FeedPage(Struct, gc=False):
    """Events in each user's order, and the cursor after them. An empty page is the end for now."""

    events: list[FeedEvent]
    cursor: str


class ReferencesQuery(Struct, forbid_unknown_fields=True):
    """Which references to give."""

    count: Annotated[int, Meta(ge=1, le=1000, description="The most signatures to give.")] = 5
    format: Annotated[
        Literal["json", "iso", "iso-xml"],
        Meta(description="JSON, or ISO/IEC 19794-7 as a record in base64 or as XML."),
    ] = "json"


class References(Struct, kw_only=True):
    """A user's triplet, and then their newest admitted other signatures of its kind.

    In an ISO format each signature is a string. `signature_ids` names them in the same order.
    """

    signatures: list[ScoredReference | str]
    signature_ids: list[Id]
