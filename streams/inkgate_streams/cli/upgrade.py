"""`inkgate upgrade` converts what release 0.1 stored."""

from functools import partial
from typing import Annotated

import typer

from inkgate_streams.cli.loop import on_kafka
from inkgate_streams.cli.options import variable
from inkgate_streams.settings import Connection, Worker


def upgrade(
    connection: Connection,
    data_dir: Annotated[
        str,
        typer.Option(
            envvar=variable("data_dir"),
            help="Where to work. It needs room for about three copies of one partition's state.",
        ),
    ] = Worker().data_dir,
) -> None:
    """Move what release 0.1 stored to today's formats, with its workers stopped. Safe to repeat."""
    from inkgate_streams.kafka.upgrade import upgrade as move

    on_kafka(move(connection, data_dir, partial(print, flush=True)))
