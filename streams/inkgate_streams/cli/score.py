"""`inkgate score`."""

from pathlib import Path
from typing import Annotated

import msgspec
import typer

from inkgate_core.policy import Policy
from inkgate_core.reading import Reading
from inkgate_schemas.capture import pen_events
from inkgate_schemas.codec import encode
from inkgate_schemas.errors import InkgateError
from inkgate_schemas.events import DeadLetter, Decision, PenSamples, Verdict, message_for
from inkgate_schemas.ink import Ink
from inkgate_schemas.limits import MAX_ID_LENGTH
from inkgate_schemas.topics import DEAD_LETTER, QUALITY
from inkgate_streams.cli.batch import exit_with, warn
from inkgate_streams.settings import Scoring


def score(
    paths: Annotated[list[Path], typer.Argument(help="Signature files, folders or zips.")],
    reading: Reading,
    policy: Policy,
    scoring: Scoring,
    earlier: Annotated[
        list[Path] | None,
        typer.Option(help="The signer's earlier signatures, oldest first. May be repeated."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="One verdict a line.")] = False,
) -> None:
    """Judge signature files, each as a first signature or after the --earlier ones."""
    from inkgate_core.formats import iter_signatures
    from inkgate_streams.embedded import EmbeddedGate

    model = scoring.load()
    problems = []
    history: list[PenSamples] = []
    for place, (_, ink) in enumerate(iter_signatures(earlier or [], reading, warn)):
        if isinstance(ink, InkgateError):
            problems.append(ink)
        else:
            # No file's name has a line break, so this id is never taken for a repeated one.
            history += _events(ink, f"\n{place}", session_id="earlier")

    for name, ink in iter_signatures(paths, reading, warn):
        if isinstance(ink, InkgateError):
            problems.append(ink)
            continue
        events = _events(ink, name[-MAX_ID_LENGTH:], session_id="now")
        sent = EmbeddedGate(policy, model).send(history + events)
        if refused := [record.value for record in sent if record.topic is DEAD_LETTER]:
            letter = msgspec.json.decode(refused[0] or b"", type=DeadLetter)
            problems.append(InkgateError(f"{name}: {letter.reason}"))
            continue
        *_, newest = (record.value for record in sent if record.topic is QUALITY)
        verdict = msgspec.json.decode(newest or b"", type=Verdict)
        typer.echo(encode(verdict) if as_json else _line(name, verdict))
    exit_with(problems)


def _events(ink: Ink, signature_id: str, session_id: str) -> list[PenSamples]:
    return pen_events(
        ink,
        user_id="signer",
        signature_id=signature_id,
        device_id="file",
        by="signature",
        session_id=session_id,
    )


def _line(name: str, verdict: Verdict) -> str:
    line = f"{verdict.decision:<9} {verdict.score or '-':>3}  {name}"
    if verdict.decision is Decision.ACCEPT:
        return f"{line}  ({', '.join(verdict.notes)})" if verdict.notes else line
    advice = message_for(verdict.decision, verdict.reasons[0])
    return f"{line}  [{', '.join([*verdict.reasons, *verdict.notes])}] {advice}"
