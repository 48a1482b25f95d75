"""The gateway's HTTP server, which requires TLS on any address but loopback."""

import logging
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web

from inkgate_schemas.errors import InkgateError
from inkgate_streams.settings import Gateway, is_loopback

# Longer than proxies keep an idle connection, so that they never reuse one as it closes.
IDLE_TIMEOUT_S = 650
_BACKLOG = 2048
# Each connection may buffer twice this before its request has been admitted or refused.
_READ_BUFFER_BYTES = 2**15


@asynccontextmanager
async def listen(app: web.Application, settings: Gateway) -> AsyncIterator[str]:
    """Serve an application, and yield its address. Leaving waits for requests under way."""
    tls = tls_context(settings)
    # aiohttp logs the bytes of a request that it cannot parse, and those may be ink or a token.
    silent = logging.Logger("aiohttp", logging.CRITICAL)
    runner = web.AppRunner(
        app,
        access_log=None,
        logger=silent,
        auto_decompress=False,
        read_bufsize=_READ_BUFFER_BYTES,
        keepalive_timeout=IDLE_TIMEOUT_S,
        shutdown_timeout=5,
    )
    await runner.setup()
    try:
        site = web.TCPSite(runner, settings.host, settings.port, ssl_context=tls, backlog=_BACKLOG)
        try:
            await site.start()
        except OSError as error:
            where = f"{settings.host}:{settings.port}"
            raise InkgateError(f"Cannot listen on {where}: {error.strerror}") from None
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        yield f"{'https' if tls else 'http'}://{host}:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()


def tls_context(settings: Gateway) -> ssl.SSLContext | None:
    """Load the certificate, or make sure that none is needed."""
    if settings.https_cert is None:
        if not is_loopback(settings.host) and not settings.behind_proxy:
            raise InkgateError(
                f"Tokens and ink would reach {settings.host} unencrypted:"
                " give --https-cert, or --behind-proxy if a proxy does the TLS"
            )
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(settings.https_cert, settings.https_key)
    except OSError as error:
        raise InkgateError(f"--https-cert or --https-key: {error.strerror}") from None
    return context
