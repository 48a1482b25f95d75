"""Late ink, wrong clocks, and what an erasure or a reset keeps out."""

from datetime import UTC, datetime, timedelta

import pytest
from msgspec.structs import replace

from inkgate_core.policy import Policy
from inkgate_core.synthetic import SyntheticSigner
from inkgate_schemas import topics
from inkgate_schemas.capture import ink_sha256
from inkgate_schemas.codec import to_epoch_ms
from inkgate_schemas.events import Command
from inkgate_streams.embedded import EmbeddedGate
from inkgate_streams.stages import keys
from tests.tills import DOT, START, read, signed, triplet

USER = "user-1"
MINUTE, HOUR, DAY = timedelta(minutes=1), timedelta(hours=1), timedelta(days=1)
FUTURE = datetime(2099, 1, 1, tzinfo=UTC)
WRONG_CLOCKS = {
    "unset": lambda now: datetime(1970, 1, 1, tzinfo=UTC),
    "since 2000": lambda now: datetime(2000, 1, 1, tzinfo=UTC) + (now - START),
    "30 s slow": lambda now: now - MINUTE / 2,
    "frozen": lambda now: START - 700 * DAY,
    "a month slow": lambda now: now - 30 * DAY,
    "a year fast": lambda now: now + 365 * DAY,
}


class Shop:
    """One user's gate. Unless it `has_clock`, it is never told the time, as in most replays."""

    def __init__(self, has_clock=True, **policy):
        self.gate, self.has_clock = EmbeddedGate(Policy(**policy), unread=()), has_clock
        self.outputs = []

    def send(self, events, at):
        outputs = self.gate.send(events, to_epoch_ms(at) if self.has_clock else 0)
        self.outputs += outputs
        return outputs

    def sign(self, take, at, captured_at=None, till="till-1", **details):
        events = signed(take, captured_at=captured_at or at, **details)
        return read(self.send([replace(event, device_id=till) for event in events], at))[0]

    def command(self, name, at, signature_id=None):
        return read(self.send([Command(USER, name, signature_id)], at), topics.RESULTS)[0]

    def takes(self):
        return [int(name[1:]) for name in triplet(read(self.outputs, topics.ENROL_READY)[-1])]


def enrolled(has_clock=True, count=6):
    shop = Shop(has_clock)
    for take in range(count):
        shop.sign(take, START + take * MINUTE)
    return shop


def is_stale(verdict):
    return "stale" in verdict["notes"] and not verdict["admitted"] and not verdict["held"]


either_clock = pytest.mark.parametrize("has_clock", [True, False])


@either_clock
@pytest.mark.parametrize(
    ("written_apart", "sent_apart"), [(MINUTE, MINUTE), (-DAY, MINUTE), (7 * DAY, DAY)]
)
def test_a_backlog_displaces_no_newer_ink(has_clock, written_apart, sent_apart):
    shop = enrolled(has_clock)
    before = shop.takes()
    for n in range(10):
        captured_at = START - 100 * DAY + n * written_apart
        verdict = shop.sign(10 + n, START + DAY + n * sent_apart, captured_at)
        assert is_stale(verdict)
        assert verdict["decision"] == "accept"
    assert shop.takes() == before


def test_late_ink_completes_a_pool_that_is_too_small_and_takes_its_place_in_time():
    shop = enrolled(count=2)
    for take in range(10, 24):
        assert shop.sign(take, START + DAY, START - DAY + take * MINUTE)["admitted"]
    pool = shop.command("show", START + DAY)["user"]["pool"]
    assert [one["signature_id"] for one in pool] == [f"s{n}" for n in (*range(14, 24), 0, 1)]
    assert shop.takes()


@either_clock
def test_a_date_in_the_future_pins_nothing(has_clock):
    shop = Shop(has_clock, strategy="last-all")
    for take in range(4):
        shop.sign(take, START + take * MINUTE, FUTURE, till="wrong")
    for take in range(4, 7):
        assert shop.sign(take, START + take * HOUR)["admitted"]
    assert shop.takes() == [4, 5, 6]


@pytest.mark.parametrize("clock", WRONG_CLOCKS)
@pytest.mark.parametrize("before", [None, "reset", "erase"])
def test_a_tills_clock_does_not_matter_if_it_gives_the_age(clock, before):
    shop = Shop(strategy="last-all")
    for take in range(4):
        shop.sign(take, START + take * MINUTE)
    if before:
        shop.command(before, START + HOUR)
    for take in range(10, 13):
        now = START + HOUR + (take - 9) * timedelta(seconds=3)
        shop.sign(take, now, WRONG_CLOCKS[clock](now), "wrong", by="signature", age_ms=400)
    assert shop.takes() == [10, 11, 12]


@pytest.mark.parametrize("clock", ["unset", "since 2000", "a year fast"])
def test_live_ink_with_an_impossible_date_is_as_new_as_its_arrival(clock):
    shop = enrolled()
    shop.command("erase", START + HOUR)
    for take in range(10, 13):
        now = START + HOUR + take * MINUTE
        shop.sign(take, now, WRONG_CLOCKS[clock](now))
    assert shop.takes() == [10, 11, 12]


def test_the_age_of_ink_from_before_an_erasure_outweighs_its_date():
    shop = enrolled()
    shop.command("erase", START + HOUR)
    assert is_stale(shop.sign(10, START + DAY, by="signature", age_ms=topics.DAY_MS))
    assert is_stale(shop.sign(11, START + DAY, by="signature", age_ms=10**12 * 3))
    assert shop.command("show", START + DAY)["outcome"] == "unknown_user"


def test_a_relay_that_is_a_steady_day_late_does_not_bring_an_erased_customer_back():
    shop = enrolled()
    shop.command("erase", START + DAY)
    for take in range(10, 20):
        written = START + take * HOUR
        assert is_stale(shop.sign(take, written + DAY, written))
    assert shop.command("show", START + 2 * DAY)["outcome"] == "unknown_user"


@either_clock
@pytest.mark.parametrize("details", [{}, {"queued": True}, {"request_id": "r", "by": "signature"}])
def test_ink_from_before_an_erasure_is_not_kept_however_late_it_comes(has_clock, details):
    shop = enrolled(has_clock)
    shop.command("erase", START + 6 * MINUTE)
    shop.outputs = []
    for take, delay in enumerate([7 * MINUTE, DAY, 8 * DAY, 40 * DAY, 300 * DAY], 10):
        assert is_stale(shop.sign(take, START + delay, START + 4 * MINUTE, **details))
        rows = shop.gate.store.rows
        assert not any(USER.encode() in row for row in rows.values())
        kinds = {key[17:18] for key in rows if key.startswith(keys.user_key(USER))}
        assert kinds <= {keys.RECORD, keys.RECEIPT}
    assert not read(shop.outputs, topics.JUDGED)
    for take in range(20, 23):
        shop.sign(take, START + 301 * DAY + take * MINUTE)
    assert shop.takes() == [20, 21, 22]
    assert is_stale(shop.sign(30, START + 302 * DAY, START, till="other", **details))


def test_an_erasure_covers_a_customer_whom_only_an_offline_shop_has_seen():
    shop = Shop()
    shop.command("erase", START + HOUR)
    assert is_stale(shop.sign(0, START + DAY, START))
    assert is_stale(shop.sign(1, START + DAY, FUTURE, queued=True))
    assert is_stale(read(shop.send(signed(2, captured_at=None, queued=True), START + DAY))[0])
    assert shop.command("show", START + DAY)["outcome"] == "unknown_user"


def test_a_shop_that_forwards_every_night_is_not_taken_for_a_slow_clock():
    shop = Shop()
    shop.command("erase", START - 20 * DAY)
    for day in range(3):
        shop.sign(day, START + day * DAY + 12 * HOUR, START + day * DAY)
    shop.command("reset", START + 3 * DAY + HOUR)
    assert is_stale(shop.sign(3, START + 3 * DAY + 12 * HOUR, START + 3 * DAY))


@either_clock
def test_ink_from_before_a_reset_does_not_begin_the_new_pool(has_clock):
    shop = enrolled(has_clock)
    shop.command("reset", START + HOUR)
    assert all(is_stale(shop.sign(take, START + DAY, START)) for take in range(10, 13))
    for take in range(20, 23):
        shop.sign(take, START + DAY + take * MINUTE, signer=2)
    assert shop.takes() == [20, 21, 22]


def test_judged_has_each_verdict_with_its_ink_and_no_guests():
    shop = enrolled(count=4)
    shop.sign(4, START + HOUR, guest=True)
    shop.sign(5, START + HOUR, ink=replace(DOT, t=[], x=[], y=[], stroke=[]))
    judged = read(shop.outputs, topics.JUDGED)
    inks = [event.pop("signature") for event in judged]
    digests = [event.pop("ink_sha256") for event in judged]
    assert digests == [ink_sha256(SyntheticSigner(1).sign(1, take)) for take in range(4)]
    assert [event.pop("session_id") for event in judged] == [None] * 4
    assert judged == read(shop.outputs)[:4]
    assert [event["triplet_version"] for event in judged] == [None, None, None, 1]
    assert inks[:3] == read(shop.outputs, topics.ENROL_READY)[0]["signatures"]
    assert not read(EmbeddedGate().send(signed(0)), topics.JUDGED)


def test_where_only_a_confirm_admits_even_first_signatures_wait_for_one():
    shop = Shop(confirm_only=True)
    for take in range(4):
        verdict = shop.sign(take, START + take * MINUTE)
        assert (verdict["decision"], verdict["admitted"], verdict["held"]) == (
            "accept",
            False,
            True,
        )
    assert not read(shop.outputs, topics.ENROL_READY)
    for take in (3, 0, 2):
        assert shop.command("confirm", START + DAY, f"s{take}")["outcome"] == "applied"
    assert sorted(shop.takes()) == [0, 2, 3]
    assert not shop.sign(5, START + 2 * DAY)["admitted"]
    with pytest.raises(ValueError, match="max-held"):
        Policy(confirm_only=True, max_held=0)
