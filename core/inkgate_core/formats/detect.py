"""Tells a file's format from its content, and hands it to that format's parser."""

import re
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from functools import partial

import msgspec
from charset_normalizer import from_bytes
from msgspec.structs import replace

from inkgate_core.formats import (
    encoded,
    inkml,
    iso,
    iso_xml,
    json_ink,
    mcyt,
    svc,
    svg,
    table,
    terminals,
    xml_tree,
)
from inkgate_core.formats.columns import MAX_ROWS
from inkgate_core.formats.files import MAX_FILE_BYTES
from inkgate_core.formats.hints import HintedError
from inkgate_core.formats.json_search import PATH_OPENING
from inkgate_core.formats.samples import Parsed
from inkgate_core.reading import Format, Reading
from inkgate_schemas.errors import InkgateError
from inkgate_schemas.ink import Ink

# UTF-16 and UTF-32 are taken only with a byte order mark.
ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_32", "cp1252"]
PICTURE = "a picture holds no pen movements to judge"
BITMAP = re.compile(rb"BM....\0\0\0\0..\0\0", re.DOTALL)
NOT_INK = {
    (b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"%PDF", b"II*\0", b"MM\0*", b"RIFF"): PICTURE,
    (b"PK\3\4", b"\xd0\xcf\x11\xe0"): "a workbook or an archive: save it as CSV, or unpack it",
    (b"\x1f\x8b\x08",): "compressed with gzip: unpack it first",
    (b"SCD\0",): "only ISO/IEC 19794-7:2007 is read, not the compressed format of 19794-7:2014",
}
PRINTABLE = bytes(range(0x20, 0x7F)) + b"\t\r\n"
CONTROL = re.compile(rb"[\x01-\x08\x0e-\x19]")
TEXT_OPENINGS = {
    Format.INKML: re.compile(r"\s*+<"),
    # JSON may have been stored as a JSON string. Below a comment it is malformed, but no table.
    Format.JSON: re.compile(
        r'\s*+(?:(?://|```).*+\s*+)?["\\]*+(?:\{|\[(?:\s|\\[nrt])*+(?:[\[\]{]|\\*+"|null|\Z))'
        r'|\s*+"(?:[^"\\\n]|\\.){10,}+"\s*+\Z'
    ),
    Format.SVC: re.compile(
        # A count, then x, y, t and a button state. Other vendors' files start with a count too.
        r'\s*+"?\d++[ \t,;"]*+(?:[\r\n][\s,;"]*+(?:-?[\d.]++[ \t,;"]++){3}[0-5]\b|\s*+\Z)'
    ),
    Format.PAX: re.compile(r"\s*+(?:\^?-?\d++, ?-?\d++\s*+[\^~]|\^?~\s*+\Z)"),
    Format.SVG: PATH_OPENING,
    Format.THREE_BYTE_ASCII: re.compile(r"p*+[`-o][ -_]{3}[ -p\r\n]*+\Z"),
}
JSON_FORMATS = (Format.JSON, Format.SIGNATURE_PAD, Format.EVENT)
XML_ROOTS = {Format.INKML: "ink", Format.ISO_XML: iso_xml.ROOT, Format.SVG: "svg"}
MAX_WRAPPINGS = 5


def parse_signature(data: bytes, reading: Reading | None = None) -> Ink:
    """Read one signature from a file's bytes, or raise an `InkgateError` that names the cause."""
    return parse_file(data, reading).ink


def parse_json_ink(data: bytes | msgspec.Raw, reading: Reading | None = None) -> Ink:
    """Read one signature from UTF-8 JSON, which need not be trusted.

    The JSON is ink, or a string with the text of any file, or with base64 of a binary one.
    An `InkgateError` names the field at fault, and quotes no value.
    """
    reading = reading or Reading()
    if len(data) > MAX_FILE_BYTES:
        raise InkgateError(f"larger than the limit of {MAX_FILE_BYTES // 2**20} MiB")
    try:
        return _as_told(_parse_json(bytes(data), reading, 0).ink, reading)
    except HintedError as error:
        raise InkgateError(error.in_a_request()) from None


def parse_file(data: bytes, reading: Reading | None = None) -> Parsed:
    """Read one signature as `parse_signature` does, with the names of the columns left unused."""
    reading = reading or Reading()
    parsed = _parse_bytes(data, reading, 0)
    return parsed._replace(ink=_as_told(parsed.ink, reading))


def _as_told(ink: Ink, reading: Reading) -> Ink:
    """Put the user's settings in place of what the format says or assumes."""
    # Timed ink gets the rate too, for its times may prove to be one for each stroke.
    return replace(
        ink,
        units_per_mm=reading.units_per_mm or ink.units_per_mm,
        y_axis=reading.y_axis or ink.y_axis,
        sample_rate_hz=reading.sample_rate_hz or ink.sample_rate_hz,
    )


def _parse_bytes(data: bytes, reading: Reading, depth: int) -> Parsed:
    if not data:
        raise InkgateError("the file is empty")
    # A binary format may have been written out as text, even where the user names it.
    is_text = not data.removeprefix(BOM_UTF8).translate(None, PRINTABLE)
    match None if is_text else reading.format or _binary_format(data):
        case Format.MCYT:
            return Parsed(mcyt.parse_mcyt(data))
        case Format.ISO:
            return Parsed(iso.parse_iso(data))
        case Format.POINT_ARRAY:
            return Parsed(terminals.parse_point_array(data, reading.byte_order))
    decoded = from_bytes(data, cp_isolation=ENCODINGS, threshold=100).best()
    if decoded is None or "\0" in (text := str(decoded)):
        raise HintedError(
            "unknown format: neither text nor a known binary one", ": name it with --format"
        )
    return _parse_text(text, reading, depth)


def _parse_text(text: str, reading: Reading, depth: int) -> Parsed:
    """Read text, which may be a wrapping around another file: JSON, base64 and the like."""
    if depth > MAX_WRAPPINGS:
        raise InkgateError("the ink is wrapped in too many strings and encodings")
    if not (text := text.removeprefix("\ufeff")):
        raise InkgateError("the text is empty")
    # A short mark in 3-byte ASCII may happen to be base64 too.
    if not terminals.WHOLE_STROKES.fullmatch(text) and (decoded := encoded.decode(text)):
        is_bare = decoded.from_opos and iso.find_record(decoded.data) < 0
        named = reading.format or (Format.POINT_ARRAY if is_bare else None)
        parsed = _parse_bytes(decoded.data, replace(reading, format=named), depth + 1)
    elif TEXT_OPENINGS[Format.JSON].match(text) or reading.format in JSON_FORMATS:
        parsed = _parse_json(text.encode(errors="replace"), reading, depth + 1)
    else:
        parsed = _parse_plain(text, reading)
    return parsed._replace(ink=_as_told(parsed.ink, reading))


def _parse_json(data: bytes, reading: Reading, depth: int) -> Parsed:
    # A string within JSON may be of any format, unless the user names one that is not JSON.
    inner = replace(reading, format=None) if reading.format in JSON_FORMATS else reading
    return json_ink.parse_json(data, inner, partial(_parse_text, depth=depth))


def _parse_plain(text: str, reading: Reading) -> Parsed:
    match reading.format or _text_format(text):
        case Format.SVG if not text.lstrip().startswith("<"):
            return Parsed(svg.parse_path_data(text))
        case Format.INKML | Format.SVG | Format.ISO_XML:
            return Parsed(_parse_xml(text, reading))
        case Format.ISO if text.lstrip().startswith("<"):
            return Parsed(_parse_xml(text, replace(reading, format=Format.ISO_XML)))
        case Format.SVC if not reading.columns:
            return Parsed(svc.parse_svc(text))
        case Format.THREE_BYTE_ASCII:
            return Parsed(terminals.parse_three_byte_ascii(text))
        case Format.PAX:
            return Parsed(terminals.parse_pax(text))
        case Format.CSV | Format.SVC:
            return table.parse_csv(text, reading)
        case binary:
            raise InkgateError(f"not the format `{binary}`, nor base64 of it")


def _parse_xml(text: str, reading: Reading) -> Ink:
    root = xml_tree.parse_xml(text)
    for kind, name in XML_ROOTS.items():
        if reading.format not in (None, kind) or not (found := xml_tree.named(root, name)):
            continue
        if kind is Format.SVG:
            # A drawing may hold others, but a page of several is no one signature.
            if len(xml_tree.named(found[0], name)) < len(found):
                raise InkgateError("holds several drawings: save the signature to its own file")
            return svg.parse_svg(found[0])
        return (inkml.parse_inkml if kind is Format.INKML else iso_xml.parse_iso_xml)(
            found[0], reading
        )
    wanted = f"`{reading.format}`" if reading.format else "InkML, SVG or ISO/IEC 19794-7"
    raise InkgateError(f"XML, but not {wanted}")


def _binary_format(data: bytes) -> Format | None:
    if data.startswith(mcyt.MAGIC):
        return Format.MCYT
    if iso.find_record(data) >= 0:
        return Format.ISO
    if BITMAP.match(data):
        raise InkgateError(PICTURE)
    for openings, cause in NOT_INK.items():
        if data.startswith(openings):
            raise InkgateError(cause)
    return Format.POINT_ARRAY if _is_point_array(data[: 4 * MAX_ROWS]) else None


def _is_point_array(data: bytes) -> bool:
    """Tell whether a file is a point array.

    That format has no header, so this looks for a pen lift, or else for one smooth stroke.
    """
    if b"\xff\xff\xff\xff" in data or b"\0\0\xff\xff" in data:
        return True
    if len(data) % 4 or data.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) or not CONTROL.search(data):
        return False
    return terminals.likely_byte_order(data) is not None


def _text_format(text: str) -> Format:
    if terminals.WHOLE_STROKES.fullmatch(text):
        return Format.THREE_BYTE_ASCII
    return next((f for f, opening in TEXT_OPENINGS.items() if opening.match(text)), Format.CSV)
