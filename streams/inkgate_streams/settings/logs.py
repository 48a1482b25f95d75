"""The settings of the log, which workers and gateways share."""

from typing import Annotated, Literal

from msgspec import Meta, Struct


class Logs(Struct, frozen=True, kw_only=True):
    """How a worker or a gateway writes its log."""

    log_format: Annotated[
        Literal["text", "json"],
        Meta(description="Write the log as text, or as one JSON object on each line."),
    ] = "text"
