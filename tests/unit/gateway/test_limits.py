"""Bad requests get a quick and clear refusal, and cost nobody else anything."""

import json
import re
import socket
import ssl
from contextlib import ExitStack, closing
from http.client import HTTPSConnection
from urllib.parse import urlsplit

import msgspec
import pytest
import trustme

from inkgate_schemas.limits import MAX_BODY_BYTES
from inkgate_streams.settings import Gateway
from tests.rig.gateway import EMPTY, running_gateway
from tests.rig.processes import inkgate, wait_until
from tests.unit.gateway.conftest import SHOP

SECRET = 7654321
INK = {"x": [SECRET], "y": [SECRET], "stroke": [0]}


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"signature_id": ""}, "signature_id"),
        ({"user_id": ""}, "user_id"),
        ({"user_id": "u" * 257}, "user_id"),
        ({"captured_at": "2027-01-02T10:00:00"}, "captured_at"),
        ({"pointer": "toe"}, "pointer"),
        ({"userId": "u"}, "userId"),
        ({"user-id": "u"}, "user-id"),
        ({"format": "jpeg"}, "format"),
        ({"sample_rate_hz": 0}, "sample_rate_hz"),
        ({"ink": f"{SECRET} is no signature"}, "ink"),
        ({"ink": msgspec.UNSET}, "ink"),
        ({"ink": SECRET}, "ink"),
        ({"ink": [{"points": [{"y": SECRET}]}]}, "ink[0].points[0].x"),
        ({"ink": INK | {"x": [f"{SECRET}px"]}}, "ink.x"),
        ({"ink": INK | {"y": [SECRET, SECRET]}}, "ink.y"),
        ({"ink": INK | {"x": [SECRET * 10**12]}}, "ink.x[0]"),
    ],
)
def test_an_error_names_the_field_and_quotes_no_ink(gateway, change, field):
    body = {"signature_id": "s", "ink": INK} | change
    body = {name: value for name, value in body.items() if value is not msgspec.UNSET}
    status, problem, _ = gateway.call("/v1/signatures", gateway.token(), body)
    assert (status, problem["error"]) == (400, "invalid")
    assert problem["field"] == field
    assert str(SECRET) not in json.dumps(problem) + gateway.log()


def test_an_error_gives_advice_that_works_over_http(gateway):
    seconds, steps = [n / 100 for n in range(30)], [*range(30)]
    ink = {"x": steps, "y": steps, "stroke": [0] * 30}
    status, problem, _ = gateway.sign("in-seconds", ink | {"t": seconds})
    assert status == 400
    assert problem["message"].endswith("as in `t_s`, or give `time_unit`")
    assert gateway.sign("in-seconds", ink | {"t": seconds}, time_unit="s").status == 200
    assert gateway.sign("in-seconds", ink | {"t_s": seconds}).status == 200


@pytest.mark.parametrize("body", [b"", b"{", b"\xff", b"[" * 100_000], ids=len)
def test_a_body_that_is_no_json_object_is_invalid(gateway, body):
    assert gateway.call("/v1/signatures", gateway.token(), body).status == 400


@pytest.mark.parametrize("header", [{"Content-Type": "text/plain"}, {"Content-Encoding": "gzip"}])
def test_only_plain_json_is_read(gateway, header):
    assert gateway.sign("s", EMPTY, headers=header).status == 415


def begin_post(gateway, token=None, **headers):
    connection = gateway.connect()
    connection.putrequest("POST", "/v1/signatures")
    connection.putheader("Authorization", f"Bearer {token or gateway.token()}")
    connection.putheader("Content-Type", "application/json")
    for name, value in headers.items():
        connection.putheader(name.replace("_", "-"), value)
    connection.endheaders()
    return closing(connection)


def test_a_body_that_is_announced_too_large_is_refused_unread(gateway):
    with begin_post(gateway, Content_Length=MAX_BODY_BYTES + 1) as connection:
        assert connection.getresponse().status == 413


def test_a_body_without_an_end_is_refused_at_the_limit(gateway):
    with begin_post(gateway, Transfer_Encoding="chunked") as connection:
        connection.send(b"%x\r\n%s\r\n" % (MAX_BODY_BYTES + 1, b" " * (MAX_BODY_BYTES + 1)))
        response = connection.getresponse()
        assert (response.status, json.load(response)["error"]) == (413, "too_large")


def test_broken_http_and_a_dropped_upload_leave_nothing_in_the_log(gateway):
    before, address = gateway.log(), urlsplit(gateway.url)
    with socket.create_connection((address.hostname, address.port)) as raw:
        raw.sendall(json.dumps(INK).encode() + b"\r\n\r\n")
        assert b" 400 " in raw.recv(1024)
    with begin_post(gateway, Content_Length=1000) as connection:
        connection.send(json.dumps(INK).encode())
    assert gateway.sign("s", EMPTY).status == 200
    assert gateway.log() == before


def test_large_bodies_use_up_a_tokens_rate_sooner(gateway):
    token = gateway.token()
    statuses = (gateway.call("/v1/signatures", token, b" " * 4_000_000).status for _ in range(100))
    assert 429 in statuses


def test_a_command_with_an_unknown_field_is_refused_by_name(gateway):
    status, problem, _ = gateway.command("u", "erase", dry_run=True)
    assert (status, problem["field"]) == (400, "dry_run")


def test_unfinished_uploads_use_up_their_own_tokens_room_until_they_are_dropped(gateway):
    token = gateway.token()

    def status():
        return gateway.sign("s", EMPTY, token=token).status

    with ExitStack() as uploads:
        for _ in range(2):
            upload = uploads.enter_context(begin_post(gateway, token, Transfer_Encoding="chunked"))
            upload.send(b"%x\r\n%s\r\n" % (MAX_BODY_BYTES, b" " * MAX_BODY_BYTES))
        wait_until(lambda: gateway.metric("bytes_in_flight") == 2 * MAX_BODY_BYTES, "the uploads")
        assert (status(), gateway.sign("s", EMPTY).status) == (429, 200)
    wait_until(lambda: gateway.metric("bytes_in_flight") == 0, "the room to be given back")
    assert status() == 200


@pytest.mark.parametrize(
    ("offered", "is_kept"),
    [("sale-17:a", True), ("Root=1-5f/3b", True), ("a b", False), ("é", False), ("x" * 129, False)],
    ids=range(5),
)
def test_a_request_id_is_returned_if_it_is_sane_and_otherwise_made(gateway, offered, is_kept):
    headers = gateway.call("/nowhere", headers={"X-Request-Id": offered, "Origin": SHOP}).headers
    assert re.fullmatch(re.escape(offered) if is_kept else "[0-9a-f]{32}", headers["X-Request-Id"])
    assert "X-Request-Id" in headers["Access-Control-Expose-Headers"]


def test_only_listed_origins_may_read_an_answer(gateway):
    for origin, allowed in ((SHOP, SHOP), (f"{SHOP}.example", None), ("null", None)):
        asking = {"Origin": origin, "Access-Control-Request-Method": "POST"}
        preflight = gateway.call("/v1/signatures", method="OPTIONS", headers=asking)
        refusal = gateway.call("/v1/signatures", None, {}, headers={"Origin": origin})
        assert (preflight.status, refusal.status) == (204 if allowed else 403, 401)
        for reply in (preflight, refusal):
            assert reply.headers["Access-Control-Allow-Origin"] == allowed


def test_origins_are_explicit_and_read_as_browsers_write_them():
    assert Gateway(origins="HTTPS://Shop.example:443/").allowed_origins == {SHOP}
    for origins in ("*", "https://*.example", "shop.example", "null"):
        with pytest.raises(ValueError, match="--origins"):
            Gateway(origins=origins)


def test_over_tls_a_token_past_its_rate_waits_and_others_do_not(tmp_path):
    authority, trusting = trustme.CA(), ssl.create_default_context()
    authority.configure_trust(trusting)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "pem")
    with running_gateway(tmp_path, "--https-cert", tmp_path / "pem", "--rate-limit", 0.1) as tls:
        assert tls.url.startswith("https://127.0.0.1:")
        tls.connect = lambda: HTTPSConnection(urlsplit(tls.url).netloc, context=trusting)
        token = tls.token()
        first, second = (tls.sign("s", EMPTY, token=token) for _ in range(2))
        assert (first.status, second.status) == (200, 429)
        assert 1 <= int(second.headers["Retry-After"]) <= 10
        assert tls.sign("s", EMPTY).status == 200
        tls.process.terminate()
        assert tls.process.wait(60) == 0


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ([], "either --data-dir"),
        (["--data-dir", "{}/data", "--host", "0.0.0.0"], "unencrypted"),
        (["--broker", "127.0.0.1:1", "--shadow"], "give --shadow to them"),
    ],
)
def test_an_unsafe_or_unclear_start_is_refused(tmp_path, options, cause):
    options = [option.format(tmp_path) for option in options]
    done = inkgate("serve", "--key", tmp_path / "key", "--port", 0, *options, check=False)
    assert done.returncode == 1
    assert cause in done.stderr
