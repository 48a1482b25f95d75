"""Ports, waiting, and the `inkgate` command."""

import contextlib
import itertools
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

_TEST_PROCESS = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:])
_PORTS = itertools.count(20_000 + 1000 * _TEST_PROCESS + os.getpid() % 20 * 40)
INKGATE = (str(Path(sys.executable).with_name("inkgate")),)


def free_port():
    """Give a port below the ephemeral range, where no connection or other test can take it."""
    for port in _PORTS:
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port
    raise AssertionError("No port is free")


def wait_until(condition, what, timeout_s=90):
    """Return the condition's first true value. The time-out only ends a test that hangs."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Gave up waiting for {what}")
        time.sleep(0.1)
    return value


def environment(**variables):
    """This process's environment, with no `INKGATE_*` setting but those given."""
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("INKGATE_")}
    return inherited | variables


def inkgate(*arguments, stdin=None, check=True, **variables):
    """Run the command to its end."""
    done = subprocess.run(
        [*INKGATE, *map(str, arguments)],
        input=stdin,
        capture_output=True,
        text=True,
        timeout=300,
        env=environment(**variables),
    )
    assert done.returncode == 0 or not check, done.stderr
    return done
