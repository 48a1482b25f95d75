"""The limits that depend on a device, and the file in which operators keep them."""

from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from inkgate_core.description.fidelity import CAPTURE_FAULTS, STRAY_JUMP, Measures
from inkgate_schemas.errors import InkgateError
from inkgate_schemas.reasons import Reason

DEVICES_FORMAT = 1

_Limit = Annotated[float, Meta(gt=0)]


class Device(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """One device model's limits: the most of each measure of fidelity that is no fault.

    `max_step_ms` is the interval between samples, `max_gap_share` the share of the time on the pad
    that passes in gaps, `max_stray` a jump there and straight back, and `max_jolt` a change of
    course, in size for each 10 ms within 10 ms. A `threshold` replaces the policy's.
    """

    max_step_ms: _Limit = 58.0
    max_gap_share: _Limit = 0.3
    max_stray: _Limit = STRAY_JUMP
    max_jolt: _Limit = 0.04
    threshold: Annotated[int, Meta(ge=1, le=100)] | None = None

    def check(self, measures: Measures) -> tuple[Reason | None, float]:
        """Give the first fault, if any, and the worst severity: a measure over its limit."""
        step_ms, gap_share, stray, jolt = measures
        severities = (
            step_ms / self.max_step_ms,
            gap_share / self.max_gap_share,
            stray / self.max_stray,
            jolt / self.max_jolt,
        )
        if (worst := max(severities)) <= 1:
            return None, worst
        return next(f for f, own in zip(CAPTURE_FAULTS, severities, strict=True) if own > 1), worst


class _DeviceFile(Struct, kw_only=True, forbid_unknown_fields=True):
    format: Annotated[int, Meta(ge=DEVICES_FORMAT, le=DEVICES_FORMAT)] = DEVICES_FORMAT
    devices: dict[str, Any]


def load_devices(path: Path) -> dict[str, Device]:
    """Read a file of limits by device model."""
    try:
        entries = msgspec.json.decode(path.read_text("utf-8-sig"), type=_DeviceFile).devices
    except (ValueError, RecursionError) as error:
        raise InkgateError(f"{path}: not a file of device limits: {error}") from None
    devices = {}
    for name, entry in entries.items():
        try:
            devices[name] = msgspec.convert(entry, Device)
        except msgspec.ValidationError as error:
            cause = f"not a file of device limits: device {name!r}: {error}"
            raise InkgateError(f"{path}: {cause}") from None
    return devices


def save_devices(devices: dict[str, Device], path: Path) -> None:
    """Write limits by device model, leaving out those that are the defaults."""
    encoded = msgspec.json.encode(_DeviceFile(devices=dict(sorted(devices.items()))))
    path.write_bytes(msgspec.json.format(encoded) + b"\n")
