"""Tells a file's format from its content, and hands it to that format's parser."""

import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE

from charset_normalizer import from_bytes
from msgspec.structs import replace

from inkgate_core.formats import inkml, iso, mcyt, signature_pad, svc, table, terminals
from inkgate_core.formats.columns import MAX_ROWS
from inkgate_core.reading import Format, Reading
from inkgate_schemas.errors import InkgateError
from inkgate_schemas.ink import Ink

# UTF-16 and UTF-32 are taken only with a byte order mark.
ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_32", "cp1252"]
NOT_INK = {
    (b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"%PDF"): "a picture holds no pen movements to judge",
    (b"PK\3\4", b"\xd0\xcf\x11\xe0"): "a workbook or an archive: save it as CSV, or unpack it",
    (b"\x1f\x8b\x08",): "compressed with gzip: unpack it first",
    (b"SCD\0",): "only ISO/IEC 19794-7:2007 is read, not the compressed format of 19794-7:2014",
}
CONTROL = re.compile(rb"[\x01-\x08\x0e-\x19]")
TEXT_OPENINGS = {
    Format.INKML: re.compile(r"\s*+<"),
    Format.SIGNATURE_PAD: re.compile(r"\s*+\[\s*+(?:[\[\]{]|\Z)"),
    Format.EVENT: re.compile(r"\s*+\{"),
    Format.SVC: re.compile(r'\s*+"?\d++[ \t,;"]*+(?:[\r\n][\s"]*+[-\d]|\s*+\Z)'),
    Format.THREE_BYTE_ASCII: re.compile(r"p*+[`-o][ -_]{3}[ -p\r\n]*+\Z"),
}


def parse_signature(data: bytes, reading: Reading | None = None) -> Ink:
    """Read one signature from a file's bytes, or raise an `InkgateError` that names the cause."""
    reading = reading or Reading()
    ink = _parse(data, reading)
    rate_hz = ink.sample_rate_hz if ink.t is not None else reading.sample_rate_hz
    return replace(
        ink,
        units_per_mm=reading.units_per_mm or ink.units_per_mm,
        y_axis=reading.y_axis or ink.y_axis,
        sample_rate_hz=rate_hz or ink.sample_rate_hz,
    )


def _parse(data: bytes, reading: Reading) -> Ink:
    if not data:
        raise InkgateError("the file is empty")
    match reading.format or _binary_format(data):
        case Format.MCYT:
            return mcyt.parse_mcyt(data)
        case Format.ISO:
            return iso.parse_iso(data)
        case Format.POINT_ARRAY:
            return terminals.parse_point_array(data, reading.byte_order)
    decoded = from_bytes(data, cp_isolation=ENCODINGS, threshold=100).best()
    if decoded is None or "\0" in (text := str(decoded)):
        raise InkgateError("neither UTF-8 text nor a known binary format: name it with --format")
    match reading.format or _text_format(text):
        case Format.INKML:
            return inkml.parse_inkml(text, reading.sample_rate_hz)
        case Format.SIGNATURE_PAD:
            return signature_pad.parse_signature_pad(text)
        case Format.EVENT:
            return signature_pad.parse_event(text)
        case Format.SVC:
            return svc.parse_svc(text)
        case Format.THREE_BYTE_ASCII:
            return terminals.parse_three_byte_ascii(text)
        case _:
            return table.parse_csv(text, reading)


def _binary_format(data: bytes) -> Format | None:
    if data.startswith(mcyt.MAGIC):
        return Format.MCYT
    if iso.find_record(data) >= 0:
        return Format.ISO
    for openings, cause in NOT_INK.items():
        if data.startswith(openings):
            raise InkgateError(cause)
    return Format.POINT_ARRAY if _is_point_array(data[: 4 * MAX_ROWS]) else None


def _is_point_array(data: bytes) -> bool:
    """A point array has no header, so look for a pen lift, or else for one smooth stroke."""
    if b"\xff\xff\xff\xff" in data:
        return True
    if len(data) % 4 or data.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) or not CONTROL.search(data):
        return False
    return terminals.likely_byte_order(data) is not None


def _text_format(text: str) -> Format:
    return next((f for f, opening in TEXT_OPENINGS.items() if opening.match(text)), Format.CSV)
