"""Connection settings as aiokafka takes them."""

import ssl
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, closing
from functools import cache, lru_cache
from typing import Any

from aiokafka.conn import AIOKafkaConnection, collect_hosts, create_conn
from aiokafka.errors import (
    KafkaConnectionError,
    KafkaError,
    KafkaTimeoutError,
    NodeNotReadyError,
    RequestTimedOutError,
    SaslAuthenticationFailed,
)
from aiokafka.partitioner import murmur2
from aiokafka.protocol.admin import SaslAuthenticateRequest

from inkgate_schemas.errors import InkgateError
from inkgate_streams.kafka.oauth import NoTokenError, TokenProvider
from inkgate_streams.kafka.record_reader import repair_record_reader
from inkgate_streams.settings import Connection

REQUEST_TIMEOUT_MS = 15_000
# Networks forget an idle connection without a word: Azure after four minutes, and some load
# balancers after one. The next request on it would wait for its whole time-out.
MAX_IDLE_MS = 45_000
UNREACHABLE = (KafkaConnectionError, KafkaTimeoutError, NodeNotReadyError, RequestTimedOutError)

_known_brokers: dict[Connection, list[str]] = {}


class BrokerAbsentError(InkgateError):
    """Nothing answers at the broker's address, which may change if one waits."""


def client_options(connection: Connection) -> dict[str, Any]:
    """The arguments that every aiokafka client needs."""
    repair_record_reader()
    return {
        "bootstrap_servers": [*connection.broker.split(","), *_known_brokers.get(connection, ())],
        # A client that asks while a broker restarts may be told that a topic does not exist.
        "metadata_max_age_ms": 5000,
        "request_timeout_ms": REQUEST_TIMEOUT_MS,
        "connections_max_idle_ms": MAX_IDLE_MS,
        **_security(connection),
    }


def remember_brokers(connection: Connection, addresses: Iterable[tuple[str, int]]) -> None:
    """Note a cluster's brokers, so that later clients can start while the given one is down."""
    if known := [
        f"[{host}]:{port}" if ":" in host else f"{host}:{port}" for host, port in addresses
    ]:
        _known_brokers[connection] = known


@lru_cache(maxsize=4096)
def partition_of(key: bytes, partitions: int) -> int:
    """Place a key as Java's default partitioner does."""
    return int(murmur2(key) & 0x7FFFFFFF) % partitions


@asynccontextmanager
async def connected(client: Any, connection: Connection) -> AsyncIterator[Any]:
    """Start an aiokafka client, naming the cause if it cannot connect, and stop it afterwards."""
    try:
        try:
            await client.start()
        except KafkaConnectionError:
            raise await diagnose(connection) from None
        yield client
    finally:
        await (client.stop() if hasattr(client, "stop") else client.close())


async def diagnose(connection: Connection) -> InkgateError:
    """Find why a connection fails: aiokafka's own error only says that it did."""
    host, port, _ = collect_hosts(connection.broker, randomize=False)[0]
    where = f"the broker at {connection.broker}"
    try:
        opened = await create_conn(host, port, request_timeout_ms=5000, **_security(connection))
        with closing(opened):
            if connection.sasl_mechanism == "OAUTHBEARER" and await _has_refused_token(opened):
                return InkgateError(
                    f"Login refused by {where}: it does not accept the token, or its extensions"
                )
    except ssl.SSLCertVerificationError as error:
        return InkgateError(f"The certificate of {where} is not trusted: {error.verify_message}")
    except ssl.SSLError as error:
        return InkgateError(f"TLS with {where} failed: {error.reason}")
    except KafkaConnectionError:
        return BrokerAbsentError(f"Dropped by {where}: check the TLS and SASL settings")
    except KafkaError as error:
        return InkgateError(f"Login refused by {where}: {type(error).__name__}")
    except NoTokenError as error:
        return BrokerAbsentError(str(error))
    except OSError:
        pass
    return BrokerAbsentError(f"No answer from {where}")


async def _has_refused_token(opened: AIOKafkaConnection) -> bool:
    """Finish a login that aiokafka takes for done, whatever the broker said to the token.

    By RFC 7628 a client answers an objection with this byte, and only then is it refused.
    """
    answer = await opened.send(SaslAuthenticateRequest(b"\x01"))
    return bool(answer.error_code == SaslAuthenticationFailed.errno)


@cache
def _security(connection: Connection) -> dict[str, Any]:
    tls = connection.tls
    logs_in = bool(connection.sasl_username or connection.sasl_token_file)
    if tls is None:
        tls = bool(connection.tls_ca or connection.tls_cert or logs_in)
    options: dict[str, Any] = {"security_protocol": "SSL" if tls else "PLAINTEXT"}
    if tls:
        options["ssl_context"] = _tls_context(connection)
    if logs_in:
        options["security_protocol"] = f"SASL_{options['security_protocol']}"
        options["sasl_mechanism"] = connection.sasl_mechanism
        options["sasl_plain_username"] = connection.sasl_username
        options["sasl_plain_password"] = connection.sasl_password
    if connection.sasl_mechanism == "OAUTHBEARER":
        options["sasl_oauth_token_provider"] = TokenProvider(connection)
    return options


def _tls_context(connection: Connection) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=connection.tls_ca)
        # Python 3.13 would refuse an authority that a plain `openssl req -x509` made.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    except OSError as error:
        raise InkgateError(f"--tls-ca {connection.tls_ca}: {error.strerror}") from None
    try:
        if connection.tls_cert:
            context.load_cert_chain(connection.tls_cert, connection.tls_key)
    except OSError as error:
        raise InkgateError(f"--tls-cert or --tls-key: {error.strerror}") from None
    return context
