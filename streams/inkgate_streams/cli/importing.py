"""`inkgate import`."""

import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer
from msgspec.structs import replace

from inkgate_core.reading import Reading
from inkgate_schemas.capture import COLUMNS
from inkgate_schemas.codec import InvalidEventError, encode
from inkgate_schemas.errors import InkgateError
from inkgate_schemas.events import Command
from inkgate_schemas.ink import Column
from inkgate_schemas.results import Outcome
from inkgate_streams.cli.backup import Erasures, IdentityFile, NoErasures, require_erasures
from inkgate_streams.cli.batch import warn
from inkgate_streams.cli.delivery import as_text, open_delivery
from inkgate_streams.cli.loop import on_kafka
from inkgate_streams.garbage_collector import tune_garbage_collector
from inkgate_streams.settings import Connection, Delivery

if TYPE_CHECKING:
    from inkgate_core.archive import Entry

UNREADABLE, SKIPPED = "unreadable", "skipped"


class FileResult(msgspec.Struct):
    """What became of one file. Its `outcome` is a command's, or `unreadable` or `skipped`."""

    file: str
    user_id: str | None = None
    signature_id: str | None = None
    outcome: str = ""
    reason: str | None = None


# A signature's result so far, and its command unless it cannot be sent.
Item = tuple[FileResult, Command | None]


def import_archive(
    connection: Connection,
    delivery: Delivery,
    reading: Reading,
    paths: Annotated[
        list[Path] | None,
        typer.Argument(help="Signature files, folders, zips, JSON Lines or backups."),
    ] = None,
    manifest: Annotated[
        Path | None, typer.Option(help="A CSV file that lists files with their ids and dates.")
    ] = None,
    user: Annotated[str | None, typer.Option(help="Who signed files that name no user.")] = None,
    device: Annotated[str, typer.Option(help="The device id of files that name none.")] = "import",
    erasures: Erasures = None,
    no_erasures: NoErasures = False,
    identity: IdentityFile = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print each result as JSON.")] = False,
    to_stdout: Annotated[
        bool, typer.Option("--print", help="Print the commands for `replay`, and send nothing.")
    ] = False,
) -> None:
    """Enrol users from stored signatures that you trust, and print a result for each file."""
    from rich.console import Console
    from rich.progress import Progress

    from inkgate_core.archive import find_entries
    from inkgate_streams.backups.file import is_backup

    backups = [path for path in paths or () if is_backup(path)]
    files = [path for path in paths or () if path not in backups]
    if backups:
        require_erasures(erasures, no_erasures)
    if erasures and (files or manifest):
        raise InkgateError("--erasures applies only to backups: import other files on their own")

    def items() -> Iterator[Item]:
        yield from _from_backups(backups, erasures, identity)
        yield from _commands(find_entries(files, manifest), reading, user, device)

    # Counting reads the backups and the list through, so a fault in them stops all sending.
    total = sum(1 for _ in _from_backups(backups, erasures, identity))
    total += sum(1 for _ in find_entries(files, manifest, warn))
    if not total:
        raise InkgateError("No signatures to import: give files, folders, zips or --manifest")
    outcomes: Counter[str] = Counter()
    # On a terminal the results scroll above the bar. Otherwise they must go where they are sent.
    with Progress(console=Console(stderr=True), redirect_stdout=sys.stdout.isatty()) as bars:
        bar = bars.add_task("Importing", total=total)

        def report(result: FileResult) -> None:
            outcomes[result.outcome] += 1
            line = encode(result).decode() if as_json else _line(result)
            print(line, file=sys.stderr if to_stdout else sys.stdout)
            bars.advance(bar)

        if to_stdout:
            for result, command in items():
                if command:
                    print(encode(command).decode())
                    outcomes["printed"] += 1
                    bars.advance(bar)
                else:
                    report(result)
        else:
            on_kafka(_send(items(), connection, delivery, report))
    typer.echo(", ".join(f"{count} {name}" for name, count in outcomes.most_common()), err=True)
    raise typer.Exit(1 if outcomes[UNREADABLE] or outcomes[Outcome.REFUSED] else 0)


def _from_backups(
    paths: list[Path], erasures: Path | None, identity: Path | None
) -> Iterator[Item]:
    for path in paths:
        from inkgate_streams.backups.archive import admitted_signatures
        from inkgate_streams.backups.encryption import read_identities
        from inkgate_streams.backups.erasures import read_erasures
        from inkgate_streams.backups.file import open_backup

        identities = read_identities(identity)
        with open_backup(path, identities) as backup:
            listed = read_erasures(erasures, identities) if erasures else ()
            for user_id, signatures in admitted_signatures(backup, listed):
                if signatures is None:
                    cause = "The backup's rows of this user are damaged."
                    yield FileResult(str(path), user_id, outcome=UNREADABLE, reason=cause), None
                for signature in signatures or ():
                    result = FileResult(str(path), user_id, signature.signature_id)
                    yield result, Command(user_id, "import", signature=signature)


def _commands(
    entries: "Iterable[Entry]", reading: Reading, user: str | None, device: str
) -> Iterator[Item]:
    from inkgate_core.archive import to_command
    from inkgate_streams.clients.sender import encode_valid

    for number, entry in enumerate(entries):
        if entry.is_forgery:
            yield FileResult(entry.name, outcome=SKIPPED, reason="It is a forgery."), None
            continue
        try:
            command = to_command(entry, number, reading, user, device)
            encode_valid(_without_samples(command))
        except InkgateError as error:
            yield FileResult(entry.name, outcome=UNREADABLE, reason=str(error)), None
        else:
            yield FileResult(entry.name, command.user_id, command.signature_id), command


def _without_samples(command: Command) -> Command:
    """Give the part of a command that is still to be checked, as its parser has checked the ink."""
    empty: dict[str, Column] = {name: [] for name in COLUMNS}
    return replace(command, signature=command.signature and replace(command.signature, **empty))


async def _send(
    commands: Iterable[Item],
    connection: Connection,
    delivery: Delivery,
    report: Callable[[FileResult], None],
) -> None:
    from inkgate_streams.clients.bulk import in_order

    async def send(item: Item) -> FileResult:
        file, command = item
        try:
            if command:
                result = await carry_out(command)
                file.outcome, file.reason = result.outcome, result.reason
        except InvalidEventError as error:
            file.outcome, file.reason = Outcome.REFUSED, str(error)
        return file

    async with open_delivery(connection, delivery) as carry_out:
        tune_garbage_collector()
        async for file in in_order(commands, send):
            report(file)


def _line(result: FileResult) -> str:
    fields = (result.outcome, result.file, result.user_id, result.signature_id, result.reason)
    return "\t".join(as_text(field or "-") for field in fields)
