"""`inkgate run` runs a worker, and `inkgate topics create` creates its topics."""

import sys
from typing import Annotated

import typer

from inkgate_core.policy import Policy
from inkgate_schemas.topics import TOPICS
from inkgate_streams.cli.loop import on_kafka
from inkgate_streams.cli.options import variable
from inkgate_streams.logs import logging_as
from inkgate_streams.settings import Connection, Lifetimes, Logs, Scoring, Worker


def run(
    connection: Connection,
    worker: Worker,
    policy: Policy,
    scoring: Scoring,
    lifetimes: Lifetimes,
    logs: Logs,
) -> None:
    """Run a Faust worker."""
    with logging_as(logs):
        from inkgate_streams.kafka.worker import run_worker
        from inkgate_streams.stages.batch import Context

        context = Context(policy, scoring.load(), lifetimes, connection.prefix)
        on_kafka(run_worker(connection, worker, context))


def create(
    connection: Connection,
    partitions: Annotated[
        int | None,
        typer.Option(
            min=1,
            envvar=variable("partitions"),
            help="6 unless given. It is the most workers that can share the load, and is final.",
        ),
    ] = None,
    replicas: Annotated[
        int | None,
        typer.Option(
            min=1, envvar=variable("replicas"), help="3, or one for each broker if fewer."
        ),
    ] = None,
) -> None:
    """Create the topics with their partitions, compaction and retention. Safe to repeat."""
    from inkgate_streams.kafka.admin import create_topics

    created, warnings = on_kafka(create_topics(connection, partitions, replicas))
    for topic in TOPICS:
        name = topic.under(connection.prefix)
        print("created" if name in created else "exists ", name)
    for warning in warnings:
        print(f"inkgate: {warning}", file=sys.stderr)
