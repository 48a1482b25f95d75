"""`inkgate watch` prints the gate's outputs."""

import sys
from collections.abc import Callable
from typing import Annotated

import orjson
import typer

from inkgate_schemas import topics
from inkgate_schemas.feed import NOW
from inkgate_streams.cli.delivery import as_text
from inkgate_streams.cli.loop import on_kafka
from inkgate_streams.lines import output_line
from inkgate_streams.settings import Connection, Delivery

Show = Callable[[topics.Topic, bytes | None, bytes | None], None]

_TOPICS = {
    "verdict": topics.QUALITY,
    "triplet": topics.ENROL_READY,
    "withdrawn": topics.ENROL_READY,
}


def watch(
    connection: Connection,
    delivery: Delivery,
    from_start: Annotated[bool, typer.Option(help="Begin with what is still kept.")] = False,
    follow: Annotated[bool, typer.Option(help="Keep waiting for more.")] = True,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print whole events as `replay` does, ink included.")
    ] = False,
) -> None:
    """Follow the outputs: a line for each verdict, request, triplet, result and dead letter.

    Through a gateway, with a verifier's token, it follows the verdicts and the triplets.
    """
    from_start = from_start or not follow

    def show(topic: topics.Topic, key: bytes | None, value: bytes | None) -> None:
        summary = _summary(topic, value)  # This also keeps what is no event out of the JSON.
        if as_json:
            sys.stdout.buffer.write(output_line(topic.under(connection.prefix), key, value))
        else:
            name = (key or b"-").decode(errors="replace")
            print(as_text(f"{topic.name:11}  {name}  {summary}"))
        sys.stdout.flush()

    if delivery.gateway:
        on_kafka(_through_gateway(delivery, from_start, follow, show))
    else:
        on_kafka(_through_broker(connection, from_start, follow, show))


async def _through_broker(
    connection: Connection, from_start: bool, follow: bool, show: Show
) -> None:
    from inkgate_streams.kafka.reading import open_log

    watched = [topic for topic in topics.OUTPUTS if topic is not topics.JUDGED]
    by_name = {topic.under(connection.prefix): topic for topic in watched}
    async with open_log(connection, *watched) as log:
        async for record in log.read(from_start=from_start, follow=follow):
            try:
                show(by_name[record.topic], record.key, record.value)
            except (ValueError, LookupError, TypeError):
                place = f"{record.topic}, partition {record.partition}, offset {record.offset}"
                typer.echo(f"Skipped a record that is no event: {place}", err=True)


async def _through_gateway(delivery: Delivery, from_start: bool, follow: bool, show: Show) -> None:
    import asyncio

    from inkgate_streams.clients.gateway import GatewayClient

    async def read(route: str) -> None:
        async for page in gateway.pages("" if from_start else NOW, follow=follow, route=route):
            for event in page.events:
                if topic := _TOPICS.get(event.kind):
                    value = None if event.kind == "withdrawn" else bytes(event.data)
                    show(topic, event.user_id.encode(), value)

    async with GatewayClient(delivery) as gateway:
        await asyncio.gather(read("verdicts"), read("feed"))


def _summary(topic: topics.Topic, value: bytes | None) -> str:
    if not value:
        return "withdrawn"
    event = orjson.loads(value)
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
