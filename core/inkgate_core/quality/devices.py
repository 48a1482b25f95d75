"""The limits that depend on a device, and the file in which operators keep them."""

from operator import attrgetter
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from inkgate_core.description.checks import CHECKS, Measures
from inkgate_schemas.errors import InkgateError
from inkgate_schemas.reasons import Reason

DEVICES_FORMAT = 1

_Limit = Annotated[float, Meta(gt=0)]
_SETTINGS = {check.setting: (check.setting, _Limit, check.limit) for check in CHECKS}
_Limits: Any = msgspec.defstruct("_Limits", [*_SETTINGS.values()], frozen=True, kw_only=True)
_limits_of = attrgetter(*(check.setting for check in CHECKS))


class Device(_Limits, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):  # type: ignore[misc,call-arg]
    """One device model's limit for each setting of CHECKS. A `threshold` replaces the policy's."""

    threshold: Annotated[int, Meta(ge=1, le=100)] | None = None

    def check(self, measures: Measures) -> tuple[Reason | None, float]:
        """Give the first fault, if any, and the worst severity: a measure over its limit."""
        severities = [
            (own or 0.0) / limit for own, limit in zip(measures, _limits_of(self), strict=True)
        ]
        if (worst := max(severities)) <= 1:
            return None, worst
        return next(c.reason for c, own in zip(CHECKS, severities, strict=True) if own > 1), worst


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
