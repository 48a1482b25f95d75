"""Follows the Dockerfile's build stage in an empty folder, without Docker, then runs the demo
through the image's entry point, where nothing may be left to compile.

It downloads every dependency. Run `python deploy/check_image_steps.py`.
"""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[1]
PREFIX = "/opt/inkgate"


def build(source: Path, prefix: Path) -> None:
    """Carry out each COPY and RUN, with `prefix` in place of the image's."""
    stage = (REPOSITORY / "deploy/Dockerfile").read_text(encoding="utf-8").split("\nFROM ")[1]
    for line in stage.replace("\\\n", "").splitlines():
        instruction, _, rest = line.partition(" ")
        if instruction == "COPY":
            *names, target = rest.split()
            for name in names:
                copy(REPOSITORY / name, source / target)
        elif instruction == "RUN":
            command = rest.replace(PREFIX, shlex.quote(str(prefix)))
            if command.startswith("python "):
                command = shlex.quote(sys.executable) + command.removeprefix("python")
            variables = {k: v for k, v in os.environ.items() if not k.startswith("NUMBA_")}
            subprocess.run(command, shell=True, cwd=source, env=variables, check=True)


def copy(path: Path, target: Path) -> None:
    """Copy a file into a folder, or a folder's contents, as Docker does."""
    target.mkdir(parents=True, exist_ok=True)
    if path.is_dir():
        ignore = shutil.ignore_patterns("__pycache__")
        shutil.copytree(path, target, ignore=ignore, dirs_exist_ok=True)
    else:
        shutil.copy(path, target)


def run_demo(root: Path, prefix: Path) -> None:
    """Run it with the image's variables, and an empty folder in place of /tmp."""
    script = (REPOSITORY / "deploy/entrypoint").read_text(encoding="utf-8")
    command = ["sh", "-c", script.replace(PREFIX, shlex.quote(str(prefix))), "inkgate", "demo"]
    variables = {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(root / "kernels")}
    subprocess.run(command, cwd=root, env={"PATH": os.defpath} | variables, check=True)
    built, used = (
        {path.name for path in (folder / "kernels").rglob("*.nbc")} for folder in (prefix, root)
    )
    if not built or used != built:
        sys.exit(f"The demo compiled kernels that the build had not: {sorted(used - built)}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        build(root / "src", root / "venv")
        shutil.rmtree(root / "src")
        run_demo(root, root / "venv")
