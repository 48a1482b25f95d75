"""The Faust app: four agents, joined by in-memory channels that carry batches.

Each partition's owner puts a batch into `arrivals`, and commits it once it has come out of the
last agent. Batches of different partitions are in the agents at the same time.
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
            async for job in jobs:
                if job.passes(assemble):
                    await assembled.put(job)

        @app.agent(assembled, name="features")
        async def features(jobs: StreamT[Job]) -> None:
            async for job in jobs:
                if job.passes(extract_features):
                    await described.put(job)

        @app.agent(described, name="quality")
        async def quality(jobs: StreamT[Job]) -> None:
            async for job in jobs:
                if job.passes(judge_signatures):
                    await judged.put(job)

        @app.agent(judged, name="enrolment")
        async def enrolment(jobs: StreamT[Job]) -> None:
            async for job in jobs:
                if job.passes(choose_triplets):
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
