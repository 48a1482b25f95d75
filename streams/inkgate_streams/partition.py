"""One partition of the gate, as both runners drive it: batches, and what to do when one fails.

A runner takes a batch from `begin` through the stages. If one raises, `retry` gives the batch to
run in its place. Once all have run, `finish` writes the changes to the store.
"""

import logging
import traceback
from dataclasses import replace

from inkgate_schemas import topics
from inkgate_schemas.capture import pen_events
from inkgate_schemas.codec import encode
from inkgate_schemas.errors import InkgateError
from inkgate_schemas.events import Command, PenSamples
from inkgate_streams.old_formats.left_overs import take_left_overs
from inkgate_streams.stages.batch import Batch, Context, Input, name_of
from inkgate_streams.stages.messages import Erase, Import, Signature
from inkgate_streams.stages.records import Outputs, Record
from inkgate_streams.stages.state import MemoryStore, State, Store
from inkgate_streams.stages.wiring import Stage, run_stages

log = logging.getLogger(__name__)

# These bound the time that a batch takes, and the size of its commit.
MAX_BATCH_RECORDS = 8192
MAX_BATCH_BYTES = 2**20
# So many users whose signatures fail in a row are a fault of the gate, not of their records.
MAX_FAILING_USERS = 10


class Partition:
    """The state of one partition, over any store."""

    def __init__(self, store: Store, context: Context) -> None:
        self._store = store
        self._context = context
        self._state = State(store)
        self._suspects: set[tuple[object, ...]] = set()
        self._failing_users: set[bytes] = set()
        self._has_left_overs = True

    def begin(self, taken: Input) -> Batch:
        """Make the batch for some input."""
        self._suspects.clear()
        return self._batch(taken)

    def retry(self, batch: Batch, error: Exception) -> Batch:
        """Undo a batch on which a stage raised, and give the batch to run in its place.

        A record or message that fails twice is set aside, provided that the stages still work
        on other signatures. Otherwise this raises, and the runner must commit nothing more.
        """
        self._state = State(self._store)
        if isinstance(error, OSError | MemoryError | InkgateError):
            raise error  # The machine's fault, for which no record should be blamed.
        # The error's text could quote ink, so only its type and place are told.
        failure = f"A stage raised {type(error).__name__}"
        culprit = batch.current
        name = () if culprit is None else name_of(culprit)
        failed = batch.failed
        if name in self._suspects:
            log.error("%s\n%s", failure, "".join(traceback.format_tb(error.__traceback__)))
            is_erasure = isinstance(culprit, Erase)
            if culprit is None or is_erasure or name in failed or not stages_work(self._context):
                raise InkgateError(f"{failure}, and no one record is to blame") from None
            failed = failed | {name: failure}
        self._suspects.add(name)
        again = self._batch(batch.input)
        again.failed, again.profiles = failed, batch.profiles
        for message in batch.messages:
            if isinstance(message, Signature | Import) and message.profile:
                again.profiles[message.name] = message.profile
        return again

    def finish(self, batch: Batch) -> None:
        """Write the changes of a batch that has been through every stage."""
        state, self._state = self._state, State(self._store)  # In case this raises.
        if batch.failed or self._failing_users:
            self._count_failures(batch)
        if state.changes:
            self._store.apply(state.changes)
            state.changes = {}
        self._state = state
        self._has_left_overs &= batch.has_carried

    def run(self, taken: Input, then: Stage | None = None) -> Batch:
        """Do all of the above, with one stage after another in this thread."""
        batch = self.begin(taken)
        while True:
            try:
                run_stages(batch)
                if then:
                    then(batch)
            except Exception as error:
                batch = self.retry(batch, error)
            else:
                self.finish(batch)
                return batch

    def _batch(self, taken: Input) -> Batch:
        batch = Batch(taken, self._state, self._context, Outputs(self._context.max_record_bytes))
        if self._has_left_overs:
            take_left_overs(batch)
        return batch

    def _count_failures(self, batch: Batch) -> None:
        for message in batch.messages:
            if message.name in batch.failed:
                self._failing_users.add(message.key)
            elif isinstance(message, Signature) and message.profile:
                self._failing_users.clear()
            if len(self._failing_users) >= MAX_FAILING_USERS:
                raise InkgateError(f"The stages raised for {MAX_FAILING_USERS} users in a row")


def input_record(event: PenSamples | Command, prefix: str, offset: int, time_ms: int) -> Record:
    """Make the record that a client would send for an event."""
    topic = topics.COMMANDS if isinstance(event, Command) else topics.PEN_SAMPLES
    return Record(topic.under(prefix), 0, offset, time_ms, event.user_id.encode(), encode(event))


def stages_work(context: Context) -> bool:
    """Say whether the stages can take a synthetic signer through to enrolment and erasure."""
    from inkgate_core.synthetic import SyntheticSigner

    events: list[PenSamples | Command] = []
    for take in range(5):
        ink = SyntheticSigner(0).sign(1, take)
        events += pen_events(ink, user_id="u", signature_id=str(take), device_id="d")
    events += [Command("u", "confirm", "0"), Command("u", "revoke", "0"), Command("u", "erase")]
    records = [input_record(event, context.prefix, n, 0) for n, event in enumerate(events)]
    alone = replace(context, owns=lambda user_id: True)
    batch = Partition(MemoryStore(), alone).begin(Input(records))
    try:
        run_stages(batch)
    except Exception:
        return False
    return True
