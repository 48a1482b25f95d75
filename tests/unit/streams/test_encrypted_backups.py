"""Backups in the age format, and what `restore` asks for."""

import io
import random
import subprocess
import tracemalloc

import pyrage
import pytest

from inkgate_schemas.errors import InkgateError
from inkgate_streams.backups.encryption import (
    Identity,
    encrypting,
    parse_recipients,
    read_identities,
)
from inkgate_streams.backups.erasures import open_erasure_list, read_erasures
from inkgate_streams.backups.file import Destination, open_backup, write_backup
from inkgate_streams.embedded import EmbeddedGate
from inkgate_streams.gateway.data_folder import open_data_folder
from tests.programs import program
from tests.rig.processes import inkgate
from tests.tills import visit

KEY, OTHER = Identity.generate(), Identity.generate()
ROWS = [(b"row %d" % number, b"plain ink" * 3000) for number in range(8)]


def written(path, rows=ROWS, keys=(KEY,)):
    with write_backup(Destination(path, [key.to_public() for key in keys]), 1) as writer:
        writer.add(0, rows)
    return path


def rows_of(path, *keys):
    with open_backup(path, keys) as backup:
        return [(key, row) for _, key, row in backup.rows()]


def test_each_recipient_can_read_a_backup_and_nobody_else(tmp_path):
    path = written(tmp_path / "file", keys=(KEY, OTHER))
    assert b"plain ink" not in path.read_bytes()
    assert [*tmp_path.iterdir()] == [path]
    assert rows_of(path, KEY) == rows_of(path, Identity.generate(), OTHER) == ROWS
    with pytest.raises(InkgateError, match="give --identity"):
        rows_of(path)
    with pytest.raises(InkgateError, match="no key in --identity"):
        rows_of(path, Identity.generate())


def test_any_changed_added_or_missing_byte_is_noticed(tmp_path):
    whole, chance = written(tmp_path / "file").read_bytes(), random.Random(1)
    for at in [0, 30, 100, len(whole) - 1, *chance.sample(range(len(whole)), 20)]:
        flipped = bytes([whole[at] ^ 1])
        for damaged in (whole[:at], whole[:at] + flipped + whole[at + 1 :], whole + flipped):
            (tmp_path / "damaged").write_bytes(damaged)
            with pytest.raises(InkgateError, match="damaged"):
                rows_of(tmp_path / "damaged", KEY)


def test_memory_does_not_grow_with_the_backup(tmp_path):
    tracemalloc.start()
    try:
        path = written(tmp_path / "file", ((b"row", bytes(2**16)) for _ in range(500)))
        with open_backup(path, [KEY]) as backup:
            assert sum(1 for _ in backup.rows()) == 500
        assert tracemalloc.get_traced_memory()[1] < path.stat().st_size / 3
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("size", [10, 2**21])
def test_a_full_disk_fails_the_backup_even_at_the_last_write(size):
    class Full(io.BytesIO):
        def write(self, data):
            raise OSError(28, "No space left on device")

    with pytest.raises(OSError, match="No space"), encrypting(Full(), [KEY.to_public()]) as stream:
        stream.write(bytes(size))


def test_a_failure_of_the_source_leaves_no_file(tmp_path):
    def failing():
        yield from ROWS * 10
        raise TimeoutError

    with pytest.raises(TimeoutError):
        written(tmp_path / "file", failing())
    assert not [*tmp_path.iterdir()]


def test_a_key_of_the_wrong_kind_is_refused_and_not_repeated(tmp_path):
    with pytest.raises(InkgateError, match="public key") as refusal:
        parse_recipients([str(KEY)])
    assert str(KEY) not in str(refusal.value)
    (tmp_path / "key").write_text(f"# A comment\n{KEY.to_public()}\n")
    with pytest.raises(InkgateError, match=r"Line 2 of .* no secret key"):
        read_identities(tmp_path / "key")


def test_an_encrypted_list_of_erasures_is_read_and_never_added_to(tmp_path):
    (path := tmp_path / "list").write_bytes(pyrage.encrypt(b"anna\nbert\n", [KEY.to_public()]))
    assert [erasure.user_id for erasure in read_erasures(path, [KEY])] == ["anna", "bert"]
    with pytest.raises(InkgateError, match="nothing can be added"), open_erasure_list(path):
        pass
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(InkgateError, match="damaged"):
        [*read_erasures(path, [KEY])]


def test_the_age_program_makes_the_keys_and_reads_and_writes_the_files(tmp_path):
    def run(*command):
        return subprocess.run(command, check=True, capture_output=True, cwd=tmp_path).stdout

    age, keygen = program("age"), program("age-keygen")
    run(keygen, "-o", "key")
    (key,) = read_identities(tmp_path / "key")
    run(age, "-d", "-i", "key", "-o", "plain", written(tmp_path / "ours", keys=[key]))
    run(age, "-e", "-i", "key", "-o", "theirs", "plain")
    run(age, "-e", "-a", "-i", "key", "-o", "armoured", "plain")
    for name in ("plain", "theirs", "armoured"):
        assert rows_of(tmp_path / name, key) == ROWS


def test_a_restore_needs_the_key_and_a_word_on_erasures(tmp_path):
    with open_data_folder(tmp_path / "old") as store:
        EmbeddedGate(store=store).send(visit(range(3), "anna") + visit(range(3), "cy"), 10**12)
    file, key, erasures = tmp_path / "file", tmp_path / "key", tmp_path / "erasures.csv"
    key.write_text(f"{KEY}\n")
    erasures.write_text("user_id,erased_on\nanna,2027-01-04\n")
    keys = f"{OTHER.to_public()} {KEY.to_public()}"
    inkgate("backup", file, "--data-dir", tmp_path / "old", INKGATE_RECIPIENT=keys)
    assert "is whole" in inkgate("restore", file, "--check", "--identity", key).stdout
    restore = ("restore", file, "--identity", key, "--data-dir", tmp_path / "new")
    refused = inkgate(*restore, check=False)
    assert (refused.returncode, (tmp_path / "new").exists()) == (1, False)
    assert "--no-erasures" in refused.stderr
    assert "Erased: 1." in inkgate(*restore, "--erasures", erasures).stdout
