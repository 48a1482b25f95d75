"""`inkgate confirm`, `inkgate revoke` and `inkgate erase`."""

from typing import Annotated

import typer

from inkgate_schemas.events import Command, CommandName
from inkgate_schemas.topics import COMMANDS
from inkgate_streams.cli.loop import on_kafka
from inkgate_streams.settings import Connection

User = Annotated[str, typer.Argument(help="The user's id.")]
Signature = Annotated[str, typer.Argument(help="The signature's id.")]


def confirm(user: User, signature: Signature, connection: Connection) -> None:
    """Vouch for a held signature, so that it joins the user's pool."""
    on_kafka(_send(connection, user, "confirm", signature))


def revoke(user: User, signature: Signature, connection: Connection) -> None:
    """Drop a signature, and have the user's triplet chosen again."""
    on_kafka(_send(connection, user, "revoke", signature))


def erase(user: User, connection: Connection) -> None:
    """Have the gate forget a user everywhere, and withdraw their triplet."""
    on_kafka(_send(connection, user, "erase", None))


async def _send(
    connection: Connection, user: str, name: CommandName, signature: str | None
) -> None:
    from inkgate_streams.clients.sender import open_sender

    async with open_sender(connection, COMMANDS) as sender:
        await (await sender.send(Command(user, name, signature)))
    print(f"The broker has the {name} command; a running gate carries it out.")
