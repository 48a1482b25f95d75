"""Compiling the gate's kernels before the first customer waits for them."""

from inkgate_core.policy import Policy
from inkgate_core.warm_up import warm_up as warm_up_core
from inkgate_schemas.codec import from_epoch_ms
from inkgate_schemas.events import Reference
from inkgate_streams.stages.stored_ink import as_array, pack_ink, unpack_ink


def warm_up(policy: Policy | None = None) -> None:
    """Run every kernel that the stages need under a policy."""
    warm_up_core(policy)
    dot, start = as_array([0]), from_epoch_ms(0)
    ink = Reference(x=dot, y=dot, stroke=dot, signature_id="s", device_id="d", captured_at=start)
    unpack_ink(pack_ink(ink))
