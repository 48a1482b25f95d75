"""The gate on Quix Streams: `python -m tests.benchmarks.peers FORM BROKER PREFIX FOLDER`.

The form `stages` runs inkgate's own stages, which compares the engines. The form `script` runs the
plain NumPy and dtaidistance script, which is what a team would build without inkgate.

Both process exactly once, with no topics between their steps and Quix's default commit interval.
They only gather a signature's events until its last, and have no commands, time-outs or metrics.
"""

import sys
from functools import partial

import numpy as np
import orjson
from quixstreams import Application
from quixstreams.models import Serializer

from inkgate_core.policy import Policy
from inkgate_core.quality.model_file import load_model
from inkgate_schemas import topics
from inkgate_streams.partition import Partition
from inkgate_streams.stages.batch import Context, Input
from inkgate_streams.stages.records import Outgoing, Record
from inkgate_streams.warm_up import warm_up
from tests.benchmarks import plain_script

# Events are gathered in pieces of about this size, so that none copies the whole signature.
_PIECE_BYTES = 4096


def gather(value, state):
    """Keep an event, and return all of its signature's events once it is the last."""
    earlier = state.get_bytes("piece")
    piece = earlier + b"\n" + value if earlier else value
    if b'"last":true' not in value:
        if len(piece) > _PIECE_BYTES:
            number = state.get("pieces", 0)
            state.set_bytes(f"piece-{number}", piece)
            state.set("pieces", number + 1)
            piece = b""
        state.set_bytes("piece", piece)
        return []
    if earlier is None:
        return [value]
    names = [f"piece-{number}" for number in range(state.get("pieces", 0))]
    pieces = [*map(state.get_bytes, names), piece]
    for name in ("piece", "pieces", *names) if names else ["piece"]:
        state.delete(name)
    return b"\n".join(pieces).split(b"\n")


class Rows:
    """One user's rows in Quix's state."""

    def __init__(self, state):
        self._state = state

    def get(self, key):
        return self._state.get_bytes(key.hex())

    def get_all(self, keys):
        return [*map(self.get, keys)]

    def scan(self, prefix, start=b""):
        return iter(())

    def apply(self, changes):
        for key, row in changes.items():
            if row is None:
                self._state.delete(key.hex())
            else:
                self._state.set_bytes(key.hex(), row)


def by_stages(context, values, key, time_ms, state):
    records = [Record("", 0, 0, time_ms, key, value) for value in values]
    return Partition(Rows(state), context).run(Input(records)).outputs.records


def by_script(values, key, time_ms, state):
    """Compare with the user's last five signatures, each of which has a row of its own."""
    described = plain_script.describe_events([*map(orjson.loads, values)])
    count = state.get("count", 0)
    rows = (state.get_bytes(f"reference-{n}") for n in range(min(count, plain_script.REFERENCES)))
    distances = plain_script.compare(described, map(_unpacked, rows))
    row = np.concatenate([described[1], described[0].ravel()], dtype=np.float32).tobytes()
    state.set_bytes(f"reference-{count % plain_script.REFERENCES}", row)
    state.set("count", count + 1)
    return [Outgoing(topics.QUALITY, key, orjson.dumps(distances))]


def _unpacked(row):
    numbers = np.frombuffer(row, np.float32).astype(float)
    series = numbers[plain_script.BINS :].reshape(-1, plain_script.CHANNELS)
    return series, numbers[: plain_script.BINS]


class _Value(Serializer):
    def __call__(self, sent, ctx):
        return sent.value


def run(judge, broker, prefix, folder):
    app = Application(
        broker,
        consumer_group=f"{prefix}.quix",
        auto_offset_reset="earliest",
        processing_guarantee="exactly-once",
        state_dir=folder,
        loglevel="WARNING",
        consumer_extra_config={"session.timeout.ms": 300_000},
    )
    named = {
        topic: app.topic(topic.under(prefix), "bytes", value_serializer=_Value())
        for topic in (topics.PEN_SAMPLES, *topics.OUTPUTS)
    }

    def process(value, key, time_ms, headers, state):
        values = gather(value, state)
        return values and judge(values, key, time_ms, state)

    app.dataframe(named[topics.PEN_SAMPLES]).apply(
        process, stateful=True, metadata=True, expand=True
    ).to_topic(lambda sent, *_: named[sent.topic], key=lambda sent: sent.key)
    app.run()


if __name__ == "__main__":
    form, address, name, data_dir = sys.argv[1:]
    if form == "stages":
        warm_up()
    stages = partial(by_stages, Context(Policy(), load_model(None), prefix=name))
    run({"stages": stages, "script": by_script}[form], address, name, data_dir)
