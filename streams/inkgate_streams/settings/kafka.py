"""The settings for reaching Kafka, and those of a worker."""

import re
from typing import Annotated, Literal

from msgspec import Meta, Struct

from inkgate_schemas.topics import DEFAULT_PREFIX

_ADDRESS = re.compile(r"\s*([\w.-]+|\[[\da-fA-F:]+\])(:[0-5]?\d{1,4}|:6[0-5]\d{3})?\s*")
_EXTENSION = re.compile(r" *(?!auth=)[A-Za-z]+=[!-~][ -~]*")  # As RFC 7628 allows.
_TOKEN_URL = re.compile(r"https://|http://(localhost|127\.0\.0\.1|\[::1\])(:\d+)?/")


class Connection(Struct, frozen=True, kw_only=True):
    """How to reach the gate's topics."""

    broker: Annotated[
        str,
        Meta(description="A broker's HOST:PORT, or several with commas."),
    ] = "127.0.0.1:9092"
    prefix: Annotated[
        str,
        Meta(
            pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,199}$",
            description="What topic names start with.",
        ),
    ] = DEFAULT_PREFIX
    tls: Annotated[
        bool | None,
        Meta(description="Encrypt, and verify the broker. On if any TLS or SASL setting is given."),
    ] = None
    tls_ca: Annotated[
        str | None, Meta(description="PEM file of authorities to trust, in place of the system's.")
    ] = None
    tls_cert: Annotated[str | None, Meta(description="PEM certificate, for mutual TLS.")] = None
    tls_key: Annotated[str | None, Meta(description="PEM key of that certificate.")] = None
    sasl_mechanism: Annotated[
        Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"],
        Meta(description="How the login is checked."),
    ] = "SCRAM-SHA-512"
    sasl_username: Annotated[str | None, Meta(description="Log in by SASL as this user.")] = None
    sasl_password: Annotated[
        str | None,
        Meta(description="The password. Give it as a variable, which others cannot see."),
    ] = None
    sasl_token_file: Annotated[
        str | None, Meta(description="For OAUTHBEARER: a file with the token, read at each login.")
    ] = None
    sasl_token_url: Annotated[
        str | None,
        Meta(description="For OAUTHBEARER: where the username and password obtain a token."),
    ] = None
    sasl_token_scope: Annotated[
        str | None, Meta(description="For OAUTHBEARER: the scope to ask for.")
    ] = None
    sasl_token_extensions: Annotated[
        str | None,
        Meta(description="For OAUTHBEARER: NAME=VALUE to send with it, or several with commas."),
    ] = None

    def __post_init__(self) -> None:
        if self.sasl_token_extensions and not (
            self.sasl_mechanism == "OAUTHBEARER"
            and all(map(_EXTENSION.fullmatch, self.sasl_token_extensions.split(",")))
        ):
            raise ValueError(
                "--sasl-token-extensions goes with --sasl-mechanism OAUTHBEARER, and must be like "
                "logicalCluster=lkc-123,identityPoolId=pool-456"
            )
        sources = bool(self.sasl_token_file) + bool(self.sasl_token_url)
        if sources != (self.sasl_mechanism == "OAUTHBEARER"):
            raise ValueError(
                "--sasl-mechanism OAUTHBEARER goes with one of --sasl-token-file and "
                "--sasl-token-url"
            )
        if self.sasl_token_url and not _TOKEN_URL.match(self.sasl_token_url):
            raise ValueError("--sasl-token-url must begin with https://, unless it is on loopback")
        if self.sasl_token_url and self.sasl_username is None:
            raise ValueError("--sasl-token-url needs --sasl-username and --sasl-password")
        if not all(_ADDRESS.fullmatch(address) for address in self.broker.split(",")):
            raise ValueError("--broker must be HOST:PORT, or several with commas")
        if (self.sasl_username is None) != (self.sasl_password is None):
            raise ValueError("SASL needs both --sasl-username and --sasl-password")
        if self.tls_key and not self.tls_cert:
            raise ValueError("--tls-key needs --tls-cert")

    def __repr__(self) -> str:
        return f"Connection(broker={self.broker!r}, prefix={self.prefix!r})"

    def __rich_repr__(self) -> list[tuple[str, str]]:
        return [("broker", self.broker), ("prefix", self.prefix)]


class Worker(Struct, frozen=True, kw_only=True):
    """One `inkgate run` process."""

    data_dir: Annotated[
        str, Meta(min_length=1, description="Folder for this worker's copy of the state.")
    ] = "inkgate-data"
    metrics_host: Annotated[str, Meta(description="Address for metrics and health checks.")] = (
        "127.0.0.1"
    )
    metrics_port: Annotated[
        int, Meta(ge=0, le=65_535, description="Port for metrics; 0 takes any free one.")
    ] = 9464
    session_timeout_s: Annotated[
        float,
        Meta(ge=1, le=300, description="A worker that is silent this long loses its partitions."),
    ] = 8
    standbys: Annotated[
        int, Meta(ge=0, le=8, description="How many other workers keep a copy of a partition.")
    ] = 1
    stuck_after_s: Annotated[
        float, Meta(ge=2, description="A partition that is stuck for this long fails /healthz.")
    ] = 30
