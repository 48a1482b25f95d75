"""`inkgate confirm`, `revoke`, `reset` and `erase`, which wait for their results."""

from typing import Annotated

import typer

from inkgate_schemas.codec import encode
from inkgate_schemas.errors import InkgateError
from inkgate_schemas.events import Command
from inkgate_schemas.results import Result
from inkgate_streams.cli.delivery import as_text, deliver
from inkgate_streams.settings import Connection, Delivery

User = Annotated[str, typer.Argument(help="The user's id.")]
Signature = Annotated[str, typer.Argument(help="The signature's id.")]
Comment = Annotated[str | None, typer.Option(help="Why, for the user's record.")]
Wait = Annotated[bool, typer.Option(help="Wait for the result, or only until it is stored.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]


def confirm(
    user: User,
    signature: Signature,
    connection: Connection,
    delivery: Delivery,
    comment: Comment = None,
    wait: Wait = True,
    as_json: AsJson = False,
) -> None:
    """Vouch for a held signature, so that it joins the user's pool."""
    command = Command(user, "confirm", signature, comment=comment)
    _report(deliver(command, connection, delivery, wait), as_json)


def revoke(
    user: User,
    signature: Signature,
    connection: Connection,
    delivery: Delivery,
    comment: Comment = None,
    wait: Wait = True,
    as_json: AsJson = False,
) -> None:
    """Drop a signature, and have the user's triplet chosen again."""
    command = Command(user, "revoke", signature, comment=comment)
    _report(deliver(command, connection, delivery, wait), as_json)


def reset(
    user: User,
    connection: Connection,
    delivery: Delivery,
    comment: Comment = None,
    wait: Wait = True,
    as_json: AsJson = False,
) -> None:
    """Drop a user's pool and triplet, so that their next signatures enrol them afresh."""
    command = Command(user, "reset", comment=comment)
    _report(deliver(command, connection, delivery, wait), as_json)


def erase(
    user: User,
    connection: Connection,
    delivery: Delivery,
    comment: Comment = None,
    wait: Wait = True,
    as_json: AsJson = False,
) -> None:
    """Have the gate forget a user everywhere, and print the receipt."""
    command = Command(user, "erase", comment=comment)
    _report(deliver(command, connection, delivery, wait), as_json)


def _report(result: Result | None, as_json: bool) -> None:
    if result is None:
        typer.echo("The command is stored; a running gate carries it out.", err=as_json)
        return
    subject = as_text(" ".join(filter(None, (result.command, result.user_id, result.signature_id))))
    if as_json:
        print(encode(result).decode())
    if not result.succeeded:
        raise InkgateError(f"{subject}: {result.outcome}. {result.reason}")
    if not as_json:
        print(f"{subject}: {result.outcome} at {result.at:%F %T} UTC")
        if result.gone_by and result.ink_gone_by:
            print(f"The last copy of the ink will be gone by {result.ink_gone_by:%F %R} UTC.")
            print(f"The last record with the id will be gone by {result.gone_by:%F %R} UTC.")
