"""The web client's queue in Chromium, Firefox and WebKit: reloads, other tabs and wrong clocks."""

import time
import uuid
from datetime import UTC, datetime, timedelta

import msgspec
import pytest

from tests.browser import SIGNER
from tests.clients.link import HUNG
from tests.rig.processes import wait_until

INK = msgspec.to_builtins(SIGNER.sign())
HOUR_MS, WEEK_MS = 3_600_000, 7 * 86_400_000
# It makes a till queue at once, with no time-out to wait for.
BUSY = {"status": 503, "body": "", "headers": {"Retry-After": "600"}}
SEND = "(ink, userId) => till.send(ink, { userId })"
OPEN_AS_0_2 = """(name) => new Promise((resolve) => {
    const opening = indexedDB.open(name, 1);
    opening.onupgradeneeded = () =>
        opening.result.createObjectStore("signatures").createIndex("queuedAtMs", "queuedAtMs");
    opening.onsuccess = () => resolve(void (window.other = opening.result));
})"""
STORE = """(entry) => new Promise((resolve) => {
    const writing = other.transaction("signatures", "readwrite");
    writing.objectStore("signatures").add(entry, entry.submission.signature_id);
    writing.oncomplete = () => resolve();
})"""
HOLD = """() => {
    const store = other.transaction("signatures", "readwrite").objectStore("signatures");
    const spin = () => window.isReleased || (store.count().onsuccess = spin);
    spin();
}"""


@pytest.fixture
def name():
    return uuid.uuid4().hex


@pytest.fixture
def load(tab, site, link, gateway, name):
    """Load the page anew, and open the same till in it."""

    def loaded(**options):
        tab.open(site.url)
        tab.run("openTill", {"name": name, "url": link.url, "token": gateway.token(), **options})

    return loaded


def delivered(tab, link):
    """End the outage, and give the last request once the queue is empty."""
    link.fault = None
    wait_until(lambda: tab.run("() => till.flush().then(() => queue.size())") == 0, "the queue")
    return link.sent[-1]


def test_a_reload_at_once_after_done_loses_nothing(tab, load, link, user):
    link.fault = HUNG
    load()
    tab.run("() => till.flush()")
    tab.run("(ink, userId) => { till.send(ink, { userId }); location.reload(); }", INK, user)
    link.fault = BUSY
    load()
    assert tab.run("() => queue.size()") == 1
    body = delivered(tab, link)
    assert (body["user_id"], body["queued"]) == (user, True)


def test_a_page_that_is_left_in_mid_use_does_not_hold_up_the_next(tab, load, link, user):
    link.fault = BUSY
    load()
    answer = tab.run(SEND, INK, user)
    tab.run("() => { const use = () => queue.expire().then(use); use(); use(); }")
    load()
    assert delivered(tab, link)["signature_id"] == answer["signatureId"]


def test_send_answers_while_another_connection_holds_the_database(tab, load, link, name, user):
    load(timeoutMs=200)
    tab.run(OPEN_AS_0_2, name)
    tab.run(HOLD)
    link.fault = BUSY
    answer = tab.run(SEND, INK, user)
    assert answer["outcome"] == "unsent"
    assert "storage is busy" in answer["error"]
    tab.run("() => (window.isReleased = true)")
    assert delivered(tab, link)["signature_id"] == answer["signatureId"]


@pytest.mark.parametrize(
    ("while_open_ms", "while_closed_ms", "doubt_ms"),
    [
        (-HOUR_MS, 0, 0),
        (2 * WEEK_MS, 0, 2 * WEEK_MS),
        (0, HOUR_MS, HOUR_MS),
        (0, -HOUR_MS, WEEK_MS),
    ],
    ids=["set back", "set forward", "closed for an hour", "set back unseen"],
)
def test_an_age_outlasts_reloads_and_changes_of_the_clock(
    tab, load, link, user, while_open_ms, while_closed_ms, doubt_ms
):
    link.fault = BUSY
    load(wrongMs=-5 * HOUR_MS)
    started_s = time.monotonic()
    assert tab.run(SEND, INK, user)["outcome"] == "queued"
    tab.run("(ms) => (window.wrongMs += ms)", while_open_ms)
    load(wrongMs=-5 * HOUR_MS + while_open_ms + while_closed_ms)
    age_ms = delivered(tab, link)["age_ms"]
    assert 0 < age_ms - doubt_ms < 1000 * (time.monotonic() - started_s) + 250


def test_what_release_0_2_queued_is_delivered_with_its_age(tab, site, load, link, name, user):
    then = datetime.now(UTC) - timedelta(hours=1)
    old = {"signature_id": name, "ink": INK, "captured_at": then.isoformat(), "user_id": user}
    tab.open(site.url)
    tab.run(OPEN_AS_0_2, name)
    tab.run(STORE, {"submission": old, "queuedAtMs": 1000 * then.timestamp()})
    load()
    body = delivered(tab, link)
    assert HOUR_MS <= body.pop("age_ms") < 1.1 * HOUR_MS
    assert body == old | {"queued": True}


def test_more_ink_on_a_pad_that_was_not_cleared_does_not_go_to_the_next(tab, load, link, user):
    load()
    groups = [
        {"points": [{"x": 9 * i, "y": row, "time": 10 * (row + i)} for i in range(20)]}
        for row in (0, 50)
    ]
    tab.run(SEND, groups[:1], user)
    assert "another sale" in tab.run(SEND, groups, "next")["error"]
    assert tab.run(SEND, groups[1:], "next")["error"] is None
    assert len(link.sent) == 2
