"""What docs/tills.md promises, for the web and Java clients alike, against a real gateway."""

import time
from datetime import UTC, datetime, timedelta
from urllib.parse import quote

import numpy as np
import pytest

from inkgate_core.synthetic import JUNK
from inkgate_schemas.reasons import MESSAGES, REFER_MESSAGE
from tests.browser import SIGNER
from tests.clients.link import ANSWER_LOST, DOWN, DRIPPING, HUNG
from tests.clients.tills import JavaTill, WebTill, vectors
from tests.rig.processes import free_port, wait_until

INKS = [SIGNER.sign(0, take) for take in range(4)]
LINES = [JUNK["line"](INKS[0], np.random.default_rng(seed)) for seed in range(4)]
RESPONSES = {case["name"]: case for case in vectors("responses")}
# This is for tests in which no answer comes, so that a slow machine changes nothing.
BRIEF_MS = 150


@pytest.fixture(scope="module", params=["web", "java"])
def client(request, tmp_path_factory, site):
    folder = tmp_path_factory.mktemp(request.param)
    running = WebTill(folder, site.url) if request.param == "web" else JavaTill(folder)
    yield running
    running.stop()


@pytest.fixture
def open_till(client, gateway, link):
    def opened(url=link.url, token=None, **options):
        client.open(url, token or gateway.token(), **options)
        return client

    yield opened
    client.call("close")


def judged(gateway, user):
    """The ids of the user's signatures that the gate has judged, oldest first."""
    reply = gateway.call(f"/v1/users/{quote(user, safe='')}", gateway.token("support"))
    return [verdict["signature_id"] for verdict in reply.body.get("verdicts", [])]


def is_reported(till, text):
    return any(text in problem for problem in till.call("problems"))


def test_good_signatures_are_accepted_and_enrol_their_signer(open_till, gateway, user):
    till = open_till(gateway.url + "/")
    answers = [till.send(ink, userId=user) for ink in INKS[:3]]
    assert {(a["outcome"], a["askAgain"], a["message"]) for a in answers} == {
        ("accept", False, None)
    }
    triplet = gateway.call(f"/v1/users/{quote(user)}/triplet", gateway.token("verifier")).body
    assert {s["signature_id"] for s in triplet["signatures"]} == {a["signatureId"] for a in answers}


@pytest.mark.parametrize("is_guest", [False, True], ids=["customer", "guest"])
def test_junk_is_asked_for_twice_and_then_referred(open_till, user, is_guest):
    till, sale = open_till(), {} if is_guest else {"userId": user}
    answers = [till.send(ink, **sale) for ink in LINES[:3]]
    assert [a["outcome"] for a in answers] == ["reacquire", "reacquire", "refer"]
    assert [a["askAgain"] for a in answers] == [True, True, False]
    assert answers[0]["message"] == MESSAGES[answers[0]["reason"]]
    assert answers[2]["message"] == REFER_MESSAGE
    assert till.send(LINES[2], **sale) == answers[2]


def test_the_next_guest_starts_at_the_first_attempt(open_till, link):
    till = open_till()
    for ink, session in [(LINES[0], "a"), (LINES[0], "a"), (LINES[1], "a"), (LINES[2], "b")]:
        till.send(ink, sessionId=session)
    till.send(INKS[0], sessionId="b")
    till.send(LINES[3], sessionId="b")
    assert [body["attempt"] for body in link.sent] == [1, 1, 2, 1, 2, 1]


def test_pointer_events_reach_the_gateway_as_the_vectors_say(open_till, link):
    till = open_till()
    for case in vectors("pointers"):
        link.sent.clear()
        answer = till.call("send", events=case["events"])
        if case["pointer"] is None:
            assert (answer["outcome"], answer["askAgain"], link.sent) == ("empty", True, [])
        else:
            (body,) = link.sent
            assert answer["error"] is None
            assert body["pointer"] == case["pointer"]
            assert {name: body["ink"][name] for name in case["ink"]} == case["ink"], case["name"]


def test_the_request_names_the_sale_the_device_and_the_language(open_till, link, user):
    open_till(language="de-CH").send(INKS[0], userId=user, sessionId="sale-9")
    (body,) = link.sent
    assert (body["user_id"], body["session_id"]) == (user, "sale-9")
    assert (body["device_model"], link.languages) == ("test-till", {"de-CH"})
    assert abs(datetime.fromisoformat(body["captured_at"]) - datetime.now(UTC)) < timedelta(hours=1)


def test_lost_answers_and_a_second_press_of_done_are_judged_once(open_till, link, gateway, user):
    till = open_till()
    link.next_faults = [DOWN, ANSWER_LOST, RESPONSES["unavailable"]]
    answer = till.send(INKS[0], userId=user)
    assert answer["outcome"] == "accept"
    assert till.send(INKS[0], userId=user) == answer
    assert len(link.sent) == 5
    assert judged(gateway, user) == [answer["signatureId"]]


@pytest.mark.parametrize("fault", [HUNG, DRIPPING, DOWN])
def test_the_sale_goes_on_after_the_time_out(open_till, link, user, fault):
    link.fault = fault
    answer = open_till(timeoutMs=BRIEF_MS).send(INKS[0], userId=user)
    assert (answer["outcome"], answer["askAgain"], answer["message"]) == ("queued", False, None)


def test_a_guests_ink_is_never_queued(open_till):
    till = open_till(f"http://127.0.0.1:{free_port()}", timeoutMs=BRIEF_MS)
    answer = till.send(INKS[0])
    assert (answer["outcome"], answer["askAgain"], till.call("size")) == ("unsent", False, 0)
    assert is_reported(till, answer["error"])


@pytest.mark.parametrize("name", RESPONSES)
def test_each_response_gives_the_outcome_that_the_vectors_say(open_till, link, user, name):
    link.fault = case = RESPONSES[name]
    till = open_till(timeoutMs=BRIEF_MS) if case["retried"] else open_till()
    answer = till.send(LINES[0], userId=user)
    assert answer["outcome"] == case["outcome"]
    if answer["reason"]:
        assert answer["message"] == case["body"]["message"]


@pytest.mark.parametrize("name", RESPONSES)
def test_each_response_is_retried_as_the_vectors_say(open_till, link, name):
    case = RESPONSES[name]
    link.next_faults, link.fault = [case], RESPONSES["accept"]
    open_till().send(LINES[0])
    assert len(link.sent) == 1 + case["retried"]
    assert link.paths == {"/v1/signatures"}


def test_a_wait_that_the_gateway_asks_for_is_kept_without_holding_up_the_sale(open_till, link):
    link.fault = RESPONSES["rate limited"] | {"headers": {"Retry-After": "600"}}
    assert open_till().send(LINES[0])["outcome"] == "unsent"
    assert len(link.sent) == 1


@pytest.mark.parametrize("name", RESPONSES)
def test_each_response_keeps_or_deletes_queued_ink_as_the_vectors_say(open_till, link, user, name):
    case, till = RESPONSES[name], open_till()
    link.fault = RESPONSES["unauthorized"]
    assert till.send(LINES[0], userId=user)["outcome"] == "queued"
    link.fault = case
    till.call("flush")
    assert till.call("size") == case["stays_queued"]
    assert link.sent[-1]["queued"]


def test_the_queue_survives_a_restart_and_is_sent_in_order(open_till, link, gateway, user):
    link.fault = DOWN
    till = open_till(timeoutMs=BRIEF_MS)
    ids = [till.send(ink, userId=user)["signatureId"] for ink in [INKS[0], *LINES[:3]]]
    till.restart()
    assert till.call("size") == 4
    link.fault = None
    wait_until(lambda: till.call("size") == 0, "the queue to be sent")
    assert judged(gateway, user) == ids
    # The three poor signatures were no attempts, so the customer is not referred for them.
    assert open_till().send(LINES[3], userId=user)["outcome"] == "reacquire"


def test_one_sales_ink_never_goes_to_the_next(open_till, link, user):
    till = open_till()
    till.send(INKS[0], userId=user, sessionId="a")
    for sale in [{"userId": "next", "sessionId": "a"}, {"userId": user, "sessionId": "b"}, {}]:
        answer = till.send(INKS[0], **sale)
        assert (answer["outcome"], answer["askAgain"]) == ("unsent", False)
        assert "another sale" in answer["error"]
    assert is_reported(till, "another sale")
    assert (len(link.sent), till.call("size")) == (1, 0)


def test_every_try_gives_the_signatures_age_at_that_moment(open_till, link, user):
    link.next_faults = [RESPONSES["unavailable"], RESPONSES["unauthorized"]]
    till, started_s = open_till(), time.monotonic()
    till.send(INKS[0], userId=user)
    till.restart()
    wait_until(lambda: till.call("size") == 0, "the queue to be sent")
    first, retry, *_, queued = (body["age_ms"] for body in link.sent)
    assert 0 <= first < retry < queued < 1000 * (time.monotonic() - started_s) + 250


def test_a_full_queue_keeps_what_it_has_and_says_so(open_till, link, user):
    link.fault = RESPONSES["unauthorized"]
    till = open_till(maxSignatures=2)
    answers = [till.send(ink, userId=user) for ink in [INKS[0], INKS[1], INKS[1], INKS[2]]]
    assert [answer["outcome"] for answer in answers] == ["queued"] * 3 + ["unsent"]
    assert "the queue is full" in answers[3]["error"]
    assert till.call("size") == 2


def test_a_signature_that_waits_too_long_is_deleted_and_reported(open_till, link, user):
    link.fault = DOWN
    till = open_till(timeoutMs=BRIEF_MS, maxAgeMs=1)
    till.send(INKS[0], userId=user)
    time.sleep(0.01)
    till.call("flush")
    assert till.call("size") == 0
    assert is_reported(till, "waited too long")


def test_each_queued_signature_waits_for_a_token_that_may_send_it(open_till, gateway, user):
    till = open_till(gateway.url, gateway.token(valid_for_s=-5))
    first, second = (till.send(INKS[n], userId=f"{user}{n}") for n in (1, 2))
    assert (first["outcome"], second["outcome"]) == ("queued", "queued")
    assert "expired" in first["error"]
    till.call("renew", token=gateway.token(user=user + "2"))
    till.call("flush")
    assert judged(gateway, user + "1") == []
    assert judged(gateway, user + "2") == [second["signatureId"]]
    till.call("renew", token=gateway.token())
    till.call("flush")
    assert judged(gateway, user + "1") == [first["signatureId"]]
    assert till.call("size") == 0
