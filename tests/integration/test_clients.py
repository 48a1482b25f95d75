import asyncio
import getpass
from types import SimpleNamespace

import pytest

from inkgate_core.synthetic import SyntheticSigner
from inkgate_schemas import topics
from inkgate_schemas.capture import pen_events
from inkgate_schemas.codec import InvalidEventError
from inkgate_schemas.events import Command, PenSamples
from inkgate_streams.clients import Connection, Till, Verifier, outbox
from inkgate_streams.clients import till as till_module
from inkgate_streams.clients.sender import open_sender
from tests.manual import examples
from tests.tills import DOT, START, signed, visit


@pytest.fixture
def connection(cluster):
    return Connection(broker=cluster.broker, prefix=cluster.prefix)


async def sign(till, user, ink, timeout_s=60):
    signing = till.begin(user)
    for stroke in pen_events(ink, user_id="", signature_id="", device_id=""):
        await signing.stroke(t=stroke.t, x=stroke.x, y=stroke.y)
    return await signing.finish(timeout_s)


def test_each_till_gets_the_verdict_of_its_own_signature(cluster, connection):
    cluster.worker().wait_until_ready()

    async def shop():
        async with Till(connection, "till-1", y_axis="up") as till:
            inks = {f"user-{n}": SyntheticSigner(n).sign(1, 1) if n else DOT for n in range(5)}
            answers = await asyncio.gather(*(sign(till, *each) for each in inks.items()))
            return [*answers, await sign(till, "user-0", DOT), await sign(till, "user-0", DOT)]

    dot, *good, _, referred = asyncio.run(shop())
    assert (dot.ask_again, "sign once more" in dot.message) == (True, True)
    assert [(a.verdict.user_id, a.ask_again, a.message) for a in good] == [
        (f"user-{n}", False, None) for n in range(1, 5)
    ]
    assert (referred.verdict.decision, referred.ask_again) == ("refer", False)


def test_the_manuals_example_gets_a_verdict(cluster, connection):
    cluster.worker().wait_until_ready()
    (example,) = examples("docs/tills.md", "python")
    exec(example.replace("timeout_s=2", "timeout_s=60"), names := {})
    strokes = [(event.t, event.x, event.y) for event in signed(0)]
    assert asyncio.run(names["take_signature"](connection, "u17", strokes)).verdict.admitted


def test_the_sale_goes_on_when_no_verdict_comes_and_the_signature_is_judged_later(
    cluster, connection
):
    async def shop():
        async with Till(connection, "till-1") as till:
            with pytest.raises(InvalidEventError, match="user_id"):
                await sign(till, "", DOT)
            return [await sign(till, "user-1", DOT, timeout_s) for timeout_s in (0, 0.3)]

    for answer in asyncio.run(shop()):
        assert (answer.verdict, answer.ask_again) == (None, False)
    cluster.worker()
    assert [v["reasons"] for v in cluster.wait_for(topics.QUALITY, 2)] == [["too_simple"]] * 2


def test_a_signatures_age_grows_until_it_is_sent_unless_the_caller_has_dated_it(
    cluster, connection, monkeypatch
):
    clock = SimpleNamespace(now_s=0, monotonic=lambda: clock.now_s)
    for module in (outbox, till_module):
        monkeypatch.setattr(module, "time", clock)

    async def shop():
        async with Till(connection, "till-1") as till:
            for details in ({}, {"captured_at": START}):
                signing = till.begin("user-1", **details)
                clock.now_s += 4
                await signing.stroke(x=[1], y=[1])
                clock.now_s += 2
                await signing.finish(timeout_s=0)
                clock.now_s += 30

    asyncio.run(shop())
    first, live, _, dated = cluster.events(topics.PEN_SAMPLES)
    assert live["age_ms"] >= 32_000
    assert "age_ms" not in first | dated


def test_events_that_are_sent_at_once_keep_their_order_though_batches_fill(cluster, connection):
    inks = [[n] * size for n, size in enumerate([30_000, 1] * 10)]

    async def send_at_once():
        async with open_sender(connection, topics.PEN_SAMPLES) as sender:
            ids = {"user_id": "user-1", "signature_id": "s", "device_id": "till-1"}
            events = [PenSamples(**ids, seq=x[0], x=x, y=x, stroke=x) for x in inks]
            await asyncio.gather(*await asyncio.gather(*map(sender.send, events)))

    asyncio.run(send_at_once())
    assert [event["seq"] for event in cluster.events(topics.PEN_SAMPLES)] == [*range(20)]


def test_a_verifier_gets_each_users_newest_event_once_and_never_an_older_one(cluster, connection):
    cluster.worker()
    cluster.send(visit(range(20)) + visit(range(3), "user-2"))
    cluster.settle()
    cluster.send([Command("user-2", "erase")])
    cluster.settle()
    log = list(cluster.messages(topics.ENROL_READY))
    newest = max(event["version"] for event in cluster.events(topics.ENROL_READY) if event)
    assert newest > 1

    def repeat_as_after_a_crash():
        for old in log:
            cluster.send_raw(topics.ENROL_READY, old.value(), old.key(), headers=old.headers())
        cluster.flush()

    async def follow():
        async with Verifier(connection) as verifier:
            repeat_as_after_a_crash()
            updates = verifier.updates()
            seen = [await anext(updates), await anext(updates)]
            repeat_as_after_a_crash()
            cluster.send(visit(range(3, 6), "user-2", captured_at=None))
            seen.append(await anext(updates))
            await updates.aclose()
            return [(update.user_id, update.version, update.event is None) for update in seen]

    *at_first, later = asyncio.run(follow())
    assert sorted(at_first) == [("user-1", newest, False), ("user-2", 2, True)]
    assert later == ("user-2", 3, False)


def test_confirm_and_revoke_reach_the_pool_from_the_command_line(cluster):
    cluster.worker("--strategy", "last-all")
    cluster.send(visit(range(8)) + signed(8, signer=99))
    assert cluster.wait_for(topics.QUALITY, 9)[-1]["held"]

    def newest_triplet():
        cluster.settle()
        return [s["signature_id"] for s in cluster.events(topics.ENROL_READY)[-1]["signatures"]]

    cluster.inkgate("confirm", "user-1", "s8")
    assert "s8" in newest_triplet()
    cluster.inkgate("revoke", "user-1", "s8", "--comment", "a forgery")
    assert "s8" not in newest_triplet()
    sent = cluster.events(topics.COMMANDS)[-1]
    assert (sent["actor"], sent["comment"]) == (getpass.getuser(), "a forgery")
