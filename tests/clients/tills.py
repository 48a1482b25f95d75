"""The two clients, as installed from their packages, behind one interface for the tests."""

import json
import shutil
import subprocess
import uuid
from contextlib import ExitStack, contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

from playwright.sync_api import sync_playwright

from tests.browser import launch_options
from tests.programs import REPOSITORY, missing, program
from tests.unit.formats.writers import strokes

CLIENTS = REPOSITORY / "clients"
DEFAULTS = {
    "timeoutMs": 60_000,
    "maxSignatures": 100,
    "maxAgeMs": 3_600_000,
    "language": "en",
    "deviceModel": "test-till",
}
PAGE = """<!doctype html><body style="margin: 0">
<inkgate-pad id="pad" style="width: 600px; height: 300px; border: 0"></inkgate-pad>
<script type="module" src="page.js"></script>"""
# Pointer events reach the real element, as they reach the Java client's recorder.
WEB_DRIVER = """() => {
    let till, queue, problems, token;
    window.calls = {
        open({ queue: name, maxSignatures, maxAgeMs, ...options }) {
            [token, problems] = [options.token, []];
            queue = new Queue({ name, maxSignatures, maxAgeMs });
            const onProblem = problems.push.bind(problems);
            till = new Till({ ...options, token: async () => token, queue, onProblem });
        },
        send({ events, ...sale }) {
            pad.clear();
            for (const { type, id, pointer, t, x, y, pressure } of events) {
                const pointerType = pointer === "finger" ? "touch" : pointer;
                const fields = { pointerId: id, pointerType, clientX: x, clientY: y, pressure };
                const event = new PointerEvent(`pointer${type}`, fields);
                Object.defineProperty(event, "timeStamp", { value: t });
                pad.shadowRoot.firstChild.dispatchEvent(event);
            }
            // A copy does not know that the pad was cleared, which would end a guest's tries.
            return till.send({ ...pad.finish() }, sale);
        },
        renew: (call) => void (token = call.token),
        flush: () => till.flush(),
        size: () => queue.size(),
        problems: () => problems,
        close: () => till.close(),
    };
}"""


def vectors(name):
    return json.loads((CLIENTS / f"vectors/{name}.json").read_text("utf-8"))


def built(pattern):
    """The path of something that `make clients` builds."""
    return next(CLIENTS.glob(pattern), None) or missing(f"clients/{pattern}", "make clients")


def java_class_path(*more):
    jars = [built("java/target/inkgate-java-*.jar"), built("java/target/dependency/gson-*.jar")]
    return ":".join(map(str, [*jars, *more]))


def pointer_events(ink):
    """A synthetic signature as a pen's events, at six pixels to the millimetre."""
    scale, left, top = 6 / ink.units_per_mm, min(ink.x), max(ink.y)
    events = []
    for stroke in strokes(ink):
        for index, (t, x, y, _) in enumerate(stroke):
            place = {"x": (x - left) * scale, "y": (top - y) * scale, "pressure": 0.5}
            kind = "move" if index else "down"
            events.append({"type": kind, "id": 1, "pointer": "pen", "t": t, **place})
        events.append({"type": "up", "id": 1, "t": stroke[-1][0]})
    return events


class _QuietFiles(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@contextmanager
def serving(handler):
    """Yield an HTTP server on loopback."""
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def make_site(folder):
    """Install the web client's package in a folder, with a page that has the element."""
    package = built("web/inkgate-web-*.tgz")
    install = [program("npm"), "install", "--offline", "--no-audit", "--prefix", folder, package]
    subprocess.run(install, check=True, capture_output=True)
    shutil.copy(REPOSITORY / "tests/clients/page.js", folder)
    (folder / "index.html").write_text(PAGE)


def serving_files(folder):
    return serving(partial(_QuietFiles, directory=folder))


class Till:
    """A client in a process of its own. Subclasses give `_start` and `call`."""

    def __init__(self, folder):
        self.folder = folder
        self._running = ExitStack()
        self._start()

    def open(self, url, token, **options):
        """Make a till with an empty queue."""
        self.queue = self.folder / uuid.uuid4().hex
        self._options = DEFAULTS | {"url": url, "token": token, "queue": str(self.queue)} | options
        self.call("open", **self._options)

    def send(self, ink, **sale):
        return self.call("send", events=pointer_events(ink), **sale)

    def restart(self):
        """End the process, and open the same till in a new one."""
        self.stop()
        self._start()
        self.call("open", **self._options)

    def stop(self):
        self._running.close()


class WebTill(Till):
    def __init__(self, folder, site_url):
        self._site_url = site_url
        super().__init__(folder)

    def _start(self):
        options = launch_options()
        playwright = self._running.enter_context(sync_playwright())
        browser = playwright.chromium.launch_persistent_context(self.folder / "profile", **options)
        self._page = self._running.enter_context(browser).new_page()
        self._page.goto(self._site_url)
        self._page.evaluate(WEB_DRIVER)

    def call(self, name, **arguments):
        return self._page.evaluate(f"text => calls.{name}(JSON.parse(text))", json.dumps(arguments))


class JavaTill(Till):
    def _start(self):
        path = java_class_path(built("java/target/test-classes"))
        command = [program("java"), "-cp", path, "inkgate.driver.Driver"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
        self._process = self._running.enter_context(subprocess.Popen(command, **pipes))
        self._running.callback(self._process.kill)

    def call(self, name, **arguments):
        print(json.dumps({"call": name, **arguments}), file=self._process.stdin, flush=True)
        return json.loads(self._process.stdout.readline())
