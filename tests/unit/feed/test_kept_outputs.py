"""The outputs that the embedded gate keeps, on a clock that the tests set."""

import asyncio
import random
import struct
from contextlib import closing

import msgspec
import pytest

from inkgate_core.policy import Policy
from inkgate_core.synthetic import SyntheticSigner
from inkgate_schemas import topics
from inkgate_schemas.codec import encode, to_epoch_ms
from inkgate_schemas.events import Command
from inkgate_schemas.feed import NOW
from inkgate_schemas.ink import Ink
from inkgate_schemas.topics import DAY_MS, HOUR_MS
from inkgate_streams.clock import Machine
from inkgate_streams.embedded import EmbeddedGate
from inkgate_streams.gateway.outputs.from_store import StoreReader
from inkgate_streams.gateway.outputs.kept import KeptOutputs
from inkgate_streams.gateway.outputs.pages import Stream
from inkgate_streams.gateway.problems import ProblemError
from inkgate_streams.stages.state import MemoryStore
from inkgate_streams.store import DiskStore
from tests.feeds import by_user, standing_triplets
from tests.tills import START, read, signed

POLICY = Policy(strategy="last-all")
NOW_MS = to_epoch_ms(START)


def visit(takes, user="ann", **options):
    options |= {"by": "signature", "captured_at": None}
    return [event for take in takes for event in signed(take, user, **options)]


class Shop:
    """One run of a gate that keeps its outputs."""

    def __init__(self, store=None, now_ms=NOW_MS):
        self.store, self.now_ms = store or MemoryStore(), now_ms
        self.kept = KeptOutputs(self.store, POLICY)
        self.gate = EmbeddedGate(POLICY, store=self.store, unread=(), keep_outputs=self.kept.keep)
        self.wait(0)

    def send(self, events):
        self.now_ms += 1000
        return self.gate.send(events, self.now_ms)

    def wait(self, ms):
        self.now_ms += ms
        self.gate.advance(self.now_ms)

    def page(self, cursor="", limit=500, stream=Stream.FEED):
        page = asyncio.run(StoreReader(self.kept, stream).read(cursor, limit))
        return msgspec.json.decode(encode(page.events)), page.cursor, page.has_more

    def drain(self, cursor="", **options):
        events, has_more = [], True
        while has_more:
            more, cursor, has_more = self.page(cursor, **options)
            events += more
        return events, cursor

    def refusal(self, cursor, **options):
        with pytest.raises(ProblemError) as refused:
            self.page(cursor, **options)
        return refused.value.status


def copy_of(store):
    copy = MemoryStore()
    copy.apply(store.rows)
    return copy


@pytest.mark.parametrize("batch", [1, 5])
def test_the_feed_is_what_the_topics_would_hold_in_the_gates_order(batch):
    shop, events = Shop(), visit(range(5), session_id="sale")
    sent = [one for n in range(0, 5, batch) for one in shop.send(events[n : n + batch])]
    feed, _ = shop.drain(limit=2)
    both = [one for one in sent if one.topic in (topics.JUDGED, topics.ENROL_READY)]
    assert [event["data"] for event in feed] == [msgspec.json.decode(one.value) for one in both]
    assert [event["kind"] for event in feed] == ["signature"] * 2 + ["signature", "triplet"] * 3


def test_a_new_reader_gets_the_triplet_that_a_kept_signature_names_though_it_is_old_and_replaced():
    shop = Shop()
    shop.send(visit(range(3)) + visit(range(3), "bob"))
    shop.wait(3 * DAY_MS)
    shop.send(visit([3]))
    assert by_user(shop.drain(limit=1)[0]) == {
        "ann": [["s0", "s1", "s2"], "s3", ["s1", "s2", "s3"]],
        "bob": [["s0", "s1", "s2"]],
    }


def test_a_folder_that_never_kept_outputs_gives_its_current_triplets():
    gate = EmbeddedGate(POLICY)
    sent = gate.send(visit(range(4)), NOW_MS)
    (event,) = Shop(gate.store).drain()[0]
    assert event["data"] == read(sent, topics.ENROL_READY)[-1]


@pytest.mark.parametrize("seed", range(4))
def test_a_reader_who_starts_at_any_time_ends_with_every_current_triplet(seed):
    chance, shop, truth = random.Random(seed), Shop(), {}
    takes = dict.fromkeys("abcd", 0)

    def act():
        events = []
        for user in chance.choices([*takes], k=chance.randint(1, 6)):
            takes[user] += 1
            is_command = chance.random() < 0.1
            events += [Command(user, "reset")] if is_command else visit([takes[user]], user)
        for sent in shop.send(events):
            if sent.topic is topics.ENROL_READY:
                truth[sent.key.decode()] = sent.value and msgspec.json.decode(sent.value)

    for _ in range(10):
        act()
        shop.wait(chance.choice([0, 10 * HOUR_MS]))
    feed, cursor = [], ""
    for _ in range(8):
        events, cursor, _ = shop.page(cursor, limit=chance.randint(1, 2))
        feed += events
        act()
    feed += shop.drain(cursor)[0]
    assert standing_triplets(feed) == {user: ready for user, ready in truth.items() if ready}


@pytest.mark.parametrize("in_one_batch", [False, True])
def test_an_erasure_leaves_a_withdrawal_and_no_ink_on_the_disk(tmp_path, in_one_batch):
    ink = SyntheticSigner(1).sign(1, 0)
    ink = msgspec.structs.replace(
        ink, x=[x + 1 / 3 for x in ink.x]
    )  # These are stored as they are.
    forms = (encode(ink.x)[1:80], struct.pack("<8d", *ink.x[:8]))

    def is_on_disk():
        return any(form in path.read_bytes() for path in tmp_path.iterdir() for form in forms)

    with closing(DiskStore(tmp_path, durable=True)) as store:
        shop = Shop(store)
        _, cursor = shop.drain()
        events = visit([0], ink=ink) + visit(range(1, 4)) + visit([0], "bob", signer=2)
        if not in_one_batch:
            shop.send(events)
            assert is_on_disk()
        shop.send([*(events if in_one_batch else ()), Command("ann", "erase")])
        shop.send([Command("ann", "erase")])
        for start in ("", cursor):
            stories = by_user(shop.drain(start)[0])
            assert (set(stories["ann"]), stories["bob"]) == ({"withdrawn"}, ["s0"])
        assert by_user(shop.drain(stream=Stream.VERDICTS)[0]) == {"bob": ["s0"]}
        store.purge()
        assert not is_on_disk()


def test_signatures_are_kept_for_a_day_and_all_verdicts_for_a_week():
    shop = Shop()
    shop.send(
        visit([0]) + visit([1], ink=Ink(x=[], y=[], stroke=[])) + visit([2], "guest", guest=True)
    )

    def counts():
        return [len(shop.drain(stream=stream)[0]) for stream in Stream]

    for wait_ms, kept in ((DAY_MS - 5000, [1, 3]), (HOUR_MS, [0, 3]), (6 * DAY_MS, [0, 0])):
        shop.wait(wait_ms)
        assert counts() == kept
    assert [key for key in shop.store.rows if b"f" in (key[:1], key[17:18])] == [b"ff", b"fv"]


def test_a_cursor_is_gone_only_if_it_has_missed_events():
    shop = Shop()
    _, behind = shop.drain()
    shop.send(visit([0]))
    _, current = shop.drain(behind)
    shop = Shop(shop.store, shop.now_ms + 9 * DAY_MS)
    shop.send(visit([1]))
    assert shop.refusal(behind) == 410
    assert by_user(shop.drain(current)[0]) == {"ann": ["s1"]}


def test_a_cursor_fits_no_other_folder_nor_an_older_copy_of_its_own():
    shop = Shop()
    shop.send(visit([0]))
    (_, early), older = shop.drain(), copy_of(shop.store)
    shop.send(visit([1]))
    _, late = shop.drain(early)
    for other in (Shop(), restored := Shop(older, shop.now_ms)):
        assert other.refusal(late) == 410
        other.send(visit(range(5, 8)))
        assert other.refusal(late) == 410
    assert by_user(restored.drain(early)[0])["ann"][0] == "s5"
    assert shop.refusal(late, stream=Stream.VERDICTS) == 410


@pytest.mark.parametrize("spoil", [lambda c: c[:-3], str.swapcase, lambda c: "é", lambda c: "0"])
def test_a_spoilt_cursor_is_a_bad_request(spoil):
    shop = Shop()
    assert shop.refusal(spoil(shop.drain()[1])) == 400


def test_a_reader_can_skip_to_the_present():
    shop = Shop()
    shop.send(visit(range(3)))
    events, cursor = shop.drain(NOW)
    shop.send(visit([0], "bob"))
    assert (events, by_user(shop.drain(cursor)[0])) == ([], {"bob": ["s0"]})


def test_a_guests_verdict_is_kept_without_its_ids():
    shop = Shop()
    (sent,) = read(shop.send(visit([7], "sale-123", guest=True)))
    (event,) = shop.drain(stream=Stream.VERDICTS)[0]
    changed = {name for name, value in sent.items() if event["data"][name] != value}
    assert changed == {"event_id", "user_id", "signature_id"}
    assert not any(b"sale-123" in row for row in shop.store.rows.values())


def test_ink_that_was_kept_while_the_clock_was_ahead_lasts_a_day_once_it_is_put_right():
    shop = Shop(now_ms=NOW_MS + 700 * DAY_MS)
    shop.send(visit([0]))
    for now_ms, kept in ((NOW_MS, 1), (NOW_MS + DAY_MS, 1), (NOW_MS + DAY_MS + HOUR_MS, 0)):
        machine = Machine(lambda now_ms=now_ms: now_ms, lambda: 0)
        EmbeddedGate(store=shop.store, keep_outputs=shop.kept.keep, machine=machine).advance()
        assert len(shop.drain()[0]) == kept
