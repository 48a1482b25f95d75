"""The table of commands."""

import sys

import typer

from inkgate_schemas.errors import InkgateError
from inkgate_streams.cli.evaluate import evaluate
from inkgate_streams.cli.features import features
from inkgate_streams.cli.options import with_settings
from inkgate_streams.cli.select import select

# Typer's own tracebacks can print local variables, and those hold ink.
app = typer.Typer(
    help="A quality gate for handwritten signatures.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

COMMANDS = {
    "Without a broker": [],
    "Models and methods": [features, select, evaluate],
    "On Kafka": [],
}
for panel, commands in COMMANDS.items():
    for command in commands:
        app.command(rich_help_panel=panel)(with_settings(command))


def main() -> None:
    """Run a command, and turn an error that is the user's to fix into one line."""
    try:
        app()
    except (InkgateError, OSError) as error:
        sys.exit(f"inkgate: {error}")
