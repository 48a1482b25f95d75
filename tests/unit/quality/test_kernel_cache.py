import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from inkgate_core import jit
from tests.programs import REPOSITORY
from tests.rig.processes import INKGATE

SCRIPT = """
import logging, os, sys, numba
if os.geteuid() == 0:
    # Root can write anywhere. Compiling first loads what nobody else may be able to read.
    numba.njit(lambda: 0)()
    os.setuid(65534)
logging.basicConfig(level="INFO", stream=sys.stdout, format="%(message).9s")
from tiny.outer import outer
print(outer(), "cached" if outer.stats.cache_hits else "compiled")
"""


@pytest.fixture
def folder():
    """A package whose one kernel calls another, and a home. Any user may write in both."""
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        for own in (root, root / "tiny", root / "home"):
            own.mkdir(exist_ok=True)
            own.chmod(0o777)
        shutil.copy(jit.__file__, root / "tiny")
        write_kernel(root, "inner", "1")
        write_kernel(root, "outer", "inner()", "from tiny.inner import inner")
        yield root


def write_kernel(folder, name, value, imports=""):
    source = f"from tiny.jit import kernel\n{imports}\n@kernel\ndef {name}(): return {value}\n"
    path = folder / "tiny" / f"{name}.py"
    path.write_text(source)
    path.chmod(0o644)


def run(folder):
    env = {k: v for k, v in os.environ.items() if k not in ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME")}
    env["HOME"] = str(folder / "home")
    command = [sys.executable, "-B", "-c", SCRIPT]
    return subprocess.check_output(command, cwd=folder, env=env, text=True).strip()


def test_an_edit_to_a_kernel_in_another_file_is_never_missed(folder):
    assert [run(folder), run(folder)] == ["compiling\n1 compiled", "1 cached"]
    write_kernel(folder, "inner", "2")
    assert run(folder) == "compiling\n2 compiled"


def test_a_read_only_package_is_cached_in_the_users_home(folder):
    (folder / "tiny").chmod(0o555)
    assert [run(folder), run(folder)] == ["compiling\n1 compiled", "1 cached"]
    assert {path.relative_to(folder).parts[0] for path in folder.rglob("*.nbi")} == {"home"}


def test_kernels_run_where_nothing_can_be_written(folder):
    for name in ("tiny", "home"):
        (folder / name).chmod(0o555)
    assert run(folder) == "compiling\n1 compiled"
    assert not list(folder.rglob("*.nbi"))


def test_a_command_says_when_it_starts_to_compile(tmp_path):
    command = [*INKGATE, "score", REPOSITORY / "tests/unit/cases/earlier/1.json"]
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    with subprocess.Popen(command, env=env, stderr=subprocess.PIPE, text=True) as process:
        first_line = process.stderr.readline()
        process.kill()
    assert first_line.startswith("inkgate: compiling")
