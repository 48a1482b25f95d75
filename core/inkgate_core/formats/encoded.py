"""Bytes that were written out as text: in decimal, nibbles, hexadecimal or base64."""

import binascii
import re
from typing import NamedTuple
from urllib.parse import unquote_to_bytes

from inkgate_schemas.errors import InkgateError

# One point of a point array takes six characters at the least. Anything shorter is a word.
SHORTEST = 6
# jSignature leaves out `data:`.
DATA_URL = re.compile(r"(?:data:|image/)[^,]{0,200}?(;base64)?,", re.IGNORECASE)
# Long text is often wrapped into lines.
WRAPPED = re.compile(r"(?:\S{16,}+\s++)*+\S++")
SPACED_BYTES = re.compile(r"(?:(?:0x)?[0-9a-f]{2}(?:[\s,:-]++|\Z))++", re.IGNORECASE)
HALF_BYTES = re.compile(r"(?:0x)?[0-9a-f]++|[0-?]++", re.IGNORECASE)
BASE64 = re.compile(r"[\w+/-]++={0,2}", re.ASCII)
# OPOS adds 0x30 to each half byte, so these stand for 10 to 15.
NIBBLES = str.maketrans(":;<=>?", "abcdef")
URL_SAFE = str.maketrans("-_", "+/")


class Decoded(NamedTuple):
    """The bytes. Base64 may hold any file, where OPOS uses its own encodings for point arrays."""

    data: bytes
    from_opos: bool


def decode(text: str) -> Decoded | None:
    """Give the bytes that the whole of a text stands for, or None if it is no such text."""
    text = text.strip()
    if url := DATA_URL.match(text):
        body = text[url.end() :]
        return Decoded(_base64(body) if url[1] else unquote_to_bytes(body), from_opos=False)
    # Without a letter, pairs of digits are a table of numbers.
    if SPACED_BYTES.fullmatch(text) and re.search("[a-fx]", text, re.IGNORECASE):
        text = re.sub(r"0[xX]|[\s,:-]", "", text)
    if len(text) < SHORTEST or not text.isascii() or not WRAPPED.fullmatch(text):
        return None
    text = "".join(text.split())
    if text.isdigit():
        return Decoded(_digits(text), from_opos=True)
    if HALF_BYTES.fullmatch(text):
        return Decoded(_half_bytes(text), from_opos=True)
    return Decoded(_base64(text), from_opos=False) if BASE64.fullmatch(text) else None


def _digits(text: str) -> bytes:
    """Read three digits for each byte. A mark of a few points may be hexadecimal with no letter."""
    if any(text[at : at + 3] > "255" for at in range(0, len(text), 3)) or len(text) in (8, 16):
        if "255" * 4 in text:
            raise InkgateError("a point array in decimal holds a byte above 255")
        return _half_bytes(text)
    if len(text) % 3:
        raise InkgateError("truncated: a point array in decimal has 3 digits for each byte")
    return bytes(int(text[at : at + 3]) for at in range(0, len(text), 3))


def _half_bytes(text: str) -> bytes:
    if len(text) % 2:
        raise InkgateError("truncated: hexadecimal text has 2 characters for each byte")
    return bytes.fromhex(text.lower().removeprefix("0x").translate(NIBBLES))


def _base64(text: str) -> bytes:
    try:
        return binascii.a2b_base64(text.translate(URL_SAFE) + "==")
    except ValueError:
        raise InkgateError("unknown format: not a known text, nor the whole of base64") from None
