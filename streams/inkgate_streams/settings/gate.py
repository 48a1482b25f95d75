"""The settings of the gate that its policy does not hold."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from inkgate_schemas.topics import DAY_MS

if TYPE_CHECKING:
    from inkgate_core.quality.model import Model


class Scoring(Struct, frozen=True, kw_only=True):
    """Which model scores signatures, and with which limits for each device."""

    model: Annotated[
        str | None, Meta(description="A file from `inkgate train`, in place of the shipped model.")
    ] = None
    devices: Annotated[
        str | None,
        Meta(description="A file of limits by device model, as `inkgate calibrate` writes."),
    ] = None

    def load(self) -> "Model":
        """Read the model, and give it the devices' limits."""
        from inkgate_core.quality.devices import load_devices
        from inkgate_core.quality.model_file import load_model

        model = load_model(Path(self.model) if self.model else None)
        return replace(model, devices=load_devices(Path(self.devices))) if self.devices else model


class Lifetimes(Struct, frozen=True, kw_only=True):
    """How long the gate waits and remembers, in time that really passes."""

    signature_timeout_s: Annotated[
        float,
        Meta(ge=0.1, le=3600, description="A signature with no event for this long is unfinished."),
    ] = 420
    expiry_days: Annotated[
        float, Meta(gt=0, le=36_500, description="A user unseen for this long is erased.")
    ] = 400

    @property
    def expiry_ms(self) -> int:
        """The same as `expiry_days`."""
        return round(self.expiry_days * DAY_MS)
