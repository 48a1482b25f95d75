"""The garbage collector's settings for a process that handles many signatures."""

import gc


def tune_garbage_collector() -> None:
    """Call after start-up, whose objects live for ever. Those of a batch have no cycles."""
    gc.freeze()
    # More objects than a worker's queues hold of a backlog, which are freed without a collection.
    gc.set_threshold(100_000)
