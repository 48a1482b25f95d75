"""`inkgate calibrate`: each device model's threshold, from shadow traffic or from a corpus."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer

from inkgate_core.policy import DEFAULT_BUDGET, Policy
from inkgate_core.reading import Reading
from inkgate_core.training.calibration import LEAST_REQUESTS, Asked, Calibration, DeviceResult
from inkgate_schemas import topics
from inkgate_schemas.errors import InkgateError
from inkgate_schemas.events import Verdict
from inkgate_streams.cli.corpus_options import Budget, Manifest, corpus_path
from inkgate_streams.cli.delivery import as_text
from inkgate_streams.cli.loop import on_kafka
from inkgate_streams.settings import Connection, Delivery, Scoring

if TYPE_CHECKING:
    from inkgate_core.quality.devices import Device


class _Line(msgspec.Struct):
    """A line of `replay` or `watch --json`. A bare verdict has no `topic`."""

    topic: str | None = None
    value: msgspec.Raw = msgspec.Raw()


_LINE, _VERDICT = msgspec.json.Decoder(_Line), msgspec.json.Decoder(Verdict)


def calibrate(
    connection: Connection,
    delivery: Delivery,
    policy: Policy,
    scoring: Scoring,
    reading: Reading,
    source: Annotated[
        Path | None,
        typer.Argument(
            help="A corpus; or verdicts as `replay`, `watch --json` or `score --json` print them,"
            " with - for standard input. Without it, the gateway's or the broker's are read."
        ),
    ] = None,
    manifest: Manifest = None,
    budget: Budget = DEFAULT_BUDGET,
    out: Annotated[
        Path, typer.Option(help="The file for --devices. Other limits in it are kept.")
    ] = Path("devices.json"),
    top: Annotated[int, typer.Option(min=0, help="How many tills and customers to list.")] = 10,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, not tables.")] = False,
) -> None:
    """Find each device model's threshold for a budget, and the tills that give most trouble."""
    from inkgate_core.quality.devices import load_devices, save_devices

    known = load_devices(out) if out.is_file() and out.stat().st_size else {}
    calibration, results = Calibration(), []
    if manifest or (source and (source.is_dir() or source.suffix.lower() in (".zip", ".csv"))):
        from inkgate_core.corpus import read_corpus
        from inkgate_core.evaluation.protocols.budget import calibrate_corpus

        corpus = read_corpus(corpus_path(source, manifest), reading)
        # The thresholds that are to be replaced must not decide the verdicts.
        model = msgspec.structs.replace(scoring, devices=None).load()
        results = calibrate_corpus(corpus, policy, model, budget)
    elif source:
        with nullcontext(sys.stdin.buffer) if str(source) == "-" else source.open("rb") as file:
            for verdict in _verdicts_in(file):
                calibration.add(verdict)
    elif delivery.gateway:
        on_kafka(_read_gateway(delivery, calibration))
    else:
        on_kafka(_read_broker(connection, calibration))
    results += calibration.devices(budget)
    if not results:
        raise InkgateError("there are no verdicts to calibrate on")
    save_devices(_with_thresholds(known, results), out)

    tills, customers = calibration.tills.most_troubled(top), calibration.customers.asked_most(top)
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


def _verdicts_in(file: Iterable[bytes]) -> Iterator[Verdict]:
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


async def _read_gateway(delivery: Delivery, calibration: Calibration) -> None:
    from inkgate_streams.clients.gateway import read_verdicts

    async for verdict in read_verdicts(delivery):
        if verdict.threshold is not None:
            calibration.add(verdict)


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
        if one.faults > budget and one.first_tries * budget >= LEAST_REQUESTS
    ]
    if calibration.is_from_sittings:
        warnings.append(
            "Most customers here sign many times in one sitting, so these thresholds are too high"
            " for return visits. Give a corpus directly: inkgate calibrate CORPUS"
        )
    if any(one.first_tries * budget < LEAST_REQUESTS for one in results):
        warnings.append(f"A threshold needs {LEAST_REQUESTS / budget:.0f} first tries.")
    if len(calibration.models) > 1:
        warnings.append(f"The verdicts come from {len(calibration.models)} different models.")
    return warnings


def _print(results: list[DeviceResult], tills: list[Asked], customers: list[Asked]) -> None:
    typer.echo("First tries  Asked again  For faults  Faulty  Threshold  Asked at it  Device model")
    for one in results:
        typer.echo(
            f"{one.first_tries:11}  {one.asked:11.1%}  {one.faults:10.1%}  {_share(one.faulty):>6}"
            f"  {one.threshold or '-':>9}  {_share(one.asked_at_threshold):>11}  {_name(one)}"
        )
    for kind, rows in (("Till", tills), ("Customer", customers)):
        if rows:
            typer.echo(f"\nAsked again  Faulty  Signatures  {'Usual reason':15}  {kind}")
        for row in rows:
            counts = f"{row.asked:11}  {row.faulty:6}  {row.signatures:10}"
            typer.echo(f"{counts}  {row.reason or '-':15}  {as_text(row.name)}")


def _share(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def _name(result: DeviceResult) -> str:
    return as_text(result.device_model) or "(not named)"
