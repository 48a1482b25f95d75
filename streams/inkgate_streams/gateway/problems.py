"""The gateway's HTTP errors, and their JSON responses."""

import re
from typing import TypeVar

from aiohttp import web

from inkgate_schemas.codec import Decoder, InvalidEventError, encode
from inkgate_schemas.http import ERRORS, Problem
from inkgate_schemas.limits import MAX_ID_LENGTH

T = TypeVar("T")

_PATH = re.compile(r"`\$([\w.\[\]]*)`")
_UNKNOWN = re.compile(r"Object contains unknown field `(.*)`", re.DOTALL)
_NAME = re.compile(r"(?:^|: |required field |` has no )`(\w+)`(?!,)")


class ProblemError(Exception):
    """An error that refuses a request with an HTTP status. Its message must hold no ink."""

    def __init__(
        self, status: int, message: str = "", field: str | None = None, retry_after_s: int = 1
    ) -> None:
        super().__init__(message or ERRORS[status][1])
        self.status = status
        self.field = field
        self.retry_after_s = retry_after_s

    def response(self) -> web.Response:
        """Make the HTTP response for this error."""
        problem = Problem(ERRORS[self.status][0], str(self), self.field)
        response = json_response(problem, self.status)
        if self.status == 401:
            response.headers["WWW-Authenticate"] = "Bearer"
        elif self.status in (429, 503):
            response.headers["Retry-After"] = str(self.retry_after_s)
        return response


def invalid(error: Exception, within: str = "") -> ProblemError:
    """Turn a decoder's error into a 400 that gives the path of the field at fault."""
    if not within and (unknown := _UNKNOWN.fullmatch(str(error))):
        name = unknown[1][:MAX_ID_LENGTH]
        return ProblemError(400, f"The request has the unknown field `{name}`", name)
    path, name = _PATH.search(str(error)), _NAME.search(str(error))
    field = f"{within}{path[1] if path else ''}{f'.{name[1]}' if name else ''}".lstrip(".")
    return ProblemError(400, f"{within}: {error}" if within else str(error), field or None)


def decode(decoder: Decoder[T], body: bytes) -> T:
    """Decode a request's body, or refuse it with a 400."""
    try:
        return decoder.decode(body)
    except InvalidEventError as error:
        raise invalid(error) from None


def json_response(body: object, status: int = 200) -> web.Response:
    """Make a response with a JSON body."""
    return web.Response(body=encode(body), status=status, content_type="application/json")
