"""The row of a user's last few verdicts, which is kept only so that `show` can explain them."""

from msgspec import Raw
from msgspec.msgpack import Decoder

from inkgate_core.quality.gate import VerdictBody
from inkgate_schemas.codec import from_epoch_ms
from inkgate_schemas.results import PastVerdict
from inkgate_streams.stages import keys
from inkgate_streams.stages.batch import Batch
from inkgate_streams.stages.messages import Signature
from inkgate_streams.stages.state import State

# Four visits of three attempts each.
RECENT_VERDICTS = 12


class _Stored(PastVerdict, array_like=True, kw_only=True, gc=False):
    """A verdict as it is stored, without the names of its fields."""


_UNREAD, _READ = Decoder(list[Raw]), Decoder(list[_Stored])


def remember_verdict(signature: Signature, body: VerdictBody, batch: Batch) -> None:
    """Add a verdict to its user's row, in place of the oldest."""
    key = keys.user_key(signature.user_id) + keys.VERDICTS
    verdict = _Stored(
        signature_id=signature.signature_id,
        device_id=signature.device_id,
        received_at=from_epoch_ms(signature.received_at_ms),
        decision=body.decision,
        reasons=body.reasons,
        notes=[*body.notes],
        score=body.score,
        threshold=body.threshold,
        attempt=body.attempt,
        admitted=body.admitted,
        held=body.held,
    )
    batch.state.put(key, [*(batch.state.read(key, _UNREAD) or ()), verdict][-RECENT_VERDICTS:])


def recent_verdicts(state: State, user_id: str) -> list[PastVerdict]:
    """Read a user's verdicts, oldest first."""
    return [*(state.read(keys.user_key(user_id) + keys.VERDICTS, _READ) or ())]
