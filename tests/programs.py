"""Finds the outside programs that `.ci/tools` installs."""

import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.rig.processes import environment

REPOSITORY = Path(__file__).parents[1]
TOOLS = Path(os.environ.get("INKGATE_TEST_TOOLS") or Path.home() / ".cache/inkgate/tools")


def program(name):
    """The path of a program. Without it the test skips, but never in CI."""
    search = os.pathsep.join([str(TOOLS / "conda/bin"), os.environ.get("PATH", "")])
    return shutil.which(name, path=search) or missing(name)


def run_node(script, package, *arguments):
    """Run JavaScript that uses an npm package, and return what it prints."""
    if not (TOOLS / "node_modules" / package).is_dir():
        missing(package)
    command = [program("node"), "-e", script, *map(str, arguments)]
    done = subprocess.run(command, cwd=TOOLS, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@contextmanager
def running(command, log):
    """Run a server, with its output in a file, until the block ends."""
    with log.open("wb") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, env=environment())
    try:
        yield
    finally:
        process.kill()
        process.wait()


def missing(name, installer=".ci/tools"):
    """Skip the test, but never in CI."""
    give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
    give_up(f"{name} is not installed: {installer} installs it")
