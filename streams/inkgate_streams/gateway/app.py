"""The gateway as an aiohttp application: its routes, and the checks that come before them."""

import asyncio
import logging
import time
import traceback
from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from pathlib import Path

from aiohttp import web
from aiohttp.http import HttpProcessingError
from aiohttp.typedefs import Handler, Middleware
from prometheus_client import CollectorRegistry

from inkgate_schemas import http
from inkgate_schemas.limits import MAX_BODY_BYTES
from inkgate_schemas.openapi import openapi_document
from inkgate_streams.gateway.link import Link
from inkgate_streams.gateway.logins import Login, Logins
from inkgate_streams.gateway.messages import Messages
from inkgate_streams.gateway.metrics import GatewayMetrics
from inkgate_streams.gateway.problems import ProblemError, json_response
from inkgate_streams.gateway.rates import Rates
from inkgate_streams.gateway.routes import Routes
from inkgate_streams.gateway.support import add_support_page
from inkgate_streams.settings import Gateway

log = logging.getLogger(__name__)

Action = Callable[[web.Request, Login, bytes], Awaitable[web.Response]]

BODY_TIMEOUT_S = 60

_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
_PREFLIGHT_HEADERS = {
    "Access-Control-Allow-Methods": "GET, POST",
    "Access-Control-Allow-Headers": "Authorization, Content-Type, Accept-Language",
    "Access-Control-Max-Age": "7200",
}


def build_app(
    link: Link, logins: Logins, settings: Gateway, registry: CollectorRegistry | None = None
) -> web.Application:
    """Make the application. Its caller may add routes outside /v1."""
    messages = Messages(Path(settings.messages) if settings.messages else None)
    routes = Routes(link, messages, settings.answer_timeout_s)
    actions: dict[http.Route, Action] = {
        http.POST_SIGNATURE: routes.judge,
        http.POST_COMMAND: routes.command,
        http.GET_USER: routes.user,
        http.GET_TRIPLET: routes.triplet,
    }
    rates, metrics = Rates(settings.rate_limit), GatewayMetrics(registry or CollectorRegistry())
    app = web.Application(middlewares=[_common_middleware(settings.allowed_origins, metrics)])
    for route in http.ROUTES:
        path = route.path.replace("{user_id}", "{user_id:[^/]+}")
        handler = _authorised(route, actions[route], logins, rates)
        app.router.add_route(route.method, path, handler, name=route.name)

    contract = openapi_document()

    async def openapi(_: web.Request) -> web.Response:
        return json_response(contract)

    async def healthz(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def readyz(_: web.Request) -> web.Response:
        problems = link.problems() + logins.problems()
        text = "".join(f"{line}\n" for line in problems or ["ok"])
        return web.Response(text=text, status=503 if problems else 200)

    metrics.ready.set_function(lambda: not link.problems() and not logins.problems())
    app.router.add_get("/openapi.json", openapi)
    app.router.add_get("/healthz", healthz)
    app.router.add_get("/readyz", readyz)
    add_support_page(app)
    return app


def _authorised(route: http.Route, action: Action, logins: Logins, rates: Rates) -> Handler:
    """Wrap an action in checks of the token, its rate and its role, before any body is read."""

    async def handler(request: web.Request) -> web.Response:
        login = await logins.log_in(request.headers.get("Authorization", ""))
        rates.admit(login.token_id)
        if login.roles.isdisjoint(route.roles):
            raise ProblemError(403, f"This route is for the role {' or '.join(route.roles)}")
        body = await _read_body(request, login, rates) if route.body else b""
        return await action(request, login, body)

    return handler


async def _read_body(request: web.Request, login: Login, rates: Rates) -> bytes:
    """Read a JSON body within the limits on its size and time, and charge it to the token."""
    encoding = request.headers.get("Content-Encoding", "identity")
    if request.content_type != "application/json" or encoding != "identity":
        raise ProblemError(415)
    if (announced := request.content_length or 0) > MAX_BODY_BYTES:
        raise ProblemError(413)
    rates.charge(login.token_id, announced)
    # `request.read()` would keep the body, and so its ink, for as long as the connection idles.
    body = bytearray()
    try:
        async with nullcontext() if request.content.is_eof() else asyncio.timeout(BODY_TIMEOUT_S):
            while not request.content.at_eof():
                body += await request.content.readany()
                if len(body) > MAX_BODY_BYTES:
                    raise ProblemError(413)
    except TimeoutError:
        raise ProblemError(408) from None
    except (ConnectionError, HttpProcessingError, web.RequestPayloadError):
        raise ProblemError(400, "The body was cut short") from None
    finally:
        rates.charge(login.token_id, max(0, len(body) - announced))
    return bytes(body)


def _common_middleware(origins: frozenset[str], metrics: GatewayMetrics) -> Middleware:
    """Make the middleware that adds the common and CORS headers, and counts each request."""

    @web.middleware
    async def answer(request: web.Request, handler: Handler) -> web.StreamResponse:
        began, origin = time.monotonic(), request.headers.get("Origin")
        if request.method != "OPTIONS" or "Access-Control-Request-Method" not in request.headers:
            response = await _respond(request, handler)
        elif origin in origins:
            response = web.Response(status=204, headers=_PREFLIGHT_HEADERS)
        else:
            response = ProblemError(403, "The origin is not among the gateway's").response()
        response.headers.update(_HEADERS)
        if origin is not None and origin in origins:
            response.headers["Access-Control-Allow-Origin"] = origin
            response.headers["Access-Control-Expose-Headers"] = "Retry-After"
            response.headers["Vary"] = "Origin"
        if route := request.match_info.route.name:
            metrics.count(route, response.status, time.monotonic() - began)
        return response

    return answer


async def _respond(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Run a handler, and turn any error into a response in the contract's form."""
    try:
        return await handler(request)
    except ProblemError as error:
        return error.response()
    except web.HTTPException as error:
        if error.status not in (404, 405):
            raise
        response = ProblemError(error.status).response()
        if allowed := error.headers.get("Allow"):
            response.headers["Allow"] = allowed
        return response
    except Exception as error:
        # The error's text could quote ink, so only its type and place are told.
        place = "".join(traceback.format_tb(error.__traceback__))
        log.error("A request raised %s\n%s", type(error).__name__, place)
        return ProblemError(500).response()
