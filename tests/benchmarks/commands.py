"""The command line, on small and large inputs."""

import resource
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
    for name, users, length, tries in (("usual", 600, 1, 9), ("long", 40, 10, 2)):
        with tempfile.TemporaryDirectory() as folder:
            filling, everything = Path(folder, "filling"), Path(folder, "everything")
            for path, takes in ((filling, FILLING), (everything, [*FILLING, *MEASURED])):
                path.write_bytes(b"\n".join(map(encode, events(users, takes, length=length))))
            # They take turns, so that a slow spell of the machine falls on both.
            rounds = [
                [[_time(*run, path)[0] for path in (filling, everything)] for run in runs]
                for _ in range(tries)
            ]
            ours, theirs = 1e6 * np.diff(np.min(rounds, axis=0))[:, 0] / users / len(MEASURED)
        results[name] = {
            "replay CPU µs a signature": round(ours),
            "plain script CPU µs a signature": round(theirs),
            "times": round(float(theirs / ours), 1),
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


def _time(*command):
    """The CPU seconds and the seconds of one run."""
    before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic()
    done = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    assert done.returncode == 0, done.stderr
    return sum(after[:2]) - sum(before[:2]), time.monotonic() - started
