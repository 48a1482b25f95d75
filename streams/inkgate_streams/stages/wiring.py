"""The whole gate, in order. The Faust agents and the embedded gate run these same stages."""

from collections.abc import Callable

from inkgate_streams.stages.assembler.stage import assemble
from inkgate_streams.stages.batch import Batch
from inkgate_streams.stages.enrolment import choose_triplets
from inkgate_streams.stages.features import extract_features
from inkgate_streams.stages.quality import judge_signatures

Stage = Callable[[Batch], None]

STAGES: tuple[Stage, ...] = (assemble, extract_features, judge_signatures, choose_triplets)
