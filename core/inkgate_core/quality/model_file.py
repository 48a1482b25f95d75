"""Model files: JSON with a version and a hash. Format 1 is migrated as it is read."""

import hashlib
from pathlib import Path

import msgspec
import numpy as np
from msgspec import Struct

from inkgate_core.profile import PROFILE_VERSION
from inkgate_core.quality.model import MODEL_FORMAT, Knots, Model, Provenance, knot_shares
from inkgate_core.quality.ordinal import OrdinalModel
from inkgate_schemas.errors import InkgateError

SHIPPED_MODEL = Path(__file__).with_name("model.json")


class _Header(Struct):
    format: int
    sha256: str


class _Format1(Struct, kw_only=True):
    """A model of release 0.1, which measured profiles of version 1."""

    format: int
    provenance: Provenance
    first: OrdinalModel
    later: OrdinalModel
    knots: Knots
    max_lurch: float
    max_novelty: float


# Each format's type, and the version of the profiles that it must have been trained on.
_FORMATS: dict[int, tuple[type[_Format1 | Model], int]] = {
    1: (_Format1, 1),
    MODEL_FORMAT: (Model, PROFILE_VERSION),
}


def load_model(path: Path | None = None) -> Model:
    """Read a model file, or the shipped one. Check its hash and the measures that it expects."""
    path = path or SHIPPED_MODEL
    text = path.read_bytes()
    try:
        header = msgspec.json.decode(text, type=_Header)
        if header.format not in _FORMATS:
            raise InkgateError(
                f"{path}: model format {header.format}, but this release reads 1 to {MODEL_FORMAT}"
            )
        kind, profile_version = _FORMATS[header.format]
        stored = msgspec.json.decode(text, type=kind)
        if hashlib.sha256(msgspec.json.encode(stored)).hexdigest() != header.sha256:
            raise InkgateError(f"{path}: the model does not match its hash, so it has been changed")
        if stored.provenance.profile_version != profile_version:
            raise InkgateError(
                f"{path}: the model has profile_version {stored.provenance.profile_version}, but"
                f" this release needs {profile_version}: train it again"
            )
        return stored if isinstance(stored, Model) else _migrated(stored)
    except (ValueError, RecursionError) as error:
        raise InkgateError(f"{path}: not a quality model: {error}") from None


def save_model(model: Model, path: Path) -> None:
    """Write a model as JSON, with the hash of its contents."""
    document = msgspec.to_builtins(model) | {"sha256": model.sha256}
    path.write_bytes(msgspec.json.format(msgspec.json.encode(document)) + b"\n")


def _migrated(old: _Format1) -> Model:
    """Keep a model's regressions and budget, and take from the shipped one the limits it lacks.

    The regressions' measures have kept their meaning and scale. Novelty has not.
    """
    shipped = load_model()
    known, wanted = (knot_shares(one.provenance.budget) for one in (shipped, old))
    # Likeness rises about evenly with the cube root of the share of signatures below it.
    edges = np.interp(np.cbrt(wanted), np.cbrt([0, *known]), shipped.likeness_knots)
    low, edge, middle, top = edges.round(6).tolist()
    return msgspec.structs.replace(
        shipped,
        provenance=msgspec.structs.replace(old.provenance, profile_version=PROFILE_VERSION),
        first=old.first,
        later=old.later,
        knots=old.knots,
        likeness_knots=(shipped.likeness_knots[0], low, edge, middle, top),
    )
