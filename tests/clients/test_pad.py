"""`inkgate pad`: in detail in Chromium, and from end to end in every engine."""

import json
import re
import signal
from contextlib import contextmanager
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import numpy as np
import pytest
from playwright.sync_api import expect

from inkgate_core.synthetic import JUNK, SyntheticSigner
from inkgate_schemas.reasons import REFER_MESSAGE
from tests.browser import INSECURE_HOST, SIGNER, Pad, chromium, running_pad
from tests.rig.processes import inkgate

USER = "<b>u/17</b>"
INK = SIGNER.sign()
NO_VERDICT = "Sign in the box"
NO_RECORD = {"triplet": [], "verdicts": [], "has_name": False}
COALESCED = """surface => {
    const sample = x => new PointerEvent("pointermove", {pointerId: 1, clientX: x, clientY: 200});
    const coalescedEvents = [210, 220, 230].map(sample);
    surface.dispatchEvent(new PointerEvent("pointermove", {pointerId: 1, coalescedEvents}));
}"""


@pytest.fixture(scope="module")
def server():
    with running_pad("--user", USER) as running:
        yield running


@pytest.fixture(scope="module")
def browser():
    with chromium() as opened:
        yield opened


@pytest.fixture
def open_pad(browser, server):
    pads = []

    def opened(url=server.url, **screen):
        pads.append(Pad(browser, url, **screen))
        return pads[-1]

    yield opened
    for pad in pads:
        pad.page.close()
    assert call(server, "/pad/forget", {}).status == 200
    assert [error for pad in pads for error in pad.errors] == []


@pytest.fixture
def pad(open_pad):
    return open_pad()


def call(server, path, body=None, token=None):
    address, passcode = server.url.split("/#")
    headers = {"Authorization": f"Bearer {token or passcode}", "Content-Type": "application/json"}
    request = Request(address + path, None if body is None else json.dumps(body).encode(), headers)
    try:
        return build_opener(ProxyHandler({})).open(request)
    except HTTPError as refusal:
        return refusal


@contextmanager
def hanging(server):
    server.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        server.process.send_signal(signal.SIGCONT)


def line(seed):
    return JUNK["line"](INK, np.random.default_rng(seed))


def has_ink(pad):
    return pad["pad path"].count() > 0


def ink_box(pad):
    boxes = [path.bounding_box() for path in pad["pad path"].all()]
    left, top = (min(box[start] for box in boxes) for start in "xy")
    width = max(box["x"] + box["width"] for box in boxes) - left
    height = max(box["y"] + box["height"] for box in boxes) - top
    return {"x": left, "y": top, "width": width, "height": height}


def lies_within(inner, outer):
    return all(
        outer[start] - 1 <= inner[start] <= outer[start] + outer[size] - inner[size] + 1
        for start, size in (("x", "width"), ("y", "height"))
    )


def contrast(pad, mark, style, ground):
    """The WCAG contrast ratio of a mark's colour against an element's background."""
    luminances = []
    for selector, name in ((mark, style), (ground, "backgroundColor")):
        colour = pad.page.locator(selector).first.evaluate(f"e => getComputedStyle(e).{name}")
        rgb = np.array(re.findall(r"\d+", colour)[:3], float) / 255
        linear = np.where(rgb > 0.04045, ((rgb + 0.055) / 1.055) ** 2.4, rgb / 12.92)
        luminances.append(linear @ [0.2126, 0.7152, 0.0722] + 0.05)
    return max(luminances) / min(luminances)


def hold_another_name(pad):
    """Sign another name until that is accepted, which a poor score may put off by one try."""
    other = SyntheticSigner(5)
    assert any(pad.sign(other.sign(0, take)) == "Accepted" for take in range(2))
    expect(pad["message"]).to_contain_text("is held")


def test_each_engine_signs_and_forgets(tab, server):
    tab.open(server.url)
    tab.wait_for_text("#connection", f"Signing as {USER}")
    tab.drag([[(200, 200), (300, 210), (400, 220)]])
    tab.click("#done")
    tab.wait_for_text("#decision", "Please sign again")
    tab.click("#forget")
    tab.driver.switch_to.alert.accept()
    tab.wait_for_text("#triplet-note", "have been erased")
    assert tab.run("() => document.querySelector('#pad').isEmpty")


def test_a_new_name_is_said_to_be_held_and_can_start_afresh(pad):
    pad.enrol()
    expect(pad["afresh"]).to_be_hidden()
    hold_another_name(pad)
    pad.page.once("dialog", lambda dialog: dialog.accept())
    pad.hand.rest_finger()
    pad.hand.tap(pad["afresh"])
    expect(pad["triplet-note"]).to_contain_text("new best three")
    expect(pad["triplet svg"]).to_have_count(0)
    expect(pad["afresh"]).to_be_hidden()


def test_a_mark_is_said_not_to_be_taken_for_a_name(pad):
    tick = JUNK["tick"](INK, np.random.default_rng(3))
    assert pad.sign(tick) == "Please sign again"
    expect(pad["score"]).not_to_be_empty()
    expect(pad["message"]).not_to_contain_text("your name")
    expect(pad["afresh"]).to_be_hidden()
    assert pad.sign(INK) == "Accepted"
    pad.sign(JUNK["loop"](INK, np.random.default_rng(3)))
    expect(pad["message"]).to_contain_text("not taken for your name")
    expect(pad["afresh"]).to_be_visible()


def test_every_open_page_stops_showing_erased_ink(open_pad):
    first, second = open_pad(), open_pad()
    second.enrol()
    expect(first["triplet svg"]).to_have_count(3)
    first.forget()
    expect(second["triplet svg"]).to_have_count(0)
    expect(second["pad path"]).to_have_count(0)
    expect(second["decision"]).to_have_text(NO_VERDICT)
    expect(second["score"]).to_be_empty()


def test_a_verdict_whose_answer_was_lost_is_shown_with_its_score(pad):
    def lose_answer(route):
        route.fetch()
        route.fulfill(status=503, headers={"Retry-After": "600"})

    pad.page.route("**/v1/signatures", lose_answer)
    pad.sign(INK)
    expect(pad["score"]).to_contain_text("Score")
    assert pad["decision"].inner_text() == "Accepted"


def test_a_signature_awaits_its_retry_through_a_stray_touch_and_a_restart(pad, server):
    busy = {"status": 503, "headers": {"Retry-After": "600"}}
    pad.page.route("**/v1/signatures", lambda route: route.fulfill(**busy), times=1)
    assert pad.sign(INK) == "Not checked"
    pad.hand.draw([[(0, 200, 200, 0), (30, 212, 204, 0)]], "finger")
    assert pad["decision"].inner_text() == "Not checked"
    # To the page, a restart is a passcode that no longer works.
    pad.page.evaluate("location.hash = 'old'")
    expect(pad["decision"]).to_have_text("This address does not work")
    expect(pad["done"]).to_be_disabled()
    pad.page.goto(server.url)
    assert pad.done() == "Accepted"
    first, second = pad.sent()
    assert (first["signature_id"], first["ink"]) == (second["signature_id"], second["ink"])


def test_a_finger_that_rests_while_the_phone_is_turned_writes_nothing(open_pad):
    pad = open_pad(size=(844, 340), is_mobile=True)
    pad.hand.rest_finger()
    pad.page.set_viewport_size({"width": 375, "height": 553})
    pad.hand.shift_resting_finger(60, 120)
    pad.hand.tap(pad["done"])
    assert pad.verdict() == "Nothing to check yet"


def test_a_verdict_is_shown_only_beside_its_own_ink(pad):
    assert pad.sign(INK) == "Accepted"
    expect(pad["score"]).to_have_text(re.compile(r"Score \d+ of 100"))
    assert has_ink(pad)
    pad.hand.write(line(1))
    expect(pad["decision"]).to_have_text(NO_VERDICT)
    expect(pad["score"]).to_be_empty()
    assert pad.done() == "Please sign again"
    assert set(pad.sent()[1]["ink"]["stroke"]) == {0}
    pad["clear"].click()
    expect(pad["decision"]).to_have_text(NO_VERDICT)
    assert not has_ink(pad)


def test_a_late_verdict_is_not_shown_beside_newer_ink(pad, server):
    pad.hand.write(INK)
    with pad.page.expect_response("**/pad/record"), hanging(server):
        pad["done"].click()
        pad.hand.draw([[(0, 200, 200, 0.5), (20, 260, 210, 0.5)]])
    assert pad["decision"].inner_text() == NO_VERDICT


def test_being_offline_is_plain_to_see(open_pad):
    with running_pad() as doomed:
        pad = open_pad(doomed.url)
        assert pad.sign(INK) == "Accepted"
    expect(pad["connection"]).to_contain_text("Offline")
    pad.hand.write(line(1))
    expect(pad["decision"]).to_have_text(NO_VERDICT)
    assert pad.done() == "Not checked"
    expect(pad["message"]).not_to_contain_text("try again")


def test_a_signature_with_a_pause_of_a_minute_is_judged_whole(pad):
    pad.page.clock.install()
    pad.page.reload()
    placed = pad.hand.place(INK)
    pad.hand.draw(placed[: len(placed) // 2])
    pad.page.clock.fast_forward(65_000)
    pad.hand.clock_s += 65
    pad.hand.draw(placed[len(placed) // 2 :])
    assert pad.done() == "Accepted"
    (body,) = pad.sent()
    assert len(body["ink"]["t"]) == len(INK.t)
    assert np.diff(body["ink"]["t"]).max() > 65_000


@pytest.mark.parametrize("pointer", ["finger", "pen"])
def test_while_one_finger_rests_the_moving_pointer_draws(pad, pointer):
    pad.hand.rest_finger()
    pad.hand.write(INK, pointer)
    assert has_ink(pad)
    pad.hand.tap(pad["done"])
    assert pad.verdict() == "Accepted"
    (body,) = pad.sent()
    assert body["pointer"] == pointer
    assert len(set(body["ink"]["stroke"])) == len(set(INK.stroke))
    assert np.ptp(body["ink"]["t"]) == pytest.approx(np.ptp(INK.t), abs=20)


def test_a_stroke_whose_lift_went_unseen_is_kept_with_those_after_it(pad):
    swallow = "addEventListener('pointerup', e => e.stopPropagation(), {capture: true, once: true})"
    pad.page.evaluate(swallow)
    pad.hand.draw([[(t + i, 200 + i, 100 + t / 5, 0) for i in (0, 40)] for t in (0, 300)], "finger")
    pad.done()
    assert pad.sent()[0]["ink"]["stroke"] == [0, 0, 1, 1]


def test_a_tap_on_done_lands_after_a_fast_underline(open_pad):
    pad = open_pad(size=(375, 553), is_mobile=True)
    underline = [(8 * i, 30 + 30 * i, 200, 0) for i in range(11)]
    pad.hand.draw([underline], "finger")
    pad.hand.tap(pad["done"])
    assert pad.verdict() == "Please sign again"


def test_forgetting_looks_done_only_once_it_is_confirmed(pad, server):
    pad.enrol()
    with hanging(server):
        pad.press_forget()
        expect(pad["triplet-note"]).to_have_text("Erasing…")
        expect(pad["triplet-note"]).to_contain_text("not confirmed")
        expect(pad["connection"]).to_contain_text("Offline")
        expect(pad["triplet svg"]).to_have_count(3)
    pad.forget()
    expect(pad["triplet svg"]).to_have_count(0)
    assert json.load(call(server, "/pad/record")) == NO_RECORD
    expect(pad["connection"]).to_have_text(f"Signing as {USER}")


def test_done_on_an_empty_pad_is_no_attempt_and_junk_is_referred_at_the_third(pad):
    for _ in range(3):
        assert pad.done() == "Nothing to check yet"
    assert pad.sent() == []
    verdicts = [pad.sign(line(seed), "mouse") for seed in range(3)]
    assert verdicts == ["Please sign again", "Please sign again", "Referred to staff"]
    expect(pad["message"]).to_have_text(REFER_MESSAGE)


def test_everything_is_on_screen_and_legible_on_small_and_turned_screens(open_pad):
    pad = open_pad(size=(844, 340), is_mobile=True)
    pad.enrol()
    hold_another_name(pad)
    for width, height in [(375, 553), (844, 340), (320, 520), (568, 320), (1000, 680)]:
        pad.page.set_viewport_size({"width": width, "height": height})
        screen = {"x": 0, "y": 0, "width": width, "height": height}
        for name in ["pad", "decision", "message", "done", "clear", "forget", "afresh", "triplet"]:
            assert lies_within(pad[name].bounding_box(), screen), (name, width)
        assert pad["pad"].bounding_box()["height"] >= 150
        assert pad.page.evaluate("document.documentElement.scrollWidth") == width
        assert all(each.bounding_box()["height"] >= 44 for each in pad.page.locator("button").all())
        assert lies_within(ink_box(pad), pad["pad"].bounding_box())
        assert all(ink.bounding_box()["width"] >= 70 for ink in pad["triplet path"].all())


def test_a_signature_keeps_its_shape_when_the_phone_is_turned_halfway(open_pad):
    pad = open_pad(size=(844, 340), is_mobile=True)
    pad.hand.write(INK)
    pad.page.set_viewport_size({"width": 375, "height": 553})
    pad.page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
    shown = ink_box(pad)
    assert lies_within(shown, pad["pad"].bounding_box())
    left, right, below = shown["x"], shown["x"] + shown["width"], shown["y"] + shown["height"]
    pad.hand.draw([[(10 * i, x, below, 0.5) for i, x in enumerate(np.linspace(left, right, 20))]])
    pad.done()
    x = pad.sent()[0]["ink"]["x"]
    assert (x[-20], x[-1]) == pytest.approx((min(x[:-20]), max(x[:-20])), abs=10)


def test_it_works_over_plain_http_on_another_host(open_pad, server):
    pad = open_pad(server.url.replace("127.0.0.1", INSECURE_HOST))
    assert pad.page.evaluate("[isSecureContext, typeof crypto.randomUUID]") == [False, "undefined"]
    assert pad.sign(INK) == "Accepted"


def test_ink_and_words_stay_legible_after_a_switch_to_dark_mode(pad):
    pad.enrol()
    grounds = set()
    for scheme in ("light", "dark"):
        pad.page.emulate_media(color_scheme=scheme)
        grounds.add(pad["pad"].evaluate("e => getComputedStyle(e).backgroundColor"))
        assert contrast(pad, "#pad path", "stroke", "#pad") > 4.5
        assert contrast(pad, "#triplet path", "stroke", "#triplet div") > 4.5
        for text in ("#decision", "#message", "#triplet-note", "#connection"):
            assert contrast(pad, text, "color", "body") > 4.5
    assert len(grounds) == 2
    pad.page.reload()
    expect(pad["triplet-note"]).to_have_text("These are your three best signatures so far.")


def test_a_second_press_of_done_gets_the_same_verdict(pad):
    assert pad.sign(INK) == "Accepted"
    assert pad.done() == "Accepted"
    first, second = pad.sent()
    assert first["signature_id"] == second["signature_id"]


def test_a_pixel_ratio_of_two_gives_the_same_samples(open_pad):
    pads = [open_pad(device_scale_factor=ratio) for ratio in (1, 2)]
    for pad in pads:
        pad.sign(line(1))
    plain, sharp = (pad.sent()[0]["ink"]["x"] for pad in pads)
    assert sharp == pytest.approx(plain, abs=0.6)


def test_samples_between_frames_are_kept(pad):
    pad.page.mouse.move(200, 200)
    pad.page.mouse.down()
    pad["pad svg"].evaluate(COALESCED)
    pad.page.mouse.up()
    pad.done()
    assert np.diff(pad.sent()[0]["ink"]["x"]) == pytest.approx([10, 10, 10], abs=0.1)


def test_the_page_loads_nothing_from_outside_and_shows_ids_as_text(pad, server):
    assert all(request.url.startswith(server.url.split("#")[0]) for request in pad.requests)
    expect(pad["connection"]).to_have_text(f"Signing as {USER}")
    assert "default-src 'none'" in call(server, "/").headers["Content-Security-Policy"]


def test_without_the_passcode_the_page_gets_nothing(browser, server):
    for path, body in [
        ("/pad/session", None),
        ("/pad/record", None),
        ("/pad/forget", {}),
        ("/pad/reset", {}),
    ]:
        assert call(server, path, body, token="wrong").status == 401
    with browser.new_page() as page:
        page.goto(server.url.split("#")[0])
        expect(page.locator("#connection")).to_contain_text("address that inkgate pad printed")
        expect(page.locator("#done")).to_be_disabled()


def test_the_page_can_neither_sign_for_another_user_nor_confirm(server):
    token = json.load(call(server, "/pad/session"))["token"]
    signature = {"signature_id": "s", "user_id": "other", "ink": []}
    assert call(server, "/v1/signatures", signature, token).status == 403
    command = {"signature_id": "s", "user_id": USER, "command": "confirm"}
    assert call(server, "/v1/commands", command, token).status == 403


def test_plain_http_beyond_loopback_must_be_asked_for():
    refused = inkgate("pad", "--host", "0.0.0.0", "--port", "0", check=False)
    assert refused.returncode == 1
    assert "--unencrypted" in refused.stderr
