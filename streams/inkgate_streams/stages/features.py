"""The features stage: adds to each signature the profile that quality and enrolment work on."""

from inkgate_core.profile import describe
from inkgate_streams.stages.batch import Batch
from inkgate_streams.stages.messages import Signature


def extract_features(batch: Batch) -> None:
    """Describe each signature that has ink."""
    for message in batch.each_message():
        if isinstance(message, Signature) and message.ink is not None:
            message.profile = describe(message.ink)
