"""Signs on `inkgate pad` in Chromium. `python -m tests.browser` redraws docs/pad.png."""

import re
import subprocess
import time
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from inkgate_core.synthetic import SyntheticSigner
from tests.programs import REPOSITORY, program
from tests.rig.processes import INKGATE, environment
from tests.unit.formats.writers import strokes

OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
# Otherwise each sample waits for a frame.
UNPACED = ["--disable-frame-rate-limit"]
SIGNER = SyntheticSigner(12)


@contextmanager
def running_pad(*options):
    """Yield the pad's address."""
    command = [*INKGATE, "pad", "--port", "0", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment()) as process:
        try:
            found = (re.search(r"http://\S+", line) for line in process.stdout)
            yield next(match[0] for match in found if match)
        finally:
            process.kill()


@contextmanager
def chromium():
    path = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=OFFLINE + UNPACED)


class Pad:
    """An open page. Input goes through the browser's own pipeline, with the ink's own times."""

    def __init__(self, browser, address, **screen):
        self.page = browser.new_page(viewport={"width": 1060, "height": 745}, **screen)
        self.sent, self.requested, self.errors = [], [], []
        self.page.on("websocket", lambda ws: ws.on("framesent", lambda f: self.sent.append(f)))
        self.page.on("request", lambda request: self.requested.append(request.url))
        self.page.on("pageerror", lambda error: self.errors.append(error))
        self.page.on("console", lambda m: m.type == "error" and self.errors.append(m.text))
        self.page.goto(address)
        expect(self.page.locator("#done")).to_be_enabled()
        self.devtools = self.page.context.new_cdp_session(self.page)
        self._clock_s = time.time()

    def write(self, ink, pointer="pen"):
        box = self.page.locator("#pad").bounding_box()
        scale = min(0.8 * box["width"] / (max(ink.x) - min(ink.x) + 1), 0.06)
        left, top = box["x"] + 70 - scale * min(ink.x), box["y"] + 35 + scale * max(ink.y)
        for stroke in strokes(ink):
            kinds = ["mousePressed", *["mouseMoved"] * (len(stroke) - 1), "mouseReleased"]
            for kind, (t, x, y, force) in zip(kinds, [*stroke, stroke[-1]], strict=True):
                self.devtools.send(
                    "Input.dispatchMouseEvent",
                    {
                        "type": kind,
                        "x": left + scale * x,
                        "y": top - scale * y,
                        "timestamp": self._clock_s + (t - ink.t[0]) / 1000,
                        "button": "left",
                        "buttons": int(kind != "mouseReleased"),
                        "pointerType": pointer,
                        "force": min(force / 1023, 1) if pointer == "pen" else 0,
                    },
                )
        self._clock_s += 10

    def done(self):
        """Press Done, and return the heading of the verdict."""
        self.page.click("#done")
        expect(self.page.locator("#decision")).not_to_have_text("Checking…", timeout=10_000)
        return self.text("decision")

    def sign(self, ink, pointer="pen"):
        self.write(ink, pointer)
        return self.done()

    def forget(self):
        self.page.once("dialog", lambda dialog: dialog.accept())
        self.page.click("#forget")
        expect(self.page.locator("#triplet-note")).to_contain_text("appear here", timeout=10_000)

    def text(self, name):
        return self.page.locator(f"#{name}").inner_text()

    def inked(self, selector):
        """For each such canvas, whether anything is drawn on it."""
        return self.page.locator(selector).evaluate_all(
            "all => all.map(c => c.getContext('2d').getImageData(0, 0, c.width, c.height)"
            ".data.some(value => value > 0))"
        )


if __name__ == "__main__":
    with running_pad() as url, chromium() as opened:
        pad = Pad(opened, url, device_scale_factor=1.5)
        for take in range(5):
            pad.sign(SIGNER.sign(0, take))
        pad.page.screenshot(path=REPOSITORY / "docs/pad.png", full_page=True)
