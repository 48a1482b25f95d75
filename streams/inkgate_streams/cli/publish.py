"""`inkgate publish` sends signatures to Kafka as tills would."""

import sys
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from inkgate_core.reading import Reading
from inkgate_schemas.capture import Granularity, pen_events
from inkgate_schemas.codec import encode, event_id
from inkgate_schemas.errors import InkgateError
from inkgate_schemas.events import PenSamples
from inkgate_schemas.topics import PEN_SAMPLES
from inkgate_streams.cli.batch import exit_with
from inkgate_streams.cli.loop import on_kafka
from inkgate_streams.settings import Connection

_SYNTHETIC = "Synthetic tills"


def publish(
    connection: Connection,
    reading: Reading,
    paths: Annotated[
        list[Path] | None, typer.Argument(help="Signature files, folders or zips.")
    ] = None,
    user: Annotated[
        str | None, typer.Option(help="Who signed files in no signer's folder.")
    ] = None,
    device: Annotated[str, typer.Option(help="The device id of files that name none.")] = "till-1",
    forgeries: Annotated[bool, typer.Option(help="Send a corpus's forgeries too.")] = False,
    by: Annotated[Granularity, typer.Option(help="What one event holds.")] = "stroke",
    rate: Annotated[
        float | None, typer.Option(min=0.001, help="Signatures a second; else as fast as can be.")
    ] = None,
    to_stdout: Annotated[
        bool, typer.Option("--print", help="Print the events for `replay`, and send nothing.")
    ] = False,
    tills: Annotated[
        int | None, typer.Option(min=1, help="Simulate this many.", rich_help_panel=_SYNTHETIC)
    ] = None,
    customers: Annotated[
        int, typer.Option(min=1, help="Customers who visit them.", rich_help_panel=_SYNTHETIC)
    ] = 50,
    signatures: Annotated[
        int, typer.Option(min=0, help="How many; 0 for no end.", rich_help_panel=_SYNTHETIC)
    ] = 1000,
    seed: Annotated[
        int | None,
        typer.Option(
            min=0, help="Repeats a run; else each has new customers.", rich_help_panel=_SYNTHETIC
        ),
    ] = None,
) -> None:
    """Send files, a corpus or synthetic signatures as tills would."""
    if bool(paths) == bool(tills):
        raise InkgateError("Give either files to send, or --tills N for synthetic ones")
    problems: list[InkgateError] = []
    outgoing: Iterator[list[PenSamples]]
    if tills:
        import random

        from inkgate_streams.simulation import simulate

        seed = random.randrange(10**6) if seed is None else seed
        attempts = simulate(customers=customers, tills=tills, seed=seed, by=by)
        outgoing = (attempt.events for attempt in islice(attempts, signatures or None))
    else:
        outgoing = _from_files(paths or [], reading, user, device, forgeries, by, problems)

    if to_stdout:
        for events in outgoing:
            sys.stdout.buffer.writelines(encode(event) + b"\n" for event in events)
    else:
        print(f"Sent {on_kafka(_send(outgoing, connection, rate))} signatures.")
    exit_with(problems)


def _from_files(
    paths: list[Path],
    reading: Reading,
    user: str | None,
    device: str,
    forgeries: bool,
    by: Granularity,
    problems: list[InkgateError],
) -> Iterator[list[PenSamples]]:
    """Yield each file's events. Their ids are stable, so sending them again changes nothing."""
    from inkgate_core.corpus import each_signer

    for signer_id, specimens in each_signer(paths, reading, problems, forgeries=forgeries):
        # Files that are in no signer's folder come first, so nothing has been sent yet.
        if not signer_id and user is None and any(not one.labels.user_id for one in specimens):
            raise InkgateError("Some files name no signer: say whose they are with --user")
        for specimen in specimens:
            signature_id = specimen.id
            if not signer_id:
                # Tomorrow's signature.json is another signature.
                signature_id = f"{Path(specimen.id).stem[:100]}-{event_id(specimen.ink)[:8]}"
            labels, told = specimen.labels, None if signer_id else user
            session_id = str(specimen.session) if signer_id and not labels.captured_at else None
            try:
                yield pen_events(
                    specimen.ink,
                    user_id=told or labels.text("user_id") or signer_id,
                    signature_id=labels.text("signature_id") or signature_id,
                    device_id=labels.text("device_id") or device,
                    by=by,
                    captured_at=labels.date(),
                    device_model=labels.text("device_model"),
                    session_id=labels.text("session_id") or session_id,
                )
            except InkgateError as error:
                problems.append(InkgateError(f"{specimen.id}: {error}"))


async def _send(
    outgoing: Iterable[list[PenSamples]], connection: Connection, rate: float | None
) -> int:
    import asyncio
    import time
    from collections import deque

    from inkgate_streams.clients.sender import open_sender

    sent = 0
    unconfirmed: deque[asyncio.Future[object]] = deque()
    async with open_sender(connection, PEN_SAMPLES) as sender:
        started = time.monotonic()
        for sent, events in enumerate(outgoing, 1):
            unconfirmed.extend([await sender.send(event) for event in events])
            while unconfirmed and unconfirmed[0].done():
                unconfirmed.popleft().result()
            if rate:
                await asyncio.sleep(started + sent / rate - time.monotonic())
        await asyncio.gather(*unconfirmed)
    return sent
