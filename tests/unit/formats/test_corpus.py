import shutil

import pytest

from inkgate_core.corpus import read_corpus, read_signers
from inkgate_schemas.errors import InkgateError
from tests.unit.formats import writers
from tests.unit.formats.writers import INK


def lay_out(root, names, write=writers.svc):
    for name in names.split():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(write(INK))
    return root


def outline(signers):
    def short(specimen):
        return specimen.id.rpartition("/")[2]

    return {
        s.id: ([(short(g), g.session) for g in s.genuine], [short(f) for f in s.forgeries])
        for s in signers
    }


def test_svc_names_give_signer_session_and_forgery(tmp_path):
    lay_out(tmp_path, "T/U10S1.TXT T/U2S11.TXT T/U2S2.TXT T/U2S10.TXT T/U2S21.TXT USER1_20.txt")
    assert list(outline(read_corpus(tmp_path).signers).items()) == [
        ("U2", ([("U2S2", 1), ("U2S10", 1), ("U2S11", 2)], ["U2S21"])),
        ("U10", ([("U10S1", 1)], [])),
        ("USER1", ([("USER1_20", 1)], [])),
    ]


def test_mcyt_sets_of_five_are_sessions(tmp_path):
    lay_out(tmp_path, "0007/0007v00.fpg 0007/0007v05.fpg 0007/0007f00.fpg", writers.mcyt)
    assert outline(read_corpus(tmp_path).signers) == {
        "0007": ([("0007v00", 1), ("0007v05", 2)], ["0007f00"])
    }


def test_the_plain_layout_is_the_same_zipped_or_not(tmp_path):
    names = "a/genuine/session-10/1 a/genuine/session-9/2 a/Forgeries/3 b/10 b/9"
    folder = lay_out(tmp_path / "all" / "shop", names, writers.signature_pad)
    shutil.make_archive(tmp_path / "shop", "zip", tmp_path / "all")
    for corpus in (read_corpus(folder), read_corpus(tmp_path / "shop.zip")):
        assert corpus.name == "shop"
        assert outline(corpus.signers) == {
            "a": ([("2", 1), ("1", 2)], ["3"]),
            "b": ([("9", 1), ("10", 1)], []),
        }


def test_signers_of_one_name_in_two_parts_stay_apart(tmp_path):
    signers = read_corpus(lay_out(tmp_path, "one/U1S1.txt two/U1S1.txt")).signers
    assert [signer.id for signer in signers] == ["one/U1", "two/U1"]
    assert signers[0].genuine[0].id != signers[1].genuine[0].id


def test_a_bad_file_is_left_out_with_a_warning(tmp_path, caplog):
    (lay_out(tmp_path, "a/1") / "a" / "2").write_text("5\n1 2 3 0")
    assert outline(read_corpus(tmp_path).signers) == {"a": ([("1", 1)], [])}
    assert "a/2: the first line counts 5" in caplog.text


def test_loose_files_are_one_signer_in_the_order_given_but_no_corpus(tmp_path):
    lay_out(tmp_path, "b a")
    signers, problems = read_signers([tmp_path / "b", tmp_path / "absent", tmp_path / "a"])
    assert outline(signers) == {"": ([("b", 1), ("a", 1)], [])}
    assert len(problems) == 1
    with pytest.raises(InkgateError, match="folder for each signer"):
        read_corpus(tmp_path)


def test_a_signers_id_is_safe_to_print(tmp_path):
    [signer] = read_corpus(lay_out(tmp_path, "a\x1b[2J/1")).signers
    assert signer.id == "a\\x1b[2J"
