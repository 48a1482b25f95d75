"""A user's references, in the number and the format that a verifier enrols on."""

import asyncio
import base64

from aiohttp import web

from inkgate_core.formats import to_iso_record, to_iso_xml
from inkgate_schemas.events import MAX_REFERENCES
from inkgate_schemas.feed import References, ReferencesQuery
from inkgate_schemas.results import ScoredReference
from inkgate_streams.gateway.calls import Call
from inkgate_streams.gateway.link import Link
from inkgate_streams.gateway.problems import ProblemError, json_response

_TRIPLET = 3


async def references(link: Link, call: Call) -> web.Response:
    """Give a user's triplet, and then their newest admitted others of its kind."""
    query: ReferencesQuery = call.query
    record = await call.show(link, references=min(max(query.count, _TRIPLET), MAX_REFERENCES))
    if not (chosen := record.references[: query.count]):
        raise ProblemError(404, "The user has no triplet", "user_id")
    signatures: list[ScoredReference | str] = [*chosen]
    if query.format != "json":
        # Long signatures take a while to write, and tills must not wait for that.
        signatures = await asyncio.to_thread(lambda: [_as_iso(one, query.format) for one in chosen])
    ids = [one.signature_id for one in chosen]
    return json_response(References(signatures=signatures, signature_ids=ids))


def _as_iso(signature: ScoredReference, form: str) -> str:
    if form == "iso-xml":
        return to_iso_xml([signature], [signature.score])
    return base64.b64encode(to_iso_record(signature)).decode()
