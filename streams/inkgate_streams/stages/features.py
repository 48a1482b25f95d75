"""The features stage: adds to each signature the profile that quality and enrolment work on."""

from inkgate_core.profile import PROFILE_VERSION, describe
from inkgate_schemas import topics
from inkgate_streams.stages.batch import Batch, Context, Outputs
from inkgate_streams.stages.messages import SIGNATURE_OR_ORDER, Signature
from inkgate_streams.stages.packed_ink import unpack_ink
from inkgate_streams.stages.state import State, pack


def extract_features(state: State, batch: Batch, context: Context) -> Outputs:
    """Describe signatures, and pass orders on in their place among them."""
    outputs = Outputs()
    for record in batch.records:
        message = SIGNATURE_OR_ORDER.decode(record.value or b"")
        if isinstance(message, Signature) and message.fault is None:
            message.profile_version = PROFILE_VERSION
            message.profile = packed_profile(message.ink)
        outputs.send(topics.FEATURES, message.user_id, pack(message))
    return outputs


def packed_profile(ink: bytes) -> bytes:
    """Describe a packed signature."""
    return pack(describe(unpack_ink(ink)))
