"""`inkgate pad`."""

from typing import Annotated

import typer

from inkgate_core.policy import Policy
from inkgate_schemas.errors import InkgateError
from inkgate_schemas.limits import MAX_ID_LENGTH
from inkgate_streams.cli.loop import on_kafka
from inkgate_streams.cli.options import variable
from inkgate_streams.settings import Connection, Lifetimes, Scoring


def pad(
    context: typer.Context,
    policy: Policy,
    scoring: Scoring,
    lifetimes: Lifetimes,
    connection: Connection,
    port: Annotated[
        int,
        typer.Option(min=0, max=65_535, envvar=variable("pad_port"), help="0 takes any free one."),
    ] = 8470,
    user: Annotated[str, typer.Option(help="The user id to sign under.")] = "guest",
) -> None:
    """Serve a page to sign on. It uses the embedded gate, unless --broker is given."""
    from contextlib import nullcontext

    from inkgate_core.quality.warm_up import warm_up
    from inkgate_streams.embedded import EmbeddedGate
    from inkgate_streams.pad.links import EmbeddedLink, broker_link
    from inkgate_streams.pad.server import serve

    if not 0 < len(user) <= MAX_ID_LENGTH or not user.isprintable():
        raise InkgateError(f"--user takes 1 to {MAX_ID_LENGTH} printable characters")
    source = context.get_parameter_source("broker")
    if source is not None and source.name != "DEFAULT":
        on_kafka(serve(broker_link(connection), user, port))
    else:
        gate = EmbeddedGate(policy, scoring.load(), lifetimes)
        print("Compiling kernels, which is slow only the first time.", flush=True)
        warm_up(policy)
        on_kafka(serve(nullcontext(EmbeddedLink(gate)), user, port))
