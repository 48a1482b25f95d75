"""The whole gate, in order. The Faust agents pass a batch along in this same way."""

from collections.abc import Callable

from inkgate_streams.stages.assembler.stage import assemble
from inkgate_streams.stages.batch import Batch
from inkgate_streams.stages.enrolment import choose_triplets
from inkgate_streams.stages.features import extract_features
from inkgate_streams.stages.quality import judge_signatures

Stage = Callable[[Batch], None]


def run_stages(batch: Batch) -> None:
    """Take a batch through the four stages. The last two take its messages in turns."""
    assemble(batch)
    extract_features(batch)
    while batch.has_turns_left:
        judge_signatures(batch)
        choose_triplets(batch)
