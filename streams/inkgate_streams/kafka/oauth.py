"""Tokens for SASL OAUTHBEARER: from a file, or by OAuth's client credentials grant."""

import time
from pathlib import Path

import msgspec
from aiokafka.abc import AbstractTokenProvider

from inkgate_schemas.errors import InkgateError
from inkgate_streams.settings import Connection


class _Grant(msgspec.Struct):
    access_token: str
    expires_in: float = 0


class TokenProvider(AbstractTokenProvider):  # type: ignore[misc]
    """A source of tokens, which is asked at each new connection so that none has expired."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._token, self._renew_at = "", 0.0
        if path := connection.sasl_token_file:
            try:
                Path(path).read_bytes()
            except OSError as error:
                raise InkgateError(f"--sasl-token-file {path}: {error.strerror}") from None

    async def token(self) -> str:
        """Give a current token. A failure is an OSError, after which aiokafka connects again."""
        if self._connection.sasl_token_file:
            return Path(self._connection.sasl_token_file).read_text().strip()
        if time.monotonic() >= self._renew_at:
            grant = await self._ask(self._connection.sasl_token_url or "")
            self._token, self._renew_at = (
                grant.access_token,
                time.monotonic() + grant.expires_in / 2,
            )
        return self._token

    def extensions(self) -> dict[str, str]:
        """Give the names and values that go to the broker beside the token."""
        pairs = (self._connection.sasl_token_extensions or "").split(",")
        return {name.strip(): v.strip() for name, _, v in (p.partition("=") for p in pairs) if v}

    async def _ask(self, url: str) -> _Grant:
        import aiohttp

        connection = self._connection
        form = {"grant_type": "client_credentials"}
        if connection.sasl_token_scope:
            form["scope"] = connection.sasl_token_scope
        login = aiohttp.BasicAuth(connection.sasl_username or "", connection.sasl_password or "")
        try:
            async with aiohttp.request(
                "POST",
                url,
                data=form,
                headers={"Authorization": login.encode()},
                allow_redirects=False,
                timeout=aiohttp.ClientTimeout(10),
            ) as answer:
                if answer.status != 200:
                    raise NoTokenError(f"--sasl-token-url answers with status {answer.status}")
                return msgspec.json.decode(await answer.read(), type=_Grant, strict=False)
        except (aiohttp.ClientError, msgspec.DecodeError, TimeoutError) as error:
            raise NoTokenError(f"--sasl-token-url gives no token: {type(error).__name__}") from None


class NoTokenError(OSError):
    """The identity provider gave no token."""
