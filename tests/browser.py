"""Signs in Chromium with touches and a pen at the ink's own times, which WebDriver cannot give.

`python -m tests.browser` redraws docs/pad.png.
"""

import re
import subprocess
import time
from contextlib import contextmanager
from typing import NamedTuple

from playwright.sync_api import expect, sync_playwright

from inkgate_core.synthetic import SyntheticSigner
from tests.engines import CHROMIUM_ARGUMENTS
from tests.programs import REPOSITORY, program
from tests.rig.processes import INKGATE, environment
from tests.unit.formats.writers import strokes

# A name for loopback whose pages are not secure contexts, unlike those of localhost.
INSECURE_HOST = "till.test"
ARGUMENTS = [
    *CHROMIUM_ARGUMENTS,
    f"--host-resolver-rules=MAP {INSECURE_HOST} 127.0.0.1",
    # Otherwise each sample waits for a frame.
    "--disable-frame-rate-limit",
]
SCRIPTED = """(surface, [strokes, pointerType]) => {
    for (const stroke of strokes) {
        [...stroke, stroke.at(-1)].forEach(([value, clientX, clientY, pressure], i) => {
            const type = i === 0 ? "down" : i < stroke.length ? "move" : "up";
            const fields = { pointerType, clientX, clientY, pressure };
            const event = new PointerEvent(`pointer${type}`, fields);
            surface.dispatchEvent(Object.defineProperty(event, "timeStamp", { value }));
        });
    }
}"""
SIGNER = SyntheticSigner(12)

expect.set_options(timeout=30_000)


class RunningPad(NamedTuple):
    url: str
    process: subprocess.Popen


@contextmanager
def running_pad(*options):
    command = [*INKGATE, "pad", "--port", "0", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment()) as process:
        try:
            found = (re.search(r"http://\S+", line) for line in process.stdout)
            yield RunningPad(next(match[0] for match in found if match), process)
        finally:
            process.kill()


def launch_options():
    return {"executable_path": program("chromium"), "args": ARGUMENTS}


@contextmanager
def chromium():
    options = launch_options()
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(**options)


class Hand:
    """Writes on a page through the browser's own input pipeline, with the ink's own times."""

    def __init__(self, page, selector):
        self._area = page.locator(selector)
        self._devtools = page.context.new_cdp_session(page)
        self._resting = []
        self.clock_s = time.time()

    def place(self, ink):
        """The ink's strokes of (t, x, y, force), fitted to the middle of the area."""
        box = self._area.bounding_box()
        width, height = max(ink.x) - min(ink.x) + 1, max(ink.y) - min(ink.y) + 1
        scale = 0.8 * min(box["width"] / width, box["height"] / height)
        left = box["x"] + (box["width"] - scale * width) / 2 - scale * min(ink.x)
        top = box["y"] + (box["height"] - scale * height) / 2 + scale * max(ink.y)
        return [
            [(t, left + scale * x, top - scale * y, min(force / 1023, 1)) for t, x, y, force in run]
            for run in strokes(ink)
        ]

    def write(self, ink, pointer="pen"):
        self.draw(self.place(ink), pointer)

    def draw(self, placed, pointer="pen"):
        start_s = max(self.clock_s + 0.2, time.time()) - placed[0][0][0] / 1000
        for stroke in placed:
            phases = [0, *[1] * (len(stroke) - 1), 2]
            for phase, (t, x, y, force) in zip(phases, [*stroke, stroke[-1]], strict=True):
                self.clock_s = start_s + t / 1000
                if pointer == "finger":
                    self._touch(phase, {"id": 0, "x": x, "y": y})
                else:
                    self._press(phase, x=x, y=y, pointerType=pointer, force=force)

    def rest_finger(self):
        """Put a finger down in the area's corner, and leave it there."""
        box = self._area.bounding_box()
        finger = {"id": 1, "x": box["x"] + box["width"] - 15, "y": box["y"] + box["height"] - 15}
        self.clock_s = max(self.clock_s, time.time())
        self._touch(0, finger)
        self._resting = [finger]

    def shift_resting_finger(self, x, y):
        finger, self._resting = {"id": 1, "x": x, "y": y}, []
        self.clock_s += 0.05
        self._touch(1, finger)
        self._resting = [finger]

    def tap(self, locator):
        box = locator.bounding_box()
        x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
        self.draw([[(0, x, y, 0), (40, x, y, 0)]], "finger")

    def _touch(self, phase, finger):
        kind = ["touchStart", "touchMove", "touchEnd"][phase]
        points = [finger] if kind == "touchEnd" else [*self._resting, finger]
        event = {"type": kind, "touchPoints": points, "timestamp": self.clock_s}
        self._devtools.send("Input.dispatchTouchEvent", event)

    def _press(self, phase, **sample):
        kind = ["mousePressed", "mouseMoved", "mouseReleased"][phase]
        event = {"type": kind, "button": "left", "buttons": int(phase < 2), **sample}
        self._devtools.send("Input.dispatchMouseEvent", event | {"timestamp": self.clock_s})


class Pad:
    """The open page of `inkgate pad`."""

    def __init__(self, browser, url, size=(1000, 680), **screen):
        viewport = {"width": size[0], "height": size[1]}
        self.page = browser.new_page(viewport=viewport, has_touch=True, **screen)
        self.requests, self.errors = [], []
        self.page.on("request", lambda request: self.requests.append(request))
        self.page.on("pageerror", lambda error: self.errors.append(error))
        self.page.goto(url)
        expect(self["triplet-note"]).not_to_be_empty()
        self.hand = Hand(self.page, "#pad")

    def __getitem__(self, name):
        return self.page.locator(f"#{name}")

    def sent(self):
        """The bodies of the signatures that the page has posted."""
        return [r.post_data_json for r in self.requests if r.url.endswith("/v1/signatures")]

    def verdict(self):
        """Wait for the heading of a verdict."""
        expect(self["decision"]).not_to_have_text(re.compile("Checking…|Sign in the box"))
        return self["decision"].inner_text()

    def done(self):
        self["done"].click()
        return self.verdict()

    def sign(self, ink, pointer="pen"):
        """Sign by script, which is far quicker than by `hand`, and press Done."""
        self["pad svg"].evaluate(SCRIPTED, [self.hand.place(ink), pointer])
        return self.done()

    def enrol(self, signer=SIGNER):
        """Sign until the triplet is on show."""
        for take in range(3):
            assert self.sign(signer.sign(0, take)) == "Accepted"
        expect(self["triplet svg"]).to_have_count(3)

    def press_forget(self):
        self.page.once("dialog", lambda dialog: dialog.accept())
        self["forget"].click()

    def forget(self):
        self.press_forget()
        expect(self["triplet-note"]).to_have_text("Your signatures have been erased.")


if __name__ == "__main__":
    with running_pad() as running, chromium() as opened:
        pad = Pad(opened, running.url, device_scale_factor=1.5)
        pad.enrol()
        pad.sign(SIGNER.sign(0, 3))
        expect(pad["score"]).not_to_be_empty()
        pad.page.screenshot(path=REPOSITORY / "docs/pad.png")
