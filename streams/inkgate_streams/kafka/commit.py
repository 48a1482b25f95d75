"""The order of a commit, on which the whole guarantee rests."""

import asyncio
from collections.abc import Collection

from inkgate_streams.kafka.shard import Shard
from inkgate_streams.kafka.writer import Write, Writer
from inkgate_streams.partition import Step

Steps = dict[Shard, Step]


async def run_stage(shards: Collection[Shard]) -> Steps:
    """Run one batch on each partition that has one."""
    steps = {}
    for shard in shards:
        if shard.claim.is_held and (step := shard.partition.step(shard.read_until_ms)):
            steps[shard] = step
            if step.records > 16:
                await asyncio.sleep(0)  # Heartbeats and the other agents share this thread.
        else:
            shard.read_until_ms = None
    return steps


async def store_intents(steps: Steps, writer: Writer) -> None:
    """First, say which batch is about to be sent, where a repeat could otherwise differ."""
    await writer.send(s.changelog_write(step.intent) for s, step in steps.items() if step.intent)


async def send_outputs(steps: Steps, writer: Writer) -> int:
    """Second, send the outputs, and return the broker's time. A crash from here repeats them."""
    writes = [w for shard, step in steps.items() for w in shard.output_writes(step)]
    await writer.send(writes)
    return max((write.ack.time_ms for write in writes), default=0)


async def store_changes(shards: Collection[Shard], steps: Steps, writer: Writer) -> None:
    """Third, store the changed rows together with the input offsets, and last copy them locally."""
    changes = {s: rows for s in shards if (rows := s.changes_to_save(steps.get(s)))}
    writes: dict[Shard, Write] = {s: s.changelog_write(rows) for s, rows in changes.items()}
    await writer.send(writes.values())
    for shard, write in writes.items():
        if shard.claim.is_held:
            shard.saved(changes[shard], write.ack)
