"""Parses XML that need not be trusted, within bounds on the work that it can cause."""

import re
from operator import attrgetter
from xml.etree.ElementTree import Element, ParseError, fromstring

from inkgate_schemas.errors import InkgateError

# The longest signature takes seven elements for each sample in ISO's XML.
MAX_ELEMENTS = 400_000
MAX_DEPTH = 100
# Each is repeated in every element that it applies to, so a small file could fill the memory.
MULTIPLIED = re.compile(
    r"""<!ENTITY|<!ATTLIST|xmlns(?::[^=<>]{100}|[^=<>]{0,100}+\s*+=\s*+(?:"[^"]{500}|'[^']{500}))"""
)


def parse_xml(text: str) -> Element:
    """Give the root element. A DOCTYPE may name a DTD, as SVG's does, which is never fetched."""
    if text.count("<") - text.count("</") > MAX_ELEMENTS:
        raise InkgateError(f"more than the limit of {MAX_ELEMENTS:,} XML elements")
    if "\0" in text:  # The parser would take it for UTF-16, which these checks cannot read.
        raise InkgateError("malformed XML: it has a null character")
    if MULTIPLIED.search(text):
        raise InkgateError("XML that declares entities, defaults or a huge namespace is refused")
    try:
        return fromstring(text.lstrip())  # With no entities, it can neither swell nor fetch a file.
    except (ParseError, ValueError) as error:
        raise InkgateError(f"malformed XML: {error}") from None


def local_name(name: str) -> str:
    """A tag or attribute without its namespace."""
    return name.rpartition("}")[2]


def named(root: Element, name: str) -> list[Element]:
    """Every element of this name, in any namespace."""
    tags = {tag for tag in set(map(attrgetter("tag"), root.iter())) if local_name(tag) == name}
    return list(root.iter(*tags)) if len(tags) == 1 else [e for e in root.iter() if e.tag in tags]


def to_number(text: str) -> float:
    """Read a number from an attribute or an element."""
    try:
        return float(text)
    except ValueError:
        raise InkgateError("an XML value that should be a number is not one") from None
