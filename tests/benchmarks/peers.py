"""The gate's stages on other runners: `python -m tests.benchmarks.peers NAME BROKER PREFIX DIR`.

A peer handles one record at a time, as its documentation teaches, with no topics between the
stages. It is spared what it could not do well: it gathers a signature's events in its own state
and runs the stages once for each signature, and it has no commands, time-outs or metrics.
"""

import sys

from inkgate_core.policy import Policy
from inkgate_core.quality.model_file import load_model
from inkgate_schemas import topics
from inkgate_streams.partition import Partition
from inkgate_streams.stages.batch import Context, Input
from inkgate_streams.stages.records import Record
from inkgate_streams.warm_up import warm_up


class Rows:
    """One user's rows in a peer's store, through its own three operations."""

    def __init__(self, get, put, delete):
        self.get, self.put, self.delete = get, put, delete

    def get_all(self, keys):
        return [*map(self.get, keys)]

    def scan(self, prefix, start=b""):
        return iter(())

    def apply(self, changes):
        for key, row in changes.items():
            self.delete(key) if row is None else self.put(key, row)


def handle(context, value, time_ms, rows):
    earlier = rows.get(b"gathered")
    gathered = earlier + b"\n" + value if earlier else value
    if b'"last":true' not in value:
        rows.put(b"gathered", gathered)
        return []
    if earlier:
        rows.delete(b"gathered")
    records = [Record("", 0, 0, time_ms, None, value) for value in gathered.split(b"\n")]
    return Partition(rows, context).run(Input(records)).outputs.records


def quix(broker, context, folder):
    """Quix Streams with its defaults: RocksDB, changelogs, at least once."""
    from quixstreams import Application
    from quixstreams.models import Serializer

    class Packed(Serializer):
        def __call__(self, sent, ctx):
            return sent.value

    app = Application(
        broker,
        consumer_group=f"{context.prefix}.quix",
        auto_offset_reset="earliest",
        state_dir=folder,
        loglevel="WARNING",
        consumer_extra_config={"session.timeout.ms": 300_000},
    )
    named = {
        topic: app.topic(topic.under(context.prefix), "bytes", value_serializer=Packed())
        for topic in (topics.PEN_SAMPLES, *topics.OUTPUTS)
    }

    def process(value, key, time_ms, headers, state):
        rows = Rows(
            lambda key: state.get_bytes(key.hex()),
            lambda key, row: state.set_bytes(key.hex(), row),
            lambda key: state.delete(key.hex()),
        )
        return handle(context, value, time_ms, rows)

    app.dataframe(named[topics.PEN_SAMPLES]).apply(
        process, stateful=True, metadata=True, expand=True
    ).to_topic(lambda sent, *_: named[sent.topic], key=lambda sent: sent.key)
    app.run()


def faust(broker, context, folder):
    """Faust as in its tutorial: an agent on a topic, and an in-memory table."""
    import faust

    app = faust.App(
        f"{context.prefix}.faust",
        broker=f"kafka://{broker}",
        datadir=folder,
        key_serializer="raw",
        value_serializer="raw",
        topic_partitions=6,
        web_enabled=False,
        broker_session_timeout=300,
        broker_request_timeout=310,
    )
    named = {t: app.topic(t.under(context.prefix)) for t in (topics.PEN_SAMPLES, *topics.OUTPUTS)}
    table = app.Table("state", key_type=bytes, value_type=bytes)

    @app.agent(named[topics.PEN_SAMPLES])
    async def agent(stream):
        async for event in stream.events():
            rows = Rows(
                lambda key, user=event.key: table.get(user + key),
                lambda key, row, user=event.key: table.__setitem__(user + key, row),
                lambda key, user=event.key: table.pop(user + key, None),
            )
            for sent in handle(context, event.value, int(event.message.timestamp * 1000), rows):
                await named[sent.topic].send(key=sent.key, value=sent.value)

    faust.Worker(app, loglevel="error", quiet=True).execute_from_commandline()


if __name__ == "__main__":
    name, address, prefix, data_dir = sys.argv[1:]
    warm_up()
    {"quix": quix, "faust": faust}[name](
        address, Context(Policy(), load_model(None), prefix=prefix), data_dir
    )
