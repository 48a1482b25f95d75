"""Runs a gateway's process, from its start until a signal stops it."""

import asyncio
import logging
import resource
import signal
import sys
from contextlib import AbstractAsyncContextManager, suppress
from pathlib import Path

from prometheus_client import CollectorRegistry, disable_created_metrics

from inkgate_schemas.errors import InkgateError
from inkgate_streams import health
from inkgate_streams.garbage_collector import tune_garbage_collector
from inkgate_streams.gateway.app import build_app
from inkgate_streams.gateway.link import Link
from inkgate_streams.gateway.logins import Logins
from inkgate_streams.gateway.provider import ProviderKeys
from inkgate_streams.gateway.revocations import Revocations
from inkgate_streams.gateway.server import listen, tls_context
from inkgate_streams.gateway.tokens import load_key
from inkgate_streams.settings import Gateway, Keys, Provider

log = logging.getLogger(__name__)

# While a thread parses ink, the event loop waits this long for the GIL after each system call.
_SWITCH_INTERVAL_S = 0.0005


def load_logins(keys: Keys, provider: Provider) -> Logins:
    """Read the keys and revocations that the settings name."""
    if not keys.key and not provider.jwks:
        raise InkgateError("Every request needs a login: give --key, or --jwks and --issuer")
    if keys.revoked and not Path(keys.revoked).exists():
        raise InkgateError(f"--revoked {keys.revoked} does not exist: it may be an empty file")
    own_keys = [load_key(path) for path in keys.key or ()]
    for path in keys.revoked_paths:
        # Once the file is there, its loss is noticed. A key's folder may be read-only, though.
        with suppress(OSError):
            path.touch(exist_ok=False)
    return Logins(
        *own_keys,
        revocations=[Revocations(path) for path in keys.revoked_paths],
        provider=ProviderKeys(provider) if provider.jwks else None,
    )


async def run_gateway(
    opening: AbstractAsyncContextManager[Link],
    logins: Logins,
    settings: Gateway,
    registry: CollectorRegistry,
) -> None:
    """Serve until SIGTERM or SIGINT, and then answer the requests that are under way."""
    tls_context(settings)  # Fails before the gate is opened, which can take a minute.
    _allow_many_connections()
    disable_created_metrics()  # type: ignore[no-untyped-call]
    async with opening as link:
        app = build_app(link, logins, settings, registry)
        metrics_port = health.serve(
            settings.metrics_host,
            settings.metrics_port,
            registry,
            health=list,
            readiness=lambda: link.problems() + logins.problems(),
        )
        tune_garbage_collector()
        sys.setswitchinterval(_SWITCH_INTERVAL_S)
        stop = asyncio.Event()
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        working, _, stopping = tasks = [
            asyncio.create_task(work) for work in (link.run(), logins.follow(), stop.wait())
        ]
        try:
            async with listen(app, settings) as url:
                print(f"Listening on {url}", flush=True)
                log.info("Metrics are on port %d of %s", metrics_port, settings.metrics_host)
                await asyncio.wait([working, stopping], return_when=asyncio.FIRST_COMPLETED)
            if working.done():
                working.result()
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)


def _allow_many_connections() -> None:
    """Raise the limit on open files, as each connection is one and the usual limit is 1,024."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
