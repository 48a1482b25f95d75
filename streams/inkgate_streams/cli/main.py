"""The table of commands."""

import logging
import os
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from inkgate_schemas.errors import InkgateError
from inkgate_streams.cli.backup import backup, erasures, restore
from inkgate_streams.cli.calibrate import calibrate
from inkgate_streams.cli.commands import confirm, erase, reset, revoke
from inkgate_streams.cli.demo import demo
from inkgate_streams.cli.evaluate import evaluate
from inkgate_streams.cli.features import features
from inkgate_streams.cli.importing import import_archive
from inkgate_streams.cli.options import with_settings
from inkgate_streams.cli.pad import pad
from inkgate_streams.cli.publish import publish
from inkgate_streams.cli.replay import replay
from inkgate_streams.cli.run import create, run
from inkgate_streams.cli.score import score
from inkgate_streams.cli.select import select
from inkgate_streams.cli.serve import serve
from inkgate_streams.cli.token import token
from inkgate_streams.cli.train import train
from inkgate_streams.cli.upgrade import upgrade
from inkgate_streams.cli.user import show
from inkgate_streams.cli.watch import watch

# Typer's own tracebacks can print local variables, and those hold ink.
app = typer.Typer(
    help="A quality gate for handwritten signatures.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

COMMANDS: dict[str, list[Callable[..., None]]] = {
    "Without a broker": [
        demo,
        replay,
        score,
        pad,
    ],
    "The gateway": [serve, token],
    "On Kafka": [run, publish, watch, upgrade],
    "Models and methods": [features, select, train, evaluate, calibrate],
    "A user's record": [confirm, revoke, reset, erase],
}
for panel, commands in COMMANDS.items():
    for command in commands:
        app.command(rich_help_panel=panel)(with_settings(command))
app.command("import", rich_help_panel="A user's record")(with_settings(import_archive))
app.command(rich_help_panel="Backups")(with_settings(backup))
app.command(rich_help_panel="Backups")(with_settings(erasures))
app.command(rich_help_panel="Backups")(with_settings(restore))

topics = typer.Typer(help="Manage the topics.", no_args_is_help=True)
topics.command()(with_settings(create))
app.add_typer(topics, name="topics", rich_help_panel="On Kafka")

user = typer.Typer(help="Look at what is kept about a user.", no_args_is_help=True)
user.command()(with_settings(show))
app.add_typer(user, name="user", rich_help_panel="A user's record")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"inkgate {version('inkgate')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Hold the options that come before a command."""


def _report_compiling() -> None:
    """Show on standard error the line that the core logs when it starts to compile."""
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("inkgate: %(message)s"))
    log = logging.getLogger("inkgate_core.jit")
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False


def _drop_service_links() -> None:
    """Kubernetes sets NAME_PORT=tcp://… for each Service, and one named inkgate is no setting."""
    for name, value in [*os.environ.items()]:
        if name.startswith("INKGATE_") and name.endswith("_PORT") and value.startswith("tcp://"):
            del os.environ[name]


def main() -> None:
    """Run a command, and turn an error that is the user's to fix into one line."""
    _report_compiling()
    _drop_service_links()
    try:
        app()
    except (InkgateError, OSError) as error:
        sys.exit(f"inkgate: {error}")
