"""Settings for reading signature files. Apart from the parsers, so that `--help` stays quick."""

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
    CSV = "csv"
    EVENT = "event"


class Reading(Struct, frozen=True, kw_only=True):
    """What a file does not say about itself."""

    format: Annotated[
        Format | None, Meta(description="The files' format, if not to be told from their content.")
    ] = None
    sample_rate_hz: Annotated[
        SampleRate | None, Meta(description="The pad's sample rate, for files without time.")
    ] = None
    units_per_mm: Annotated[
        UnitsPerMm | None, Meta(description="The pad's resolution, in place of the format's.")
    ] = None
    y_axis: Annotated[
        YAxis | None, Meta(description="Which way y grows, in place of the format's.")
    ] = None
    byte_order: Annotated[
        Literal["little", "big"] | None,
        Meta(description="Of point arrays, if not to be told from their content."),
    ] = None
    time_unit: Annotated[
        Literal["s", "ms", "us", "ns"] | None,
        Meta(description="Of times in CSV or JSON, if their name has none. Default: ms."),
    ] = None
    decimal_mark: Annotated[
        Literal["point", "comma"] | None,
        Meta(description="Of a CSV file's numbers, if not to be told from their content."),
    ] = None
