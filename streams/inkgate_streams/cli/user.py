"""`inkgate user show` prints what is kept about a user."""

from collections.abc import Iterator
from typing import Annotated

import typer

from inkgate_schemas.codec import encode
from inkgate_schemas.errors import InkgateError
from inkgate_schemas.events import Command
from inkgate_schemas.results import PastCommand, PastVerdict, UserRecord
from inkgate_streams.cli.commands import User
from inkgate_streams.cli.delivery import as_text, deliver
from inkgate_streams.settings import Connection, Delivery


def show(
    user: User,
    connection: Connection,
    delivery: Delivery,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print all that is kept, ink included, as JSON.")
    ] = False,
) -> None:
    """Explain how a user stands: their status, signatures, and recent verdicts and commands."""
    result = deliver(Command(user, "show"), connection, delivery)
    assert result is not None
    if result.user is None:
        raise InkgateError(f"show {as_text(user)}: {result.outcome}. {result.reason}")
    print(encode(result.user).decode() if as_json else "\n".join(map(as_text, _lines(result.user))))


def _lines(user: UserRecord) -> Iterator[str]:
    yield f"User {user.user_id}: {user.status}"
    if user.advice:
        yield f"  To do: {user.advice}"
    yield from (f"  {line}" for line in user.explanation)
    if user.expires_at:
        yield f"  Unless they sign again, they are erased on {user.expires_at:%F}."
    for title, signatures in (
        ("Triplet", user.triplet.signatures if user.triplet else []),
        ("Pool", user.pool),
        ("Held", user.held),
    ):
        rows = [[f"{one.captured_at:%F %T}", one.device_id, one.signature_id] for one in signatures]
        yield from _table(title, ["captured (UTC)", "till", "signature"], rows)
    heads = ["received (UTC)", "till", "signature", "attempt", "decision", "score", "then", "why"]
    yield from _table("Recent verdicts", heads, [*map(_verdict_row, user.verdicts)])
    heads = ["at (UTC)", "command", "signature", "actor", "outcome", "comment"]
    yield from _table("Recent commands", heads, [*map(_command_row, user.commands)])


def _command_row(past: PastCommand) -> list[str]:
    signature, actor = past.signature_id or "-", past.actor or "-"
    return [f"{past.at:%F %T}", past.command, signature, actor, past.outcome, past.comment or ""]


def _verdict_row(verdict: PastVerdict) -> list[str]:
    return [
        f"{verdict.received_at:%F %T}",
        verdict.device_id,
        verdict.signature_id,
        str(verdict.attempt),
        verdict.decision,
        "none" if verdict.score is None else f"{verdict.score} (needs {verdict.threshold})",
        "admitted" if verdict.admitted else "held" if verdict.held else "not kept",
        ", ".join([*verdict.reasons, *verdict.notes]),
    ]


def _table(title: str, heads: list[str], rows: list[list[str]]) -> Iterator[str]:
    yield ""
    yield title if rows else f"{title}: none"
    widths = [max(map(len, column)) for column in zip(heads, *rows, strict=True)]
    for row in [heads, *rows] if rows else []:
        yield "  " + "  ".join(map(str.ljust, row, widths)).rstrip()
