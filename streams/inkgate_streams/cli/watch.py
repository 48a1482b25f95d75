"""`inkgate watch` prints the output topics."""

import sys
from typing import Annotated, Any

import typer

from inkgate_schemas import topics
from inkgate_streams.cli.delivery import as_text
from inkgate_streams.cli.loop import on_kafka
from inkgate_streams.settings import Connection


def watch(
    connection: Connection,
    from_start: Annotated[bool, typer.Option(help="Begin with what the topics hold.")] = False,
    follow: Annotated[bool, typer.Option(help="Keep waiting for more.")] = True,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print whole events as `replay` does, ink included.")
    ] = False,
) -> None:
    """Follow the outputs: a line for each verdict, request, triplet, result and dead letter."""
    on_kafka(_watch(connection, from_start or not follow, follow, as_json))


async def _watch(connection: Connection, from_start: bool, follow: bool, as_json: bool) -> None:
    import orjson

    from inkgate_streams.kafka.reading import open_log
    from inkgate_streams.lines import output_line

    watched = [topic for topic in topics.OUTPUTS if topic is not topics.JUDGED]
    by_name = {topic.under(connection.prefix): topic for topic in watched}
    async with open_log(connection, *watched) as log:
        async for record in log.read(from_start=from_start, follow=follow):
            if as_json:
                sys.stdout.buffer.write(output_line(record.topic, record.key, record.value))
            else:
                topic = by_name[record.topic]
                key = (record.key or b"-").decode(errors="replace")
                event = orjson.loads(record.value) if record.value else None
                print(as_text(f"{topic.name:11}  {key}  {_summary(topic, event)}"))
            sys.stdout.flush()


def _summary(topic: topics.Topic, event: dict[str, Any] | None) -> str:
    if event is None:
        return "withdrawn"
    if topic is topics.QUALITY:
        notes = [*event["reasons"], *event.get("notes", ())]
        notes += [outcome for outcome in ("admitted", "held") if event[outcome]]
        score = event["score"] or "none"
        return f"{event['signature_id']}  {event['decision']}  score {score}  {', '.join(notes)}"
    if topic is topics.REACQUIRE:
        return f"{event['user_id']}  {event['decision']}  {event['message']}"
    if topic is topics.ENROL_READY:
        triplet = ", ".join(signature["signature_id"] for signature in event["signatures"])
        return f"version {event['version']}  COV {event['cov']:.0f}  {triplet}"
    if topic is topics.RESULTS:
        return f"{event['command']}  {event['signature_id'] or '-'}  {event['outcome']}"
    return f"{event['code']}  {event['reason']}"
