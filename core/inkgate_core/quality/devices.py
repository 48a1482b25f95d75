"""The limits that depend on a device, and the file in which operators keep them."""

from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from inkgate_core.quality.fidelity import CaptureLimits
from inkgate_schemas.errors import InkgateError

DEVICES_FORMAT = 1


class Device(CaptureLimits, frozen=True, kw_only=True, omit_defaults=True):
    """One device model's limits. Its `threshold`, if it has one, replaces the policy's."""

    threshold: Annotated[int, Meta(ge=1, le=100)] | None = None


class _DeviceFile(Struct, kw_only=True, forbid_unknown_fields=True):
    format: Annotated[int, Meta(ge=DEVICES_FORMAT, le=DEVICES_FORMAT)] = DEVICES_FORMAT
    devices: dict[str, Device]


def load_devices(path: Path) -> dict[str, Device]:
    """Read a file of limits by device model."""
    try:
        return msgspec.json.decode(path.read_text("utf-8-sig"), type=_DeviceFile).devices
    except (ValueError, RecursionError) as error:
        raise InkgateError(f"{path}: not a file of device limits: {error}") from None


def save_devices(devices: dict[str, Device], path: Path) -> None:
    """Write limits by device model, leaving out those that are the defaults."""
    encoded = msgspec.json.encode(_DeviceFile(devices=dict(sorted(devices.items()))))
    path.write_bytes(msgspec.json.format(encoded) + b"\n")
