import base64
import json
import struct

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from inkgate_core.formats import parse_json_ink, parse_signature
from inkgate_core.reading import Format, Reading
from inkgate_schemas.errors import InkgateError
from tests.unit.formats import writers
from tests.unit.formats.writers import INK, columns, inkml_document


@pytest.mark.parametrize("name", writers.TIMED)
def test_every_format_gives_the_same_samples_named_or_not(name):
    data = writers.TIMED[name](INK)
    for reading in (Reading(), Reading(format=Format(name))):
        ink = parse_signature(data, reading)
        assert columns(ink) == columns(INK)
        assert ink.pressure == INK.pressure


def test_a_whole_signature_event_is_a_file_too():
    event = msgspec.to_builtins(INK) | {"user_id": "u", "seq": 0, "last": True}
    assert parse_signature(json.dumps(event, indent=1).encode()) == INK


def test_several_events_are_sent_to_replay():
    with pytest.raises(InkgateError, match="inkgate replay"):
        parse_signature(b'{"seq": 0}\n{"seq": 1}\n')


def test_settings_replace_what_a_format_assumes():
    ink = parse_signature(writers.svc(INK), Reading(units_per_mm=40, y_axis="down"))
    assert (ink.units_per_mm, ink.y_axis) == (40, "down")


def test_svc_button_0_is_in_contact_and_2_and_4_hover():
    buttons = [1, 1, 0, 3, 2, 4, 5, 0, 0]
    rows = [f"{i} {i} {10 * i} {button}" for i, button in enumerate(buttons)]
    ink = parse_signature("\n".join(["9", *rows]).encode())
    assert ink.x == [0, 1, 2, 3, 6, 7, 8]
    assert ink.stroke == [0, 0, 1, 1, 2, 3, 4]
    assert (ink.pressure, ink.y_axis, ink.units_per_mm) == (None, "up", 100)


@pytest.mark.parametrize("version", [2, 3, 4, 5])
def test_every_signature_pad_version_is_read_whatever_its_styling(version):
    ink = parse_signature(writers.signature_pad(INK, version))
    assert columns(ink) == columns(INK)
    assert (ink.y_axis, ink.units_per_mm, ink.pressure is None) == ("down", None, version < 4)


@pytest.mark.parametrize(
    "data",
    [
        b"[]",
        b"[[]]",
        b"0\n",
        b"~",
        b"0,65535^~",
        b"<svg/>",
        b"FFFFFFFF",
        b"t,x,y\n",
        inkml_document(""),
    ],
)
def test_a_pad_without_strokes_gives_empty_ink(data):
    assert parse_signature(data).x == []


def test_time_is_never_invented():
    for data in (b'[{"points": [{"x": 1, "y": -2}]}]', writers.point_array(INK), b"x,y\n1,2"):
        ink = parse_signature(data)
        assert (ink.t, ink.sample_rate_hz) == (None, None)
        assert parse_signature(data, Reading(sample_rate_hz=80)).sample_rate_hz == 80


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("ending", [b"", b"\xff" * 4])
def test_point_arrays_are_read_in_either_byte_order(order, ending):
    assert (
        columns(parse_signature(writers.point_array(INK, order) + ending))[1:] == columns(INK)[1:]
    )


ENCODINGS = {
    "decimal": lambda data: "".join(f"{byte:03}" for byte in data),
    "nibble": lambda data: "".join(chr(0x30 + half) for byte in data for half in divmod(byte, 16)),
    "hex": bytes.hex,
    "hex with dashes": lambda data: data.hex("-").upper(),
    "base64": lambda data: base64.b64encode(data).decode(),
    "base64 in lines": lambda data: base64.encodebytes(data).decode(),
    "base64 for URLs": lambda data: base64.urlsafe_b64encode(data).decode().rstrip("="),
}


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("named", [None, Format.POINT_ARRAY])
def test_a_point_array_is_the_same_in_each_of_its_texts(encoding, order, named):
    data = writers.point_array(INK, order)
    text = ENCODINGS[encoding](data)
    assert parse_signature(f"{text}\r\n".encode(), Reading(format=named)) == parse_signature(data)
    assert parse_json_ink(json.dumps(text).encode()) == parse_signature(data)


@pytest.mark.parametrize("name", writers.TIMED)
def test_a_request_may_hold_base64_of_any_file(name):
    data = writers.TIMED[name](INK)
    sent = json.dumps(base64.b64encode(data).decode()).encode()
    assert parse_json_ink(sent) == parse_json_ink(sent, Reading(format=Format(name)))
    assert parse_json_ink(sent) == parse_signature(data)


def test_seven_columns_with_a_pen_in_the_air_are_not_taken_for_svc():
    rows = [f"{n} {n} {10 * n} 1 1300 560 {0 if 5 < n < 12 else 400}" for n in range(20)]
    data = "\n".join(["20", *rows]).encode()
    with pytest.raises(InkgateError, match="--columns"):
        parse_signature(data)
    assert parse_signature(data, Reading(columns="x,y,t,-,-,-,p")).stroke == [0] * 6 + [1] * 8
    with pytest.raises(InkgateError, match="miscounts the 19 rows"):
        parse_signature(data.rpartition(b"\n")[0], Reading(columns="x,y,t,-,-,-,p"))


def test_a_point_array_of_one_stroke_needs_no_pen_lift():
    data = b"".join(struct.pack(">HH", x, y) for x, y in zip(INK.x, INK.y, strict=True))
    assert parse_signature(data).x == INK.x


def test_an_unclear_byte_order_is_asked_for():
    data = struct.pack("<6H", 1, 256, 256, 1, 0xFFFF, 0xFFFF)
    with pytest.raises(InkgateError, match="--byte-order"):
        parse_signature(data)
    assert parse_signature(data, Reading(byte_order="big")).x == [256, 1]


@given(
    st.integers(0, 1790), st.lists(st.tuples(st.integers(0, 255), st.integers(0, 255)), min_size=1)
)
def test_three_byte_ascii_is_read_over_its_whole_range(origin, offsets):
    stroke = [(origin + x, 1790 - origin + y) for x, y in offsets]
    ink = parse_signature(writers.three_byte_ascii([stroke, stroke]) + b"  \r\n \n")
    assert list(zip(ink.x, ink.y, strict=True)) == stroke * 2
    assert ink.stroke == [0] * len(stroke) + [1] * len(stroke)
