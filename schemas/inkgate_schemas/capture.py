"""A signature as the events that a till sends for it."""

from hashlib import sha256
from itertools import pairwise
from typing import Any, Literal

from inkgate_schemas.events import PenSamples
from inkgate_schemas.ink import Ink

Granularity = Literal["sample", "stroke", "signature"]

COLUMNS = ("t", "x", "y", "stroke", "pressure")


def pen_events(
    ink: Ink,
    *,
    user_id: str,
    signature_id: str,
    device_id: str,
    by: Granularity = "stroke",
    **details: Any,
) -> list[PenSamples]:
    """Split ink into events. `details` are further fields of the first, such as `captured_at`."""
    samples = len(ink.x)
    cuts = [
        i
        for i in range(1, samples)
        if by == "sample" or (by == "stroke" and ink.stroke[i] != ink.stroke[i - 1])
    ]
    columns = {name: column for name in COLUMNS if (column := getattr(ink, name)) is not None}
    details |= {
        "units_per_mm": ink.units_per_mm,
        "y_axis": ink.y_axis,
        "sample_rate_hz": ink.sample_rate_hz,
    }
    return [
        PenSamples(
            user_id=user_id,
            signature_id=signature_id,
            device_id=device_id,
            seq=seq,
            last=end == samples,
            **{name: column[start:end] for name, column in columns.items()},
            **(details if seq == 0 else {}),
        )
        for seq, (start, end) in enumerate(pairwise([0, *cuts, samples]))
    ]


def ink_sha256(ink: Ink) -> str:
    """Give the digest of a signature's samples, which does not depend on how they were written.

    For each of `COLUMNS` in turn it covers the count of values, which is 0 for an absent column,
    and then the values. Each number is a little-endian IEEE 754 double, and zero has no sign.
    """
    import numpy as np  # Tills need only the rest of this module, and should start quickly.

    parts: list[Any] = []
    for name in COLUMNS:
        column = getattr(ink, name)
        parts += [[0]] if column is None else [[len(column)], column]
    return sha256((np.concatenate(parts) + 0.0).astype("<f8", copy=False).data).hexdigest()
