"""An `inkgate run` process."""

import re
import signal
import subprocess
import urllib.error
import urllib.request
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from tests.rig.processes import INKGATE, environment, wait_until

_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Worker:
    """Starts at once. Its data is in `folder`/data, and its output in `folder`/log."""

    def __init__(self, broker, prefix, folder, *arguments, command=INKGATE, **variables):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.data_dir = self.folder / "data"
        self._command = [*command, "run", "--broker", broker, "--prefix", prefix]
        self._command += ["--data-dir", self.data_dir, "--metrics-port", 0, *arguments]
        self._variables = variables
        self.start()

    def start(self):
        with (self.folder / "log").open("ab") as log:
            self._log_start = log.tell()
            self.process = subprocess.Popen(
                list(map(str, self._command)),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=environment(**self._variables),
            )

    @property
    def log(self):
        """What it has printed since it was last started."""
        return (self.folder / "log").read_bytes()[self._log_start :].decode()

    @property
    def is_running(self):
        return self.process.poll() is None

    @property
    def owns(self):
        """How many partitions it is answering."""
        return self.metric("inkgate_partitions", state="active")

    @property
    def metrics_address(self):
        return self.wait_for(lambda: re.search(r"http://(\S+)/metrics", self.log), "its port")[1]

    def wait_for(self, condition, what, timeout_s=180):
        def met():
            assert self.is_running, f"The worker ended:\n{self.log}"
            return condition()

        return wait_until(met, what, timeout_s)

    def get(self, path):
        """Return a page's status and text."""
        try:
            with _DIRECT.open(f"http://{self.metrics_address}{path}", timeout=30) as page:
                return page.status, page.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()

    def wait_until_ready(self, timeout_s=180):
        self.wait_for(lambda: self.get("/readyz")[0] == 200, "readiness", timeout_s)
        return self

    def metric(self, name, **labels):
        """Sum the samples that have these labels."""
        return sum(
            sample.value
            for family in text_string_to_metric_families(self.get("/metrics")[1])
            for sample in family.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        )

    def stop(self, number=signal.SIGTERM):
        """Send a signal, and return the exit status."""
        self.process.send_signal(number)
        return self.process.wait(60)

    def kill(self):
        self.stop(signal.SIGKILL)
