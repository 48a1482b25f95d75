"""The web client as an adopter installs it, and the examples of docs/web.md."""

import json
import subprocess

import numpy as np
import pytest
from playwright.sync_api import expect

from inkgate_core.synthetic import JUNK
from inkgate_schemas.reasons import MESSAGES, Reason
from tests.browser import SIGNER, Hand, chromium
from tests.clients.tills import built
from tests.manual import examples
from tests.programs import program

INK = SIGNER.sign()
LINE = JUNK["line"](INK, np.random.default_rng(1))
# signature_pad stamps and throttles by the wall clock, so that follows the events' own times.
EVENT_CLOCK = """() => {
    const timers = new Set();
    let now = 0, downAt = 0;
    Date.prototype.getTime = Date.now = () => now;
    window.setTimeout = (run, ms) => {
        const timer = { run, due: now + ms };
        timers.add(timer);
        return timer;
    };
    window.clearTimeout = (timer) => timers.delete(timer);
    const advanceTo = (then) => {
        for (const timer of timers) {
            if (timer.due > then) continue;
            timers.delete(timer);
            now = timer.due;
            timer.run();
        }
        now = then;
    };
    window.pause = () => advanceTo(now + 100);
    for (const type of ["pointerdown", "pointermove", "pointerup"]) {
        addEventListener(type, ({ timeStamp }) => {
            // The ink's samples are 10 ms apart, and the browser adds a little noise to each time.
            if (type === "pointerdown") downAt = Math.round(timeStamp);
            advanceTo(downAt + 10 * Math.round((timeStamp - downAt) / 10));
        }, true);
    }
}"""
TYPED_USE = """
import { Queue, Till, type Answer } from "inkgate-web";
import SignaturePad from "signature_pad";
const till = new Till({ url: "/", token: async (userId) => userId ?? "", queue: new Queue() });
export const own: Promise<Answer> = till.send(document.createElement("inkgate-pad").finish());
export const other = till.send(new SignaturePad(document.createElement("canvas")).toData());
// @ts-expect-error
till.send("ink");
"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as opened:
        yield opened


@pytest.fixture
def page(browser):
    with browser.new_page() as opened:
        yield opened


def open_sample(page, site, gateway, token, user='"u17"'):
    (example,) = examples("docs/web.md", "html")
    example = example.replace("http://127.0.0.1:8480", gateway.url).replace('"u17"', user)
    example = example.replace('"TOKEN"', f'"{token}", timeoutMs: 60000')
    (site.folder / "till.html").write_text(example)
    page.goto(f"{site.url}/till.html")


@pytest.mark.parametrize(("role", "user"), [("till", "17"), ("verifier", '"u18"')])
def test_the_manuals_till_shows_what_was_not_delivered(page, site, gateway, role, user):
    open_sample(page, site, gateway, gateway.token(role), user)
    Hand(page, "#pad").write(LINE)
    page.click("#done")
    expect(page.locator("#say")).to_contain_text("Not sent")
    expect(page.locator("#staff")).to_contain_text("HTTP 40")


def test_the_manuals_till_works(page, site, gateway):
    open_sample(page, site, gateway, gateway.token())
    hand, said = Hand(page, "#pad"), page.locator("#say")
    hand.write(LINE)
    page.click("#done")
    expect(said).to_have_text(MESSAGES[Reason.TOO_SIMPLE])
    hand.write(INK)
    expect(said).to_be_empty()
    page.click("#done")
    expect(said).to_have_text("Thank you.")
    page.click("#done")
    expect(said).to_have_text("Please sign in the box.")
    page.evaluate("pad.clear()")
    expect(said).to_be_empty()
    record = gateway.call("/v1/users/u17", gateway.token("support")).body
    assert [verdict["decision"] for verdict in record["verdicts"]] == ["reacquire", "accept"]


@pytest.mark.parametrize("script", ["2/dist/signature_pad.js", "5/dist/signature_pad.umd.js"])
def test_the_real_signature_pads_data_is_judged(page, site, gateway, script):
    (example,) = examples("docs/web.md", "js")
    example = example.replace("u17", script)
    send = f"async () => {{ {example} return answer.reason ?? answer.outcome; }}"
    page.goto(site.url)
    page.set_content('<canvas width="600" height="250"></canvas>')
    page.add_script_tag(path=built(f"web/node_modules/signature_pad_{script}"))
    page.evaluate(EVENT_CLOCK)
    page.evaluate(
        """async ([url, token]) => {
            const { Till } = await import("./node_modules/inkgate-web/dist/index.js");
            window.till = new Till({ url, token, timeoutMs: 60000 });
            window.signaturePad = new SignaturePad(document.querySelector("canvas"));
        }""",
        [gateway.url, gateway.token()],
    )
    assert page.evaluate(send) == "empty"
    hand = Hand(page, "canvas")
    for ink, outcome in [(LINE, "too_simple"), (INK, "accept")]:
        page.evaluate("signaturePad.clear()")
        hand.write(ink, "mouse")
        page.evaluate("pause()")
        assert page.evaluate(send) == outcome


def test_the_package_has_no_dependencies_and_loads_without_a_dom(site):
    package = json.loads((site.folder / "node_modules/inkgate-web/package.json").read_text())
    assert not package.keys() & {"dependencies", "peerDependencies", "optionalDependencies"}
    script = "import('inkgate-web').then((all) => console.log(Object.keys(all).join()))"
    printed = subprocess.check_output([program("node"), "-e", script], cwd=site.folder, text=True)
    assert printed == "InkgatePad,Queue,Till,picture\n"


def test_the_packages_types_serve_a_strict_project(site):
    (site.folder / "node_modules/signature_pad").symlink_to(
        built("web/node_modules/signature_pad_5")
    )
    (site.folder / "use.ts").write_text(TYPED_USE)
    options = ["--strict", "--noEmit", "--module", "preserve", "use.ts"]
    command = [program("node"), built("web/node_modules/typescript/bin/tsc"), *options]
    done = subprocess.run(command, cwd=site.folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
