"""The gate's clock: wrong machine clocks, and what they must not cost."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inkgate_core.policy import Policy
from inkgate_schemas import topics
from inkgate_schemas.codec import from_epoch_ms, to_epoch_ms
from inkgate_schemas.events import Command
from inkgate_schemas.topics import DAY_MS, HOUR_MS
from inkgate_streams.clock import TRIAL_MS, GateClock, Machine
from inkgate_streams.embedded import EmbeddedGate
from inkgate_streams.gateway.outputs.kept import KeptOutputs
from inkgate_streams.gateway.outputs.pages import Stream
from inkgate_streams.settings import Lifetimes
from inkgate_streams.stages import keys
from inkgate_streams.stages.state import MemoryStore, pack
from tests.tills import START, read, signed, triplet

YEAR_MS = 365 * DAY_MS
ERRORS_MS = [2 * HOUR_MS, 20 * DAY_MS, 2 * YEAR_MS, -2 * HOUR_MS, -YEAR_MS, -50 * YEAR_MS]


class Shop:
    """An embedded gate on a machine whose wall clock is out by `error_ms`."""

    def __init__(self, error_ms=0):
        self.true_ms, self.error_ms, self.store = to_epoch_ms(START), error_ms, MemoryStore()
        self.machine = Machine(lambda: self.true_ms + self.error_ms, lambda: self.true_ms)
        self.outputs, self.takes = [], iter(range(1000))
        self.restart()

    def restart(self, down_ms=0):
        self.true_ms += down_ms
        self.gate = EmbeddedGate(store=self.store, machine=self.machine)

    def run(self, span_ms):
        for _ in range(4):
            self.true_ms += span_ms // 4
            self.outputs += self.gate.advance()

    def sign(self, user="u", count=3, age_ms=300):
        for _ in range(count):
            self.run(2000)
            captured_at = from_epoch_ms(self.true_ms - age_ms)
            events = signed(
                next(self.takes), user, by="signature", age_ms=age_ms, captured_at=captured_at
            )
            self.outputs += self.gate.send(events)
        return read(self.outputs)[-count:]

    def command(self, name, user="u"):
        return read(self.gate.send([Command(user, name)]), topics.RESULTS)[0]

    def knows(self, user="u"):
        return self.command("show", user)["outcome"] == "applied"


@pytest.mark.parametrize("restarts", [False, True])
def test_a_clock_that_is_two_years_ahead_for_days_erases_nobody_and_says_so(restarts, caplog):
    shop = Shop()
    shop.sign()
    shop.error_ms = 2 * YEAR_MS
    for _ in range(6):
        if restarts:
            shop.restart()
        shop.run(DAY_MS)
        assert shop.gate.clock.is_expiry_paused
    assert "leapt ahead by 730.0 days" in caplog.text
    shop.error_ms = 0
    shop.run(30 * DAY_MS)
    assert shop.knows()
    assert not shop.gate.clock.is_expiry_paused


def test_after_a_long_outage_expiry_waits_for_a_week_of_running():
    shop = Shop()
    shop.sign("gone")
    shop.sign("back")
    shop.restart(down_ms=2 * YEAR_MS)
    shop.sign("back", 1)
    shop.run(TRIAL_MS // 2)
    shop.restart(down_ms=DAY_MS)
    shop.run(TRIAL_MS // 2 - HOUR_MS)
    assert shop.knows("gone")
    shop.run(2 * HOUR_MS)
    assert (shop.knows("gone"), shop.knows("back")) == (False, True)


def test_a_gate_that_is_off_each_night_still_lets_customers_expire():
    shop = Shop()
    shop.sign()
    for _ in range(201):
        shop.restart(down_ms=DAY_MS + 16 * HOUR_MS)
        shop.run(8 * HOUR_MS)
        assert not shop.gate.clock.is_expiry_paused
    assert not shop.knows()


@pytest.mark.parametrize("error_ms", ERRORS_MS)
@pytest.mark.parametrize("name", ["erase", "reset"])
@pytest.mark.parametrize("from_the_start", [False, True])
def test_no_time_from_a_wrong_period_blocks_or_spares_anybody(error_ms, name, from_the_start):
    shop = Shop(error_ms * (from_the_start and error_ms > 0))
    shop.sign()
    shop.run(HOUR_MS)
    shop.error_ms = error_ms
    shop.sign("new")
    shop.sign("idle", 1)
    shop.command(name)
    shop.run(4000)
    shop.error_ms = 0
    if from_the_start:
        shop.restart()
    shop.run(1000)
    assert shop.sign(count=1, age_ms=HOUR_MS // 2)[0]["notes"] == ["stale"]
    verdicts = shop.sign()
    assert triplet(read(shop.outputs, topics.ENROL_READY)[-1]) == [
        v["signature_id"] for v in verdicts
    ]
    assert verdicts[-1]["received_at"] == f"{from_epoch_ms(shop.true_ms):%FT%T}Z"
    assert shop.sign("new", 1)[0]["admitted"]
    shop.run(399 * DAY_MS)
    assert shop.knows("idle")
    shop.run(2 * DAY_MS)
    assert not shop.knows("idle")


def test_a_signature_that_was_open_while_the_clock_was_ahead_still_times_out():
    shop = Shop()
    shop.error_ms = 20 * DAY_MS
    shop.gate.send(signed(0)[:1])
    shop.error_ms = 0
    shop.run(HOUR_MS)
    assert [verdict["reasons"] for verdict in read(shop.outputs)] == [["unfinished"]]


def test_a_leap_ahead_costs_a_reader_of_the_feed_nothing():
    shop = Shop()
    kept = KeptOutputs(shop.store, Policy())
    shop.gate = EmbeddedGate(store=shop.store, machine=shop.machine, keep_outputs=kept.keep)
    shop.sign()
    for shop.error_ms in (2 * YEAR_MS, 0):
        shop.run(HOUR_MS)
        assert len([*kept.entries(Stream.FEED, kept.start(Stream.FEED))]) == 4


@settings(max_examples=15)
@given(st.lists(st.tuples(st.sampled_from([0, *ERRORS_MS]), st.booleans()), max_size=6))
def test_any_series_of_brief_errors_erases_nobody_and_ends_on_time(errors):
    shop = Shop()
    shop.sign(count=1)
    for shop.error_ms, restarts in [*errors, (0, False)]:
        if restarts:
            shop.restart()
        shop.run(HOUR_MS)
    assert shop.gate.clock.now_ms() == shop.true_ms
    shop.run(30 * DAY_MS)
    assert shop.knows()


def test_on_kafka_the_time_moves_only_where_the_broker_and_the_machine_agree():
    now_ms = to_epoch_ms(START)

    def drift_days(stored_ms, broker_ms, wall_ms):
        (store := MemoryStore()).apply({keys.CLOCK: pack(stored_ms)})
        clock = GateClock(store, Lifetimes(), broker_ms, Machine(lambda: wall_ms, lambda: 0))
        return round((clock.now_ms() - now_ms) / DAY_MS)

    for wrong_ms in (now_ms + YEAR_MS, now_ms - YEAR_MS):
        assert drift_days(wrong_ms, now_ms, now_ms) == 0
        assert drift_days(now_ms, wrong_ms, now_ms) == drift_days(now_ms, now_ms, wrong_ms) == 0
    assert drift_days(0, now_ms - YEAR_MS, now_ms) == drift_days(0, now_ms, now_ms - YEAR_MS) == 0


@pytest.mark.parametrize("error_ms", ERRORS_MS)
@pytest.mark.parametrize("name", ["erase", "reset"])
def test_a_command_from_a_wrong_period_has_no_second_effect(error_ms, name):
    shop, command = Shop(), Command("u", name, command_id="once")
    shop.sign(count=1)
    shop.error_ms = error_ms
    first = read(shop.gate.send([command]), topics.RESULTS)
    shop.error_ms = 0
    shop.run(1000)
    shop.sign(count=1)
    shop.run(8 * DAY_MS)
    assert read(shop.gate.send([command]), topics.RESULTS) == first
    assert len(shop.command("show")["user"]["pool"]) == 1
    shop.run(14 * DAY_MS)
    assert not any(shop.store.scan(keys.user_key("u") + keys.COMMAND))


def test_an_erasure_keeps_its_time_when_a_doubt_about_the_clock_ends():
    shop = Shop(YEAR_MS)
    shop.sign("other", 1)
    shop.error_ms = 0
    shop.run(2 * DAY_MS)
    shop.command("erase")
    shop.sign(count=1)
    shop.run(8 * DAY_MS)
    assert shop.sign(count=1, age_ms=9 * DAY_MS)[0]["notes"] == ["stale"]
    shop.run(391 * DAY_MS)
    assert shop.knows()


@pytest.mark.parametrize("error_ms", [-10 * 60_000, -YEAR_MS])
def test_a_slow_worker_takes_an_idle_partition_over_at_the_brokers_time(error_ms):
    now_ms = to_epoch_ms(START)
    (store := MemoryStore()).apply({keys.CLOCK: pack(now_ms - DAY_MS)})
    clock = GateClock(store, Lifetimes(), now_ms, Machine(lambda: now_ms + error_ms, lambda: 0))
    assert clock.now_ms() == now_ms
