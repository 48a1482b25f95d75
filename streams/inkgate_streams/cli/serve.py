"""`inkgate serve` runs the HTTP gateway."""

from pathlib import Path
from typing import Annotated

import typer

from inkgate_core.policy import Policy
from inkgate_schemas.errors import InkgateError
from inkgate_streams.cli.loop import on_kafka
from inkgate_streams.cli.options import OPTION, precedence, variable
from inkgate_streams.settings import Connection, Gateway, Keys, Lifetimes, Logs, Provider, Scoring


def serve(
    context: typer.Context,
    keys: Keys,
    gateway: Gateway,
    provider: Provider,
    connection: Connection,
    policy: Policy,
    scoring: Scoring,
    lifetimes: Lifetimes,
    logs: Logs,
    data_dir: Annotated[
        Path | None,
        typer.Option(
            envvar=variable("data_dir"), help="Run the gate in this process, on this folder."
        ),
    ] = None,
) -> None:
    """Run the HTTP gateway: with --data-dir on the embedded gate, or with --broker on Kafka."""
    import logging

    import uvloop
    from prometheus_client import CollectorRegistry, ProcessCollector

    from inkgate_streams.gateway import open_embedded, open_kafka
    from inkgate_streams.gateway.app import requests_log
    from inkgate_streams.gateway.service import load_logins, run_gateway
    from inkgate_streams.logs import logging_as
    from inkgate_streams.metrics_info import report_info

    with logging_as(logs):
        if logs.log_format == "json":
            requests_log.setLevel(logging.INFO)
        folder, broker = precedence(context, "data_dir"), precedence(context, "broker")
        if folder == broker:
            raise InkgateError("Give either --data-dir, for the embedded gate, or --broker")
        logins, registry = load_logins(keys, provider), CollectorRegistry()
        if folder > broker:
            model = scoring.load()
            report_info(registry, model.name, policy.shadow)
            opening = open_embedded(policy, model, lifetimes, data_dir, registry)
            uvloop.run(run_gateway(opening, logins, gateway, registry))
        else:
            _refuse_workers_options(context)
            report_info(registry)
            ProcessCollector(registry=registry)
            on_kafka(run_gateway(open_kafka(connection, registry), logins, gateway, registry))


def _refuse_workers_options(context: typer.Context) -> None:
    for name in (*Policy.__struct_fields__, "model", *Lifetimes.__struct_fields__):
        if precedence(context, name) == OPTION:
            option = f"--{name.replace('_', '-')}"
            raise InkgateError(f"With --broker the workers judge: give {option} to them")
