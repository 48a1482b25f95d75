"""Serves /metrics, /healthz and /readyz, from a thread that answers even when agents cannot."""

import threading
from collections.abc import Callable, Iterable
from socketserver import ThreadingMixIn
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer, make_server
from wsgiref.types import StartResponse, WSGIEnvironment

from prometheus_client import CollectorRegistry, make_wsgi_app

from inkgate_schemas.errors import InkgateError

Check = Callable[[], list[str]]


class _Server(ThreadingMixIn, WSGIServer):
    daemon_threads = True


class _Handler(WSGIRequestHandler):
    timeout = 10

    def log_message(self, format: str, *args: Any) -> None:
        """Keep a line for every scrape out of the log."""


def serve(
    host: str, port: int, registry: CollectorRegistry, *, health: Check, readiness: Check
) -> int:
    """Start serving, and return the port. A check returns what is wrong, if anything."""
    metrics = make_wsgi_app(registry)
    checks = {"/healthz": health, "/readyz": readiness}

    def application(environ: WSGIEnvironment, respond: StartResponse) -> Iterable[bytes]:
        path = environ["PATH_INFO"]
        if path == "/metrics":
            return list(metrics(environ, respond))
        if path not in checks:
            status, lines = "404 Not Found", ["Try /metrics, /healthz or /readyz"]
        elif lines := checks[path]():
            status = "503 Service Unavailable"
        else:
            status, lines = "200 OK", ["ok"]
        respond(status, [("Content-Type", "text/plain; charset=utf-8")])
        return [f"{line}\n".encode() for line in lines]

    try:
        server = make_server(host, port, application, _Server, _Handler)
    except OSError as error:
        raise InkgateError(f"Cannot serve metrics on {host}:{port}: {error.strerror}") from None
    threading.Thread(target=server.serve_forever, name="metrics", daemon=True).start()
    return server.server_port
