"""Earlier releases, installed from their commits, and run on this environment's libraries."""

import fcntl
import subprocess
import sys
import tempfile

from inkgate_schemas import topics
from tests.programs import REPOSITORY, missing
from tests.rig.broker import JARS
from tests.rig.processes import wait_until

COMMITS = {"0.1": "284a139", "0.2": "c9fb807"}
INPUT_OF = {"features": "signatures", "quality": "features", "enrolment": "admitted"}


def command_of(release):
    """Install a release unless that has been done, and give the command that runs it."""
    folder = JARS.with_name(f"release-{release}")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_name(f"{folder.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "bin/inkgate").exists():
            _install(COMMITS[release], folder)
    return "env", f"PYTHONPATH={folder}", sys.executable, str(folder / "bin/inkgate")


def _install(commit, folder):
    with tempfile.TemporaryDirectory() as scratch:
        archive = f"{scratch}/inkgate.tar.gz"
        git = ["git", "archive", "--prefix=inkgate/", f"--output={archive}", commit]
        if subprocess.run(git, cwd=REPOSITORY, capture_output=True).returncode:
            missing(f"Commit {commit}", "`git fetch --unshallow`")
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--upgrade"]
        subprocess.run([*pip, "--target", folder, archive], check=True)


def run(release, *arguments, check=True):
    # The event loop of 0.1 aborts if it has no standard input.
    command = [*command_of(release), *map(str, arguments)]
    done = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0 or not check, done.stderr
    return done


def create_topics(release, cluster):
    where = ["--broker", cluster.broker, "--prefix", cluster.prefix]
    run(release, "topics", "create", *where, "--partitions", cluster.partitions)


def wait_for_agents(cluster, *agents):
    """Wait until each of these agents of release 0.1 in turn has handled all its input."""
    for agent in agents:
        inputs = [topic for topic in topics.FORMAT_1 if topic.name == INPUT_OF.get(agent)]
        among, group = inputs or [*topics.INPUTS, topics.REROUTED], f"{cluster.prefix}.{agent}"
        wait_until(lambda a=among, g=group: not cluster.lag(a, g), f"the old {agent} agent", 300)
