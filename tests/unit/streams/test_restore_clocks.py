"""Backups, erasures and restores that were made while a clock was wrong."""

import time

import pytest

from inkgate_schemas import topics
from inkgate_schemas.codec import from_epoch_ms, to_epoch_ms
from inkgate_schemas.topics import DAY_MS, HOUR_MS
from inkgate_streams.backups.data_folder import erasures_in_folder
from inkgate_streams.backups.erasures import Erasure
from inkgate_streams.embedded import EmbeddedGate
from inkgate_streams.gateway.data_folder import open_data_folder
from inkgate_streams.stages import keys
from inkgate_streams.stages.record import read_row
from tests.tills import read, record, signed
from tests.unit.streams.test_backups import backed_up, has_ink, restored
from tests.unit.streams.test_clock import YEAR_MS, Shop
from tests.unit.streams.test_import import stored


@pytest.fixture
def shop(monkeypatch):
    """A shop on whose machine the backups and restores run too."""
    shop = Shop()
    monkeypatch.setattr(time, "time_ns", lambda: shop.machine.wall_ms() * 10**6)
    return shop


def erase(shop, user="u"):
    assert shop.command("erase", user)["outcome"] == "applied"
    return Erasure(user, at=from_epoch_ms(shop.machine.wall_ms()))


def restore(shop, file, erasures=()):
    (shop.store,) = restored(file, erasures=erasures)


@pytest.mark.parametrize("error_ms", [2 * HOUR_MS, 2 * YEAR_MS])
@pytest.mark.parametrize("backed_up_while_wrong", [False, True])
@pytest.mark.parametrize("erased_while_wrong", [False, True])
def test_no_time_from_a_clock_that_was_ahead_spares_a_listed_user(
    shop, tmp_path, error_ms, backed_up_while_wrong, erased_while_wrong
):
    shop.error_ms = error_ms
    shop.sign(count=1)
    listed = [erase(shop)] if erased_while_wrong else []
    shop.sign(count=1)
    shop.sign("other", 1)
    shop.gate.send(signed(0, "open")[:1])
    shop.error_ms *= backed_up_while_wrong
    file = backed_up([shop.store], tmp_path / "file")
    shop.error_ms = 0
    shop.run(4000)
    restore(shop, file, [*listed, erase(shop)])
    shop.restart()
    assert (shop.knows(), shop.knows("other")) == (False, True)
    shop.outputs.clear()
    shop.run(HOUR_MS)
    assert [verdict["reasons"] for verdict in read(shop.outputs)] == [["unfinished"]]
    assert shop.sign(count=1)[0]["admitted"]
    shop.run(401 * DAY_MS)
    assert not shop.knows("other")


@pytest.mark.parametrize("error_ms", [-2 * YEAR_MS, 2 * YEAR_MS])
@pytest.mark.parametrize("starts_while_wrong", [False, True])
def test_a_restore_by_a_wrong_clock_expires_and_blocks_nobody(
    shop, tmp_path, error_ms, starts_while_wrong
):
    shop.sign(count=1)
    shop.sign("other", 1)
    file = backed_up([shop.store], tmp_path / "file")
    shop.error_ms = error_ms
    restore(shop, file, [Erasure("u")])
    shop.error_ms *= starts_while_wrong
    shop.restart()
    shop.run(HOUR_MS)
    shop.error_ms = 0
    shop.run(HOUR_MS)
    assert not shop.knows()
    assert shop.sign(count=1, age_ms=HOUR_MS + 60_000 * 90)[0]["notes"] == ["stale"]
    assert shop.sign(count=1)[0]["admitted"]
    shop.run(30 * DAY_MS)
    assert shop.knows("other")


@pytest.mark.parametrize("error_ms", [-YEAR_MS, YEAR_MS])
def test_an_erasure_by_a_wrong_clock_is_listed_at_its_true_time(shop, tmp_path, error_ms):
    shop.sign(count=1)
    file = backed_up([shop.store], tmp_path / "file")
    shop.error_ms, erased_at_ms = error_ms, shop.true_ms
    erase(shop)
    shop.error_ms = 0
    shop.run(0)
    shop.sign("u", 1)
    shop.run(HOUR_MS)
    with open_data_folder(tmp_path / "data") as store:
        store.apply(shop.store.rows)
    (listed,) = erasures_in_folder(tmp_path / "data")
    assert to_epoch_ms(listed.at) == erased_at_ms
    assert not has_ink(restored(file, erasures=[listed])[0], "u")
    later = backed_up([shop.store], tmp_path / "later")
    assert has_ink(restored(later, erasures=[listed])[0], "u")


def test_imports_that_are_read_again_weeks_after_their_erasure_are_not_published(shop, tmp_path):
    shop.sign("other", 1)
    file, imported_at_ms = backed_up([shop.store], tmp_path / "file"), shop.true_ms
    shop.true_ms += 25 * DAY_MS
    restore(shop, file, [Erasure("user-1", at=from_epoch_ms(imported_at_ms + 1000))])
    again = [record(stored(take), take, imported_at_ms) for take in range(3)]
    assert not any(read(EmbeddedGate(store=shop.store).feed(again), topics.ENROL_READY))


@pytest.mark.parametrize("user", ["u", "absent"])
def test_the_withdrawal_of_a_user_who_enrolled_after_the_backup_has_a_new_version(
    shop, tmp_path, user
):
    shop.sign(count=1)
    restore(shop, backed_up([shop.store], tmp_path / "file"), [Erasure(user)])
    assert read_row(shop.store.get(keys.user_key(user) + keys.RECORD))[0].version >= shop.true_ms
