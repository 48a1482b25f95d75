import json
import struct
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inkgate_core.formats import (
    iter_signatures,
    parse_signature,
    read_signature,
    to_iso_record,
    to_iso_xml,
)
from inkgate_core.formats.files import MAX_FILE_BYTES
from inkgate_core.reading import Format, Reading
from inkgate_core.synthetic import SyntheticSigner
from inkgate_schemas.errors import InkgateError
from inkgate_schemas.limits import MAX_SAMPLES
from tests.unit.formats import writers
from tests.unit.formats.writers import INK, inkml_document

SHORT = SyntheticSigner(1, length=0.2, sample_rate_hz=20).sign()
SEEDS = [
    *(write(SHORT) for write in writers.TIMED.values()),
    writers.point_array(SHORT) + b"\xff" * 4,
    writers.three_byte_ascii([[(5, 600), (9, 590)], [(1, 1)]]),
    b'{"t": [0], "x": [1], "y": [2], "stroke": [0], "units_per_mm": 3}',
    b'{"SignaturePoint": [{"X": "1F", "Y": "2"}, {"X": "FFFF", "Y": "FFFF"}]}',
    b't,x,y,action,note\n0,1,2,DOWN,"a\nb"\n9,NaN,3,MOVE,\n20,3,4,UP,',
    inkml_document(
        '<definitions><timestamp xml:id="t" time="5"/><trace xml:id="a" timestampRef="#t">1 2 0,'
        ' 3 4 9</trace></definitions><trace>1 1 0</trace><traceView traceDataRef="#a" from="2"/>',
        "XYT",
    ),
    b'<svg viewBox="0 0 9 9"><g transform="rotate(3 1 1) scale(2)"><circle r="1" cx="2"/>'
    b'<path d="M1 2c1 1 2 3 4 4s1 1 2 2a3 3 0 011 1z" style="stroke:red"/></g></svg>',
    to_iso_xml([SHORT]).encode(),
    writers.point_array(SHORT).hex().encode(),
    b"0,65535^1,2^3,4^0,65535^~",
    b'{"a": [{"start": 5, "b": [{"pos": [1, 2], "t": 0}]}, {"start": 9, "b": [[3, 4, 0.5]]}]}',
    b'Time (s);X;Y;pen\n"0,5";1.000,5;2;down\n00:00:01;1;2;up',
    inkml_document(
        '<context xml:id="c"><sampleRate value="9"/><channelProperty channel="X" name="resolution"'
        ' value="4" units="1/mm"/></context>'
        '<trace contextRef="#c" timeOffset="1">1 2,\'1"#F</trace>'
    ),
]
TOKENS = [
    b"",
    b"0",
    b"-",
    b"nan",
    b"inf",
    b"1e999",
    b"1e-320",
    b"9" * 5000,
    b"\xff",
    b"\0",
    b'"',
    b"\n",
]
EDITS = st.lists(
    st.tuples(st.floats(0, 1), st.integers(0, 4), st.sampled_from(TOKENS) | st.binary(max_size=4)),
    max_size=4,
)
ISO_HEADER = b"SDI\0 10\0" + bytes.fromhex("c000 00 00 00 00")
TOO_MANY = MAX_SAMPLES + 1
LAUGHS = b'<!DOCTYPE ink [<!ENTITY a "ha"><!ENTITY b "&a;&a;">]><ink>&b;</ink>'
BAD = {
    "empty": (b"", "empty"),
    "entities": (LAUGHS, "entities"),
    "entities in utf-16": (LAUGHS.decode().encode("utf-16"), "entities"),
    "utf-16 in a string": (
        json.dumps(LAUGHS.decode().encode("utf-16-le").decode()).encode(),
        "null",
    ),
    "outside entity": (b'<!DOCTYPE ink [<!ENTITY a SYSTEM "a.txt">]><ink>&a;</ink>', "entities"),
    "default attributes": (b'<!DOCTYPE svg [<!ATTLIST g a CDATA "b">]><svg/>', "defaults"),
    "huge namespace": (b'<svg xmlns="' + b"a" * 600 + b'"/>', "namespace"),
    "many elements": (b"<svg>" + b"<g/>" * 400_001 + b"</svg>", "limit"),
    "deep svg": (b"<svg>" + b"<g>" * 5000 + b"</g>" * 5000 + b"</svg>", "nested"),
    "long path": (b'<svg><path d="M' + b"1 2 " * 8 * TOO_MANY + b'"/></svg>', "limit"),
    "many curves": (b'<svg><path d="M1 0' + b"C99 0 99 99 0 0" * 9000 + b'"/></svg>', "limit"),
    "huge svg value": (b'<svg><path d="M0 0L1e999 1"/></svg>', "not finite"),
    "long vector text": (b"1,2^" * TOO_MANY + b"~", "limit"),
    "cut vector text": (b"1,2^3,4^5,", "truncated"),
    "cut decimal": (b"08000007700008400007", "truncated"),
    "endless wrapping": (b"data:," * 5000 + b"1,2^~", "wrapped"),
    "bitmap": (b"BM" + bytes(60) + b"\xff" * 42, "picture"),
    "cut xml": (writers.inkml(INK)[:-20], "malformed XML"),
    "other xml": (b"<html/>", "not InkML, SVG"),
    "short point": (inkml_document("<trace>1 2, 3</trace>"), "point 2 of trace 1"),
    "deep xml": (inkml_document("<traceGroup>" * 5000 + "</traceGroup>" * 5000), "nested"),
    "circle": (inkml_document('<context xml:id="a" contextRef="#a"/>'), "circular"),
    "lost context": (inkml_document('<trace contextRef="#a">1 2</trace>'), "does not define"),
    "many channels": (inkml_document("<trace>1</trace>", ["X", "Y", *range(99)]), "channels"),
    "cut json": (writers.signature_pad(INK)[:-20], "truncated"),
    "json under a comment": (b'// till 3\n[{"x": 1, "y": 1}]', "JSON is malformed"),
    "another vendor's count": (b"2\n1\n48 45\n51 45\n0", "unknown format"),
    "deep json": (b'[{"a":' + b"[" * 50_000, "nested"),
    "half timed": (b'[[{"x": 1, "y": 1, "time": 1}, {"x": 1, "y": 1}]]', "missing from 1 of 2"),
    "null x": (b'[[{"x": null, "y": 1}]]', r"`x` is missing.*\[0\]\[0\]"),
    "cut svc": (writers.svc(INK)[:300], "samples, but"),
    "false svc count": (b"999999999999\n1 2 3 0", "limit"),
    "huge svc value": (b"1\n1 99999999999999999999 3 0", "out of range"),
    "cut mcyt": (writers.mcyt(INK)[:-1], "truncated"),
    "false mcyt count": (writers.mcyt(INK, count=2**32 - 1), "limit"),
    "nan in mcyt": (writers.mcyt(INK)[:60] + b"\xff" * 20 + writers.mcyt(INK)[80:], "finite"),
    "cut iso": (to_iso_record(INK)[:200], "truncated"),
    "false iso count": (ISO_HEADER + b"\xff\xff\xff", "limit"),
    "iso 2014": (b"SDI\x00020\0" + bytes(40), "2014"),
    "cut point array": (writers.point_array(INK)[:-1], "truncated"),
    "cut ascii": (b"` $$  ! ", "truncated"),
    "picture": (b"\x89PNG\r\n" + bytes(40), "picture"),
    "workbook": (b"PK\3\4" + bytes(40), "save it as CSV"),
    "long csv": (b"t,x,y\n" + b"1,2,3\n" * TOO_MANY, "limit"),
    "long inkml": (inkml_document(f"<trace>{'1 2,' * 3 * TOO_MANY}</trace>"), "limit"),
    "long point array": (struct.pack("<2H", 1, 2) * 3 * TOO_MANY + b"\xff" * 4, "limit"),
    "large file": (bytes(MAX_FILE_BYTES + 1), "16 MiB"),
}


@pytest.mark.parametrize("name", BAD)
def test_a_bad_file_gets_one_line_that_names_it_and_the_cause(tmp_path, name):
    data, cause = BAD[name]
    (tmp_path / "capture").write_bytes(data)
    with pytest.raises(InkgateError, match=f"capture: .*{cause}") as refusal:
        read_signature(tmp_path / "capture")
    assert "\n" not in str(refusal.value)


def edited(data, edits):
    for where, dropped, added in edits:
        at = int(where * len(data))
        data = data[:at] + added + data[at + dropped :]
    return data


@settings(max_examples=1000)
@given(st.sampled_from(SEEDS), EDITS, st.sampled_from([None] * 9 + list(Format)))
def test_damaged_files_give_finite_ink_or_one_line(seed, edits, named):
    try:
        ink = parse_signature(edited(seed, edits), Reading(format=named))
    except InkgateError as error:
        outcome = str(error).isprintable() and len(str(error)) < 250
    else:
        outcome = all(abs(v) <= 1e15 for v in [*ink.x, *ink.y, *(ink.t or [])])
    assert outcome


def zipped(path, members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", method) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return path


@settings(max_examples=200)
@given(EDITS)
def test_a_damaged_zip_gives_the_right_ink_or_an_error(tmp_path_factory, edits):
    path = zipped(tmp_path_factory.getbasetemp() / "damaged.zip", {"é.txt": writers.svc(SHORT)})
    path.write_bytes(edited(path.read_bytes(), edits))
    [(_, ink)] = iter_signatures([path])
    assert ink == SHORT or isinstance(ink, InkgateError)


def test_a_zip_bomb_is_refused_before_it_is_unpacked(tmp_path):
    bomb = zipped(tmp_path / "bomb.zip", {f"{n}.txt": bytes(2**23) for n in range(3)})
    unbounded = zipped(tmp_path / "bz.zip", {"a.txt": b"0"}, zipfile.ZIP_BZIP2)
    first, second = (str(error) for _, error in iter_signatures([bomb, unbounded]))
    assert "200 times its size" in first
    assert "other than deflate" in second


def test_files_folders_and_zips_are_read_in_order_past_bad_files(tmp_path):
    good = writers.svc(INK)
    members = {
        "s10.txt": good,
        "s2.txt": good,
        "bad\x1b\n": b"?",
        "README.txt": b"?",
        ".DS_Store": b"?",
    }
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder" / "a").write_bytes(good)
    (tmp_path / "nothing").mkdir()
    zipped(tmp_path / "z.zip", members)
    found = iter_signatures(tmp_path / name for name in ("absent", "z.zip", "nothing", "folder"))
    assert [(name.removeprefix(f"{tmp_path}/"), ink == INK) for name, ink in found] == [
        ("absent", False),
        ("z.zip/bad\\x1b\\n", False),
        ("z.zip/s2.txt", True),
        ("z.zip/s10.txt", True),
        ("nothing", False),
        ("folder/a", True),
    ]
