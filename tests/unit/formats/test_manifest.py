import logging

import pytest

from inkgate_core.archive import find_entries, to_command
from inkgate_core.corpus import read_corpus
from inkgate_core.reading import Reading
from inkgate_schemas.errors import InkgateError
from tests.unit.formats.writers import INK, svc


@pytest.fixture
def manifest(tmp_path):
    (tmp_path / "old").mkdir()
    for number in range(1, 5):
        (tmp_path / "old" / f"{number}.txt").write_bytes(svc(INK))

    def write(*rows):
        (tmp_path / "list.csv").write_text("\n".join(rows))
        return tmp_path / "list.csv"

    return write


@pytest.mark.parametrize("heading", ["date", "Signed At", "timestamp", "capturedAt"])
def test_a_manifest_from_windows_gives_its_dates_and_names_what_it_does_not_use(manifest, heading):
    warnings = []
    path = manifest(
        f"File name;Customer;Customer ID;{heading};Till note", r"old\1.txt;A;a7;2024-03-04;x"
    )
    (entry,) = find_entries([], path, warnings.append)
    command = to_command(entry, 0, Reading(), None, "d")
    assert (command.user_id, str(command.signature.captured_at.date())) == ("a7", "2024-03-04")
    assert warnings == [f"{path}: these columns are not used: `Customer`, `Till note`"]


def test_a_forgery_is_never_imported(manifest):
    forged, unclear = find_entries(
        [], manifest("file,user_id,forged", "old/1.txt,a,yes", "old/2.txt,a,?")
    )
    assert forged.is_forgery
    with pytest.raises(InkgateError, match="`forged` is none of"):
        to_command(unclear, 0, Reading(), None, "d")


def test_a_corpus_is_in_the_order_of_its_dates_and_each_day_is_a_session(manifest, caplog):
    path = manifest(
        "file,user_id,signature_id,date,forged",
        "old/1.txt,ann,late,2024-03-04,no",
        "old/2.txt,ann,noon,2019-06-01T12:00,no",
        "old/3.txt,ann,dawn,2019-06-01T06:00,",
        "old/4.txt,ann,false,,yes",
        "old/5.txt,ann,lost,,no",
    )
    with caplog.at_level(logging.WARNING):
        (signer,) = read_corpus(path).signers
    assert [(s.id, s.session) for s in signer.genuine] == [("dawn", 1), ("noon", 1), ("late", 2)]
    assert [s.id for s in signer.forgeries] == ["false"]
    assert "5.txt: No such file" in caplog.text


def test_a_file_that_is_listed_twice_is_refused(manifest):
    with pytest.raises(InkgateError, match="twice"):
        read_corpus(manifest("file,user_id", "old/1.txt,a", "old/1.txt,a"))
