"""`inkgate backup`, `inkgate erasures` and `inkgate restore`."""

import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from inkgate_core.policy import Policy
from inkgate_schemas.codec import from_epoch_ms
from inkgate_schemas.errors import InkgateError
from inkgate_streams.cli.loop import on_kafka
from inkgate_streams.cli.options import precedence, variable
from inkgate_streams.settings import Connection

DataDir = Annotated[
    Path | None,
    typer.Option(
        envvar=variable("data_dir"), help="An embedded gateway's data folder, in place of --broker."
    ),
]
WorkDir = Annotated[
    Path | None,
    typer.Option(
        envvar=variable("work_dir"),
        help="Where to work on unencrypted state, for Kafka.",
        show_default="the backup's folder, or the temporary folder if the backup is encrypted",
    ),
]
IdentityFile = Annotated[
    Path | None,
    typer.Option(
        envvar=variable("identity"),
        help="The file with the secret key of an encrypted backup.",
        metavar="FILE",
    ),
]
Erasures = Annotated[
    Path | None, typer.Option(help="The list of erasures to apply to a backup.", metavar="LIST")
]
NoErasures = Annotated[
    bool,
    typer.Option("--no-erasures", help="Apply no list: anyone erased since the backup is back."),
]


def backup(
    context: typer.Context,
    path: Annotated[Path, typer.Argument(help="The file to make.", metavar="PATH")],
    connection: Connection,
    data_dir: DataDir = None,
    recipient: Annotated[
        list[str] | None,
        typer.Option(
            envvar=variable("recipient"),
            help="Encrypt to this public key of age. Give it once for each key.",
            metavar="KEY",
        ),
    ] = None,
    work_dir: WorkDir = None,
) -> None:
    """Write the state and all waiting input to one file, while the gate runs."""
    from inkgate_streams.backups.data_folder import back_up_folder
    from inkgate_streams.backups.encryption import parse_recipients
    from inkgate_streams.backups.file import Destination
    from inkgate_streams.backups.from_kafka import back_up_kafka

    recipients = parse_recipients(recipient or ())
    if folder := _folder(context, data_dir):
        written = back_up_folder(folder, Destination(path, recipients))
    else:
        work_dir = work_dir or _usual_work_dir(path, is_encrypted=bool(recipients))
        written = on_kafka(back_up_kafka(connection, Destination(path, recipients, work_dir)))
    print(f"Wrote {path}. Users: {written.users}. Waiting records: {written.waiting}.")


def erasures(
    context: typer.Context,
    path: Annotated[Path, typer.Argument(help="The list to begin or add to.", metavar="LIST")],
    connection: Connection,
    data_dir: DataDir = None,
    follow: Annotated[
        bool, typer.Option("--follow", help="On Kafka, go on adding each erasure as it comes.")
    ] = False,
) -> None:
    """Add recent erasures to a list, which is kept apart from backups for `restore` to apply."""
    from inkgate_streams.backups.data_folder import erasures_in_folder
    from inkgate_streams.backups.erasures import open_erasure_list
    from inkgate_streams.backups.from_kafka import erasures_on_kafka

    if (folder := _folder(context, data_dir)) and follow:
        raise InkgateError("--follow needs --broker: for a data folder, repeat the command")
    with open_erasure_list(path) as listed:

        async def add_from_kafka() -> None:
            async for erasure in erasures_on_kafka(connection, follow=follow):
                listed.add(erasure)

        if folder:
            for erasure in erasures_in_folder(folder):
                listed.add(erasure)
        else:
            on_kafka(add_from_kafka())
    print(f"Erasures in {path}: {len(listed)}, of which new: {listed.added}.")


def restore(
    context: typer.Context,
    path: Annotated[Path, typer.Argument(help="The backup.", metavar="PATH")],
    connection: Connection,
    data_dir: DataDir = None,
    erasures: Erasures = None,
    no_erasures: NoErasures = False,
    identity: IdentityFile = None,
    work_dir: WorkDir = None,
    strategy: Annotated[
        str,
        typer.Option(
            envvar=variable("strategy"), help="The workers' strategy, which triplets name."
        ),
    ] = Policy().strategy,
    check: Annotated[
        bool, typer.Option("--check", help="Only check the backup and the list.")
    ] = False,
) -> None:
    """Fill new topics, with any number of partitions, or a new data folder from a backup."""
    from inkgate_streams.backups.data_folder import restore_folder
    from inkgate_streams.backups.encryption import is_encrypted, read_identities
    from inkgate_streams.backups.erasures import read_erasures
    from inkgate_streams.backups.file import open_backup
    from inkgate_streams.backups.to_kafka import restore_kafka

    try:
        policy = Policy(strategy=strategy)
    except ValueError as error:
        raise InkgateError(str(error)) from None
    if not check:
        require_erasures(erasures, no_erasures)
    identities = read_identities(identity)
    with open_backup(path, identities) as opened:
        lines = sum(1 for _ in read_erasures(erasures, identities)) if erasures else 0
        taken_at = f"{from_epoch_ms(opened.header.taken_at_ms):%Y-%m-%d %H:%M:%S} UTC"
        report = partial(print, flush=True)
        report(f"{path} is whole, and was taken at {taken_at}. Listed erasures: {lines}.")
        if check:
            return
        listed = read_erasures(erasures, identities) if erasures else ()
        if folder := _folder(context, data_dir):
            counts = restore_folder(folder, opened, listed)
        else:
            work_dir = work_dir or _usual_work_dir(path, is_encrypted=is_encrypted(path))
            counts = on_kafka(restore_kafka(connection, opened, listed, policy, work_dir, report))
    print(f"Restored. Users: {counts.users}. Waiting records: {counts.waiting}.")
    if erasures:
        print(f"Erased: {counts.erased}. Listed but not in the backup: {counts.listed_but_absent}.")
    else:
        _warn(f"with --no-erasures, anyone who was erased after {taken_at} is back.")
    if counts.unplaced:
        _warn(f"users whose damaged rows hide their id are left out: {counts.unplaced}.")


def require_erasures(erasures: Path | None, no_erasures: bool) -> None:
    """Refuse to use a backup until the operator has said what became of later erasures."""
    if erasures and no_erasures:
        raise InkgateError("Give either --erasures or --no-erasures")
    if not erasures and not no_erasures:
        raise InkgateError(
            "Anyone who was erased after the backup would be back: give --erasures with the list "
            "that `inkgate erasures` keeps, or --no-erasures if there were none"
        )


def _usual_work_dir(backup: Path, *, is_encrypted: bool) -> Path:
    """The folder of an encrypted backup is not trusted with ink, even for a moment."""
    return Path(tempfile.gettempdir()) if is_encrypted else backup.parent


def _folder(context: typer.Context, data_dir: Path | None) -> Path | None:
    """Give the data folder, unless the command is meant for Kafka."""
    folder = precedence(context, "data_dir")
    kafka = max(precedence(context, "broker"), precedence(context, "prefix"))
    if folder and folder == kafka:
        raise InkgateError("Give either --data-dir, for an embedded gateway, or --broker")
    return data_dir if folder > kafka else None


def _warn(message: str) -> None:
    print(f"Warning: {message}", file=sys.stderr)
