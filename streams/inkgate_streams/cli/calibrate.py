"""`inkgate calibrate`: each device model's threshold, from the verdicts of shadow traffic."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, BinaryIO

import msgspec
import typer

from inkgate_core.policy import DEFAULT_BUDGET
from inkgate_core.training.calibration import LEAST_REQUESTS, Asked, Calibration, DeviceResult
from inkgate_schemas import topics
from inkgate_schemas.errors import InkgateError
from inkgate_schemas.events import Verdict
from inkgate_streams.cli.budget import Budget
from inkgate_streams.cli.delivery import as_text
from inkgate_streams.cli.loop import on_kafka
from inkgate_streams.settings import Connection

if TYPE_CHECKING:
    from inkgate_core.quality.devices import Device


class _Line(msgspec.Struct):
    """A line of `replay` or `watch --json`. A bare verdict has no `topic`."""

    topic: str | None = None
    value: msgspec.Raw = msgspec.Raw()


_LINE, _VERDICT = msgspec.json.Decoder(_Line), msgspec.json.Decoder(Verdict)


def calibrate(
    connection: Connection,
    file: Annotated[
        typer.FileBinaryRead | None,
        typer.Argument(
            help="Verdicts as `replay`, `watch --json` or `score --json` print them; - for"
            " standard input. Without it, the broker's are read."
        ),
    ] = None,
    budget: Budget = DEFAULT_BUDGET,
    out: Annotated[
        Path, typer.Option(help="The file for --devices. Other limits in it are kept.")
    ] = Path("devices.json"),
    top: Annotated[int, typer.Option(min=0, help="How many tills and customers to list.")] = 10,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, not tables.")] = False,
) -> None:
    """Find each device model's threshold for a budget, and who is asked to sign again most."""
    from inkgate_core.quality.devices import load_devices, save_devices

    known = load_devices(out) if out.is_file() and out.stat().st_size else {}
    calibration = Calibration()
    if file:
        for verdict in _verdicts_in(file):
            calibration.add(verdict)
    else:
        on_kafka(_read_broker(connection, calibration))
    results = calibration.devices(budget)
    if not results:
        raise InkgateError("there are no verdicts to calibrate on")
    save_devices(_with_thresholds(known, results), out)

    tills, customers = calibration.tills.asked_most(top), calibration.customers.asked_most(top)
    if as_json:
        lists: dict[str, Sequence[DeviceResult | Asked]] = {
            "devices": results,
            "tills": tills,
            "customers": customers,
        }
        typer.echo(msgspec.json.encode({k: [r._asdict() for r in v] for k, v in lists.items()}))
    else:
        _print(results, tills, customers)
    for warning in _warnings(results, calibration, budget):
        typer.echo(warning, err=True)
    typer.echo(f"Wrote {out}. Use it with --devices.", err=True)


def _verdicts_in(file: BinaryIO) -> Iterator[Verdict]:
    for number, raw in enumerate(file, 1):
        try:
            text = raw.decode("utf-8-sig").strip()
            line = _LINE.decode(text) if text else _Line("")
            if line.topic is None:
                yield _VERDICT.decode(text)
            elif line.topic.rpartition(".")[2] == topics.QUALITY.name:
                yield _VERDICT.decode(line.value)
        except (ValueError, RecursionError) as error:
            raise InkgateError(f"line {number}: not a verdict: {error}") from None


async def _read_broker(connection: Connection, calibration: Calibration) -> None:
    from inkgate_streams.kafka.reading import open_log

    async with open_log(connection, topics.QUALITY) as log:
        async for record in log.read(from_start=True, follow=False):
            try:
                verdict = _VERDICT.decode(record.value or b"")
            except ValueError as error:
                place = f"{record.topic}, partition {record.partition}, offset {record.offset}"
                raise InkgateError(f"{place}: not a verdict: {error}") from None
            # Release 0.1 scored on another scale, and named no threshold.
            if verdict.threshold is not None:
                calibration.add(verdict)


def _with_thresholds(
    known: "dict[str, Device]", results: list[DeviceResult]
) -> "dict[str, Device]":
    from inkgate_core.quality.devices import Device

    return known | {
        one.device_model: msgspec.structs.replace(
            known.get(one.device_model, Device()), threshold=one.threshold
        )
        for one in results
        if one.threshold
    }


def _warnings(results: list[DeviceResult], calibration: Calibration, budget: float) -> list[str]:
    warnings = [
        f"{_name(one)}: faults alone exceed the budget. Mend the device, or raise its limits."
        for one in results
        if one.threshold and one.faults > budget
    ]
    if any(one.threshold is None for one in results):
        warnings.append(f"A threshold needs {LEAST_REQUESTS / budget:.0f} first tries.")
    if len(calibration.models) > 1:
        warnings.append(f"The verdicts come from {len(calibration.models)} different models.")
    return warnings


def _print(results: list[DeviceResult], tills: list[Asked], customers: list[Asked]) -> None:
    typer.echo("First tries  Asked again  For faults  Threshold  Asked at it  Device model")
    for one in results:
        then = "-" if one.asked_at_threshold is None else f"{one.asked_at_threshold:.1%}"
        typer.echo(
            f"{one.first_tries:11}  {one.asked:11.1%}  {one.faults:10.1%}"
            f"  {one.threshold or '-':>9}  {then:>11}  {_name(one)}"
        )
    for kind, rows in (("Till", tills), ("Customer", customers)):
        if rows:
            typer.echo(f"\nAsked again  Signatures  {'Usual reason':15}  {kind}")
        for row in rows:
            typer.echo(f"{row.asked:11}  {row.signatures:10}  {row.reason:15}  {as_text(row.name)}")


def _name(result: DeviceResult) -> str:
    return as_text(result.device_model) or "(not named)"
