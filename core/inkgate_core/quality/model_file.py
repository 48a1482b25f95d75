"""Model files: JSON with a version and a hash. Older formats are migrated as they are read."""

import hashlib
from pathlib import Path

import msgspec
import numpy as np
from msgspec import Struct

from inkgate_core.quality.constants import Constants
from inkgate_core.quality.devices import Device
from inkgate_core.quality.likeness import Spreads
from inkgate_core.quality.model import (
    MEASURES_VERSION,
    MODEL_FORMAT,
    Knots,
    Model,
    Provenance,
    knot_shares,
)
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


class _Format2(Struct, kw_only=True):
    """A model of release 0.2, whose constants were in the code."""

    format: int
    provenance: Provenance
    first: OrdinalModel
    later: OrdinalModel
    knots: Knots
    usual_spreads: Spreads
    likeness_knots: Knots
    max_novelty: float
    devices: dict[str, Device] = {}


# Each format's type, and the version of the measures that it must have been trained on.
_FORMATS: dict[int, tuple[type[_Format1 | _Format2 | Model], int]] = {
    1: (_Format1, 1),
    2: (_Format2, MEASURES_VERSION),
    MODEL_FORMAT: (Model, MEASURES_VERSION),
}
# Those formats put a third of their budget in bin 1, and the rest in bin 2.
_BUDGET_IN_BIN_1 = 1 / 3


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
        if isinstance(stored, _Format1):
            return _from_format_1(stored)
        return _from_format_2(stored) if isinstance(stored, _Format2) else stored
    except (ValueError, RecursionError) as error:
        raise InkgateError(f"{path}: not a quality model: {error}") from None


def save_model(model: Model, path: Path) -> None:
    """Write a model as JSON, with the hash of its contents."""
    document = msgspec.to_builtins(model) | {"sha256": model.sha256}
    path.write_bytes(msgspec.json.format(msgspec.json.encode(document)) + b"\n")


def _from_format_2(old: _Format2) -> Model:
    """Keep every fitted number. Its limits were set without duration or abruptness."""
    fields = msgspec.structs.asdict(old)
    fields |= {"format": MODEL_FORMAT, "provenance": _migrated(old.provenance)}
    constants = Constants(duration_power=0.0, smooth_allowance=1.0, abruptness_power=0.0)
    return Model(**fields, constants=constants)


def _migrated(old: Provenance) -> Provenance:
    budget = _BUDGET_IN_BIN_1 * old.budget
    return msgspec.structs.replace(old, budget=budget, profile_version=MEASURES_VERSION)


def _from_format_1(old: _Format1) -> Model:
    """Keep a model's regressions and budget, and take from the shipped one the limits it lacks.

    The regressions' measures have kept their meaning and scale. Novelty has not.
    """
    shipped = load_model()
    known, budget = knot_shares(shipped.provenance.budget), old.provenance.budget
    wanted = [_BUDGET_IN_BIN_1 * budget, budget, (1 + budget) / 2, 1]
    # Likeness rises about evenly with the cube root of the share of signatures below it.
    edges = np.interp(np.cbrt(wanted), np.cbrt([0, *known]), shipped.likeness_knots)
    low, edge, middle, top = edges.round(6).tolist()
    return msgspec.structs.replace(
        shipped,
        provenance=_migrated(old.provenance),
        first=old.first,
        later=old.later,
        knots=old.knots,
        likeness_knots=(shipped.likeness_knots[0], low, edge, middle, top),
    )
