"""Tokens from the operator's own identity provider."""

import asyncio
import base64
import hmac
import json
import threading
import time
from contextlib import contextmanager
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from inkgate_schemas.errors import InkgateError
from inkgate_schemas.http import Role
from inkgate_streams.gateway.problems import ProblemError
from inkgate_streams.gateway.revocations import revoke_token
from inkgate_streams.gateway.service import load_logins
from inkgate_streams.settings import Keys, Provider

ISSUER = "https://login.example"
SECRET = b"a shared secret that was published by mistake"
KEYS = {
    "RS256": rsa.generate_private_key(65537, 2048),
    "ES256": ec.generate_private_key(ec.SECP256R1()),
    "HS256": SECRET,
}
CLAIMS = {"iss": ISSUER, "aud": "inkgate", "sub": "till-9", "role": "till", "exp": 2**32}


def publish(path, *algorithms):
    def public(name):
        key = SECRET if name == "HS256" else KEYS[name].public_key()
        return jwt.get_algorithm_by_name(name).to_jwk(key, as_dict=True) | {"kid": name}

    path.write_text(json.dumps({"keys": [*map(public, algorithms)]}))
    return str(path)


def signed(algorithm="RS256", **changes):
    return jwt.encode(CLAIMS | changes, KEYS[algorithm], algorithm, {"kid": algorithm})


def log_in(logins, token):
    """The login, or None."""
    try:
        return asyncio.run(logins.log_in(f"Bearer {token}"))
    except ProblemError as error:
        if error.status != 401:
            raise
        return None


@pytest.fixture
def jwks(tmp_path):
    return publish(tmp_path / "jwks.json", *KEYS)


@pytest.mark.parametrize("algorithm", ["RS256", "ES256"])
def test_a_providers_token_names_the_till_and_its_user(jwks, algorithm):
    provider = Provider(jwks=jwks, issuer=ISSUER, role_claim="roles", user_claim="customer")
    token = signed(algorithm, roles=["other", "till"], customer="u1")
    login = log_in(load_logins(Keys(), provider), token)
    assert (login.name, login.roles, login.user) == ("till-9", {"other", "till"}, "u1")


KEYCLOAK = {
    "aud": "account",
    "azp": "tills",
    "realm_access": {"roles": ["offline_access", "till"]},
    "resource_access": {"pos.desk": {"roles": ["viewer"]}},
    "scope": "profile email",
}
COGNITO = {"client_id": "tills", "token_use": "access", "scope": "inkgate/till other/support"}


def issued(claims):
    common = {name: CLAIMS[name] for name in ("iss", "sub", "exp")}
    return jwt.encode(common | claims, KEYS["ES256"], "ES256", {"kid": "ES256"})


@pytest.mark.parametrize(
    ("claims", "role_claim", "roles"),
    [
        (KEYCLOAK, "realm_access.roles", {"till"}),
        (KEYCLOAK, "resource_access.pos.desk.roles", {"viewer"}),
        (KEYCLOAK | {"scope": "profile verifier"}, "scope", {"verifier"}),
        (KEYCLOAK, "role", set()),
        (COGNITO, "scope", {"till"}),
        (COGNITO | {"cognito:groups": ["viewer"]}, "scope, cognito:groups", {"till", "viewer"}),
        (COGNITO | {"https://shop.example/role": "till"}, "https://shop.example/role", {"till"}),
        (COGNITO | {"team": "tech support"}, "team", set()),
    ],
)
def test_roles_are_read_where_the_provider_puts_them(jwks, claims, role_claim, roles):
    provider = Provider(jwks=jwks, issuer=ISSUER, audience="desk,tills", role_claim=role_claim)
    assert log_in(load_logins(Keys(), provider), issued(claims)).roles & set(Role) == roles


@pytest.mark.parametrize(
    ("claims", "named"),
    [
        (COGNITO | {"client_id": "other"}, "client_id"),
        (KEYCLOAK | {"azp": "other"}, "azp"),
        (KEYCLOAK | {"aud": ["account", "another-service"]}, "aud"),
        ({}, "aud"),
        (COGNITO | {"iss": "https://other.example"}, "iss"),
        (COGNITO | {"sub": ""}, "sub"),
        (COGNITO | {"exp": None}, "exp"),
        (COGNITO | {"exp": 1}, "exp"),
        (COGNITO | {"nbf": 2**32}, "nbf"),
        (COGNITO | {"role": {"name": "till"}}, "role"),
        (COGNITO | {"user": 5}, "user"),
    ],
)
def test_a_refusal_names_the_claim(jwks, claims, named):
    logins = load_logins(Keys(), Provider(jwks=jwks, issuer=ISSUER, audience="tills"))
    with pytest.raises(ProblemError, match=f"`{named}`"):
        asyncio.run(logins.log_in(f"Bearer {issued(claims)}"))


@pytest.mark.parametrize("own_key", [False, True])
def test_no_public_key_can_be_used_as_a_secret(jwks, tmp_path, own_key):
    keys = Keys(key=[tmp_path / "key"] if own_key else None)
    logins = load_logins(keys, Provider(jwks=jwks, issuer=ISSUER))
    pem = KEYS["RS256"].public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)
    unsigned = jwt.encode(CLAIMS, SECRET, headers={"kid": "RS256"}).rpartition(".")[0]
    mac = base64.urlsafe_b64encode(hmac.digest(pem, unsigned.encode(), "sha256")).rstrip(b"=")
    bad = [
        f"{unsigned}.{mac.decode()}",
        signed("HS256"),
        jwt.encode(CLAIMS, None, "none", {"kid": "RS256"}),
        jwt.encode(CLAIMS, KEYS["ES256"], "ES256", {"kid": "RS256"}),
        signed(iss="https://other.example"),
        signed(aud="another-service"),
        signed(exp=time.time() - 1),
    ]
    assert log_in(logins, signed())
    assert [log_in(logins, token) for token in bad] == [None] * len(bad)


def test_a_providers_token_without_an_id_can_be_revoked(jwks, tmp_path):
    revoke_token(tmp_path / "revoked", token := signed("ES256"))
    keys = Keys(revoked=str(tmp_path / "revoked"))
    logins = load_logins(keys, Provider(jwks=jwks, issuer=ISSUER))
    assert log_in(logins, token) is None
    assert log_in(logins, signed("ES256", sub="till-10"))


@contextmanager
def serving(folder):
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_key_that_the_provider_adds_is_fetched_and_outlives_an_outage(tmp_path):
    publish(tmp_path / "jwks.json", "RS256")
    with serving(tmp_path) as url:
        logins = load_logins(Keys(), Provider(jwks=f"{url}/jwks.json", issuer=ISSUER))
        publish(tmp_path / "jwks.json", "ES256")
        assert log_in(logins, signed("ES256"))
    assert log_in(logins, signed("ES256", sub="till-10"))
    assert log_in(logins, signed("RS256")) is None


def test_keys_are_not_fetched_over_plain_http_from_another_machine():
    with pytest.raises(InkgateError, match="HTTPS"):
        load_logins(Keys(), Provider(jwks="http://login.invalid/jwks", issuer=ISSUER))


def test_there_is_no_mode_without_logins():
    with pytest.raises(InkgateError, match="needs a login"):
        load_logins(Keys(), Provider())
