"""Authenticates requests by their bearer tokens."""

import time
from typing import Any

import jwt
import msgspec

from inkgate_schemas.events import Id
from inkgate_streams.gateway import tokens
from inkgate_streams.gateway.problems import ProblemError
from inkgate_streams.gateway.provider import ProviderKeys
from inkgate_streams.gateway.revocations import Revocations, token_id
from inkgate_streams.settings import Provider

_MAX_REMEMBERED = 20_000
# A signature is checked again after this long, in case its key was withdrawn.
_REMEMBER_S = 60
# How far ahead an issuer's clock may be. Expiry has no such allowance.
_CLOCK_SKEW_S = 60
_OWN = Provider(jwks="the key file", issuer=tokens.ISSUER, audience=tokens.AUDIENCE)


class Login(msgspec.Struct, frozen=True, gc=False):
    """The claims of a verified token. With a `user`, it is good for that user alone."""

    token_id: str
    name: Id
    roles: frozenset[str]
    user: Id | None
    issued_at: float
    expires_at: float


class Logins:
    """The authenticator, which accepts tokens signed by the gateway's key or by the provider."""

    def __init__(
        self,
        key: bytes | None,
        revocations: Revocations | None = None,
        provider: ProviderKeys | None = None,
    ) -> None:
        self._key = key
        self._revocations = revocations
        self._provider = provider
        self._verified: dict[str, Login] = {}
        self._verified_since = 0.0

    def problems(self) -> list[str]:
        """Say what keeps every token from being accepted, if anything."""
        if self._revocations and self._revocations.problem():
            return ["The list of revoked tokens cannot be read"]
        return []

    async def follow(self) -> None:
        """Keep the provider's keys current, if there is a provider, until cancelled."""
        if self._provider:
            await self._provider.follow()

    async def log_in(self, authorization: str) -> Login:
        """Check the value of an `Authorization` header, or raise a `ProblemError`."""
        scheme, _, token = authorization.partition(" ")
        if scheme.lower() != "bearer" or not (token := token.strip()):
            raise ProblemError(401, "Send the header `Authorization: Bearer TOKEN`")
        now = time.time()
        if abs(now - self._verified_since) > _REMEMBER_S or len(self._verified) > _MAX_REMEMBERED:
            self._verified, self._verified_since = {}, now
        if (login := self._verified.get(token)) is None:
            login = self._verified[token] = await self._verify(token)
        if not now < login.expires_at:
            raise ProblemError(401, "The token has expired")
        if self._revocations:
            if problems := self.problems():
                raise ProblemError(503, problems[0])
            if self._revocations.covers(login.token_id, login.name, login.issued_at):
                raise ProblemError(401, "The token was revoked")
        return login

    async def _verify(self, token: str) -> Login:
        """Check a token's signature and claims.

        Its header only picks the key. The key alone decides the algorithm.
        """
        try:
            header = jwt.get_unverified_header(token)
            if header.get("alg") == tokens.ALGORITHM and self._key:
                return _read(token, self._key, tokens.ALGORITHM, _OWN)
            if self._provider and (key := await self._provider.find(header.get("kid"))):
                return _read(token, key, key.algorithm_name, self._provider.settings)
        except jwt.ExpiredSignatureError:
            raise ProblemError(401, "The token has expired") from None
        except (jwt.PyJWTError, ValueError, TypeError, OverflowError) as error:
            raise ProblemError(401, f"The token is not valid ({type(error).__name__})") from None
        raise ProblemError(401, "The token was not signed with a key that this gateway trusts")


def _read(token: str, key: bytes | jwt.PyJWK, algorithm: str, issuer: Provider) -> Login:
    claims: dict[str, Any] = jwt.decode(
        token,
        key,
        [algorithm],
        options={"require": ["exp", issuer.name_claim]},
        issuer=issuer.issuer,
        audience=issuer.audience,
        leeway=_CLOCK_SKEW_S,
    )
    roles = claims.get(issuer.role_claim, [])
    said = {
        "token_id": token_id(token, claims),
        "name": claims[issuer.name_claim],
        "roles": [roles] if isinstance(roles, str) else roles,
        "user": claims.get(issuer.user_claim),
        "issued_at": claims.get("iat", 0),
        "expires_at": claims["exp"],
    }
    return msgspec.json.decode(msgspec.json.encode(said), type=Login)
