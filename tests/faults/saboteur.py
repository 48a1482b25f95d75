"""`inkgate`, made to fail once at an exact place.

Writing the place to the file named by SABOTAGE arms it, and the file goes when it strikes.
"""

import asyncio
import os
import signal
import sys
from contextvars import ContextVar
from pathlib import Path

from aiokafka import AIOKafkaProducer

from inkgate_core.quality import gate
from inkgate_streams.cli.main import main
from inkgate_streams.kafka.transaction import Committer

COMMAND = (sys.executable, __file__)
COMMIT_STEPS = ("running the stages", "sending", "committing")

_has_outputs = ContextVar("has_outputs", default=False)


def strikes(place, once=True):
    order = Path(os.environ["SABOTAGE"])
    if order.exists() and order.read_text() == place:
        if once:
            order.unlink()
        return True
    return False


def strike_after(step):
    if _has_outputs.get():
        if strikes(f"kill after {step}"):
            os.kill(os.getpid(), signal.SIGKILL)
        if strikes(f"freeze after {step}"):
            os.kill(os.getpid(), signal.SIGSTOP)


def sabotage_commits():
    commit, end = Committer.commit, AIOKafkaProducer.commit_transaction

    async def sabotaged_commit(committer, rows, outputs=(), check=None):
        _has_outputs.set(bool(outputs))
        strike_after("running the stages")
        return await commit(committer, rows, outputs, check)

    async def sabotaged_end(producer):
        strike_after("sending")
        await end(producer)
        strike_after("committing")

    Committer.commit, AIOKafkaProducer.commit_transaction = sabotaged_commit, sabotaged_end


def sabotage_quality():
    judge = gate.judge

    def sabotaged(*arguments, **options):
        verdict = judge(*arguments, **options)
        if strikes("raise") or strikes("always raise", once=False):
            raise RuntimeError("after changing the history")
        if strikes("end the agent"):
            raise asyncio.CancelledError
        return verdict

    gate.judge = sabotaged


if __name__ == "__main__":
    sabotage_commits()
    sabotage_quality()
    main()
