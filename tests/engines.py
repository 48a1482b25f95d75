"""Drives Chromium, Firefox and WebKitGTK alike, through standard WebDriver.

A test takes the `tab` fixture, and runs once in each engine. Each browser is started once for the
whole run. `-k firefox` chooses one.
"""

import atexit
import os
import subprocess
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.remote.command import Command

from tests.programs import missing, program
from tests.rig.processes import wait_until

ENGINES = ("chromium", "firefox", "webkit")
# These keep Chromium from calling its maker.
CHROMIUM_ARGUMENTS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--no-proxy-server",
]
WATCH_ERRORS = """
    window.uncaught = [];
    addEventListener("error", (event) => uncaught.push(event.message));
    addEventListener("unhandledrejection", (event) => uncaught.push(String(event.reason)));"""

_running = ExitStack()
atexit.register(_running.close)


def _chromium():
    options = webdriver.ChromeOptions()
    options.binary_location = program("chromium")
    no_names = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    for argument in ["--headless", "--no-sandbox", no_names, *CHROMIUM_ARGUMENTS]:
        options.add_argument(argument)
    return webdriver.Chrome(options, webdriver.ChromeService(program("chromedriver")))


def _firefox():
    options = webdriver.FirefoxOptions()
    options.binary_location = program("firefox-esr")
    options.add_argument("--headless")
    options.set_preference("network.dns.disabled", True)
    options.set_preference("network.proxy.type", 0)
    return webdriver.Firefox(options, webdriver.FirefoxService(program("geckodriver")))


def _webkit():
    options = webdriver.WebKitGTKOptions()
    found = next(Path("/usr/lib").glob("*/webkit2gtk-4.*/MiniBrowser"), None)
    options.binary_location = str(found or missing("MiniBrowser"))
    options.add_argument("--automation")
    driver = program("WebKitWebDriver")
    # WebKitGTK has no headless mode, so it gets a display of its own.
    command = [program("Xvfb"), "-displayfd", "1", "-screen", "0", "1280x1024x24"]
    display = _running.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
    _running.callback(display.terminate)
    variables = {
        "DISPLAY": f":{display.stdout.readline().strip()}",
        "WEBKIT_DISABLE_COMPOSITING_MODE": "1",
        "NO_AT_BRIDGE": "1",
        "no_proxy": "127.0.0.1",
    }
    return webdriver.WebKitGTK(
        options, webdriver.WebKitGTKService(driver, env=os.environ | variables)
    )


@cache
def browser(engine):
    """The engine's one Selenium driver."""
    driver = {"chromium": _chromium, "firefox": _firefox, "webkit": _webkit}[engine]()
    _running.callback(driver.quit)
    driver.set_script_timeout(90)
    driver.set_window_size(1100, 900)
    return driver


class Tab:
    """The open page of an engine's browser. Elements are named by CSS selectors."""

    def __init__(self, engine):
        self.engine, self.driver = engine, browser(engine)

    def open(self, url):
        """Load a page anew, even if only its fragment differs."""
        self.driver.get("about:blank")
        self.driver.get(url)
        self.driver.execute_script(WATCH_ERRORS)

    def run(self, function, *arguments):
        """Call a JavaScript function, and return its result once any promise has settled.

        Assign to a page's globals through `window`, because Firefox gives the function its own.
        """
        return self.driver.execute_script(f"return ({function})(...arguments)", *arguments)

    def all(self, selector):
        return self.driver.find_elements(By.CSS_SELECTOR, selector)

    def find(self, selector):
        """Wait for an element, and return it."""
        return wait_until(lambda: self.all(selector), selector)[0]

    def text(self, selector):
        """The text of all that matches."""
        read = "(all) => [...document.querySelectorAll(all)].map((e) => e.textContent).join('\\n')"
        return self.run(read, selector)

    def wait_for_text(self, selector, text):
        try:
            wait_until(lambda: text in self.text(selector), text, timeout_s=45)
        except TimeoutError:
            pytest.fail(f"{selector} says {self.text(selector)!r}, and not {text!r}")

    def wait_for_count(self, selector, count):
        wait_until(lambda: len(self.all(selector)) == count, f"{count} of {selector}")

    def click(self, selector):
        self.find(selector).click()

    def fill(self, selector, text):
        field = self.find(selector)
        field.clear()
        field.send_keys(text)

    def drag(self, strokes):
        """Draw strokes of (x, y) in the viewport with the browser's own mouse."""
        actions = []
        for stroke in strokes:
            first, *others = (
                {"type": "pointerMove", "x": round(x), "y": round(y), "duration": 0}
                for x, y in stroke
            )
            down, up = ({"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp"))
            actions += [first, down, *others, up]
        mouse = {"type": "pointer", "id": "mouse", "parameters": {"pointerType": "mouse"}}
        self.driver.execute(Command.W3C_ACTIONS, {"actions": [mouse | {"actions": actions}]})


@pytest.fixture(params=ENGINES)
def tab(request):
    """A tab in each engine. An uncaught error in its last page fails the test."""
    opened = Tab(request.param)
    yield opened
    errors = opened.run("() => window.uncaught ?? []")
    opened.driver.get("about:blank")
    assert errors == []
