"""The garbage collector's settings for a process that runs the gate."""

import gc


def settle_collector() -> None:
    """Call once started. What start-up made lives for ever, and what a batch makes has no cycles."""
    gc.freeze()
    gc.set_threshold(20_000)
