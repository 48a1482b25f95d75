"""Backups of data folders, the file's format, the list of erasures, and moving rows about.

stored/backup-1 must be restorable by every later release. Never change it.
"""

import random
import threading
import time
from pathlib import Path

import orjson
import pytest

from inkgate_core.synthetic import SyntheticSigner
from inkgate_schemas import topics
from inkgate_schemas.codec import from_epoch_ms
from inkgate_schemas.errors import InkgateError
from inkgate_schemas.events import Command
from inkgate_streams.backups.archive import admitted_signatures
from inkgate_streams.backups.data_folder import back_up_folder, erasures_in_folder, restore_folder
from inkgate_streams.backups.erasures import Erasure, open_erasure_list, read_erasures
from inkgate_streams.backups.file import open_backup, write_backup
from inkgate_streams.backups.tables import Tables
from inkgate_streams.embedded import EmbeddedGate
from inkgate_streams.gateway.data_folder import open_data_folder
from inkgate_streams.kafka.connection import partition_of
from inkgate_streams.stages import keys
from inkgate_streams.stages.assembler.carried import CarriedRecord
from inkgate_streams.stages.assembler.clock import InputTime
from inkgate_streams.stages.state import MemoryStore, pack
from tests.rig.gateway import running_gateway
from tests.rig.processes import inkgate
from tests.tills import read, record, signed, triplet, visit
from tests.unit.streams.test_import import stored


def now_ms():
    return time.time_ns() // 10**6


def folder_with(folder, events, at_ms=None):
    with open_data_folder(folder) as store:
        EmbeddedGate(store=store).send(events, at_ms or now_ms())
    return folder


def restored(path, count=1, erasures=()):
    stores = [MemoryStore() for _ in range(count)]
    tables = Tables(stores, MemoryStore())
    tables.note_erasures(erasures)
    with open_backup(path) as backup:
        tables.fill(backup)
    return stores


def backed_up(stores, path):
    with write_backup(path, len(stores)) as writer:
        for number, store in enumerate(stores):
            writer.add(number, store.scan(b""))
    return path


def shown(store, user):
    (result,) = read(EmbeddedGate(store=store).send([Command(user, "show")]), topics.RESULTS)
    return result["user"]


def has_ink(store, user):
    return any(store.scan(keys.user_key(user) + keys.INK))


def test_a_running_gateway_is_backed_up_and_restored_without_those_erased_since(tmp_path):
    file, erasures = tmp_path / "gate.backup", tmp_path / "erasures.jsonl"
    old, new = tmp_path / "old", tmp_path / "new"
    folder_with(old / "data", visit(range(3), "ann") + visit(range(3), "bob"))
    with running_gateway(old) as gateway:
        assert "Users: 2." in inkgate("backup", file, "--data-dir", old / "data").stdout
        before = gateway.call("/v1/users/ann/triplet", gateway.token("verifier")).body
        assert gateway.command("bob", "erase").body["outcome"] == "applied"
        inkgate("erasures", erasures, "--data-dir", old / "data")
    assert "bob" not in erasures.read_text()
    assert file.stat().st_mode & 0o777 == erasures.stat().st_mode & 0o777 == 0o600
    done = inkgate("restore", file, "--data-dir", new / "data", "--erasures", erasures)
    assert "Erased: 1." in done.stdout
    with running_gateway(new) as gateway:
        after = gateway.call("/v1/users/ann/triplet", gateway.token("verifier")).body
        assert gateway.call("/v1/users/bob", gateway.token("support")).status == 404
    assert after["signatures"] == before["signatures"]
    assert after["version"] > before["version"]
    assert b"bob" not in b"".join(f.read_bytes() for f in (new / "data").rglob("*") if f.is_file())


def test_a_store_that_is_being_written_and_compacted_is_backed_up_as_of_one_write(tmp_path):
    names = [keys.GUEST + bytes([number]) for number in range(50)]
    has_enough = threading.Event()
    with open_data_folder(tmp_path / "data") as store:

        def write(turn):
            """Each turn rewrites all of the names, and adds a row that stays."""
            count = turn.to_bytes(4)
            store.apply(dict.fromkeys(names, count * 2000) | {keys.BUCKET + count: b""})

        def keep_writing():
            turn = 0
            while not has_enough.wait(0.002):
                write(turn := turn + 1)

        write(0)
        (writer := threading.Thread(target=keep_writing)).start()
        try:
            for number in range(15):
                back_up_folder(tmp_path / "data", tmp_path / str(number))
                with open_backup(tmp_path / str(number)) as backup:
                    rows = {key: row for _, key, row in backup.rows()}
                (value,) = {rows[name] for name in names}
                assert len(rows) == len(names) + int.from_bytes(value[:4]) + 1
        finally:
            has_enough.set()
            writer.join()


@pytest.fixture
def file(tmp_path):
    back_up_folder(folder_with(tmp_path / "source", visit(range(3))), tmp_path / "file")
    return tmp_path / "file"


def test_any_changed_added_or_missing_byte_is_noticed(file, tmp_path):
    whole, chance = file.read_bytes(), random.Random(1)
    places = [*range(40), *range(len(whole) - 40, len(whole))]
    for at in places + chance.sample(range(len(whole)), 50):
        flipped = bytes([whole[at] ^ 1 << chance.randrange(8)])
        for damaged in (whole[:at], whole[:at] + flipped + whole[at + 1 :], whole + flipped):
            (tmp_path / "damaged").write_bytes(damaged)
            with pytest.raises(InkgateError, match=r"damaged|later release"):
                restored(tmp_path / "damaged")


def test_a_later_format_is_refused_by_name(file):
    file.write_bytes(file.read_bytes().replace(b"backup 1", b"backup 2", 1))
    with pytest.raises(InkgateError, match="format 2, from a later release"):
        restored(file)


def test_the_first_format_is_restored():
    (store,) = restored(Path(__file__).with_name("stored") / "backup-1")
    outputs = EmbeddedGate(store=store).advance(0)
    assert [(v["user_id"], v["reasons"]) for v in read(outputs)] == [("open", [])]
    signatures = shown(store, "user-1")["triplet"]["signatures"]
    assert [each["x"] for each in signatures] == [SyntheticSigner(1).sign(1, n).x for n in range(3)]


def test_nothing_is_overwritten(file, tmp_path):
    with pytest.raises(InkgateError, match="exists already"):
        back_up_folder(tmp_path / "source", file)
    other = folder_with(tmp_path / "other", visit(range(3), "other"))
    with open_backup(file) as backup, pytest.raises(InkgateError, match="has state already"):
        restore_folder(other, backup, ())
    with open_data_folder(other) as store:
        assert (has_ink(store, "other"), has_ink(store, "user-1")) == (True, False)
    with pytest.raises(InkgateError, match="no gateway's data folder"):
        back_up_folder(tmp_path / "mistyped", tmp_path / "empty")


def test_a_folder_whose_restore_was_cut_short_is_refused_until_it_is_repeated(file, tmp_path):
    with write_backup(tmp_path / "strange", 1) as writer:
        writer.add(0, [(b"strange", b"")])
    with open_backup(tmp_path / "strange") as backup, pytest.raises(InkgateError, match="kind"):
        restore_folder(tmp_path / "new", backup, ())
    with pytest.raises(InkgateError, match="half loaded"), open_data_folder(tmp_path / "new"):
        pass
    with open_backup(file) as backup:
        restore_folder(tmp_path / "new", backup, ())
    with open_data_folder(tmp_path / "new") as store:
        assert has_ink(store, "user-1")


def test_each_restore_of_one_backup_is_above_all_versions_that_followed_the_last(file, monkeypatch):
    seen, start_ns = 0, time.time_ns()
    for turn in range(3):
        # A millisecond for each version, which any real restore takes.
        monkeypatch.setattr(time, "time_ns", lambda turn=turn: start_ns + turn * 20 * 10**6)
        gate = EmbeddedGate(store=restored(file)[0])
        versions = [shown(gate.store, "user-1")["triplet"]["version"]]
        outputs = gate.send(visit(range(3), "newcomer") + visit(range(3, 9)))
        versions += [ready["version"] for ready in read(outputs, topics.ENROL_READY)]
        assert min(versions) > seen
        seen = max(versions)


@pytest.mark.parametrize("seed", range(4))
def test_users_survive_any_series_of_partition_counts(seed, tmp_path):
    chance, users, stores = random.Random(seed), [f"u{n}" for n in range(6)], [MemoryStore()]
    enrolled, sent = set(), {user: [] for user in users}
    for turn in range(6):
        for user in users:
            gate = EmbeddedGate(store=stores[partition_of(user.encode(), len(stores))])
            assert read(gate.send(sent[user], now_ms())) == []  # Receipts have come along.
            assert has_ink(gate.store, user) == (user in enrolled)
            assert sum(has_ink(store, user) for store in stores) == (user in enrolled)
            if chance.random() < 0.5:
                continue
            enrolled ^= {user}
            if user in enrolled:
                sent[user] += (events := signed(turn, user, by="signature", captured_at=None))
                gate.send(events, now_ms() + 1000 * turn)
            else:
                gate.send([Command(user, "erase")], now_ms() + 1000 * turn)
        stores = restored(backed_up(stores, tmp_path / str(turn)), chance.choice([1, 2, 3, 4, 6]))
    for store in stores:
        for days in (10_000, 20_000, 30_000):
            EmbeddedGate(store=store).advance(now_ms() + days * topics.DAY_MS)
        assert not any(store.scan(keys.USER))  # And so have timers.


def waiting(events, start_ms):
    rows = {}
    for number, event in enumerate(events):
        sent, at_ms = record(event), start_ms + number
        name = sent.topic.partition(".")[2]
        carried = CarriedRecord(event.user_id, name, 0, number, at_ms, None, sent.value)
        rows[keys.CARRIED + at_ms.to_bytes(8)] = pack(carried)
    return rows


def test_old_waiting_input_completes_its_signatures_however_many_batches_it_takes(tmp_path):
    first, *rest = signed(0, by="sample")
    others = [event for user in "abc" for event in signed(0, user, by="sample")]
    start_ms, store = now_ms() - topics.DAY_MS, MemoryStore()
    EmbeddedGate(store=store).send([first], start_ms)
    store.apply(waiting(others + rest, start_ms))
    assert len(others) > 256
    idle = MemoryStore()
    idle.apply({keys.CLOCK: pack(now_ms())})
    (store,) = restored(backed_up([store, idle], tmp_path / "file"))
    assert [v["reasons"] for v in read(EmbeddedGate(store=store).advance(now_ms()))] == [[]] * 4


@pytest.mark.parametrize("by_hash", [False, True])
def test_a_listed_erasure_takes_what_came_before_it_and_spares_what_came_after(by_hash, tmp_path):
    start_ms, store = now_ms() - topics.DAY_MS, MemoryStore()
    gate, erased_at = EmbeddedGate(store=store), dict.fromkeys(("since", "absent"), 9_000_000)

    def fresh(takes, user, at_ms):
        return visit(takes, user, by="signature", captured_at=from_epoch_ms(start_ms + at_ms))

    gate.send(fresh(range(3), "since", 0) + fresh([0], "returned", 0), start_ms)
    gate.send([Command("returned", "erase")], start_ms + 1000)
    gate.send(fresh(range(1, 4), "returned", 8_000_000), start_ms + 8_000_000)
    store.apply(waiting(fresh([3], "since", 8_000_000), start_ms + 8_000_001))
    store.apply(waiting(fresh([4], "since", 9_900_000), start_ms + 9_900_000))
    erasures = [
        Erasure(
            **({"user_hash": keys.digest(user).hex()} if by_hash else {"user_id": user}),
            at=from_epoch_ms(start_ms + at_ms),
        )
        for user, at_ms in (erased_at | {"returned": 1000}).items()
    ]
    (store,) = restored(backed_up([store], tmp_path / "file"), erasures=erasures)
    assert InputTime(store).now_ms == start_ms + 8_000_000
    EmbeddedGate(store=store).advance(0)
    assert [each["signature_id"] for each in shown(store, "since")["pool"]] == ["s4"]
    assert triplet(shown(store, "returned")["triplet"]) == ["s1", "s2", "s3"]
    (result,) = read(EmbeddedGate(store=store).send([Command("absent", "show")]), topics.RESULTS)
    assert result["outcome"] == "unknown_user"


@pytest.mark.parametrize("listed", ["by id", "by receipt"])
@pytest.mark.parametrize("erased_before", [False, True])
def test_a_listed_erasure_holds_although_the_gates_time_was_once_ahead(
    listed, erased_before, tmp_path
):
    gate = EmbeddedGate()
    events = [Command("user-1", "erase")] * erased_before + visit(range(3), captured_at=None)
    gate.send(events, now_ms() + 2 * topics.HOUR_MS)
    file = backed_up([gate.store], tmp_path / "file")
    erasure = Erasure("user-1", at=from_epoch_ms(now_ms()) if listed == "by receipt" else None)
    (store,) = restored(file, erasures=[erasure])
    assert not has_ink(store, "user-1")
    outputs = EmbeddedGate(store=store).send(visit(range(3, 6), captured_at=None), now_ms() + 5)
    assert triplet(read(outputs, topics.ENROL_READY)[0]) == ["s3", "s4", "s5"]


def test_input_that_is_read_again_after_a_restore_never_publishes_an_erased_user(tmp_path):
    start_ms, gate = now_ms() - topics.DAY_MS, EmbeddedGate()
    gate.send(signed(0, "other"), start_ms)
    file, erase = backed_up([gate.store], tmp_path / "file"), Command("user-1", "erase")
    events = [*map(stored, range(3)), erase, *map(stored, range(3, 6)), erase]
    again = [record(event, n, start_ms + 1000 * (n // 4)) for n, event in enumerate(events)]
    (store,) = restored(file, erasures=[Erasure("user-1", at=from_epoch_ms(start_ms + 1000))])
    assert not any(read(EmbeddedGate(store=store).feed(again), topics.ENROL_READY))


def test_an_old_erasure_leaves_no_hash_in_a_restored_table_and_still_keeps_ink_out(file):
    erased_at = from_epoch_ms(now_ms() - 40 * topics.DAY_MS)
    (store,) = restored(file, erasures=[Erasure("gone", at=erased_at)])
    assert not any(keys.digest("gone") in key for key in store.rows)
    (verdict,) = read(EmbeddedGate(store=store).send(signed(0, "gone"), now_ms()))
    assert verdict["notes"] == ["stale"]


def test_a_backup_gives_the_admitted_signatures_of_those_who_are_not_erased(tmp_path):
    gate = EmbeddedGate()
    gate.send(visit(range(4)) + signed(4, signer=9) + visit(range(3), "erased"), now_ms())
    with open_backup(backed_up([gate.store], tmp_path / "file")) as backup:
        ((user, signatures),) = admitted_signatures(backup, [Erasure("erased")])
    assert (user, [one.x for one in signatures]) == (
        "user-1",
        [SyntheticSigner(1).sign(1, take).x for take in range(4)],
    )


def test_a_list_may_hold_ids_and_receipts_and_is_added_to_without_repeats(tmp_path):
    at_ms = now_ms()
    folder = folder_with(tmp_path / "data", [*signed(0, "cy"), Command("cy", "erase")], at_ms)
    results = read(
        EmbeddedGate().send([Command("bob", "erase"), Command("dee", "show")], at_ms),
        topics.RESULTS,
    )
    lines = ["\ufeffZoë ".encode(), b"", *map(orjson.dumps, results)]
    (path := tmp_path / "list").write_bytes(b"\r\n".join(lines))
    for added in (1, 0):
        with open_erasure_list(path) as listed:
            for erasure in erasures_in_folder(folder):
                listed.add(erasure)
        assert listed.added == added
    assert [(each.user_key, each.at) for each in read_erasures(path)] == [
        (keys.user_key("Zoë"), None),
        (keys.user_key("bob"), from_epoch_ms(at_ms)),
        (keys.user_key("cy"), from_epoch_ms(at_ms)),
    ]


@pytest.mark.parametrize(
    "line",
    [
        b'{"user_id": "a',
        b'{"user": "a"}',
        b'{"user_id": "a", "at": "May"}',
        b'["a"]',
        b"a\0",
        b"\xff",
    ],
)
def test_a_bad_line_in_a_list_is_named(line, tmp_path):
    (tmp_path / "list").write_bytes(b"ann\n" + line)
    with pytest.raises(InkgateError, match="Line 2 of"):
        [*read_erasures(tmp_path / "list")]
