"""The public keys of the operator's identity provider, from its JWKS."""

import asyncio
import logging
import time
from pathlib import Path

import jwt

from inkgate_schemas.errors import InkgateError
from inkgate_streams.settings import Provider, is_private

log = logging.getLogger(__name__)

REFRESH_EVERY_S = 300
# Anyone can send a token with an unknown key id, so those cause no more fetches than this.
_FETCH_GAP_S = 5


class ProviderKeys:
    """The provider's signing keys. If they cannot be fetched again, the last ones stay in use."""

    def __init__(self, settings: Provider) -> None:
        self.settings = settings
        self._source = settings.jwks or ""
        self._is_remote = "://" in self._source
        if self._is_remote and not is_private(self._source):
            raise InkgateError("--jwks must be an HTTPS address or a file")
        self._keys = self._fetch()
        self._fetched_at = -float("inf")
        self._fetching = asyncio.Lock()

    async def find(self, key_id: str | None) -> jwt.PyJWK | None:
        """Find the key that a token names, which the provider may have only just added."""
        if key_id not in self._keys:
            await self._refresh()
        return self._keys.get(key_id)

    async def follow(self) -> None:
        """Drop the keys that the provider withdraws, until cancelled."""
        while True:
            await asyncio.sleep(REFRESH_EVERY_S)
            await self._refresh()

    async def _refresh(self) -> None:
        async with self._fetching:
            if time.monotonic() - self._fetched_at > _FETCH_GAP_S:
                try:
                    self._keys = await asyncio.to_thread(self._fetch)
                except InkgateError as error:
                    log.warning("%s", error)
                self._fetched_at = time.monotonic()

    def _fetch(self) -> dict[str | None, jwt.PyJWK]:
        try:
            if self._is_remote:
                found = jwt.PyJWKClient(self._source, timeout=5).get_jwk_set()
            else:
                found = jwt.PyJWKSet.from_json(Path(self._source).read_text("utf-8"))
        except (jwt.PyJWTError, OSError, ValueError, AttributeError) as error:
            raise InkgateError(f"Cannot read the keys at {self._source}: {error}") from None
        # A key set is public, so a shared secret in it would let anyone sign.
        signing = [k for k in found.keys if k.key_type != "oct" and k.public_key_use != "enc"]
        keys = {key.key_id: key for key in signing}
        return keys | {None: signing[0]} if len(signing) == 1 else keys
