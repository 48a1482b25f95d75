"""Every action and every read of ink leaves one line, or does not happen."""

import asyncio
import json
import os
import resource
import socket
import stat
from datetime import datetime
from urllib.parse import urlsplit

import pytest

from inkgate_core.synthetic import SyntheticSigner
from inkgate_schemas.errors import InkgateError
from inkgate_streams.gateway import audit as module
from inkgate_streams.gateway.audit import AuditLog, Entry
from inkgate_streams.gateway.problems import ProblemError
from tests.rig.gateway import running_gateway

SIGNER = SyntheticSigner(1)


@pytest.fixture(scope="module")
def audited(tmp_path_factory):
    folder = tmp_path_factory.mktemp("audited")
    with running_gateway(
        folder, "--audit-log", folder / "audit", "--log-format", "json"
    ) as gateway:
        for take in range(3):
            assert gateway.sign(f"s{take}", SIGNER.sign(0, take), "ada").status == 200
        assert (folder / "audit").read_text() == ""
        yield gateway


@pytest.fixture
def log(audited):
    """The log's path, just after a rotation."""
    (path := audited.key_file.with_name("audit")).rename(path.with_suffix(".1"))
    return path


def lines(path, *fields):
    entries = [json.loads(line) for line in path.read_text().splitlines()]
    return [tuple(entry[name] for name in fields) for entry in entries]


def test_each_action_read_and_refusal_has_one_line_with_no_ink_or_token(audited, log):
    viewer, verifier = audited.token("viewer", "vi"), audited.token("verifier", "ve")
    erase = {"user_id": "ada", "command": "erase", "actor": "someone else"}
    audited.call("/v1/users/ada", viewer)
    audited.call("/v1/users/ada/triplet", verifier)
    audited.call("/v1/users/nobody", viewer)
    audited.command("ada", "show")
    audited.command("ada", "confirm", signature_id="s9")
    audited.call("/v1/commands", viewer, erase)
    audited.call("/v1/commands", audited.token("till", "ti"), erase)
    audited.call("/v1/users/ada", audited.token("support", "late", valid_for_s=-5))
    audited.call("/v1/users/ada", "nonsense")
    assert lines(log, "actor", "role", "action", "user_id", "outcome", "status") == [
        ("vi", "viewer", "show", "ada", "applied", 200),
        ("ve", "verifier", "show", "ada", "applied", 200),
        ("vi", "viewer", "show", "nobody", "unknown_user", 404),
        ("desk", "support", "show", "ada", "applied", 200),
        ("desk", "support", "confirm", "ada", "unknown_signature", 200),
        ("vi", "viewer", "erase", "ada", "refused", 403),
        ("ti", "till", "erase", "ada", "refused", 403),
        ("late", "support", "show", "ada", "refused", 401),
        (None, None, "show", "ada", "refused", 401),
    ]
    assert all(datetime.fromisoformat(at).tzinfo for (at,) in lines(log, "at"))
    assert not any(text in log.read_text() for text in ("eyJ", "nonsense", "["))
    assert stat.S_IMODE(log.stat().st_mode) == 0o600


def test_an_odd_id_stays_within_its_line(audited, log):
    audited.command('a\n{"actor": "x"}', "reset")
    address = urlsplit(audited.url)
    with socket.create_connection((address.hostname, address.port)) as raw:
        head = f"Host: gateway\r\nAuthorization: Bearer {audited.token('support')}\r\n\r\n"
        raw.sendall(b"GET /v1/users/\xff HTTP/1.1\r\n" + head.encode())
        assert b" 400 " in raw.recv(1024)
    assert lines(log, "user_id")[0] == ('a\n{"actor": "x"}',)


def test_nothing_is_done_or_shown_while_the_log_cannot_be_written(audited, log):
    log.symlink_to("/dev/full")
    assert audited.command("ada", "erase").status == 503
    assert audited.command("ada", "show").status == 503
    for path in ("users/ada/triplet", "users/ada/references", "users/nobody/triplet", "feed"):
        assert audited.call(f"/v1/{path}", audited.token("verifier")).status == 503
    assert audited.sign("s", SIGNER.sign(0, 0), "bo").status == 200
    assert audited.metric("audit_log_failing") == 1
    log.unlink()
    assert audited.call("/v1/users/ada/triplet", audited.token("verifier")).status == 200
    assert audited.metric("audit_log_failing") == 0


def test_a_request_id_joins_the_answer_the_log_and_the_audit_log(audited, log):
    reply = audited.call("/v1/users/ada", audited.token("viewer"), headers={"X-Request-Id": "r-7"})
    assert reply.headers["X-Request-Id"] == "r-7"
    assert lines(log, "request_id") == [("r-7",)]
    last = [json.loads(line) for line in audited.log().splitlines()][-1]
    assert (last["request_id"], last["route"], last["status"]) == ("r-7", "showUser", 200)
    assert 'shadow="false"' in audited.metrics()


def erasing(user="u"):
    return Entry(action="erase", user_id=user, route="runCommand", request_id="r")


def finish(log, draft, entry):
    entry.outcome, entry.status = "applied", 200
    asyncio.run(log.complete(draft, entry))


def test_a_command_is_on_the_disk_before_it_has_an_outcome(tmp_path):
    log, first, second = AuditLog(path := tmp_path / "audit"), erasing("a"), erasing("b")
    draft, _ = (asyncio.run(log.begin(entry)) for entry in (first, second))
    assert lines(path, "user_id", "outcome") == [("a", "unknown"), ("b", "unknown")]
    finish(log, draft, first)
    assert lines(path, "user_id", "outcome") == [("a", "applied"), ("b", "unknown")]


def test_a_rotation_during_a_command_overwrites_no_other_line(tmp_path):
    log, first = AuditLog(path := tmp_path / "audit"), erasing("a")
    draft = asyncio.run(log.begin(first))
    path.write_text("")
    asyncio.run(log.begin(erasing("b")))
    finish(log, draft, first)
    assert lines(path, "user_id", "outcome") == [("b", "unknown"), ("a", "applied")]


def test_a_pipe_gets_a_command_before_and_after():
    reader, writer = os.pipe()
    with os.fdopen(reader) as pipe:
        log = AuditLog(f"/dev/fd/{writer}")
        finish(log, asyncio.run(log.begin(entry := erasing())), entry)
        os.close(writer)
        assert [json.loads(line)["outcome"] for line in pipe] == ["unknown", "applied"]


def test_a_disk_that_fills_in_the_middle_of_a_line_keeps_none_of_it(tmp_path):
    log, limits = AuditLog(path := tmp_path / "audit"), resource.getrlimit(resource.RLIMIT_FSIZE)
    asyncio.run(log.begin(erasing("a")))
    resource.setrlimit(resource.RLIMIT_FSIZE, (path.stat().st_size + 20, limits[1]))
    try:
        with pytest.raises(ProblemError, match="audit log"):
            asyncio.run(log.begin(erasing("b")))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    asyncio.run(log.begin(erasing("c")))
    assert lines(path, "user_id") == [("a",), ("c",)]


def test_callers_without_a_token_cannot_fill_the_disk(tmp_path, monkeypatch):
    monkeypatch.setattr(module, "MAX_TURNED_AWAY_PER_MINUTE", 2)
    log = AuditLog(path := tmp_path / "audit")
    for status in [401] * 10 + [403]:
        asyncio.run(log.record_refusal(Entry(status=status, route="showUser", request_id="r")))
    *turned_away, last = lines(path, "status")
    assert 2 <= len(turned_away) <= 4  # A minute may end meanwhile.
    assert last == (403,)


def test_a_log_that_cannot_be_opened_stops_the_start(tmp_path):
    with pytest.raises(InkgateError, match="--audit-log"):
        AuditLog(tmp_path / "absent" / "audit")
