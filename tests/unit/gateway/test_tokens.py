"""Who may call what, and for how long."""

import asyncio
import stat
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import jwt
import pytest
from typer.testing import CliRunner

from inkgate_schemas import http
from inkgate_schemas.errors import InkgateError
from inkgate_streams.cli.main import app
from inkgate_streams.gateway import Logins, issue_token, new_key
from inkgate_streams.gateway.problems import ProblemError
from inkgate_streams.gateway.revocations import Revocations, revoke_token
from inkgate_streams.gateway.service import load_logins
from inkgate_streams.gateway.tokens import load_key
from inkgate_streams.settings import Keys, Provider
from tests.rig.gateway import EMPTY
from tests.rig.processes import wait_until


def call(gateway, route, token, user="nobody"):
    body = {"user_id": user, "signature_id": "s"}
    if route is http.POST_SIGNATURE:
        body["ink"] = EMPTY
    else:
        body["command"] = "show" if token and claims(token)["role"] == "viewer" else "confirm"
    return gateway.call(route.path.format(user_id=user), token, body if route.body else None)


def is_accepted(gateway, token):
    return gateway.sign("s", EMPTY, token=token).status == 200


def claims(token):
    return jwt.decode(token, options={"verify_signature": False})


@pytest.mark.parametrize("route", http.ROUTES, ids=lambda route: route.name)
def test_a_route_needs_a_token_of_its_role_and_for_its_user(gateway, route):
    refusal = call(gateway, route, None)
    assert (refusal.status, refusal.headers["WWW-Authenticate"]) == (401, "Bearer")
    for role in http.Role:
        for bound_to in (None, "nobody", "someone-else"):
            status = call(gateway, route, gateway.token(role, user=bound_to)).status
            allowed = role in route.roles and bound_to != "someone-else"
            if not route.body and "{user_id}" not in route.path:
                allowed = allowed and bound_to is None
            assert status in ((200, 404) if allowed else (403,)), (role, bound_to)


@pytest.mark.parametrize("command", ["erase", "show", "reset"])
def test_a_verifier_may_only_confirm_and_revoke(gateway, command):
    assert gateway.command("nobody", command, role="verifier").status == 403


@pytest.mark.parametrize("command", ["erase", "reset", "confirm", "revoke"])
def test_a_viewer_changes_nothing_and_is_told_so(gateway, command):
    assert gateway.command("nobody", command, "viewer", signature_id="s").status == 403
    assert gateway.command("nobody", "show", "viewer").headers[http.COMMANDS_HEADER] == "show"
    assert command in gateway.command("nobody", "show").headers[http.COMMANDS_HEADER]


def test_the_wrong_role_is_refused_whatever_its_body(gateway):
    assert gateway.call("/v1/commands", gateway.token("till"), b"{").status == 403


def test_tokens_that_the_key_did_not_sign_as_they_stand_are_refused(gateway):
    key, good = load_key(gateway.key_file), gateway.token()
    said = claims(good)
    head, _, signature = good.split(".")
    bad = [
        "nonsense",
        "é.é.é",
        issue_token(new_key(), "till", "till-1"),
        jwt.encode(said, None, "none"),
        ".".join([head, gateway.token(name="till-2").split(".")[1], signature]),
        *(
            jwt.encode(said | change, key)
            for change in (
                {"exp": time.time() - 1},
                {"exp": float("nan")},
                {"nbf": time.time() + 3600},
                {"aud": "other"},
                {"iss": "other"},
                {"sub": ""},
                {"sub": "\ud800"},
                {"user": 5},
            )
        ),
        jwt.encode({name: value for name, value in said.items() if name != "exp"}, key),
    ]
    assert is_accepted(gateway, jwt.encode(said, key))
    assert [gateway.sign("s", EMPTY, token=token).status for token in bad] == [401] * len(bad)


def status_of(logins, token):
    try:
        asyncio.run(logins.log_in(f"Bearer {token}"))
    except ProblemError as error:
        return error.status
    return 200


def test_a_token_that_is_in_use_still_expires():
    token = issue_token(key := new_key(), "till", "t")
    times = iter([claims(token)["exp"] - 1, claims(token)["exp"]])
    logins = Logins(key, clock=lambda: next(times))
    assert status_of(logins, token) == 200
    with pytest.raises(ProblemError, match="expired"):
        asyncio.run(logins.log_in(f"Bearer {token}"))


def test_no_token_is_trusted_once_the_revocations_are_gone(tmp_path):
    key, path = new_key(), tmp_path / "revoked"
    stolen, spared = (issue_token(key, "till", "t") for _ in range(2))
    logins = Logins(key, revocations=[Revocations(path, clock=count().__next__)])
    assert status_of(logins, stolen) == 200
    revoke_token(path, stolen)
    assert [status_of(logins, token) for token in (stolen, spared)] == [401, 200]
    away = path.rename(tmp_path / "away")
    assert [status_of(logins, token) for token in (stolen, spared)] == [503, 503]
    away.rename(path)
    assert [status_of(logins, token) for token in (stolen, spared)] == [401, 200]


def test_revocations_that_go_before_any_request_are_missed_too(tmp_path):
    logins = load_logins(Keys(key=[tmp_path / "key"]), Provider())
    (tmp_path / "key.revoked").unlink()
    assert status_of(logins, issue_token(load_key(tmp_path / "key"), "till", "t")) == 503


def run_token(*options, **variables):
    done = CliRunner().invoke(app, ["token", *map(str, options)], env=variables)
    assert done.exit_code == 0, done.exception
    return done.stdout.strip()


def test_a_key_is_replaced_with_no_till_locked_out_and_no_revocation_lost(tmp_path):
    old, new, till = tmp_path / "old key", tmp_path / "new key", ("--role", "till", "--name", "t")
    early, early_stolen = (run_token("--key", old, *till) for _ in range(2))
    run_token("--key", old, "--revoke", early_stolen)
    late = run_token("--key", new, "--key", old, *till)
    late_stolen = run_token(*till, INKGATE_KEY=f"{new}:{old}")

    def statuses(*keys):
        logins = load_logins(Keys(key=[*keys]), Provider())
        return [status_of(logins, token) for token in (early, early_stolen, late, late_stolen)]

    assert statuses(old, new) == statuses(new, old) == [200, 401, 200, 200]
    run_token("--key", old, "--key", new, "--revoke", late_stolen)
    assert statuses(new) == [401, 401, 200, 401]


@pytest.mark.parametrize("mode", [0o400, 0o440, 0o660], ids=oct)
def test_a_mounted_key_may_be_open_to_its_group(tmp_path, mode):
    (tmp_path / "data").write_bytes(key := new_key())
    (tmp_path / "data").chmod(mode)
    (tmp_path / "key").symlink_to("data")
    assert load_key(tmp_path / "key") == key


def test_revoking_a_token_or_a_name_spares_all_others(gateway):
    stolen, spared = gateway.token(name="a"), gateway.token(name="a")
    lost = [gateway.token(name="b"), gateway.token(name="b")]
    assert all(is_accepted(gateway, token) for token in (stolen, spared, *lost))
    run_token("--key", gateway.key_file, "--revoke", stolen, "--revoke-name", "b")
    wait_until(lambda: not any(is_accepted(gateway, t) for t in (stolen, *lost)), "revocation")
    assert is_accepted(gateway, spared)
    assert is_accepted(gateway, gateway.token(name="b"))


def test_no_token_is_trusted_while_the_revocations_are_damaged(gateway):
    revoked = gateway.key_file.with_name("key.revoked")
    revoked.touch()
    whole = revoked.read_text()
    try:
        revoked.write_text(whole + "till-7\n")
        wait_until(lambda: gateway.call("/readyz").status == 503, "the check to fail")
        assert gateway.sign("s", EMPTY).status == 503
    finally:
        revoked.write_text(whole)
        wait_until(lambda: gateway.call("/readyz").status == 200, "the check to pass")


def test_the_command_makes_a_private_key_and_a_token_that_expires(tmp_path):
    key = tmp_path / "new" / "key"
    options = ["--key", key, "--role", "till", "--name", "t", "--user", "u", "--valid-for", "15m"]
    token = run_token(*options)
    said = jwt.decode(token, load_key(key), ["HS256"], audience="inkgate")
    assert (said["sub"], said["role"], said["user"]) == ("t", "till", "u")
    assert said["exp"] - said["iat"] == pytest.approx(900, abs=1)
    assert stat.S_IMODE(key.stat().st_mode) == 0o600
    assert list(key.parent.iterdir()) == [key]


def test_callers_that_race_to_make_a_key_get_the_same(tmp_path):
    with ThreadPoolExecutor(8) as threads:
        assert len(set(threads.map(load_key, [tmp_path / "key"] * 8))) == 1


@pytest.mark.parametrize(
    ("content", "mode", "cause"),
    [(new_key(), 0o644, "chmod 600"), (b"secret", 0o600, "not a key"), (b"", 0o600, "not a key")],
    ids=["public", "short", "empty"],
)
def test_a_key_that_others_could_know_is_refused(tmp_path, content, mode, cause):
    (key := tmp_path / "key").write_bytes(content)
    key.chmod(mode)
    with pytest.raises(InkgateError, match=cause):
        load_key(key)
