import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import aiohttp
import numpy as np
import pytest
from playwright.sync_api import expect

from inkgate_core.synthetic import JUNK
from inkgate_schemas.reasons import MESSAGES, REFER_MESSAGE, Reason
from tests.browser import SIGNER, Pad, chromium, running_pad

USER = "<b>guest</b>"
LINE = JUNK["line"](SIGNER.sign(), np.random.default_rng(2))
COALESCED = """() => {
    const sample = x => new PointerEvent("pointermove", {pointerId: 1, clientX: x, clientY: 200});
    const coalescedEvents = [210, 220, 230].map(sample);
    pad.dispatchEvent(new PointerEvent("pointermove", {pointerId: 1, coalescedEvents}));
}"""


@pytest.fixture(scope="module")
def address():
    with running_pad("--user", USER) as url:
        yield url


@pytest.fixture(scope="module")
def browser():
    with chromium() as opened:
        yield opened


@pytest.fixture
def pad(browser, address):
    opened = Pad(browser, address)
    yield opened
    opened.forget()
    assert opened.errors == []
    opened.page.close()


def events(pad):
    return [json.loads(frame) for frame in pad.sent]


def fetch(url, **headers):
    try:
        return build_opener(ProxyHandler({})).open(Request(url, headers=headers))
    except HTTPError as refusal:
        return refusal


def converse(address, *texts, **options):
    """Send each text over the WebSocket, and return the replies to them."""

    async def talk():
        async with aiohttp.ClientSession() as session:
            socket = await session.ws_connect(f"{address}/events", **options)
            for text in texts:
                await socket.send_str(text)
            return [await socket.receive_json() for _ in range(2 + len(texts))][2:]

    # Playwright keeps an event loop running in this thread.
    with ThreadPoolExecutor() as thread:
        return thread.submit(asyncio.run, talk()).result()


def test_good_signatures_are_scored_and_become_a_triplet_until_forgotten(pad):
    assert pad.inked("#triplet canvas") == [False] * 3
    for take in range(3):
        assert pad.sign(SIGNER.sign(0, take)) == "Accepted"
        assert 51 <= int(pad.text("score")) <= 100
    pad.page.reload()
    expect(pad.page.locator("#triplet-note")).to_contain_text("Version")
    assert pad.inked("#triplet canvas") == [True] * 3
    pad.forget()
    assert pad.inked("#triplet canvas") == [False] * 3


def test_junk_is_asked_for_again_with_its_reason_and_then_referred(pad):
    for _ in range(2):
        assert pad.sign(LINE, pointer="mouse") == "Please sign again"
        assert pad.text("message") == MESSAGES[Reason.TOO_SIMPLE]
    assert pad.sign(LINE, pointer="mouse") == "Referred to staff"
    assert pad.text("message") == REFER_MESSAGE


def test_done_on_a_blank_pad_says_that_nothing_was_captured(pad):
    assert pad.done() == "Please sign again"
    assert pad.text("message") == MESSAGES[Reason.EMPTY]


def test_each_stroke_is_sent_as_it_is_drawn_and_a_cleared_signature_does_no_harm(pad):
    pad.write(LINE)
    pad.page.click("#clear")
    assert pad.inked("#pad") == [False]
    ink = SIGNER.sign()
    assert pad.sign(ink) == "Accepted"
    cleared, *strokes, last = events(pad)
    assert cleared["signature_id"] != last["signature_id"]
    assert [event["seq"] for event in (*strokes, last)] == list(range(len(set(ink.stroke)) + 1))
    times = [t for event in strokes for t in event["t"]]
    assert np.subtract(times, times[0]) == pytest.approx(ink.t, abs=1)
    assert (strokes[0]["device_model"], last["last"]) == ("web-pen", True)


def test_a_pixel_ratio_of_two_gives_the_same_samples(pad, browser, address):
    sharp = Pad(browser, address, device_scale_factor=2)
    for screen in (pad, sharp):
        screen.sign(LINE)
    assert events(sharp)[0]["x"] == pytest.approx(events(pad)[0]["x"], abs=0.01)
    sharp.page.close()


def test_samples_between_frames_are_kept(pad):
    pad.page.mouse.move(200, 200)
    pad.page.mouse.down()
    pad.page.evaluate(COALESCED)
    pad.page.mouse.up()
    pad.done()
    assert np.diff(events(pad)[0]["x"]).tolist() == [10, 10, 10]


def test_a_second_finger_is_ignored(pad):
    def touch(kind, *xs):
        points = [{"id": finger, "x": x, "y": 200} for finger, x in enumerate(xs)]
        pad.devtools.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})

    touch("touchStart", 100)
    touch("touchStart", 100, 600)
    touch("touchMove", 130, 630)
    touch("touchMove", 160, 660)
    touch("touchEnd")
    pad.done()
    stroke, _ = events(pad)
    assert stroke["device_model"] == "web-touch"
    assert np.ptp(stroke["x"]) == 60


def test_the_page_loads_nothing_from_outside_and_shows_ids_as_text(pad, address):
    assert all(url.startswith(f"{address}/") for url in pad.requested)
    assert USER in pad.text("connection")
    assert "default-src 'none'" in fetch(address).headers["Content-Security-Policy"]


def test_other_hosts_origins_and_paths_are_refused(address):
    assert fetch(address, Origin=address).status == 200
    assert fetch(address, Host="shop.example").status == 403
    assert fetch(address, Host="127.0.0.1.shop.example").status == 403
    assert fetch(f"{address}/..%2Fserver.py").status == 404
    for origin in ("http://shop.example", "null", "http://127.0.0.1"):
        with pytest.raises(aiohttp.WSServerHandshakeError, match="403"):
            converse(address, origin=origin)


def test_a_bad_event_gets_its_cause_and_the_connection_goes_on(address):
    refused = {
        "{": "truncated",
        json.dumps({"user_id": USER}): "`signature_id`",
        json.dumps({"user_id": "other", "command": "erase"}): "another user",
        json.dumps({"user_id": USER, "command": "confirm", "signature_id": "s"}): "cannot confirm",
    }
    for reply, cause in zip(converse(address, *refused), refused.values(), strict=True):
        assert reply["kind"] == "error"
        assert cause in reply["value"]
