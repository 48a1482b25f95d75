"""Reads who a token's holder is from its claims, as each identity provider lays them out."""

from typing import Any

import jwt
import msgspec

from inkgate_schemas.events import Id
from inkgate_schemas.http import Role
from inkgate_streams.gateway.problems import ProblemError
from inkgate_streams.gateway.revocations import token_id
from inkgate_streams.settings import Provider

# How far ahead an issuer's clock may be. Expiry has no such allowance.
_CLOCK_SKEW_S = 60
# OAuth writes these as one string with spaces. Elsewhere "tech support" is one name, and no role.
_SCOPES = ("scope", "scp")
# Keycloak addresses every token to its own account service, unless a mapper adds an audience.
_NO_AUDIENCE = {"account"}


class Login(msgspec.Struct, frozen=True, gc=False):
    """The claims of a verified token. With a `user`, it is good for that user alone."""

    token_id: str
    name: Id
    roles: frozenset[str]
    role_claim: str
    user: Id | None
    issued_at: float
    expires_at: float

    @property
    def role(self) -> Role | None:
        """The first of the gateway's roles that the holder has."""
        return next((role for role in Role if role in self.roles), None)


def read_login(token: str, key: bytes | jwt.PyJWK, algorithm: str, issuer: Provider) -> Login:
    """Verify a token. A claim at fault raises a `ProblemError` that names it, but not its value."""
    try:
        claims: dict[str, Any] = jwt.decode(
            token,
            key,
            [algorithm],
            # The caller checks expiry at each use, and can then say whose token it was.
            options={"verify_aud": False, "verify_exp": False, "verify_iss": False},
            leeway=_CLOCK_SKEW_S,
        )
    except jwt.ImmatureSignatureError:
        raise ProblemError(401, "The token's claim `nbf` or `iat` lies in the future") from None
    if claims.get("iss") != issuer.issuer:
        raise ProblemError(401, "The token's claim `iss` is not the gateway's --issuer")
    _check_audience(claims, _listed(issuer.audience))
    return Login(
        token_id=token_id(token, claims),
        name=_claim(claims, issuer.name_claim, Id),
        roles=frozenset(
            role.removeprefix(issuer.role_prefix)
            for name in _listed(issuer.role_claim)
            for role in _words(claims, name)
        ),
        role_claim=issuer.role_claim,
        user=_claim(claims, issuer.user_claim, Id | None),
        issued_at=_claim(claims, "iat", float | None) or 0,
        expires_at=_claim(claims, "exp", float),
    )


def _check_audience(claims: dict[str, Any], wanted: list[str]) -> None:
    """A token that is addressed to no service must have been issued to a listed client."""
    names = ["aud"] if set(_words(claims, "aud")) - _NO_AUDIENCE else ["aud", "azp", "client_id"]
    if not any(word in wanted for name in names for word in _words(claims, name)):
        said = " or ".join(f"`{name}`" for name in names)
        raise ProblemError(401, f"The token's claim {said} must be the gateway's --audience")


def _words(claims: dict[str, Any], name: str) -> list[str]:
    value: str | list[str] | None = _claim(claims, name, str | list[str] | None)
    if isinstance(value, str):
        return value.split() if name in _SCOPES else [value]
    return value or []


def _claim(claims: dict[str, Any], name: str, kind: Any) -> Any:
    value = _find(claims, name)
    try:
        # By way of JSON, which also refuses text that could not be written to an event.
        return msgspec.json.decode(msgspec.json.encode(value), type=kind)
    except ValueError:
        fault = "missing" if value is None else "not valid"
        raise ProblemError(401, f"The token's claim `{name}` is {fault}") from None


def _find(claims: object, path: str) -> object:
    """Follow a path with dots. A claim's own name may hold dots too, as a web address does."""
    if not isinstance(claims, dict):
        return None
    if path in claims:
        return claims[path]
    inner = (_find(v, path[len(k) + 1 :]) for k, v in claims.items() if path.startswith(f"{k}."))
    return next((found for found in inner if found is not None), None)


def _listed(setting: str) -> list[str]:
    return [part.strip() for part in setting.split(",") if part.strip()]
