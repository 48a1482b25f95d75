"""These are the settings for reading signature files.

They stand apart from the parsers, so that `--help` stays quick.
"""

from enum import StrEnum
from typing import Annotated, Literal

from msgspec import Meta, Struct

from inkgate_schemas.ink import SampleRate, UnitsPerMm, YAxis


class Format(StrEnum):
    """The file formats that inkgate reads."""

    SVC = "svc"
    MCYT = "mcyt"
    JSON = "json"
    SIGNATURE_PAD = "signature-pad"
    INKML = "inkml"
    ISO = "iso-19794-7"
    POINT_ARRAY = "point-array"
    THREE_BYTE_ASCII = "3-byte-ascii"
    PAX = "pax"
    SVG = "svg"
    ISO_XML = "iso-xml"
    CSV = "csv"
    EVENT = "event"


class Reading(Struct, frozen=True, kw_only=True):
    """The settings that supply what a file does not say about itself."""

    format: Annotated[
        Format | None, Meta(description="The files' format. By default it is detected.")
    ] = None
    sample_rate_hz: Annotated[
        SampleRate | None, Meta(description="The rate of a pad that samples on a clock.")
    ] = None
    units_per_mm: Annotated[
        UnitsPerMm | None, Meta(description="The pad's resolution, in place of the format's.")
    ] = None
    y_axis: Annotated[
        YAxis | None, Meta(description="Which way y grows, in place of the format's.")
    ] = None
    byte_order: Annotated[
        Literal["little", "big"] | None,
        Meta(description="The byte order of point arrays. By default it is detected."),
    ] = None
    time_unit: Annotated[
        Literal["s", "ms", "us", "ns"] | None,
        Meta(description="The unit of times whose file names none. The default is ms."),
    ] = None
    decimal_mark: Annotated[
        Literal["point", "comma"] | None,
        Meta(description="The decimal mark in CSV files. By default it is detected."),
    ] = None
    columns: Annotated[
        Annotated[str, Meta(max_length=500)] | None,
        Meta(description="The names of columns that have none, as in x,y,t,-,pressure."),
    ] = None
