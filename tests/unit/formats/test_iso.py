import re
import struct
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from inkgate_core.formats import parse_signature, to_iso_record, to_iso_xml
from inkgate_schemas.errors import InkgateError
from inkgate_schemas.ink import Ink
from tests.unit.formats.writers import INK

EPOCH_MS = 1_798_885_000_000


def as_others_read_it(record):
    """Without inkgate's extended data."""
    return parse_signature(record.replace(b"inkgate1", b"somebody"))


@pytest.mark.parametrize(
    "ink",
    [
        INK,
        replace(INK, t=[EPOCH_MS + t for t in INK.t], y_axis="down", units_per_mm=None),
        replace(INK, x=[x - 10**6 for x in INK.x], pressure=None, units_per_mm=11.812),
        replace(INK, t=None, sample_rate_hz=133.0),
        replace(INK, t=None),
        replace(INK, pressure=[0] * len(INK.x)),
        Ink(t=[], x=[], y=[], stroke=[]),
    ],
    ids=["tablet", "epoch times", "far origin", "rate only", "untimed", "no force", "empty"],
)
def test_whole_numbers_read_back_exactly(ink):
    assert parse_signature(to_iso_record(ink)) == ink


@given(st.floats(1e-4, 1e6), st.floats(-1e7, 1e7), st.floats(0.1, 200))
def test_any_numbers_read_back_to_one_part_in_65_000(scale, origin, slowness):
    ink = Ink(
        t=[EPOCH_MS + t * slowness for t in INK.t],
        x=[origin + x * scale for x in INK.x],
        y=[origin - y * scale for y in INK.y],
        stroke=INK.stroke,
        pressure=[force / 1023 for force in INK.pressure],
    )
    back = parse_signature(to_iso_record(ink))
    size = max(np.ptp(ink.x), np.ptp(ink.y))
    assert back.stroke == ink.stroke
    assert back.x + back.y == pytest.approx(ink.x + ink.y, abs=size / 65_000, rel=0)
    assert back.t == pytest.approx(ink.t, abs=max(np.ptp(ink.t) / 65_000, 0.008), rel=0)
    assert back.pressure == pytest.approx(ink.pressure, abs=1 / 65_000)


def test_other_readers_see_the_true_size_time_and_direction():
    x, y = [v / 26.3 for v in INK.x], [v / 26.3 for v in INK.y]
    seen = as_others_read_it(to_iso_record(replace(INK, x=x, y=y, y_axis="down", units_per_mm=3.8)))
    assert (seen.t, seen.stroke, seen.y_axis) == (INK.t, INK.stroke, "up")
    assert np.divide(seen.x, seen.units_per_mm) == pytest.approx(np.divide(x, 3.8), abs=0.04)
    assert np.divide(seen.y, seen.units_per_mm) == pytest.approx(np.divide(y, -3.8), abs=0.04)


def test_a_resolution_that_the_format_cannot_state_is_left_out_not_misstated():
    seen = as_others_read_it(to_iso_record(INK))
    assert (seen.x, seen.y, seen.units_per_mm) == (INK.x, INK.y, None)


def test_the_bytes_follow_the_standard():
    record = to_iso_record(Ink(t=[5, 15], x=[1, -2], y=[3, 4], stroke=[0, 1], y_axis="up"))
    header = b"SDI\0 10\0" + bytes.fromhex("c120 00 00 80cfa0 00 00 80 000003")
    rows = [(32769, 32771, 0, 1), (32766, 32772, 10, 0), (32766, 32772, 10, 1)]
    body = header + b"".join(struct.pack(">HHHB", *row) for row in rows)
    assert record.startswith(body)
    assert int.from_bytes(record[len(body) : len(body) + 2]) == len(record) - len(body) - 2


def test_time_differences_are_summed_and_channel_statistics_skipped():
    header = b"SDI\0 10\0" + bytes.fromhex("c080 60 0000 ffff 00 80cfa0 00 00 000002")
    ink = parse_signature(header + struct.pack(">6H", 32768, 32769, 0, 32770, 32771, 7))
    assert (ink.t, ink.x, ink.y) == ([0, 7], [0, 2], [1, 3])


@pytest.mark.parametrize("t", [INK.t, None], ids=["timed", "untimed"])
def test_xml_reads_back_with_its_size_and_invents_no_time(t):
    ink = replace(INK, t=t, units_per_mm=12.5)
    assert parse_signature(to_iso_xml([ink]).encode()) == ink


def test_one_wrong_time_does_not_cost_the_others_their_precision():
    t = [0 if index == 5 else EPOCH_MS + t for index, t in enumerate(INK.t)]
    ink = replace(INK, t=t)
    assert (
        parse_signature(to_iso_record(ink)).t
        == parse_signature(to_iso_xml([ink]).encode()).t
        == INK.t
    )


def test_xml_holds_each_signature_with_its_score():
    text = to_iso_xml([INK, replace(INK, pressure=None), INK], [77, None])
    representations = ElementTree.fromstring(text).findall("*/{*}Representation")
    assert [r.findtext("{*}QualityList/*/{*}Score") for r in representations] == ["77", None, None]
    assert [r.findtext("{*}InclusionField") for r in representations] == ["C0E0", "C0A0", "C0E0"]
    with pytest.raises(InkgateError, match="several signatures"):
        parse_signature(text.encode())


def test_xml_that_marks_no_lift_is_split_at_its_gaps():
    text = re.sub(r"<SChannel>.</SChannel>", "", to_iso_xml([replace(INK, pressure=None)]))
    assert len(set(parse_signature(text.encode()).stroke)) == len(set(INK.stroke))


def test_an_xml_sample_that_lacks_a_channel_is_refused():
    text = to_iso_xml([INK]).replace("<DTChannel>10</DTChannel>", "", 1)
    with pytest.raises(InkgateError, match=r"SamplePoint 2 .* `DTChannel`"):
        parse_signature(text.encode())
