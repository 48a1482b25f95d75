"""Authenticates requests by their bearer tokens."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress

import jwt

from inkgate_streams.gateway import tokens
from inkgate_streams.gateway.claims import Login, read_login
from inkgate_streams.gateway.problems import ProblemError
from inkgate_streams.gateway.provider import ProviderKeys
from inkgate_streams.gateway.revocations import Revocations
from inkgate_streams.settings import Provider

_MAX_REMEMBERED = 20_000
# A signature is checked again after this long, in case its key was withdrawn.
_REMEMBER_S = 60
_OWN = Provider(jwks="the key file", issuer=tokens.ISSUER, audience=tokens.AUDIENCE)


class LapsedError(ProblemError):
    """The refusal of a genuine token, whose holder the audit log can therefore name."""

    def __init__(self, login: Login, message: str) -> None:
        super().__init__(401, message)
        self.login = login


class Logins:
    """The authenticator. It accepts tokens signed by any of the gateway's keys, or the provider."""

    def __init__(
        self,
        *keys: bytes,
        revocations: Sequence[Revocations] = (),
        provider: ProviderKeys | None = None,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self._keys = keys
        self._revocations = revocations
        self._provider = provider
        self._clock = clock
        self._verified: dict[str, Login] = {}
        self._verified_since = 0.0

    def problems(self) -> list[str]:
        """Say what keeps every token from being accepted, if anything."""
        if any(revocations.problem() for revocations in self._revocations):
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
        now = self._clock()
        if abs(now - self._verified_since) > _REMEMBER_S or len(self._verified) > _MAX_REMEMBERED:
            self._verified, self._verified_since = {}, now
        if (login := self._verified.get(token)) is None:
            login = self._verified[token] = await self._verify(token)
        if not now < login.expires_at:
            raise LapsedError(login, "The token has expired (`exp`)")
        if problems := self.problems():
            raise ProblemError(503, problems[0])
        for revocations in self._revocations:
            if revocations.covers(login.token_id, login.name, login.issued_at):
                raise LapsedError(login, "The token was revoked")
        return login

    async def _verify(self, token: str) -> Login:
        """Check a token's signature and claims.

        Its header only picks the key. The key alone decides the algorithm.
        """
        try:
            header = jwt.get_unverified_header(token)
            if header.get("alg") == tokens.ALGORITHM:
                for secret in self._keys:
                    with suppress(jwt.InvalidSignatureError):
                        return read_login(token, secret, tokens.ALGORITHM, _OWN)
            elif self._provider and (key := await self._provider.find(header.get("kid"))):
                return read_login(token, key, key.algorithm_name, self._provider.settings)
        except jwt.exceptions.InvalidSubjectError:
            raise ProblemError(401, "The token's claim `sub` is not valid") from None
        except (jwt.PyJWTError, ValueError, TypeError, OverflowError):
            raise ProblemError(401, "The token is not valid: give all of it, unchanged") from None
        raise ProblemError(401, "The token was not signed with a key that this gateway trusts")
