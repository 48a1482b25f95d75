"""The settings of a gateway, and of the commands that call one."""

import ipaddress
import re
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

from msgspec import Meta, Struct

_ORIGIN = re.compile(r"[a-z][a-z\d+.-]*://([\w.-]+|\[[\da-f:]+\])(:\d+)?")
_DEFAULT_PORT = re.compile(r"^(http://.*):80$|^(https://.*):443$")


class Keys(Struct, frozen=True, kw_only=True):
    """The files with which tokens are signed and revoked."""

    key: Annotated[
        list[Path] | None,
        Meta(
            description="File of a secret that signs tokens. It is made if absent. Repeat it to"
            " accept several; the first signs. In the variable, put `:` between them."
        ),
    ] = None
    revoked: Annotated[
        str | None,
        Meta(description="File of revoked tokens. By default it is each key's, plus `.revoked`."),
    ] = None

    @property
    def revoked_paths(self) -> list[Path]:
        """Where revocations are listed."""
        if self.revoked:
            return [Path(self.revoked)]
        return [Path(f"{key}.revoked") for key in self.key or ()]


class Provider(Struct, frozen=True, kw_only=True):
    """The operator's own identity provider, whose tokens a gateway also accepts."""

    jwks: Annotated[
        str | None, Meta(description="HTTPS address or file of an identity provider's keys.")
    ] = None
    issuer: Annotated[
        str | None, Meta(description="The `iss` that the provider's tokens must have.")
    ] = None
    audience: Annotated[
        str,
        Meta(description="Its tokens' `aud`, or else their client's id. Several with commas."),
    ] = "inkgate"
    name_claim: Annotated[str, Meta(description="The claim with the holder's name.")] = "sub"
    role_claim: Annotated[
        str,
        Meta(description="The roles' claim, such as `realm_access.roles`. Several with commas."),
    ] = "role"
    role_prefix: Annotated[
        str, Meta(description="What may stand before a role's name, as in Cognito's scopes.")
    ] = "inkgate/"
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
    audit_log: Annotated[
        str | None, Meta(description="File in which to record each command and each read of ink.")
    ] = None
    rate_limit: Annotated[
        float,
        Meta(
            ge=0.1,
            description="Usual requests a second for a token, in bursts of ten times that.",
        ),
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
