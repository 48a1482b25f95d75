"""`inkgate`, made to fail once at an exact place.

Writing "AGENT PLACE" to the file named by SABOTAGE arms it, and the file goes when it strikes.
"""

import os
import signal
import sys
from pathlib import Path

from inkgate_streams.kafka.shard import Shard

from inkgate_streams.cli.main import main
from inkgate_streams.kafka import commit
from inkgate_streams.stages.wiring import STAGES

COMMAND = (sys.executable, __file__)
COMMIT_STEPS = ("run_stage", "store_intents", "send_outputs", "changelog", "store_changes")


def strikes(agent, place):
    order = Path(os.environ["SABOTAGE"])
    if order.exists() and order.read_text() == f"{agent} {place}":
        order.unlink()
        return True
    return False


def strike_after(shards, place):
    for agent in {shard.partition.stage.name for shard in shards}:
        if strikes(agent, place):
            os.kill(os.getpid(), signal.SIGKILL)
        if strikes(agent, f"freeze after {place}"):
            os.kill(os.getpid(), signal.SIGSTOP)


def _senders(name, shards):
    """The shards for which a step has something to do."""
    if name == "store_changes":
        return [shard for shard in shards if shard.unsaved.is_due]
    return [shard for shard, step in shards.items() if step.outputs.records]


def sabotage_step(name):
    step = getattr(commit, name)

    async def sabotaged(*arguments, **options):
        sending = [] if name == "run_stage" else _senders(name, arguments[0])
        result = await step(*arguments, **options)
        strike_after(_senders(name, result) if name == "run_stage" else sending, name)
        return result

    setattr(commit, name, sabotaged)


def sabotage_local_copy():
    saved = Shard.saved

    def sabotaged(shard, *arguments):
        strike_after([shard], "changelog")
        saved(shard, *arguments)

    Shard.saved = sabotaged


def sabotage_stage(stage):
    run = stage.run

    def sabotaged(state, batch, context):
        outputs = run(state, batch, context)
        if batch.records and strikes(stage.name, "raise"):
            raise RuntimeError("after changing the state")
        if batch.records and strikes(stage.name, "disk"):
            raise OSError("The disk is gone")
        return outputs

    object.__setattr__(stage, "run", sabotaged)


if __name__ == "__main__":
    for step_name in set(COMMIT_STEPS) - {"changelog"}:
        sabotage_step(step_name)
    sabotage_local_copy()
    for each in STAGES:
        sabotage_stage(each)
    main()
