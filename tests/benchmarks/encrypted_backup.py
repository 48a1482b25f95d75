"""What encryption adds to a backup and a restore of a data folder, at two sizes."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from inkgate_streams.backups.encryption import Identity
from inkgate_streams.embedded import EmbeddedGate
from inkgate_streams.gateway.data_folder import open_data_folder
from tests.benchmarks.workload import events
from tests.rig.processes import INKGATE, environment

SIZES = (1000, 10_000)


def measure(sizes=SIZES):
    return [_at(users) for users in sizes]


def _at(users):
    with tempfile.TemporaryDirectory(prefix="inkgate-bench-") as name:
        folder, key = Path(name), Identity.generate()
        # A child starts with its parent's peak memory, so another process enrols the users.
        enrol = f"from tests.benchmarks.encrypted_backup import enrol; enrol({name!r}, {users})"
        subprocess.run([sys.executable, "-c", enrol], check=True)
        (folder / "key").write_text(str(key))
        result = {"users": users}
        for kind, options in (("plain", ()), ("encrypted", ("--recipient", key.to_public()))):
            file, new = folder / kind, folder / "new"
            restoring = ("--identity", folder / "key", "--no-erasures", "--data-dir", new)
            result[kind] = {
                "backup": _run(users, "backup", file, "--data-dir", folder / "data", *options),
                "restore": _run(users, "restore", file, *restoring),
                "file, MB": round(file.stat().st_size / 1e6, 1),
            }
            shutil.rmtree(new)
        return result


def enrol(folder, users):
    with open_data_folder(Path(folder, "data")) as store:
        EmbeddedGate(store=store).send(
            events(users, range(3), "signature"), time.time_ns() // 10**6
        )


def _run(users, *arguments):
    """Measure a command that must report every user."""
    command, output = [*INKGATE, *map(str, arguments)], {"stderr": subprocess.STDOUT}
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment(), **output) as process:
        assert b"Users: %d." % users in process.stdout.read()
        _, _, usage = os.wait4(process.pid, 0)
    return {
        "CPU, s": round(usage.ru_utime + usage.ru_stime, 2),
        "peak memory, MB": round(usage.ru_maxrss * 1024 / 1e6),
    }
