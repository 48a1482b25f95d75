"""A customer's record, as `show` gives it."""

from msgspec.structs import asdict

from inkgate_schemas.codec import from_epoch_ms
from inkgate_schemas.events import Command
from inkgate_schemas.results import ScoredReference, UserRecord
from inkgate_streams.stages.batch import Batch
from inkgate_streams.stages.customer import Customer
from inkgate_streams.stages.explanation import advise, explain


def user_record(customer: Customer, show: Command, batch: Batch) -> UserRecord:
    """Give all that is kept, or the part that the command asks for."""
    row, history, shown = customer.row, customer.history, UserRecord(user_id=show.user_id)
    verdicts = customer.recent_verdicts()
    shown.status, shown.advice = advise(row, verdicts, batch.context.policy)
    if show.references:
        names = history.references(row.enrolment)[: show.references]
        shown.references = [
            ScoredReference(**asdict(kept.ink), score=kept.score)
            for kept in customer.scored_inks(names)
        ]
        return shown
    shown.triplet = customer.triplet()
    if show.triplet_only:
        return shown
    seen_at_ms, in_history = batch.times.put_right(row.seen_at_ms), history.kept()
    shown.pool = customer.inks(history.pooled())
    shown.held = customer.inks(held.signature_id for held in history.held)
    shown.candidates = customer.inks(one for one in row.enrolment.kept() if one not in in_history)
    shown.confirmable = history.confirmable()
    shown.verdicts, shown.commands = verdicts, customer.recent_commands()
    shown.last_seen_at, shown.last_session_id = from_epoch_ms(seen_at_ms), history.session_id
    shown.expires_at = from_epoch_ms(seen_at_ms + batch.context.lifetimes.expiry_ms)
    shown.explanation = explain(shown)
    return shown
