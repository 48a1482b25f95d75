"""The Java client's queue across kills, upgrades and changes of the till's clock."""

import json
import subprocess
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import msgspec
import pytest

from tests.browser import SIGNER
from tests.clients.link import HUNG, poor_link
from tests.clients.tills import JavaTill, vectors
from tests.programs import program
from tests.rig.processes import wait_until

INKS = [SIGNER.sign(0, take) for take in range(2)]
UNAUTHORIZED = next(case for case in vectors("responses") if case["status"] == 401)
HOUR_MS, WEEK_MS = 3_600_000, 7 * 24 * 3_600_000


class Clock:
    """The wall clock of the processes that start from now on. Their steady clock stays true."""

    def __init__(self, path, monkeypatch):
        self._path = path
        self.set(hours=0)
        library = [program("faketime"), "-m", "-f", "+0", "printenv", "LD_PRELOAD"]
        monkeypatch.setenv("LD_PRELOAD", subprocess.check_output(library, text=True).strip())
        monkeypatch.setenv("FAKETIME_TIMESTAMP_FILE", str(path))
        monkeypatch.setenv("FAKETIME_NO_CACHE", "1")
        monkeypatch.setenv("FAKETIME_DONT_FAKE_MONOTONIC", "1")
        monkeypatch.setenv("FAKETIME_FORCE_MONOTONIC_FIX", "0")

    def set(self, hours):
        draft = self._path.with_suffix(".new")
        draft.write_text(f"{hours:+}h")
        draft.replace(self._path)


@pytest.fixture
def clock(tmp_path, monkeypatch, gateway):
    return Clock(tmp_path / "clock", monkeypatch)


@pytest.fixture
def link(gateway):
    with poor_link(gateway) as opened:
        opened.fault = UNAUTHORIZED
        yield opened


@pytest.fixture
def till(tmp_path, link, gateway):
    running = JavaTill(tmp_path)
    running.open(link.url, gateway.token(), maxAgeMs=WEEK_MS)
    yield running
    running.stop()


def delivered(till, link):
    """End the outage, and return the last request for each signature, in order."""
    link.fault = None
    till.call("flush")
    assert list(till.queue.iterdir()) == []
    assert not [problem for problem in till.call("problems") if "deleted" in problem]
    latest = {}
    for body in link.sent:
        latest.pop(body["signature_id"], None)
        latest[body["signature_id"]] = body
    return list(latest.values())


def reboot(till):
    """Restart the till as if its machine had booted since it stored its queue."""
    till.stop()
    for path in till.queue.iterdir():
        stored = json.loads(path.read_text())
        stored["written"]["boot"] = "another"
        path.write_text(json.dumps(stored))
    till.restart()


def test_a_signature_outlives_a_kill_while_its_customer_waits(till, link, gateway, user):
    link.fault = HUNG
    with ThreadPoolExecutor() as pool:
        sending = pool.submit(till.send, INKS[0], userId=user)
        wait_until(lambda: link.sent, "the first try")
        till.stop()
        assert sending.exception()
    link.fault = None
    till.restart()
    (body,) = delivered(till, link)
    assert (body["queued"], body["ink"]) == (True, link.sent[0]["ink"])
    (verdict,) = gateway.command(user, "show").body["user"]["verdicts"]
    assert verdict["signature_id"] == link.sent[0]["signature_id"]


def test_a_signature_that_gets_through_leaves_nothing_and_is_sent_once(till, link, user):
    link.fault = None
    for ink in INKS:
        assert till.send(ink, userId=user)["outcome"] == "accept"
        assert list(till.queue.iterdir()) == []
    assert [body.get("queued") for body in link.sent] == [None, None]
    assert all(0 <= body["age_ms"] < 60_000 for body in link.sent)


def test_a_clock_that_is_set_back_changes_neither_age_nor_order(clock, till, link, user):
    began = time.monotonic()
    first = till.send(INKS[0], userId=user)["signatureId"]
    sent = time.monotonic()
    clock.set(hours=-5)
    second = till.send(INKS[1], userId=user)["signatureId"]
    till.restart()
    least_ms = 1000 * (time.monotonic() - sent)
    bodies = delivered(till, link)
    assert [body["signature_id"] for body in bodies] == [first, second]
    assert bodies[1]["captured_at"] < bodies[0]["captured_at"]
    assert least_ms - 2 <= bodies[0]["age_ms"] <= 1000 * (time.monotonic() - began) + 2


def test_an_erasure_wins_over_queued_ink_from_a_clock_that_was_ahead(
    clock, till, link, gateway, user
):
    gateway.sign("first", INKS[0], user)
    clock.set(hours=2)
    till.send(INKS[1], userId=user)
    assert gateway.command(user, "erase").body["outcome"] == "applied"
    clock.set(hours=0)
    till.restart()
    assert len(delivered(till, link)) == 1
    assert gateway.command(user, "show").body["outcome"] == "unknown_user"
    till.send(SIGNER.sign(0, 2), userId=user)
    assert len(gateway.command(user, "show").body["user"]["pool"]) == 1


def test_a_clock_that_leaps_ahead_makes_ink_older_and_deletes_none(clock, till, link, user):
    till.send(INKS[0], userId=user)
    clock.set(hours=1000)
    (body,) = delivered(till, link)
    assert body["age_ms"] // HOUR_MS == 1000


@pytest.mark.parametrize(("hours", "age_hours"), [(5, 5), (-5, 7 * 24)])
def test_after_a_boot_the_wall_clock_is_believed_unless_it_went_back(
    clock, till, link, user, hours, age_hours
):
    till.send(INKS[0], userId=user)
    clock.set(hours)
    reboot(till)
    (body,) = delivered(till, link)
    assert body["age_ms"] // HOUR_MS == age_hours


def test_ink_that_grew_too_old_while_the_till_was_off_is_deleted(clock, till, user):
    signature_id = till.send(INKS[0], userId=user)["signatureId"]
    clock.set(hours=8 * 24)
    reboot(till)
    till.call("flush")
    assert list(till.queue.iterdir()) == []
    assert f"{signature_id} waited too long" in till.call("problems")[0]


def test_a_queue_of_release_0_2_is_delivered_first_and_with_its_age(till, link, gateway, user):
    old_id, queued_ms = str(uuid.uuid4()), round(1000 * time.time()) - 3 * HOUR_MS
    captured_at = datetime.fromtimestamp(queued_ms / 1000, UTC).isoformat(timespec="milliseconds")
    stored = {
        "ink": msgspec.to_builtins(INKS[0]),
        "user_id": user,
        "signature_id": old_id,
        "captured_at": captured_at.replace("+00:00", "Z"),
    }
    (till.queue / f"{queued_ms:013}-{old_id}.v1.json").write_text(json.dumps(stored))
    till.restart()
    new_id = till.send(INKS[1], userId=user)["signatureId"]
    old, _ = delivered(till, link)
    assert old.pop("age_ms") // HOUR_MS == 3
    assert old == json.loads(json.dumps(stored)) | {"queued": True}
    verdicts = gateway.command(user, "show").body["user"]["verdicts"]
    assert [verdict["signature_id"] for verdict in verdicts] == [old_id, new_id]
