"""The order of a commit, on which the whole guarantee rests."""

import asyncio
from collections.abc import Collection, Mapping

from inkgate_streams.kafka.resources import Taker
from inkgate_streams.kafka.shard import Shard
from inkgate_streams.kafka.writer import Writer
from inkgate_streams.partition import Step
from inkgate_streams.stages.state import Changes

Steps = dict[Shard, Step]


async def run_stage(shards: Collection[Shard]) -> Steps:
    """Run one batch on each partition that has one."""
    if behind := [s for s in shards if s.partition.stage.foresee and s.has_backlog]:
        await asyncio.gather(*(shard.foreseen.read(shard.partition.foresee()) for shard in behind))
    steps = {}
    for shard in shards:
        if shard.claim.is_held and shard.has_work:
            step = shard.partition.step(shard.read_until_ms)
            shard.foreseen.forget()
            if step:
                steps[shard] = step
                if step.records > 64 or not shard.partition.stage.is_urgent:
                    await asyncio.sleep(0)  # Heartbeats and the other agents share this thread.
            else:
                shard.read_until_ms = None
    return steps


async def store_intents(steps: Steps, writer: Writer) -> None:
    """First, say which batch is about to be sent, where a repeat could otherwise differ."""
    await _save({shard: step.intent for shard, step in steps.items() if step.intent}, writer)


async def send_outputs(steps: Steps, writer: Writer, takers: Mapping[str, Taker]) -> None:
    """Second, send the outputs. Only once the broker has them may the changes be saved."""
    writes = [write for shard, step in steps.items() for write in shard.output_writes(step)]
    local = [
        (takers[write.target.topic], write) for write in writes if write.target.topic in takers
    ]
    for taker, write in local:
        taker.expect(write)
    await writer.send(writes)
    for taker, write in local:
        taker.take(write)
    sent_at_ms = max((write.ack.time_ms for write in writes), default=0)
    for shard, step in steps.items():
        shard.unsaved.add(step, sent_at_ms)


async def store_changes(shards: Collection[Shard], writer: Writer, force: bool = False) -> None:
    """Third, store the changed rows together with the input offsets, in one request for all."""
    if force or any(shard.unsaved.is_due for shard in shards):
        await _save({shard: {} for shard in shards if shard.unsaved.rows}, writer)


async def _save(intents: dict[Shard, Changes], writer: Writer) -> None:
    writes = {shard: shard.changelog_write(intent) for shard, intent in intents.items()}
    await writer.send(writes.values())
    for shard, write in writes.items():
        if shard.claim.is_held:
            shard.saved(write.ack)
