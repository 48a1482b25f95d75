"""`inkgate import` of real signatures, one file each, from its start to the last result."""

import os
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import psutil
from msgspec.structs import asdict

from inkgate_schemas.codec import encode
from tests.benchmarks import bench
from tests.benchmarks.workload import inks
from tests.rig.gateway import running_gateway
from tests.rig.processes import INKGATE, environment

USERS = (100, 1000)


def write_archive(folder, users):
    """Give each user twenty signatures, a week apart."""
    first = datetime(2020, 1, 1, tzinfo=UTC)
    for user in range(users):
        (own := folder / f"{folder.name}-{user}").mkdir(parents=True)
        for take, ink in enumerate(inks()[user % len(inks())]):
            labels = {"captured_at": first + timedelta(weeks=take), "device_id": "old-pad"}
            (own / f"{take}.json").write_bytes(encode(asdict(ink) | labels))
    return folder


def measure():
    figures = {}
    with tempfile.TemporaryDirectory(prefix="inkgate-bench-") as name:
        archives = {20 * n: write_archive(Path(name, f"of-{n}"), n) for n in USERS}
        with bench.fresh_cluster() as cluster:
            (worker := cluster.worker()).wait_until_ready()
            where = ("--broker", cluster.broker, "--prefix", cluster.prefix)
            for count, folder in archives.items():
                figures[f"Kafka, {count}"] = _run(folder, count, worker.process, where)
        data = ("--data-dir", Path(name, "data"), "--rate-limit", 100_000)
        with running_gateway(Path(name), *data) as gateway:
            where = ("--gateway", gateway.url, "--token", gateway.token("support"))
            for count, folder in archives.items():
                figures[f"embedded gateway, {count}"] = _run(folder, count, gateway.process, where)
    return figures


def _run(folder, count, server, where):
    started, server_s, client_s = time.monotonic(), bench.cpu_s(server), sum(os.times()[2:4])
    command, peak = [*INKGATE, "import", folder, *where], 0
    with (
        tempfile.TemporaryFile() as results,
        psutil.Popen(command, stdout=results, env=environment()) as client,
    ):
        while client.poll() is None:
            peak = max(peak, client.memory_info().rss)
            time.sleep(0.05)
        seconds = time.monotonic() - started
        results.seek(0)
        outcomes = [line.partition(b"\t")[0] for line in results]
    assert len(outcomes) == count
    return {
        "signatures a second": round(count / seconds),
        "applied": outcomes.count(b"applied"),
        "client's peak MB": round(peak / 1e6),
        "client's CPU µs a signature": round(1e6 * (sum(os.times()[2:4]) - client_s) / count),
        "gate's CPU µs a signature": round(1e6 * (bench.cpu_s(server) - server_s) / count),
    }
