"""A verifier at a gateway on a data folder: its routes, the examples and the command line."""

import base64
import json
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from urllib.parse import urlsplit

import msgspec
import pytest
from typer.testing import CliRunner

from inkgate_core.formats import read_signature
from inkgate_core.synthetic import SyntheticSigner
from inkgate_schemas.ink import Ink
from inkgate_streams.cli.main import app
from inkgate_streams.gateway.revocations import revoke_token
from tests.feeds import by_user, drain, page, standing_triplets
from tests.manual import examples
from tests.programs import REPOSITORY, program
from tests.rig.gateway import running_gateway
from tests.rig.processes import environment, wait_until


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    folder = tmp_path_factory.mktemp("feed")
    with running_gateway(folder, "--audit-log", folder / "audit", "--rate-limit", 1000) as running:
        running.audit = folder / "audit"
        yield running


def sign(gateway, user, takes, signer=1, **fields):
    for take in takes:
        ink = SyntheticSigner(signer).sign(1, take)
        assert gateway.sign(f"s{take}", ink, user, **fields).status == 200


def end_of(gateway):
    return page(gateway, "now").body["cursor"]


def inkgate(gateway, role, *arguments):
    variables = {"INKGATE_GATEWAY": gateway.url, "INKGATE_TOKEN": gateway.token(role, "dana")}
    result = CliRunner().invoke(app, arguments, env=variables, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


@contextmanager
def reports_of(gateway, user, *command):
    variables = {"INKGATE_GATEWAY": gateway.url, "INKGATE_TOKEN": gateway.token("verifier")}
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, env=environment() | variables
    ) as running:
        (watchdog := threading.Timer(120, running.kill)).start()
        try:
            yield (each for each in map(json.loads, running.stdout) if each["user_id"] == user)
        finally:
            watchdog.cancel()
            running.kill()


def test_a_waiting_reader_gets_the_next_signature_and_the_read_is_audited(gateway):
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(page, gateway, end_of(gateway), wait_s=50)
        sign(gateway, "wanda", [0], session_id="sale-7")
        (event,) = waiting.result().body["events"]
    assert (event["kind"], event["data"]["session_id"]) == ("signature", "sale-7")
    line = json.loads(gateway.audit.read_text().splitlines()[-1])
    assert (line["actor"], line["user_id"]) == ("vendor", "wanda")


def test_a_token_that_is_revoked_while_it_waits_gets_no_ink(gateway):
    token, cursor = gateway.token("verifier", "dismissed"), end_of(gateway)
    with closing(gateway.connect()) as waiting:
        headers = {"Authorization": f"Bearer {token}"}
        waiting.request("GET", f"/v1/feed?after={cursor}&wait_s=60", None, headers)
        assert page(gateway, cursor).status == 200
        revoke_token(gateway.key_file.with_suffix(".revoked"), token)
        wait_until(lambda: gateway.call("/v1/feed?after=now", token).status == 401, "a refusal")
        sign(gateway, "rex", [0])
        assert waiting.getresponse().status == 401


def test_a_wait_ends_with_an_empty_page_and_the_same_cursor(gateway):
    cursor = end_of(gateway)
    assert page(gateway, cursor, wait_s=0.05).body == {"events": [], "cursor": cursor}


@pytest.mark.parametrize(
    "query", ["limit=0", "limit=x", "wait_s=61", "wait_s=nan", "after=abc", "cursor=abc"]
)
def test_a_bad_parameter_is_named(gateway, query):
    reply = gateway.call(f"/v1/feed?{query}", gateway.token("verifier"))
    assert (reply.status, reply.body["field"]) == (400, query.partition("=")[0])


def test_the_erasure_of_a_user_with_no_triplet_is_told(gateway):
    sign(gateway, "eve", [0])
    cursor = end_of(gateway)
    gateway.command("eve", "erase")
    assert by_user(drain([gateway], cursor)[0]) == {"eve": ["withdrawn"]}


def test_nothing_is_missed_across_a_kill_and_a_stop_answers_those_who_wait(tmp_path):
    with running_gateway(tmp_path) as first:
        sign(first, "ann", range(2))
        before, cursor = drain([first])
        sign(first, "ann", range(2, 4))
    with running_gateway(tmp_path) as second:
        after, cursor = drain([second], cursor)
        headers = {"Authorization": f"Bearer {second.token('verifier')}"}
        (waiting := second.connect()).request(
            "GET", f"/v1/feed?after={cursor}&wait_s=60", None, headers
        )
        assert page(second, cursor).status == 200
        second.process.send_signal(signal.SIGTERM)
        assert json.load(waiting.getresponse()) == {"events": [], "cursor": cursor}
        waiting.close()
    assert [each for each in by_user(before + after)["ann"] if isinstance(each, str)] == [
        f"s{take}" for take in range(4)
    ]
    assert [*standing_triplets(before + after)] == ["ann"]


def test_readers_who_take_nothing_are_cut_off_and_others_are_served(gateway):
    cursor, ink = end_of(gateway), SyntheticSigner(1).sign(1, 0)
    count = 30_000
    x, y = ([1 / 3 + own[n % len(own)] for n in range(count)] for own in (ink.x, ink.y))
    long = Ink(t=[*range(count)], x=x, y=y, stroke=[0] * count)
    assert gateway.sign("long", long, "sloth").status == 200
    head = f"Host: x\r\nAuthorization: Bearer {gateway.token('verifier', 'slow')}\r\n\r\n"
    request = f"GET /v1/feed?after={cursor} HTTP/1.1\r\n{head}".encode()
    address = urlsplit(gateway.url)
    with ExitStack() as stack:
        stalled = []

        def is_any_cut_off():
            assert len(stalled) < 200
            stalled.append(reader := stack.enter_context(socket.socket()))
            reader.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
            reader.connect((address.hostname, address.port))
            reader.sendall(request * 4)
            assert by_user(page(gateway, cursor).body["events"]) == {"sloth": ["long"]}
            with suppress(ConnectionError):
                stalled[0].send(b"\r\n")
                return False
            return True

        wait_until(is_any_cut_off, "a stalled reader to be cut off")
    gateway.command("sloth", "erase")


def test_references_are_the_triplet_and_then_the_newest_others_in_each_format(gateway, tmp_path):
    def get(query="", user="rita"):
        return gateway.call(f"/v1/users/{user}/references?{query}", gateway.token("verifier"))

    sign(gateway, "rita", range(2))
    assert get().status == get(user="nobody").status == 404
    sign(gateway, "rita", range(2, 7))
    record = gateway.call("/v1/users/rita", gateway.token("support")).body
    triplet = [one["signature_id"] for one in record["triplet"]["signatures"]]
    others = [
        one["signature_id"] for one in record["pool"][::-1] if one["signature_id"] not in triplet
    ]
    signatures = get("count=6").body["signatures"]
    assert [one["signature_id"] for one in signatures] == (triplet + others)[:6]
    assert get("count=1000").body["signature_ids"][: 3 + len(others)] == triplet + others
    assert get("count=2").body["signature_ids"] == triplet[:2]
    for form, decode in (("iso", base64.b64decode), ("iso-xml", str.encode)):
        texts = get(f"count=6&format={form}").body["signatures"]
        for text, signature in zip(texts, signatures, strict=True):
            (file := tmp_path / "reference").write_bytes(decode(text))
            assert read_signature(file).x == pytest.approx(signature["x"], abs=0.1)
    assert f">{signatures[-1]['score']}<" in texts[-1]
    assert [get(query).status for query in ("count=0", "format=pdf")] == [400, 400]


def test_watch_and_the_commands_work_through_a_gateway(gateway):
    sign(gateway, "will", range(3))
    inkgate(gateway, "support", "reset", "will", "--comment", "broken wrist")
    lines = inkgate(gateway, "verifier", "watch", "--no-follow").splitlines()
    own = sorted(line.split()[:3:2] for line in lines if " will " in line)
    assert own == [["enrol-ready", "version"], ["enrol-ready", "withdrawn"]] + [
        ["quality", f"s{take}"] for take in range(3)
    ]
    shown = inkgate(gateway, "support", "user", "show", "will").splitlines()
    assert shown[0] == "User will: enrolling"
    assert shown[-1].split()[2:] == ["reset", "-", "dana", "applied", "broken", "wrist"]


@pytest.mark.system
def test_the_example_service_runs_over_http(gateway):
    sign(gateway, "pia", range(3))
    example = (sys.executable, REPOSITORY / "examples/verifier.py", "--from-start")
    with reports_of(gateway, "pia", *example) as reports:
        assert [next(reports)["match"] for _ in range(3)] == [None] * 3
        sign(gateway, "pia", [3])
        sign(gateway, "pia", [4], signer=2)
        assert [next(reports)["match"] for _ in range(2)] == [True, False]


def test_the_manuals_javascript_verifies_and_confirms(tmp_path):
    (script := tmp_path / "verifier.mjs").write_text(examples("docs/verifiers.md", "js")[0])
    with (
        running_gateway(tmp_path, "--confirm-only") as gateway,
        reports_of(gateway, "jo", program("node"), script) as reports,
    ):
        for take in range(3):
            sign(gateway, "jo", [take])
            gateway.command("jo", "confirm", signature_id=f"s{take}")
        sign(gateway, "jo", [3])
        sign(gateway, "jo", [4], signer=2)
        assert [next(reports)["match"] for _ in range(2)] == [True, False]
        record = gateway.call("/v1/users/jo", gateway.token("support")).body
        assert [one["signature_id"] for one in record["pool"]] == ["s0", "s1", "s2", "s3"]


def test_the_manuals_javascript_gives_the_gates_digest(gateway, tmp_path):
    ink, cursor = SyntheticSigner(1).sign(1, 0), end_of(gateway)
    odd = msgspec.structs.replace(ink, x=[-0.0, *(x / 3 for x in ink.x[1:])], pressure=None)
    for name, each in (("usual", ink), ("odd", odd)):
        gateway.sign(name, each, "dirk")
    judged = [event["data"] for event in drain([gateway], cursor)[0]]
    calls = [f"console.log(inkSha256({json.dumps(each['signature'])}));" for each in judged]
    script = tmp_path / "digest.mjs"
    script.write_text("\n".join([examples("docs/verifiers.md", "js")[1], *calls]))
    printed = subprocess.check_output([program("node"), script], text=True).split()
    assert printed == [each["ink_sha256"] for each in judged]
    assert len(set(printed)) == 2
