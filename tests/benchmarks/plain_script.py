"""What one would write with NumPy and dtaidistance: parse, describe, compare with five references.

It gives no verdict, keeps no triplet and checks nothing. Run it on a file of pen-sample events.
"""

import sys
from collections import defaultdict, deque

import numpy as np
import orjson
from dtaidistance import dtw_ndim

COLUMNS = ("t", "x", "y", "pressure")
REFERENCES, CHANNELS, BINS = 5, 12, 32
LOW_PASS = np.array([1, 4, 6, 4, 1]) / 16


def describe(t, *columns):
    t = np.cumsum(np.clip(np.diff(t, prepend=t[0]), 0, 20))  # Time in the air is left out.
    at_100_hz = np.arange(0, t[-1], 10)
    x, y, pressure = (
        np.convolve(np.pad(np.interp(at_100_hz, t, column), 2, "edge"), LOW_PASS, "valid")
        for column in columns
    )
    vx, vy = np.gradient(x), np.gradient(y)
    ax, ay = np.gradient(vx), np.gradient(vy)
    speed, angle = np.hypot(vx, vy), np.arctan2(vy, vx)
    turn = np.gradient(np.unwrap(angle))
    radius = np.log((speed + 1e-3) / (np.abs(turn) + 1e-3))
    channels = [x, y, pressure, vx, vy, ax, ay, speed, np.sin(angle), np.cos(angle), turn, radius]
    series = np.column_stack(channels)
    series = (series - series.mean(axis=0)) / (series.std(axis=0) + 1e-9)
    directions, _ = np.histogram(angle, 16, (-np.pi, np.pi))
    speeds, _ = np.histogram(speed / (speed.mean() + 1e-9), 16, (0, 4))
    return series, np.concatenate([directions, speeds]) / len(x)


def describe_events(events):
    columns = ([value for event in events for value in event[name]] for name in COLUMNS)
    return describe(*(np.array(column, float) for column in columns))


def compare(described, references):
    series, histogram = described
    return [
        (
            dtw_ndim.distance_fast(series, other, int(0.15 * max(len(series), len(other)))),
            float(np.abs(histogram - other_histogram).sum()),
        )
        for other, other_histogram in references
    ]


def main(lines):
    drafts, references = defaultdict(list), defaultdict(lambda: deque(maxlen=REFERENCES))
    for line in lines:
        event = orjson.loads(line)
        user = event["user_id"]
        drafts[user].append(event)
        if event.get("last"):
            described = describe_events(drafts.pop(user))
            distances = compare(described, references[user])
            references[user].append(described)
            sys.stdout.buffer.write(orjson.dumps([user, distances]) + b"\n")


if __name__ == "__main__":
    with open(sys.argv[1], "rb") as file:  # noqa: PTH123
        main(file)
