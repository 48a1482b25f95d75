"""The support page as a help desk uses it, in three browser engines and against a real gateway."""

import json
import re
from importlib.resources import files

import numpy as np
import pytest
from playwright.sync_api import expect

from inkgate_core.synthetic import FAULTS, SyntheticSigner
from inkgate_schemas.events import Decision
from inkgate_schemas.reasons import Note, Reason
from inkgate_schemas.results import Outcome, Status
from tests.browser import chromium
from tests.rig.gateway import running_gateway
from tests.rig.processes import wait_until

MARKUP = '<img src=x onerror="document.title=1">'
OWN = [SyntheticSigner(1).sign(0, take) for take in range(8)]
OTHER = SyntheticSigner(2).sign(1, 0)
JOLTED = FAULTS["jolt"](OWN[5], np.random.default_rng(0))
# WebDriver cannot fetch a download, so files are caught as the page hands them over.
CATCH_FILES = """() => {
    window.saved = [];
    let blob;
    URL.createObjectURL = (given) => (blob = given, "blob:");
    HTMLAnchorElement.prototype.click = async function () {
        saved.push([this.download, await blob.text()]);
    };
}"""
LOSE_NEXT_ANSWER = """() => {
    const real = window.fetch;
    window.fetch = async (...request) => {
        window.fetch = real;
        await real(...request);
        throw new TypeError("The network is down");
    };
}"""
# This is for what no engine could do differently.
in_one_engine = pytest.mark.parametrize("tab", ["chromium"], indirect=True)


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    with running_gateway(tmp_path_factory.mktemp("gateway"), "--answer-timeout-s", 60) as running:
        yield running


class Desk:
    def __init__(self, tab, gateway):
        self._tab = tab
        tab.open(f"{gateway.url}/support")
        tab.run(CATCH_FILES)
        self.paste(gateway.token("support", "desk-4"))

    def paste(self, text, into="#token"):
        paste = """(into, text) => {
            document.querySelector(into).value = text;
            document.querySelector(into).dispatchEvent(new Event("input", { bubbles: true }));
        }"""
        self._tab.run(paste, into, text)

    def ask_for(self, user):
        self.paste(user, "#user")
        self._tab.click("#show")

    def show(self, user):
        self.ask_for(user)
        self._tab.wait_for_text("#name", user)

    def press(self, button):
        self._tab.run("(b) => document.querySelector(b).scrollIntoView({block: 'center'})", button)
        self._tab.click(button)

    def give(self, button, told, comment=None):
        self.press(button)
        if comment:
            self._tab.fill("#comment", comment)
        self._tab.click("#agree")
        self._tab.wait_for_text("#status", told)

    def save(self, button):
        """Press a button, and return the name and the text of its file."""
        self.press(button)
        return wait_until(lambda: self._tab.run("() => saved.pop()"), "a file")

    def buttons(self):
        visible = "[...document.querySelectorAll('main button')].filter((b) => b.offsetWidth)"
        return self._tab.run(f"() => {visible}.map((button) => button.textContent)")


@pytest.fixture
def desk(tab, gateway):
    return Desk(tab, gateway)


def sign(gateway, user, inks, till="till-1", visit="visit"):
    for take, ink in enumerate(inks):
        name = f"{visit} {take}"
        reply = gateway.sign(name, ink, user, gateway.token(name=till), session_id=name, age_ms=0)
        assert reply.status == 200


def record(gateway, user):
    return gateway.command(user, "show").body["user"]


def test_the_help_desk_sees_a_record_acts_on_it_and_keeps_its_place(tab, desk, gateway, user):
    sign(gateway, user, [*OWN[:5], OTHER])
    desk.show(user)
    assert len(tab.all("#verdicts tr")) == 6
    box = "(path) => path.getBoundingClientRect().toJSON()"
    boxes = tab.run(f"() => [...document.querySelectorAll('#triplet path')].map({box})")
    assert [box["width"] > 80 for box in boxes] == [True] * 3
    assert boxes[0]["x"] + boxes[0]["width"] < boxes[1]["x"] < boxes[2]["x"]

    desk.press("#erase")
    tab.click("#cancel")
    desk.press("#held button")
    place = "() => document.querySelector('#held').getBoundingClientRect().top"
    before = tab.run(place)
    tab.click("#agree")
    tab.wait_for_text("#status", "Confirmed")
    assert tab.run(place) == pytest.approx(before, abs=2)
    assert tab.run("() => document.activeElement === document.querySelector('#held').parentNode")
    assert "visit 5" in tab.text("#pool")
    desk.give("#pool button", "Revoked")
    assert "visit 5" not in tab.text("#pool")

    desk.give("#reset", "Reset", comment="New name")
    assert (tab.text("#standing"), tab.all("main figure")) == ("Still enrolling", [])
    assert tab.run("() => document.activeElement.id") == "reset"
    sign(gateway, user, OWN[5:], visit="later")
    desk.show(user)
    assert (tab.text("#standing"), tab.text("#advice")) == ("Healthy", "There is nothing to do.")
    actions = tab.text("#commands td:first-child").splitlines()
    assert actions == ["Reset", "Revoke visit 5", "Confirm visit 5"]
    assert re.search("desk-4.*New name", tab.text("#commands tr:first-child"))


def test_an_erasure_is_of_the_customer_named_and_has_a_receipt(tab, desk, gateway, user):
    sign(gateway, user, OWN[:1])
    desk.show(user)
    tab.find("#user").send_keys("2")
    assert desk.buttons() == []
    desk.show(user)
    desk.press("#erase")
    assert user in tab.text("#question")
    tab.click("#agree")
    tab.wait_for_text("#receipt", user)
    assert (desk.buttons(), tab.all("main figure")) == ([], [])
    assert record(gateway, user) is None
    name, text = desk.save("#save")
    assert re.fullmatch(r"inkgate-erasure-Zoë-\w+-+\d{8}T\d+Z\.txt", name)
    assert f"Customer id: {user}\n" in text
    times = re.findall(r"(.*): \d{4}-\d\d-\d\d \d\d:\d\d:\d\d UTC", text)
    assert times == ["Erased at", "Last copy of the ink gone by", "Last record with the id gone by"]


def test_an_export_is_of_what_is_kept_now(tab, desk, gateway, user):
    sign(gateway, user, OWN[:1])
    desk.show(user)
    first_name, _ = desk.save("#export")
    sign(gateway, user, OWN[1:2], visit="later")
    name, text = desk.save("#export")
    assert json.loads(text) == record(gateway, user)
    assert name != first_name
    gateway.command(user, "erase")
    desk.press("#export")
    tab.wait_for_text("#status", "Nothing is kept")
    assert (tab.run("() => saved"), tab.all("main figure")) == ([], [])


def test_a_command_that_is_given_again_after_a_lost_answer_acts_once(tab, desk, gateway, user):
    sign(gateway, user, OWN[:3])
    desk.show(user)
    tab.run(LOSE_NEXT_ANSWER)
    desk.give("#reset", "may not have happened")
    sign(gateway, user, OWN[3:6], visit="later")
    desk.give("#reset", f"Reset “{user}”.")
    assert len(tab.all("#triplet figure")) == 3
    desk.give("#reset", f"Reset “{user}”.")
    tab.wait_for_count("#triplet figure", 0)


def test_only_what_can_work_is_offered(tab, desk, gateway, user):
    sign(gateway, user, [*OWN[:5], OTHER, JOLTED])
    kept = record(gateway, user)
    assert ([one["signature_id"] for one in kept["held"]], kept["confirmable"]) == (
        ["visit 5", "visit 6"],
        ["visit 5"],
    )
    desk.show(user)
    assert desk.buttons().count("Confirm") == 1
    assert "Cannot be confirmed. The pen was jolted." in tab.text("#held figure:first-child")
    assert "_" not in tab.text("#verdicts")
    desk.paste(gateway.token("viewer"))
    assert desk.buttons() == []
    desk.show(user)
    assert desk.buttons() == ["Export"]
    assert tab.find("#read-only").is_displayed()


@in_one_engine
def test_refusals_are_in_plain_words_and_leave_nothing_shown(tab, desk, gateway, user):
    sign(gateway, user, OWN[:1])
    support = gateway.token("support")
    for token, name, cause in (
        (gateway.token("verifier"), user, "support role"),
        (gateway.token("support", user="other"), user, "another customer"),
        (gateway.token("support", valid_for_s=-5), user, "has expired"),
        (support[:30], user, "pasted all of it"),
        (support[:30] + "…", user, "not a token"),
        (support, user.lower(), "Nothing is kept"),
    ):
        desk.paste(f" “{support}” ")
        desk.show(user)
        desk.paste(token)
        desk.ask_for(name)
        tab.wait_for_text("#status", cause)
        assert tab.all("main figure") == []


@in_one_engine
def test_ids_and_comments_stay_text(tab, desk, gateway):
    user = MARKUP
    sign(gateway, user, OWN[:3], till=MARKUP, visit=MARKUP)
    gateway.command(user, "revoke", signature_id=f"{MARKUP} 0", comment=MARKUP)
    desk.show(user)
    desk.press("#pool button")
    for part in ("#question", "#commands"):
        assert MARKUP in tab.text(part)
    for part in ("#pool", "#verdicts"):
        assert tab.find(f"{part} .id").get_attribute("title") == MARKUP
    assert (tab.all("img"), tab.driver.title) == ([], "inkgate support")


def test_a_phone_and_a_desk_show_whole_words_and_save_real_files(gateway):
    """WebDriver's windows are never as narrow as a phone, so this is for Chromium alone."""
    user = "a-customer-with-a-long-id-" + "0" * 80
    sign(gateway, user, [*OWN[:5], OTHER, JOLTED], till="till-" + "7" * 80, visit="f" * 36)
    gateway.command(user, "confirm", signature_id="f" * 36 + " 5", comment="Passport seen")
    broken_words = r"""() => [...document.querySelectorAll("td, td *, th")].flatMap((cell) =>
        [...cell.childNodes].filter((node) => node.data).flatMap((node) =>
            [...node.data.matchAll(/\S+/g)].filter(({ 0: word, index }) => {
                const range = new Range();
                range.setStart(node, index);
                range.setEnd(node, index + word.length);
                return new Set([...range.getClientRects()].map((box) => box.top)).size > 1;
            })))"""
    with chromium() as browser:
        page = browser.new_page()
        page.goto(f"{gateway.url}/support")
        page.get_by_label("Support token").fill(gateway.token("support"))
        page.get_by_label("Customer id").fill(user)
        page.keyboard.press("Enter")
        expect(page.locator("#verdicts tr")).to_have_count(7)
        for width in (1280, 900, 390, 320):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") == width
            assert page.evaluate(broken_words) == []
        with page.expect_download() as download:
            page.get_by_role("button", name="Export").click()
        assert json.loads(download.value.path().read_text()) == record(gateway, user)


def test_every_code_of_the_contract_has_plain_words():
    script = (files("inkgate_streams.gateway") / "page/support/words.js").read_text("utf-8")
    worded = set(re.findall(r'^    (\w+): "', script, re.MULTILINE))
    assert {*Decision, *Note, *Outcome, *Reason, *Status} - worded == set()
