"""This is the Faust app: four agents, joined by in-memory channels that carry batches.

The owner of a partition (kafka/replica.py) reads a batch of records and gives it to `Agents.run`.
Each agent calls one stage, which is a plain function of the batch, and passes the batch on. The
owner then commits its outputs, changed rows and offsets in one Kafka transaction. Batches of
different partitions are in the agents at the same time.

docs/walkthrough.md follows one signature through them, and shows where to add to the gate.
"""

import asyncio
import logging
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import faust
from faust.types import ServiceT, StreamT

from inkgate_streams.stages.assembler.stage import assemble
from inkgate_streams.stages.batch import Batch
from inkgate_streams.stages.enrolment import choose_triplets
from inkgate_streams.stages.features import extract_features
from inkgate_streams.stages.quality import judge_signatures
from inkgate_streams.stages.wiring import Stage


@dataclass
class Job:
    """A batch, and the future by which its partition learns how it ended."""

    batch: Batch
    done: asyncio.Future[None] = field(default_factory=asyncio.Future)

    def passes(self, stage: Stage) -> bool:
        """Run a stage. An error goes to the partition, where Faust would drop the batch."""
        if not self.done.done():
            try:
                stage(self.batch)
            except Exception as error:
                self.done.set_exception(error)
        return not self.done.done()


class Agents:
    """The app and its agents."""

    def __init__(self, name: str, folder: Path) -> None:
        self.app = app = _ChannelsOnly(name, datadir=folder, tabledir=folder, web_enabled=False)
        channels: list[Any] = [app.channel() for _ in range(4)]
        arrivals, assembled, described, judged = channels
        self._arrivals = arrivals

        @app.agent(arrivals, name="assembler")
        async def assembler(jobs: StreamT[Job]) -> None:
            """Join pen samples into whole signatures, in order with the commands."""
            async for job in jobs:
                if job.passes(assemble):
                    await assembled.put(job)

        @app.agent(assembled, name="features")
        async def features(jobs: StreamT[Job]) -> None:
            """Measure each signature by itself, which gives its profile."""
            async for job in jobs:
                if job.passes(extract_features):
                    await described.put(job)

        @app.agent(described, name="quality")
        async def quality(jobs: StreamT[Job]) -> None:
            """Judge each signature against its user's pool, and admit or hold it."""
            async for job in jobs:
                if job.passes(judge_signatures):
                    await judged.put(job)

        @app.agent(judged, name="enrolment")
        async def enrolment(jobs: StreamT[Job]) -> None:
            """Choose each user's best triplet. A user's next signature then goes to quality."""
            async for job in jobs:
                if not job.passes(choose_triplets):
                    continue
                if job.batch.has_turns_left:
                    await described.put(job)
                else:
                    job.done.set_result(None)

    async def start(self) -> None:
        """Start the agents."""
        self.app.flow_control.resume()
        await self.app.start()

    async def run(self, batch: Batch) -> None:
        """Take a batch through the four agents, and raise what a stage raised."""
        job = Job(batch)
        await self._arrivals.put(job)
        await job.done


class _ChannelsOnly(faust.App):
    """An app without Faust's own consumer, producer and tables, which cannot share a commit."""

    logger = logging.getLogger("faust")

    class BootStrategy(faust.app.BootStrategy):
        def server(self) -> list[ServiceT]:
            return [*self.agents()]
