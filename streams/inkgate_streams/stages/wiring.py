"""The whole gate: which stage reads which topics. Both runners drive this list."""

from collections.abc import Callable
from dataclasses import dataclass

from inkgate_schemas import topics
from inkgate_streams.stages.assembler.stage import assemble
from inkgate_streams.stages.batch import Batch, Context, Outputs
from inkgate_streams.stages.enrolment import choose_triplets, foresee_triplets
from inkgate_streams.stages.features import extract_features
from inkgate_streams.stages.pool import foresee_pools
from inkgate_streams.stages.quality import judge_signatures
from inkgate_streams.stages.state import Foresight, State


@dataclass(frozen=True)
class Stage:
    """A stage and its inputs.

    `max_records` bounds a batch, and with it the time that a batch takes and the size of its
    commit. Only a `clocked` stage has outputs that depend on more than the order of one log.
    A stage that no customer waits for is not `is_urgent`, and lets records gather into batches.
    From the keys of a batch's users, `foresee` names the rows that are worth reading ahead.
    """

    name: str
    run: Callable[[State, Batch, Context], Outputs]
    inputs: tuple[topics.Topic, ...]
    max_records: int = 256
    clocked: bool = False
    is_urgent: bool = True
    foresee: Callable[[State, list[bytes]], Foresight] | None = None


STAGES = (
    Stage(
        "assembler",
        assemble,
        (topics.PEN_SAMPLES, topics.REROUTED, topics.COMMANDS),
        max_records=4096,
        clocked=True,
    ),
    Stage("features", extract_features, (topics.SIGNATURES,)),
    Stage("quality", judge_signatures, (topics.FEATURES,), foresee=foresee_pools),
    Stage(
        "enrolment", choose_triplets, (topics.ADMITTED,), is_urgent=False, foresee=foresee_triplets
    ),
)
