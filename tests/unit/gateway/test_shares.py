"""No token can take more than its share of the gateway's memory or time."""

import asyncio
import threading
import time
from contextlib import ExitStack, suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inkgate_schemas.ink import Ink
from inkgate_schemas.limits import MAX_BODY_BYTES, MAX_DURATION_MS
from inkgate_streams.gateway import shares as module
from inkgate_streams.gateway.problems import ProblemError
from inkgate_streams.gateway.shares import MAX_BYTES_IN_ALL, MAX_BYTES_PER_TOKEN, Shares

USUAL = Ink(t=[0, 3000], x=[0, 1], y=[0, 1], stroke=[0, 0])
LONG = Ink(t=[0, MAX_DURATION_MS], x=[0, 1], y=[0, 1], stroke=[0, 0])


def slow():
    end = time.thread_time() + 5 * module.PARSING_S_PER_REQUEST
    while time.thread_time() < end:
        pass
    return threading.current_thread()


def stopped(per_second=50):
    return Shares(per_second, clock=lambda: 0.0)


@given(st.lists(st.tuples(st.integers(0, 40), st.integers(0, MAX_BODY_BYTES)), max_size=200))
def test_bytes_in_flight_are_bounded_and_all_given_back(uploads):
    shares, held = stopped(), [0] * 41
    with ExitStack() as under_way:
        for token, size in uploads:
            with suppress(ProblemError):
                under_way.enter_context(shares.admit(str(token))).hold(size)
                held[token] += size
        assert max(held) <= MAX_BYTES_PER_TOKEN
        assert sum(held) <= shares.held_bytes <= MAX_BYTES_IN_ALL
    assert shares.held_bytes == 0


def test_large_uploads_of_many_tokens_leave_room_for_usual_signatures():
    shares, statuses = stopped(), set()
    with ExitStack() as under_way:
        for token in range(100):
            try:
                under_way.enter_context(shares.admit(str(token))).hold(MAX_BODY_BYTES)
            except ProblemError as error:
                statuses.add(error.status)
        assert statuses == {503}
        with shares.admit("usual") as share:
            share.hold(100_000)


@pytest.mark.parametrize(("ink", "burst"), [(USUAL, 40), (LONG, 2)], ids=["usual", "long"])
def test_a_token_is_charged_for_the_work_that_its_ink_makes(ink, burst):
    async def count_admitted():
        shares = stopped(per_second=4)
        for admitted in range(100):
            try:
                with shares.admit("till") as share:
                    async with share.turn(ink):
                        pass
            except ProblemError:
                return admitted
        return None

    assert asyncio.run(count_admitted()) == burst


def test_slow_parsing_leaves_the_loop_and_uses_up_the_rate_of_requests_that_wait():
    shares = stopped(per_second=0.5)

    async def request():
        with shares.admit("till") as share:
            return await share.parse(slow, is_quick=False)

    async def three():
        return await asyncio.gather(request(), request(), request(), return_exceptions=True)

    thread, *refusals = asyncio.run(three())
    assert thread.name.startswith("parser")
    assert [refusal.status for refusal in refusals] == [429, 429]


def test_a_token_whose_parsing_proves_slow_lets_others_go_first():
    shares, order = stopped(), []

    async def request(token):
        with shares.admit(token) as share:
            await share.parse(slow, is_quick=True)
            order.append(token)

    async def play():
        await asyncio.gather(*map(request, ["hog", "hog", "hog", "other"]))

    asyncio.run(play())
    assert order == ["hog", "other", "hog", "hog"]


def test_costly_ink_goes_one_at_a_time_by_turns_and_usual_ink_passes_it(monkeypatch):
    monkeypatch.setattr(module, "_COSTLY_TURN_S", 3600)
    shares, order = stopped(), []

    async def request(token, ink):
        with shares.admit(token) as share:
            async with share.turn(ink):
                order.append(token)
                await asyncio.sleep(0)
                order.append(f"/{token}")

    async def play():
        hog = [request("hog", LONG) for _ in range(4)]
        await asyncio.gather(*hog, request("long", LONG), request("usual", USUAL))

    asyncio.run(play())
    assert order[:2] == ["hog", "usual"]
    costly = " ".join(step for step in order if "usual" not in step)
    assert costly == "hog /hog hog /hog long /long hog /hog hog /hog"


def test_a_signature_that_gets_no_answer_gives_up_its_turn(monkeypatch):
    monkeypatch.setattr(module, "_COSTLY_TURN_S", 0)

    async def play():
        shares = stopped()
        with shares.admit("a") as first, shares.admit("b") as second:
            async with first.turn(LONG), asyncio.timeout(60), second.turn(LONG):
                return True

    assert asyncio.run(play())
