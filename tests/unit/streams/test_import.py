"""The `import` command, and `inkgate import`."""

import shutil
from datetime import UTC, datetime, timedelta
from functools import cache

import msgspec
import numpy as np
import orjson
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import asdict

from inkgate_core.archive import find_entries, to_command
from inkgate_core.comparison.pairs import with_inserted, without
from inkgate_core.reading import Reading
from inkgate_core.synthetic import SyntheticSigner
from inkgate_schemas import topics
from inkgate_schemas.codec import encode, to_epoch_ms
from inkgate_schemas.errors import InkgateError
from inkgate_schemas.events import Command, StoredSignature
from inkgate_streams.embedded import EmbeddedGate
from tests.rig.gateway import running_gateway
from tests.rig.processes import inkgate
from tests.tills import DOT, START, read, record, signed, triplet, visit
from tests.unit.formats.writers import svc

USER = "user-1"
DAY = timedelta(days=1)
NOW_MS = to_epoch_ms(START) + 120_000
HUGE = {column: [10 * n + 1 / 3 for n in range(50_000)] for column in ("t", "x", "y")} | {
    "pressure": [1e-5 / 3] * 50_000,
    "stroke": [10**15] * 50_000,
}


@cache
def ink_of(take, signer=1):
    return SyntheticSigner(signer).sign(2, take)


def stored(take, signer=1, ink=None, at=None):
    """The import of `a<take>`. The takes are a week apart, and end well before `START`."""
    at = at or START - (100 - take) * 7 * DAY
    signature = StoredSignature(
        **asdict(ink or ink_of(take, signer)), signature_id=f"a{take}", captured_at=at
    )
    return Command(USER, "import", signature=signature)


def outcomes(outputs):
    return [result["outcome"] for result in read(outputs, topics.RESULTS)]


def kept(gate):
    return read(gate.send([Command(USER, "show")]), topics.RESULTS)[0]["user"]


def test_an_import_enrols_keeps_the_labels_and_prompts_nobody():
    outputs = EmbeddedGate(unread=()).send([stored(9, ink=DOT), *map(stored, range(3))], NOW_MS)
    assert {sent.topic for sent in outputs} == {topics.RESULTS, topics.ENROL_READY}
    assert outcomes(outputs) == ["refused", "applied", "applied", "applied"]
    references = read(outputs, topics.ENROL_READY)[0]["signatures"]
    assert msgspec.convert(references, list[StoredSignature]) == [
        stored(take).signature for take in range(3)
    ]


@settings(max_examples=10)
@given(order=st.permutations(range(16)))
def test_any_order_enrols_the_current_name_and_a_second_run_changes_nothing(order):
    gate, archive = EmbeddedGate(), [stored(take, 1 if take < 11 else 2) for take in order]
    gate.send(archive, NOW_MS)
    before = kept(gate)
    assert all(int(name[1:]) >= 11 for name in triplet(before["triplet"]))
    dates = [one["captured_at"] for one in before["pool"]]
    assert dates == sorted(dates)
    assert set(outcomes(gate.send(archive))) == {"unchanged"}
    assert kept(gate) == before


def test_an_archive_displaces_no_live_ink_whatever_its_dates():
    gate = EmbeddedGate()
    gate.send(visit(range(6)), NOW_MS)
    before = kept(gate)
    wild = [stored(20 + n, at=datetime(year, 6, 1, tzinfo=UTC)) for n, year in enumerate((1, 9999))]
    results = read(gate.send([*map(stored, range(10)), *wild]), topics.RESULTS)
    assert {(r["outcome"], r["reason"].partition(":")[0]) for r in results} == {
        ("unchanged", "stale")
    }
    assert kept(gate) == before


def test_an_import_between_two_tries_leaves_their_count_alone():
    gate = EmbeddedGate()
    outputs = gate.send([*signed(0, ink=DOT), stored(0), *signed(1, ink=DOT)], NOW_MS)
    assert [verdict["attempt"] for verdict in read(outputs)] == [1, 2]


def test_an_id_is_not_given_to_other_ink_and_a_revoked_signature_does_not_return():
    gate = EmbeddedGate()
    events = [stored(0), stored(0, 2), Command(USER, "revoke", "a0"), stored(0)]
    assert outcomes(gate.send(events, NOW_MS)) == ["applied", "refused", "applied", "unchanged"]
    assert kept(gate)["pool"] == []


@pytest.mark.parametrize("command", ["erase", "reset"])
def test_a_deliberate_import_works_after(command):
    gate, archive = EmbeddedGate(), [*map(stored, range(3))]
    outputs = gate.send([*archive, Command(USER, command), *archive], NOW_MS)
    assert set(outcomes(outputs)) == {"applied"}
    assert triplet(kept(gate)["triplet"]) == ["a0", "a1", "a2"]


def test_an_erasures_receipt_counts_the_imported_ink_on_commands():
    gate = EmbeddedGate()
    gate.send([stored(0)], NOW_MS)
    for days, gone_days in ((2, 30), (20, 30)):
        outputs = gate.send([Command(USER, "erase")], NOW_MS + days * topics.DAY_MS)
        gone_by = datetime.fromisoformat(read(outputs, topics.RESULTS)[0]["ink_gone_by"])
        assert (gone_by - START).days == gone_days


def test_an_import_without_a_signature_is_a_dead_letter():
    bare = record(Command(USER, "show"))
    bare.value = b'{"user_id": "u", "command": "import"}'
    (letter,) = read(EmbeddedGate().feed([bare]), topics.DEAD_LETTER)
    assert "`signature`" in letter["reason"]


@pytest.mark.parametrize("place", range(5))
def test_a_table_of_pairs_takes_a_signature_at_any_place(place):
    def table(names):
        pairs = [(a * b, a + b) for k, b in enumerate(names) for a in names[:k]]
        return np.array(pairs, np.float32).tobytes()

    names = [2, 3, 5, 7]
    row = np.array([(11 * name, 11 + name) for name in names], np.float32).tobytes()
    inserted = with_inserted(table(names), row, 2, place)
    assert inserted == table([*names[:place], 11, *names[place:]])
    assert without(inserted, 2, place, 5) == table(names)


def write(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder


def labelled(take, **labels):
    return encode(asdict(ink_of(take)) | labels)


def found(paths, manifest=None, user=None):
    for number, entry in enumerate(find_entries(paths, manifest)):
        try:
            command = to_command(entry, number, Reading(), user, "import")
        except InkgateError as error:
            yield str(error)
        else:
            one = command.signature
            yield command.user_id, one.signature_id, f"{one.captured_at:%F}", one.device_id


def test_ids_dates_and_devices_come_from_the_file_or_else_from_its_path(tmp_path):
    labels = {"user_id": 17, "signature_id": "x", "device_id": "d", "captured_at": "2021-03-04"}
    browser = asdict(ink_of(0)) | {"t": [t + 1_700_000_000_000 for t in ink_of(0).t]}
    files = {
        "ann/1.json": labelled(0, **labels),
        "ann/2.json": encode(browser),
        "ann/session-2/1.txt": svc(ink_of(0)),
        "lines.jsonl": b"\n".join([encode(stored(0)), b"", encode(signed(0, by="sample")[0])]),
        "loose.json": labelled(0),
        "north/bob/1.json": labelled(0),
        "undated/1.json": labelled(0, captured_at="04/03/2021"),
    }
    *good, part, loose, nested, undated = found([write(tmp_path, files)])
    assert good == [
        ("17", "x", "2021-03-04", "d"),
        ("ann", "2", "2023-11-14", "import"),
        ("ann", "session-2/1", "1970-01-03", "import"),
        (USER, "a0", "2024-04-01", "import"),
    ]
    assert "several events" in part
    assert "--user" in loose
    assert "nested folders" in nested
    assert "ISO 8601" in undated
    assert "another user" in next(found([tmp_path], user="bob"))


def test_a_zip_gives_what_its_folder_does(tmp_path):
    folder = write(tmp_path / "old", {"ann/1.txt": svc(ink_of(0)), "bob/1.txt": svc(ink_of(1))})
    packed = shutil.make_archive(tmp_path / "packed", "zip", tmp_path, "old")
    assert [*found([tmp_path / packed])] == [*found([folder])]


@pytest.mark.parametrize(
    "text",
    [
        "file,user_id,signature_id,captured_at,device_id\n1.txt,ann,x,2021-03-04T10:00Z,d\n",
        "\ufeffOld signatures\r\n\r\nDevice ID;File;User ID;Note;Signature ID;Captured At\r\n"
        ";;;\r\nd; 1.txt;ann;-;x;2021-03-04 10:00\r\n",
    ],
)
def test_a_manifest_labels_files_of_any_format(tmp_path, text):
    write(tmp_path, {"1.txt": svc(ink_of(0)), "list.csv": text.encode()})
    assert [*found([], tmp_path / "list.csv")] == [("ann", "x", "2021-03-04", "d")]


def test_publish_keeps_a_files_labels(tmp_path):
    labels = {"user_id": "ann", "signature_id": "x", "device_id": "d"}
    labels["captured_at"] = "2021-03-04T10:00:00Z"
    write(tmp_path, {"1.json": labelled(0, **labels)})
    first = orjson.loads(inkgate("publish", "--print", tmp_path).stdout.splitlines()[0])
    assert labels.items() <= first.items()


def test_an_archive_goes_through_a_gateway_twice_and_into_a_replay(tmp_path):
    files = {f"ann/{take}.txt": svc(ink_of(take)) for take in range(14)}
    folder = write(
        tmp_path / "old",
        files | {"ann/forgeries/1.txt": b"-", "cy/1.json": encode(HUGE), "bob/1.txt": b"\x89PNG"},
    )
    with running_gateway(tmp_path, "--data-dir", tmp_path / "data", "--rate-limit", 2) as gateway:
        options = ("--gateway", gateway.url, "--token", gateway.token("support"), "--json")
        for outcome in ("applied", "unchanged"):
            done = inkgate("import", folder, *options, check=False)
            results = [orjson.loads(line)["outcome"] for line in done.stdout.splitlines()]
            assert (done.returncode, results) == (
                1,
                [outcome] * 14 + ["skipped", "unreadable", "refused"],
            )
        served = gateway.call("/v1/users/ann/triplet", gateway.token("verifier")).body
        assert gateway.call("/v1/commands", gateway.token("verifier"), stored(0)).status == 403
    shutil.rmtree(folder / "cy")
    commands = inkgate("import", folder, "--print", check=False).stdout
    (tmp_path / "all.jsonl").write_bytes(commands.encode() + encode(signed(0, by="signature")[0]))
    replayed = inkgate("replay", "--judged", tmp_path / "all.jsonl").stdout.splitlines()
    last = {line["topic"]: line["value"] for line in map(orjson.loads, replayed)}
    assert last["inkgate.enrol-ready"] == served
    assert last["inkgate.judged"]["signature"]["signature_id"] == "s0"
