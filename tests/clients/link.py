"""A poor link between a till and a real gateway, which records what the till sends."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler

from tests.clients.tills import serving

CORS = {
    "Access-Control-Allow-Origin": "*",
    "Access-Control-Allow-Headers": "Authorization, Content-Type",
    "Access-Control-Expose-Headers": "Retry-After",
}
# Each fault is one of these, or else a response with a `status`, a `body` and perhaps `headers`.
DOWN, HUNG, DRIPPING, ANSWER_LOST = "down", "hung", "dripping", "answer lost"


class _Handler(BaseHTTPRequestHandler):
    def do_OPTIONS(self):
        self._respond(200, "")

    def do_POST(self):
        link = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        fault = link.next_faults.pop(0) if link.next_faults else link.fault
        link.paths.add(self.path)
        link.languages.add(self.headers["Accept-Language"])
        link.sent.append(body)
        if fault in (None, ANSWER_LOST):
            token = self.headers["Authorization"].removeprefix("Bearer ")
            reply = link.gateway.call(self.path, token, body)
            if fault is None:
                self._respond(reply.status, json.dumps(reply.body))
        elif fault == HUNG:
            link.closing.wait()
        elif fault == DRIPPING:
            self._respond(200, "", {"Content-Length": 10**6})
            with suppress(OSError):
                while not link.closing.wait(0.05):
                    self.wfile.write(b" ")
        elif fault != DOWN:
            text = fault["body"] if isinstance(fault["body"], str) else json.dumps(fault["body"])
            headers = {"Location": "/elsewhere"} | fault.get("headers", {})
            self._respond(fault["status"], text.replace("$ID", body["signature_id"]), headers)

    def _respond(self, status, text, headers=None):
        self.send_response(status)
        for name, value in (
            CORS | {"Content-Length": len(text.encode())} | (headers or {})
        ).items():
            self.send_header(name, value)
        with suppress(OSError):
            self.end_headers()
            self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


@contextmanager
def poor_link(gateway):
    """Yield a link. Requests meet each of its `next_faults` in turn, and then its `fault`."""
    with serving(_Handler) as link:
        link.gateway, link.closing = gateway, threading.Event()
        link.fault, link.next_faults = None, []
        link.sent, link.paths, link.languages = [], set(), set()
        try:
            yield link
        finally:
            link.closing.set()
