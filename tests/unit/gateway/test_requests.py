"""What a till's request may hold, and what the gate is given for it."""

import asyncio
import base64
import json
from pathlib import Path

import pytest
from aiohttp.test_utils import TestClient, TestServer

from inkgate_core.formats import to_iso_record
from inkgate_core.synthetic import SyntheticSigner
from inkgate_schemas.codec import encode
from inkgate_streams.gateway import Logins, build_app, issue_token, new_key
from inkgate_streams.settings import Gateway

INK = SyntheticSigner(1).sign(0, 0)
ROWS = [*zip(INK.t, INK.x, INK.y, INK.stroke, strict=True)]
CSV = "t,x,y,stroke\n" + "".join(f"{t / 1000},{x},{y},{n}\n" for t, x, y, n in ROWS)


@pytest.mark.parametrize("name", ["http-rate-beside-ink", "http-three-byte"])
def test_what_terminals_send_is_accepted(gateway, name):
    body = Path(__file__).with_name("requests").joinpath(f"{name}.request.json").read_bytes()
    assert gateway.call("/v1/signatures", gateway.token(), body).body["decision"] == "accept"


def test_text_is_read_as_the_fields_beside_it_say(gateway):
    told = {"format": "csv", "time_unit": "s", "units_per_mm": 7.5, "y_axis": "up"}
    assert gateway.sign("s", CSV, "wrote-text", **told).body["decision"] == "accept"
    (kept,) = gateway.command("wrote-text", "show").body["user"]["pool"]
    assert (kept["x"], kept["units_per_mm"], kept["y_axis"]) == (INK.x, 7.5, "up")
    assert kept["t"][-1] - kept["t"][0] == pytest.approx(INK.t[-1] - INK.t[0])


def test_a_binary_file_comes_as_base64(gateway):
    record = base64.b64encode(to_iso_record(INK)).decode()
    assert gateway.sign("in-base64", record).body["decision"] == "accept"


class StoringLink:
    """A gate with no worker, which keeps what it is given."""

    def __init__(self):
        self.events = []

    async def ask(self, event, timeout_s):
        self.events.append(event)


def given_to_the_gate(path, role, body):
    link, key = StoringLink(), new_key()
    headers = {"Authorization": f"Bearer {issue_token(key, role, 'kim')}"}

    async def post():
        async with TestClient(TestServer(build_app(link, Logins(key), Gateway()))) as client:
            sent = headers | {"Content-Type": "application/json"}
            assert (await client.post(path, data=body, headers=sent)).status == 202

    asyncio.run(post())
    return link.events[0]


def test_a_signature_grows_older_while_the_gateway_has_it():
    async def slowly():
        body = encode({"signature_id": "s", "ink": INK, "age_ms": 1000})
        yield body[:10]
        await asyncio.sleep(0.2)
        yield body[10:]

    assert given_to_the_gate("/v1/signatures", "till", slowly()).age_ms > 1000


def test_the_token_names_the_actor_whatever_the_body_says():
    body = {"user_id": "u", "command": "reset", "actor": "the boss", "comment": "New name"}
    command = given_to_the_gate("/v1/commands", "support", json.dumps(body))
    assert (command.actor, command.comment) == ("kim", "New name")
