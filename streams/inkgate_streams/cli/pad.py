"""`inkgate pad` serves a page to sign on."""

from typing import Annotated

import typer

from inkgate_core.policy import Policy
from inkgate_schemas.errors import InkgateError
from inkgate_schemas.limits import MAX_ID_LENGTH
from inkgate_streams.cli.loop import on_kafka
from inkgate_streams.cli.options import variable
from inkgate_streams.settings import Connection, Gateway, Lifetimes, Scoring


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
    user: Annotated[str, typer.Option(help="The user id to sign under.")] = "demo",
    host: Annotated[
        str, typer.Option(help="Address to listen on, such as one that a phone can reach.")
    ] = "127.0.0.1",
    unencrypted: Annotated[
        bool, typer.Option("--unencrypted", help="Allow a --host beyond loopback, on plain HTTP.")
    ] = False,
) -> None:
    """Serve a page to sign on. It uses the embedded gate, unless --broker is given."""
    from inkgate_streams.gateway import open_embedded, open_kafka
    from inkgate_streams.pad.server import ANSWER_TIMEOUT_S, serve
    from inkgate_streams.settings import is_loopback

    if not 0 < len(user) <= MAX_ID_LENGTH or not user.isprintable():
        raise InkgateError(f"--user takes 1 to {MAX_ID_LENGTH} printable characters")
    if not is_loopback(host) and not unencrypted:
        raise InkgateError(
            f"Others on the network could read the ink that reaches {host}:"
            " give --unencrypted if you trust them"
        )
    source = context.get_parameter_source("broker")
    if source is not None and source.name != "DEFAULT":
        opening = open_kafka(connection)
    else:
        print("Compiling kernels, which is slow only the first time.", flush=True)
        opening = open_embedded(policy, scoring.load(), lifetimes)
    settings = Gateway(
        host=host, port=port, behind_proxy=unencrypted, answer_timeout_s=ANSWER_TIMEOUT_S
    )
    on_kafka(serve(opening, user, settings))
