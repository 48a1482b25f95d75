"""The settings of the streams. Those that judge and enrol are in `inkgate_core.policy`."""

import ipaddress
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal
from urllib.parse import urlsplit

from msgspec import Meta, Struct
from msgspec.structs import replace

from inkgate_schemas.topics import DEFAULT_PREFIX

if TYPE_CHECKING:
    from inkgate_core.quality.model import Model

_ADDRESS = re.compile(r"\s*([\w.-]+|\[[\da-fA-F:]+\])(:[0-5]?\d{1,4}|:6[0-5]\d{3})?\s*")
_ORIGIN = re.compile(r"[a-z][a-z\d+.-]*://([\w.-]+|\[[\da-f:]+\])(:\d+)?")
_DEFAULT_PORT = re.compile(r"^(http://.*):80$|^(https://.*):443$")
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

    def __post_init__(self) -> None:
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


class Scoring(Struct, frozen=True, kw_only=True):
    """Which model scores signatures, and with which limits for each device."""

    model: Annotated[
        str | None, Meta(description="A file from `inkgate train`, in place of the shipped model.")
    ] = None
    devices: Annotated[
        str | None,
        Meta(description="A file of limits by device model, as `inkgate calibrate` writes."),
    ] = None

    def load(self) -> "Model":
        """Read the model, and give it the devices' limits."""
        from inkgate_core.quality.devices import load_devices
        from inkgate_core.quality.model_file import load_model

        model = load_model(Path(self.model) if self.model else None)
        return replace(model, devices=load_devices(Path(self.devices))) if self.devices else model


class Lifetimes(Struct, frozen=True, kw_only=True):
    """How long the gate waits and remembers, in time that really passes."""

    signature_timeout_s: Annotated[
        float,
        Meta(ge=0.1, le=3600, description="A signature with no event for this long is unfinished."),
    ] = 420
    expiry_days: Annotated[
        float, Meta(gt=0, le=36_500, description="A user unseen for this long is erased.")
    ] = 400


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


class Keys(Struct, frozen=True, kw_only=True):
    """The files with which tokens are signed and revoked."""

    key: Annotated[
        str | None, Meta(description="File of the secret that signs tokens. It is made if absent.")
    ] = None
    revoked: Annotated[
        str | None,
        Meta(description="File of revoked tokens. By default it is the key's, plus `.revoked`."),
    ] = None

    @property
    def revoked_path(self) -> Path | None:
        """Where revocations are listed, if anywhere."""
        name = self.revoked or (self.key and f"{self.key}.revoked")
        return Path(name) if name else None


class Provider(Struct, frozen=True, kw_only=True):
    """The operator's own identity provider, whose tokens a gateway also accepts."""

    jwks: Annotated[
        str | None, Meta(description="HTTPS address or file of an identity provider's keys.")
    ] = None
    issuer: Annotated[
        str | None, Meta(description="The `iss` that the provider's tokens must have.")
    ] = None
    audience: Annotated[
        str, Meta(description="The `aud` that the provider's tokens must have.")
    ] = "inkgate"
    name_claim: Annotated[str, Meta(description="The claim with the holder's name.")] = "sub"
    role_claim: Annotated[str, Meta(description="The claim with the role, or a list.")] = "role"
    user_claim: Annotated[str, Meta(description="The claim that binds a token to a user.")] = "user"

    def __post_init__(self) -> None:
        if bool(self.jwks) != bool(self.issuer):
            raise ValueError("An identity provider needs both --jwks and --issuer")


class Gateway(Struct, frozen=True, kw_only=True):
    """One `inkgate serve` process."""

    host: Annotated[str, Meta(min_length=1, description="Address to listen on.")] = "127.0.0.1"
    port: Annotated[
        int, Meta(ge=0, le=65_535, description="Port to listen on; 0 takes any free one.")
    ] = 8480
    https_cert: Annotated[
        str | None, Meta(description="PEM certificate chain with which to serve HTTPS.")
    ] = None
    https_key: Annotated[str | None, Meta(description="PEM key of that certificate.")] = None
    behind_proxy: Annotated[
        bool, Meta(description="Allow plain HTTP beyond loopback, because a proxy does the TLS.")
    ] = False
    origins: Annotated[
        str, Meta(description="Origins of the pages that may call the gateway, with commas.")
    ] = ""
    messages: Annotated[
        str | None, Meta(description="Folder of message catalogues, such as `de.json`.")
    ] = None
    rate_limit: Annotated[
        float,
        Meta(ge=0.1, description="Requests a second for each token, in bursts of ten times that."),
    ] = 50
    answer_timeout_s: Annotated[
        float, Meta(gt=0, le=60, description="How long to wait for a verdict before answering 202.")
    ] = 1.5
    metrics_host: Annotated[str, Meta(description="Address for metrics.")] = "127.0.0.1"
    metrics_port: Annotated[
        int, Meta(ge=0, le=65_535, description="Port for metrics; 0 takes any free one.")
    ] = 0

    def __post_init__(self) -> None:
        if self.https_key and not self.https_cert:
            raise ValueError("--https-key needs --https-cert")
        if not all(map(_ORIGIN.fullmatch, self.allowed_origins)):
            raise ValueError("--origins must list each origin in full, like https://shop.example")

    @property
    def allowed_origins(self) -> frozenset[str]:
        """The origins, as browsers write them."""
        listed = (origin.strip().lower().removesuffix("/") for origin in self.origins.split(","))
        return frozenset(_DEFAULT_PORT.sub(r"\1\2", origin) for origin in listed if origin)


class Delivery(Struct, frozen=True, kw_only=True):
    """How a command from the command line reaches the gate."""

    gateway: Annotated[
        str | None, Meta(description="Address of a gateway to use in place of the broker.")
    ] = None
    token: Annotated[
        str | None, Meta(description="A token for it. Use the variable, which others cannot see.")
    ] = None
    timeout_s: Annotated[float, Meta(gt=0, description="How long to wait for the result.")] = 30

    def __post_init__(self) -> None:
        if self.gateway and not (self.token and is_private(self.gateway)):
            raise ValueError("--gateway needs --token, and an HTTPS address unless on loopback")


def is_loopback(host: str) -> bool:
    """Say whether a name or an address stays within this machine."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def is_private(url: str) -> bool:
    """Say whether nobody on the network can read or change what goes to a web address."""
    parts = urlsplit(url)
    return parts.scheme == "https" or (parts.scheme == "http" and is_loopback(parts.hostname or ""))
