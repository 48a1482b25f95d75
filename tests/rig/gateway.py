"""Runs `inkgate serve`, and calls it as a till would."""

import http.client
import json
import re
import subprocess
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit
from urllib.request import urlopen

import msgspec

from inkgate_streams.gateway import issue_token
from inkgate_streams.gateway.tokens import load_key
from tests.rig.processes import INKGATE, environment, wait_until

EMPTY = {"x": [], "y": [], "stroke": []}


class Reply(NamedTuple):
    status: int
    body: object
    headers: http.client.HTTPMessage


class RunningGateway:
    def __init__(self, process, url, key_file, log_file):
        self.process, self.url, self.key_file, self._log_file = process, url, key_file, log_file

    def token(self, role="till", name="till-1", user=None, **options):
        return issue_token(load_key(self.key_file), role, name, user, **options)

    def log(self):
        return Path(self._log_file).read_text()

    def metrics_address(self):
        found = wait_until(lambda: re.search(r"Metrics are on port (\d+)", self.log()), "the log")
        return f"127.0.0.1:{found[1]}"

    def metrics(self):
        with urlopen(f"http://{self.metrics_address()}/metrics") as page:
            return page.read().decode()

    def metric(self, name):
        return float(re.search(rf"(?m)^inkgate_gateway_{name} (.*)", self.metrics())[1])

    def connect(self):
        return http.client.HTTPConnection(urlsplit(self.url).netloc, timeout=60)

    def call(self, path, token=None, body=None, method=None, headers=None):
        """GET, or POST a body: bytes as they are, and anything else as JSON."""
        sent = {"Content-Type": "application/json"} if body is not None else {}
        sent |= {"Authorization": f"Bearer {token}"} if token else {}
        if body is not None and not isinstance(body, bytes):
            body = msgspec.json.encode(body)
        with closing(self.connect()) as connection:
            method = method or ("GET" if body is None else "POST")
            connection.request(method, path, body, sent | (headers or {}))
            response = connection.getresponse()
            is_json = response.headers.get_content_type() == "application/json"
            text = response.read().decode()
            return Reply(response.status, json.loads(text) if is_json else text, response.headers)

    def sign(self, signature_id, ink, user_id=None, token=None, headers=None, **fields):
        body = {"signature_id": signature_id, "ink": ink, "user_id": user_id, **fields}
        return self.call("/v1/signatures", token or self.token(), body, headers=headers)

    def command(self, user_id, command, role="support", **fields):
        body = {"user_id": user_id, "command": command, **fields}
        return self.call("/v1/commands", self.token(role, "desk"), body)


@contextmanager
def running_gateway(folder, *options):
    """Serve on a free port, with the key in `folder`, and its data too unless on a broker."""
    options = [*map(str, options)]
    if "--broker" not in options:
        options += ["--data-dir", str(folder / "data")]
    command = [*INKGATE, "serve", "--key", str(folder / "key"), "--port", "0", *options]
    with (
        tempfile.NamedTemporaryFile() as log,
        subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=log, text=True, env=environment()
        ) as process,
    ):
        try:
            line = process.stdout.readline()
            assert line.startswith("Listening on "), Path(log.name).read_text()
            yield RunningGateway(process, line.split()[-1], folder / "key", log.name)
        finally:
            process.kill()
