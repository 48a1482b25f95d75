"""The gateway as an aiohttp application: its routes, and the checks that come before them."""

import logging
import re
import secrets
import time
import traceback
from functools import partial
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware
from prometheus_client import CollectorRegistry

from inkgate_schemas import http
from inkgate_schemas.openapi import openapi_document
from inkgate_streams.gateway.audit import AuditLog
from inkgate_streams.gateway.calls import Action, Guard
from inkgate_streams.gateway.feed import Feed
from inkgate_streams.gateway.link import Link
from inkgate_streams.gateway.logins import Logins
from inkgate_streams.gateway.messages import Messages
from inkgate_streams.gateway.metrics import GatewayMetrics
from inkgate_streams.gateway.problems import ProblemError, json_response
from inkgate_streams.gateway.references import references
from inkgate_streams.gateway.routes import Routes
from inkgate_streams.gateway.shares import Shares
from inkgate_streams.gateway.support import add_support_page
from inkgate_streams.logs import request_id
from inkgate_streams.settings import Gateway

log = logging.getLogger(__name__)
# It has a line for each request, and `serve` turns it on for JSON logs.
requests_log = logging.getLogger("inkgate_streams.gateway.requests")
requests_log.setLevel(logging.WARNING)

# It admits UUIDs and the ids of common proxies, and is too short for a token.
_SANE_REQUEST_ID = re.compile(r"[\w.:=/+@|-]{1,128}", re.ASCII)
_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
_PREFLIGHT_HEADERS = {
    "Access-Control-Allow-Methods": "GET, POST",
    "Access-Control-Allow-Headers": (
        f"Authorization, Content-Type, Accept-Language, {http.REQUEST_ID_HEADER}"
    ),
    "Access-Control-Max-Age": "7200",
}
_EXPOSED_HEADERS = f"Retry-After, {http.REQUEST_ID_HEADER}"


def build_app(
    link: Link, logins: Logins, settings: Gateway, registry: CollectorRegistry | None = None
) -> web.Application:
    """Make the application. Its caller may add routes outside /v1."""
    messages = Messages(Path(settings.messages) if settings.messages else None)
    routes = Routes(link, messages, settings.answer_timeout_s)
    feed = Feed(link, logins)
    actions: dict[http.Route, Action] = {
        http.POST_SIGNATURE: routes.judge,
        http.POST_COMMAND: routes.command,
        http.GET_USER: routes.user,
        http.GET_TRIPLET: routes.triplet,
        http.GET_REFERENCES: partial(references, link),
        http.GET_FEED: feed.events,
        http.GET_VERDICTS: feed.verdicts,
    }
    audit = AuditLog(Path(settings.audit_log)) if settings.audit_log else None
    shares, metrics = Shares(settings.rate_limit), GatewayMetrics(registry or CollectorRegistry())
    metrics.held_bytes.set_function(lambda: shares.held_bytes)
    metrics.audit_failing.set_function(lambda: audit is not None and audit.is_failing)
    guard = Guard(logins, shares, audit)
    app = web.Application(middlewares=[_common_middleware(settings.allowed_origins, metrics)])
    app.on_shutdown.append(feed.close)
    for route in http.ROUTES:
        path = route.path.replace("{user_id}", "{user_id:[^/]+}")
        handler = _guarded(guard, route, actions[route])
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


def _guarded(guard: Guard, route: http.Route, action: Action) -> Handler:
    async def handler(request: web.Request) -> web.Response:
        return await guard.serve(route, action, request, request_id.get() or "")

    return handler


def _common_middleware(origins: frozenset[str], metrics: GatewayMetrics) -> Middleware:
    """Make the middleware that adds the common and CORS headers, and counts each request."""

    @web.middleware
    async def answer(request: web.Request, handler: Handler) -> web.StreamResponse:
        began, origin = time.monotonic(), request.headers.get("Origin")
        offered = request.headers.get(http.REQUEST_ID_HEADER, "")
        own_id = offered if _SANE_REQUEST_ID.fullmatch(offered) else secrets.token_hex(16)
        request_id.set(own_id)
        if request.method != "OPTIONS" or "Access-Control-Request-Method" not in request.headers:
            response = await _respond(request, handler)
        elif origin in origins:
            response = web.Response(status=204, headers=_PREFLIGHT_HEADERS)
        else:
            response = ProblemError(403, "The origin is not among the gateway's").response()
        response.headers.update(_HEADERS)
        response.headers[http.REQUEST_ID_HEADER] = own_id
        if origin is not None and origin in origins:
            response.headers["Access-Control-Allow-Origin"] = origin
            response.headers["Access-Control-Expose-Headers"] = _EXPOSED_HEADERS
            response.headers["Vary"] = "Origin"
        if route := request.match_info.route.name:
            status, seconds = response.status, time.monotonic() - began
            metrics.count(route, status, seconds)
            fields = {"route": route, "status": status, "duration_ms": round(1000 * seconds, 1)}
            requests_log.info("%s %d", route, status, extra={"fields": fields})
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
        log.error("The request %s raised %s\n%s", request_id.get(), type(error).__name__, place)
        return ProblemError(500).response()
