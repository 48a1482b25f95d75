"""The HTTP gateway, through which untrusted tills reach the gate."""

from inkgate_streams.gateway.app import build_app
from inkgate_streams.gateway.link import Link, open_embedded, open_kafka
from inkgate_streams.gateway.logins import Logins
from inkgate_streams.gateway.server import listen
from inkgate_streams.gateway.tokens import issue_token, new_key

__all__ = [
    "Link",
    "Logins",
    "build_app",
    "issue_token",
    "listen",
    "new_key",
    "open_embedded",
    "open_kafka",
]
