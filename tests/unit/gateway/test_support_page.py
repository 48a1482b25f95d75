"""The support page, in Chromium."""

import json

import pytest
from playwright.sync_api import expect

from inkgate_core.synthetic import SyntheticSigner
from tests.browser import chromium

MARKUP = '<img src=x onerror="document.title=1">'


@pytest.fixture(scope="module")
def browser():
    with chromium() as opened:
        yield opened


@pytest.fixture
def page(browser, gateway):
    expect.set_options(timeout=30_000)
    page, errors = browser.new_page(), []
    page.on("pageerror", lambda error: errors.append(error))
    page.goto(f"{gateway.url}/support")
    yield page
    page.close()
    assert errors == []


def visit(gateway, user, till="till-1"):
    """Enrol a user, and have someone else's signature held."""
    inks = [SyntheticSigner(1).sign(0, take) for take in range(5)] + [SyntheticSigner(2).sign(1, 0)]
    for take, ink in enumerate(inks):
        gateway.sign(f"{till} {take}", ink, user, gateway.token(name=till), session_id=str(take))


def look_up(page, token, user):
    page.get_by_label("Support token").fill(token)
    page.get_by_label("Customer id").fill(user)
    page.get_by_role("button", name="Show").click()


def press(page, label, within="header", agree=True):
    page.once("dialog", lambda dialog: dialog.accept() if agree else dialog.dismiss())
    page.locator(within).get_by_role("button", name=label).last.click()


def test_the_help_desk_sees_a_record_and_acts_on_it(gateway, page):
    visit(gateway, "gus")
    look_up(page, gateway.token("support"), "gus")
    expect(page.locator("#explanation")).to_contain_text("Enrolled")
    expect(page.locator("#verdicts tr")).to_have_count(6)
    boxes = [path.bounding_box() for path in page.locator("#triplet path").all()]
    assert [box["width"] > 80 for box in boxes] == [True] * 3
    assert boxes[0]["x"] + boxes[0]["width"] < boxes[1]["x"] < boxes[2]["x"]
    with page.expect_download() as download:
        page.get_by_role("button", name="Export").click()
    exported = json.loads(download.value.path().read_text())
    assert exported == gateway.command("gus", "show").body["user"]

    press(page, "Erase", agree=False)
    press(page, "Confirm", "#held")
    expect(page.locator("#pool")).to_contain_text("till-1 5")
    press(page, "Revoke", "#pool")
    expect(page.get_by_role("status")).to_have_text("Done.")
    expect(page.locator("#pool")).not_to_contain_text("till-1 5")
    press(page, "Reset")
    expect(page.locator("#explanation")).to_contain_text("Not enrolled")
    expect(page.locator("figure")).to_have_count(0)
    press(page, "Erase")
    expect(page.get_by_role("status")).to_contain_text("will be gone by")
    expect(page.locator("#record")).to_be_hidden()
    assert gateway.command("gus", "show").body["outcome"] == "unknown_user"


def test_ids_stay_text(gateway, page):
    visit(gateway, MARKUP, till=MARKUP)
    look_up(page, gateway.token("support"), MARKUP)
    expect(page.locator("#name")).to_have_text(MARKUP)
    for part in ("#pool", "#verdicts"):
        expect(page.locator(part)).to_contain_text(MARKUP)
    assert (page.locator("img").count(), page.title()) == (0, "inkgate support")


def test_nothing_looks_done_or_stays_shown_that_the_gate_has_not_confirmed(gateway, page):
    visit(gateway, "hal")
    status, support = page.get_by_role("status"), gateway.token("support")
    for token, user, cause in (
        (gateway.token("verifier"), "hal", "support role"),
        (support, "Hal", "Nothing is kept"),
    ):
        look_up(page, token, user)
        expect(status).to_contain_text(cause)
        expect(page.locator("figure")).to_have_count(0)
        look_up(page, support, "hal")
        expect(page.locator("#triplet figure")).to_have_count(3)
    page.context.set_offline(True)
    press(page, "Erase")
    expect(status).to_contain_text("nothing is confirmed")
