"""The time and memory that `inkgate backup` and `inkgate restore` take as users grow in number."""

import os
import shutil
import subprocess
import sys
import time

from tests.benchmarks import bench
from tests.benchmarks.scale import enrol_users
from tests.rig.cluster import Cluster
from tests.rig.processes import INKGATE, environment


def measure(sizes=(10_000, 100_000)):
    return [_at(users) for users in sizes]


def _at(users):
    result = {"users": users}

    def run(step, *arguments):
        """Time a command that must report every user."""
        started = time.monotonic()
        command = [*INKGATE, *map(str, arguments)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment()) as process:
            assert b"Users: %d." % users in process.stdout.read()
            _, _, usage = os.wait4(process.pid, 0)
        result[step] = {
            "wall, s": round(time.monotonic() - started, 1),
            "CPU, s": round(usage.ru_utime + usage.ru_stime, 1),
            "peak memory, MB": round(usage.ru_maxrss * 1024 / 1e6),
        }
        print(users, step, result[step], file=sys.stderr, flush=True)

    with bench.running_broker() as broker:
        file, folder = broker.folder / "gate.backup", broker.folder / "gateway"
        on_kafka = ("--broker", broker.address, "--prefix")
        with bench.fresh_cluster(broker) as source:
            enrol_users(source, users, 3)
            run("backup from Kafka", "backup", file, *on_kafka, source.prefix)
        result["file, MB"] = round(file.stat().st_size / 1e6)
        print(users, "file, MB", result["file, MB"], file=sys.stderr, flush=True)
        with Cluster(broker.address, broker.folder, partitions=8) as target:
            run("restore to Kafka", "restore", file, "--no-erasures", *on_kafka, target.prefix)
        run("restore to a data folder", "restore", file, "--no-erasures", "--data-dir", folder)
        file.unlink()
        run("backup from a data folder", "backup", file, "--data-dir", folder)
        shutil.rmtree(folder)
    return result
