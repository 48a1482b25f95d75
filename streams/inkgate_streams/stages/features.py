"""The features stage: adds to each signature the profile that quality and enrolment work on."""

from inkgate_core.profile import describe
from inkgate_streams.stages.batch import Batch
from inkgate_streams.stages.messages import Import, Signature


def extract_features(batch: Batch) -> None:
    """Describe each signature that has ink, unless a stage has already failed on it."""
    for message in batch.each(batch.messages):
        if batch.failed and message.name in batch.failed:
            continue
        if isinstance(message, (Signature, Import)) and message.ink is not None:
            known = batch.profiles.get(message.name) if batch.profiles else None
            message.profile = known or describe(message.ink)
