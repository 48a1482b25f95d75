import os
import subprocess
import sys

import pytest

from tests.programs import REPOSITORY


@pytest.fixture(scope="session")
def generic_cpu_run():
    """A process that compiles the gate for a generic CPU, and prints its verdicts."""
    command = [sys.executable, "-m", "tests.unit.quality.test_without_cpu_features"]
    env = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    with subprocess.Popen(command, cwd=REPOSITORY, env=env, stdout=subprocess.PIPE) as process:
        yield process
        process.kill()


@pytest.fixture(scope="session", autouse=True)
def _start_compiling_early(request):
    """That takes half a minute, so it runs beside the other tests of this folder."""
    if any("generic_cpu_run" in item.fixturenames for item in request.session.items):
        request.getfixturevalue("generic_cpu_run")
