"""`user show`, `calibrate`, upgrades and both clients, at a usual size and at ten times it."""

import statistics
import subprocess
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

from msgspec.structs import replace

from inkgate_schemas import topics
from inkgate_schemas.codec import encode
from inkgate_streams.embedded import EmbeddedGate
from inkgate_streams.gateway.data_folder import open_data_folder
from inkgate_streams.old_formats.format_1 import AGENTS
from tests.benchmarks import bench
from tests.benchmarks.workload import FILLING, events, inks
from tests.clients.tills import JavaTill, WebTill, make_site, serving_files
from tests.rig import releases
from tests.rig.gateway import running_gateway
from tests.rig.processes import inkgate

SIZES = {"usual": 1, "ten times": 10}


def measure():
    with bench.running_broker() as broker:
        return {
            name: {
                "user show, s": _show(broker, times),
                "calibrate, s": _calibrate(broker, 20_000 * times),
                "upgrade from 0.1, s": _upgrade(broker, 200 * times),
                "taking over from 0.2, s": _take_over(broker, 1000 * times),
                "opening a folder of 0.2, s": _convert(1000 * times),
                "clients, ms": _clients(times),
            }
            for name, times in SIZES.items()
        }


def _median_s(run, *arguments, tries=3):
    seconds = []
    for _ in range(tries):
        started = time.perf_counter()
        run(*arguments)
        seconds.append(time.perf_counter() - started)
    return round(statistics.median(seconds), 3)


def _show(broker, length):
    with bench.fresh_cluster(broker) as cluster:
        cluster.worker()
        cluster.send(events(1, range(20), length=length))
        cluster.settle()
        return _median_s(cluster.inkgate, "user", "show", "user-0", "--json")


def _calibrate(broker, count):
    outputs = EmbeddedGate().send(events(40, range(20)))
    verdicts = [sent for sent in outputs if sent.topic is topics.QUALITY]
    with bench.fresh_cluster(broker) as cluster:
        file, out = cluster.folder / "verdicts", ("--out", cluster.folder / "devices.json")
        with file.open("wb") as lines:
            for number, sent in enumerate(islice(cycle(verdicts), count)):
                value = sent.value.replace(b'"user-', b'"user-%d-' % (number // len(verdicts)))
                lines.write(value + b"\n")
                cluster.send_raw(topics.QUALITY, value, sent.key)
        cluster.flush()
        return {
            "file": _median_s(inkgate, "calibrate", file, *out),
            "broker": _median_s(cluster.inkgate, "calibrate", *out),
        }


def _upgrade(broker, users):
    with bench.fresh_cluster(broker, create=False) as cluster:
        releases.create_topics("0.1", cluster)
        cluster.send(events(users, FILLING, "signature"))
        old = cluster.worker(command=releases.command_of("0.1"))
        releases.wait_for_agents(cluster, *AGENTS)
        old.stop()
        return _median_s(cluster.inkgate, "upgrade", "--data-dir", old.data_dir, tries=1)


def _take_over(broker, users):
    """Time a new worker's start on the old one's folder, and then its next start."""
    with bench.fresh_cluster(broker, create=False) as cluster:
        releases.create_topics("0.2", cluster)
        cluster.send(events(users, range(3), "signature"))
        old = cluster.worker(command=releases.command_of("0.2"))
        cluster.settle()
        old.stop()
        figures = {}
        for name in ("converting", "converted"):
            started = time.perf_counter()
            worker = cluster.worker("--data-dir", old.data_dir).wait_until_ready(600)
            figures[name] = round(time.perf_counter() - started, 1)
            worker.stop()
        return figures


_FILL_A_FOLDER = """
import pathlib, sys
from inkgate_schemas.codec import Decoder
from inkgate_schemas.events import PenSamples
from inkgate_streams.embedded import EmbeddedGate
from inkgate_streams.gateway.data_folder import open_data_folder
with open_data_folder(pathlib.Path(sys.argv[1])) as store:
    EmbeddedGate(store=store).send(map(Decoder(PenSamples).decode, sys.stdin.buffer))
"""


def _convert(users):
    """Time the conversion alone, of customers with three signatures each."""

    def open_and_close(folder):
        with open_data_folder(folder):
            pass

    lines = b"\n".join(map(encode, events(users, range(3), "signature")))
    with tempfile.TemporaryDirectory(prefix="inkgate-bench-") as name:
        python = releases.command_of("0.2")[:-1]
        subprocess.run([*python, "-c", _FILL_A_FOLDER, name], input=lines, check=True, cwd=name)
        return _median_s(open_and_close, Path(name), tries=1)


def _clients(length):
    """Time from the first pointer event, all given at once, to the embedded gateway's answer."""
    own = [replace(ink, units_per_mm=ink.units_per_mm * length) for ink in inks(length)[0]]
    with tempfile.TemporaryDirectory(prefix="inkgate-bench-") as name:
        folder, figures = Path(name), {}
        make_site(folder)
        with (
            serving_files(folder) as site,
            running_gateway(folder, "--origins", site.url) as gateway,
        ):
            for user, till in (("web", WebTill(folder, site.url)), ("java", JavaTill(folder))):
                till.open(gateway.url, gateway.token())
                waits_s = [_median_s(_send, till, ink, user, tries=1) for ink in own]
                figures[user] = round(1000 * statistics.median(waits_s))
                till.stop()
        return figures


def _send(till, ink, user):
    assert till.send(ink, userId=user)["outcome"] in ("accept", "reacquire", "refer")
