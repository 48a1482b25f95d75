"""Release 0.1, installed from its commit, and run on this environment's libraries."""

import subprocess
import sys
import tempfile

from inkgate_schemas import topics
from tests.programs import REPOSITORY, missing
from tests.rig.broker import JARS
from tests.rig.processes import wait_until

COMMIT = "284a139"
FOLDER = JARS.with_name("release-0.1")
COMMAND = ("env", f"PYTHONPATH={FOLDER}", sys.executable, FOLDER / "bin/inkgate")
INPUT_OF = {"features": "signatures", "quality": "features", "enrolment": "admitted"}


def install():
    if (FOLDER / "bin/inkgate").exists():
        return
    with tempfile.TemporaryDirectory() as scratch:
        archive = f"{scratch}/inkgate.tar.gz"
        git = ["git", "archive", "--prefix=inkgate/", f"--output={archive}", COMMIT]
        if subprocess.run(git, cwd=REPOSITORY, capture_output=True).returncode:
            missing(f"Commit {COMMIT}", "`git fetch --unshallow`")
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--upgrade"]
        subprocess.run([*pip, "--target", FOLDER, archive], check=True)


def create_topics(cluster):
    where = ["--broker", cluster.broker, "--prefix", cluster.prefix]
    command = [*COMMAND, "topics", "create", *where, "--partitions", str(cluster.partitions)]
    # Its event loop aborts if it has no standard input.
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
    assert done.returncode == 0, done.stderr


def wait_for_agents(cluster, *agents):
    """Wait until each of these agents in turn has stored the result of all its input."""
    for agent in agents:
        inputs = [topic for topic in topics.FORMAT_1 if topic.name == INPUT_OF.get(agent)]
        among, group = inputs or [*topics.INPUTS, topics.REROUTED], f"{cluster.prefix}.{agent}"
        wait_until(lambda a=among, g=group: not cluster.lag(a, g), f"the old {agent} agent", 300)
