"""Files that other programs wrote."""

import pytest

from inkgate_core.corpus import read_corpus
from inkgate_core.formats import parse_signature, read_signature, to_iso_record


@pytest.mark.parametrize(
    ("name", "samples", "strokes", "first", "units_per_mm"),
    [
        ("face.json", 18, 3, (125, 54), None),
        ("square.json", 25, 1, (26, 27), None),
        ("ink1.xml", 623, 13, (32, 635 * 3971.75757 / 5295.24854), 3971.75757 / 25.4),
        ("ink2.xml", 685, 7, (267, 400 * 3971.75757 / 5295.24854), 3971.75757 / 25.4),
        ("onenote_web.xml", 281, 6, (1423, 7569), 100),
        ("asNEW.sign", 137, 3, (0x2BB, 0x139), 11.812),
        ("newA.sign", 151, 3, (0x28B, 0x160), 11.812),
        ("3-byte-ascii.txt", 153, 5, (0, 36), None),
        ("points-big-endian.bin", 35, 12, (0, 0), None),
        ("points-little-endian.bin", 12, 1, (0x523, 0x241), None),
    ],
)
def test_each_sample_file_is_recognised(data_dir, name, samples, strokes, first, units_per_mm):
    ink = read_signature(data_dir / "formats" / name)
    assert (len(ink.x), len(set(ink.stroke))) == (samples, strokes)
    assert (ink.x[0], ink.y[0], ink.units_per_mm) == pytest.approx((*first, units_per_mm))
    assert ink.sample_rate_hz == (200 if name.endswith(".sign") else None)
    assert (ink.t is not None) == name.endswith(".json")


@pytest.mark.parametrize(("name", "signers"), [("Task2.zip", 40), ("sample", 5)])
def test_svc_has_two_sessions_and_twenty_forgeries_for_each_signer(data_dir, name, signers):
    corpus = read_corpus(data_dir / "svc2004" / name)
    assert len(corpus.signers) == signers
    for signer in corpus.signers:
        assert [specimen.session for specimen in signer.genuine] == [1] * 10 + [2] * 10
        assert len(signer.forgeries) == 20


def test_real_signatures_export_and_read_back_the_same(data_dir):
    for signer in read_corpus(data_dir / "svc2004" / "Task2.zip").signers:
        for specimen in signer.genuine:
            assert parse_signature(to_iso_record(specimen.ink)) == specimen.ink
