"""`inkgate replay` runs a file of events through the embedded gate."""

import sys
from typing import Annotated

import typer

from inkgate_core.policy import Policy
from inkgate_schemas.topics import DEFAULT_PREFIX, JUDGED
from inkgate_streams.cli.options import variable
from inkgate_streams.settings import Lifetimes, Scoring


def replay(
    file: Annotated[
        str, typer.Argument(help="Events and commands, as JSON Lines or an array; - for stdin.")
    ],
    policy: Policy,
    scoring: Scoring,
    prefix: Annotated[
        str, typer.Option(envvar=variable("prefix"), help="What topic names start with.")
    ] = DEFAULT_PREFIX,
    judged: Annotated[
        bool, typer.Option(help="Print `judged` too, which repeats the ink.")
    ] = False,
) -> None:
    """Run events through the embedded gate, and print each public output as a line of JSON."""
    from inkgate_streams import replay as lines
    from inkgate_streams.embedded import EmbeddedGate
    from inkgate_streams.garbage_collector import tune_garbage_collector

    is_stdin = file == "-"
    with open(0 if is_stdin else file, "rb", closefd=not is_stdin) as source:
        gate = EmbeddedGate(
            policy, scoring.load(), Lifetimes(), prefix, unread=() if judged else (JUDGED,)
        )
        tune_garbage_collector()
        for printed in lines.replay(source, gate, prefix):
            sys.stdout.buffer.write(printed)
            sys.stdout.buffer.flush()
