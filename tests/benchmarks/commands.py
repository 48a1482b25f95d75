"""The command line, on small and large inputs."""

import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

import numpy as np

from inkgate_schemas.codec import encode
from tests.benchmarks import bench
from tests.benchmarks.workload import FILLING, MEASURED, events, task_2
from tests.rig.processes import INKGATE


def measure_replay():
    """CPU time for each signature with full pools: a file that only fills them is subtracted."""
    runs = ((*INKGATE, "replay"), (sys.executable, Path(__file__).with_name("plain_script.py")))
    results = {}
    for name, users, length, tries in (("usual", 600, 1, 3), ("long", 40, 10, 3)):
        with tempfile.TemporaryDirectory() as folder:
            filling, everything = Path(folder, "filling"), Path(folder, "everything")
            for path, takes in ((filling, FILLING), (everything, [*FILLING, *MEASURED])):
                path.write_bytes(b"\n".join(map(encode, events(users, takes, length=length))))
            # They take turns, so that a slow spell of the machine falls on both.
            rounds = [
                [[_time(*run, path)[0] for path in (filling, everything)] for run in runs]
                for _ in range(tries)
            ]
            ours, theirs = 1e6 * np.diff(rounds)[:, :, 0].T / users / len(MEASURED)
        results[name] = {
            "replay CPU µs a signature": sorted(map(round, ours)),
            "plain script CPU µs a signature": sorted(map(round, theirs)),
            "times, by the medians": round(float(np.median(theirs) / np.median(ours)), 1),
        }
    return results


def measure():
    """Seconds from start to exit, once kernels are cached."""
    corpus = task_2()
    sample = corpus.with_name("sample")
    with bench.fresh_cluster() as cluster, zipfile.ZipFile(corpus) as archive:
        signer = [archive.extract(f"Task2/U1S{n}.TXT", cluster.folder) for n in range(1, 21)]
        out, where = (
            cluster.folder / "out",
            ("--broker", cluster.broker, "--prefix", cluster.prefix),
        )
        runs = {
            "--help": ["--help"],
            "demo": ["demo"],
            "score, 1 file": ["score", signer[0]],
            "score, 1,600 files": ["score", corpus],
            "features, 1 file": ["features", signer[0]],
            "features, 1,600 files": ["features", corpus],
            "select, 1 signer": ["select", *signer],
            "select, 40 signers": ["select", corpus],
            "train, 5 signers": ["train", sample, "--out", f"{out}.json"],
            "train, 40 signers": ["train", corpus, "--out", f"{out}.json"],
            "evaluate, 5 signers": ["evaluate", sample, "--out", out],
            "evaluate, 40 signers": ["evaluate", corpus, "--out", out],
            "publish, 1 file": ["publish", signer[0], *where],
            "publish, 800 files": ["publish", corpus, *where],
            "publish, 800 files by sample": ["publish", corpus, "--by", "sample", *where],
        }
        return {
            name: round(min(_time(*INKGATE, *run)[1] for _ in range(2)), 2)
            for name, run in runs.items()
        }


def measure_first_run():
    """Seconds from start to exit with no kernels cached, as after installing, and with them."""
    figures = {}
    with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(task_2()) as archive:
        file = archive.extract("Task2/U1S1.TXT", folder)
        for name, *arguments in (["score", file], ["demo"]):
            command = ("env", f"NUMBA_CACHE_DIR={folder}/{name}", *INKGATE, name, *arguments)
            figures[name] = {run: round(_time(*command)[1], 1) for run in ("first", "second")}
    return figures


def measure_features_memory():
    """The peak memory of `inkgate features`, on so many copies of a corpus of 1,600 files."""
    figures = {}
    with tempfile.TemporaryDirectory() as folder:
        for copies in (1, 10):
            paths = [shutil.copy(task_2(), f"{folder}/{number}.zip") for number in range(copies)]
            command = [*INKGATE, "features", *paths]
            with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
                assert sum(1 for _ in process.stdout) == 1 + 1600 * copies
                peak_kib = os.wait4(process.pid, 0)[2].ru_maxrss
            figures[f"{1600 * copies} files, MB"] = round(peak_kib * 1024 / 1e6)
    return figures


def _time(*command):
    """The CPU seconds and the seconds of one run."""
    before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic()
    done = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    assert done.returncode == 0, done.stderr
    return sum(after[:2]) - sum(before[:2]), time.monotonic() - started
