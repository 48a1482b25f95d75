"""Tells a file's format from its content, and hands it to that format's parser."""

from inkgate_core.formats import mcyt, svc
from inkgate_core.reading import Reading
from inkgate_schemas.ink import Ink


def parse_signature(data: bytes, reading: Reading | None = None) -> Ink:
    """Read one signature from a file's bytes."""
    if data.startswith(mcyt.MAGIC):
        return mcyt.parse_mcyt(data)
    return svc.parse_svc(data.decode("utf-8-sig", "replace"))
