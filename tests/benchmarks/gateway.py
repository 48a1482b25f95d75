"""The gateway as tills meet it: over HTTP, on kept-alive connections, with a token each."""

import asyncio
import gc
import os
import resource
import tempfile
import time
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import uvloop

from inkgate_schemas.codec import encode
from tests.benchmarks import bench, latency
from tests.benchmarks.workload import FILLING, MEASURED, events, inks, signature
from tests.rig.gateway import running_gateway

TILLS = 64
IDLE_CONNECTIONS = 5000
UNLIMITED = ("--rate-limit", 100_000, "--answer-timeout-s", 60)


def measure_embedded():
    """One process on a data folder. It has one core, and the tills have the other."""
    with (
        tempfile.TemporaryDirectory(prefix="inkgate-bench-") as folder,
        running_gateway(Path(folder), *UNLIMITED) as gateway,
    ):
        cores = sorted(os.sched_getaffinity(0))
        for thread in Path(f"/proc/{gateway.process.pid}/task").iterdir():
            os.sched_setaffinity(int(thread.name), cores[:1])
        os.sched_setaffinity(0, cores[-1:])
        try:
            return uvloop.run(_embedded(gateway))
        finally:
            os.sched_setaffinity(0, cores)


async def _embedded(gateway):
    tills, users = await _connect(gateway, TILLS), range(1000)
    await _play(tills, _bodies(users, FILLING))
    steady = await _play(tills, _bodies(users, MEASURED[:3]), rate=300)
    bodies = _bodies(users, MEASURED[3:])
    cpu_before, started = bench.cpu_s(gateway.process), time.perf_counter()
    await _play(tills, bodies)
    seconds, cpu_s = time.perf_counter() - started, bench.cpu_s(gateway.process) - cpu_before
    long = await _play(tills, _bodies(range(2000, 2010), FILLING[:5], length=20), rate=20)
    return {
        "signatures a second": round(len(bodies) / seconds),
        "CPU µs for each": round(1e6 * cpu_s / len(bodies)),
        "at 300 a second": _summary(steady),
        "20 times as long, at 20 a second": _summary(long),
        **_back_office(gateway),
    }


def measure_on_kafka(rate=100, seconds=4):
    """Whole signatures go by turns straight to the broker and through the gateway."""
    users = rate * seconds
    with bench.fresh_cluster() as cluster:
        worker = cluster.worker()
        cluster.send(events(users, FILLING[:-1], "signature"))
        cluster.settle()
        bench.wait_until_quiet(worker.process)
        on_broker = ("--broker", cluster.broker, "--prefix", cluster.prefix, *UNLIMITED)
        with (
            running_gateway(cluster.folder, *on_broker) as gateway,
            asyncio.Runner(loop_factory=uvloop.new_event_loop) as runner,
        ):
            tills = runner.run(_connect(gateway, TILLS))
            turns = []
            for take in range(FILLING[-1], MEASURED[-1], 2):
                load = [
                    (f"user-{user}", f"s{take}", [*map(encode, signature(user, take, "signature"))])
                    for user in range(users)
                ]
                direct = latency.play(cluster, load, rate)
                turns += [
                    (direct, runner.run(_play(tills, _bodies(range(users), [take + 1]), rate)))
                ]
            # The first turn gives the broker's Java time to be compiled.
            direct, through = (np.concatenate(waits) for waits in zip(*turns[1:], strict=True))
            back_office = _back_office(gateway)
            before_mb = bench.memory_mb(gateway.process)
            idle_mb = runner.run(_memory_when_idle(gateway))
    return {
        "direct": _summary(direct),
        "through the gateway": _summary(through),
        "ms added to the median": round(float(np.median(through) - np.median(direct)), 1),
        f"MB with {TILLS} connections": before_mb,
        f"MB with {IDLE_CONNECTIONS} more, each used once": idle_mb,
        **back_office,
    }


def _back_office(gateway):
    """The median time of each other route, for users whose pools are full."""
    token = gateway.token("support")

    def median_ms(path, command=None):
        waits_s = []
        for user in (f"user-{number}" for number in range(11)):
            body = command and {"user_id": user, "command": command}
            started = time.perf_counter()
            assert gateway.call(path.format(user), token, body).status == 200
            waits_s.append(time.perf_counter() - started)
        return round(1000 * float(np.median(waits_s)), 1)

    return {
        "triplet ms": median_ms("/v1/users/{}/triplet"),
        "record ms": median_ms("/v1/users/{}"),
        "erase ms": median_ms("/v1/commands", "erase"),
    }


async def _memory_when_idle(gateway):
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    tills = await _connect(gateway, IDLE_CONNECTIONS)
    await _play(tills, _bodies(range(10_000, 10_000 + len(tills)), [0]), rate=200)
    return bench.memory_mb(gateway.process)


class Till:
    """A bare HTTP/1.1 client, so that the tills take little of the machine."""

    def __init__(self, reader, writer, token):
        self._reader, self._writer = reader, writer
        self._head = (
            "POST /v1/signatures HTTP/1.1\r\nHost: gateway\r\nContent-Type: application/json\r\n"
            f"Authorization: Bearer {token}\r\nContent-Length: %d\r\n\r\n"
        ).encode()

    async def post(self, body):
        self._writer.write(self._head % len(body) + body)
        head = await self._reader.readuntil(b"\r\n\r\n")
        assert head.startswith(b"HTTP/1.1 200"), head
        await self._reader.readexactly(int(head.partition(b"Content-Length:")[2].split()[0]))


async def _connect(gateway, count):
    address = urlsplit(gateway.url)
    return [
        Till(
            *await asyncio.open_connection(address.hostname, address.port),
            gateway.token(name=f"till-{number}"),
        )
        for number in range(count)
    ]


def _bodies(users, takes, length=1):
    signers = inks(length)
    return [
        encode(
            {
                "user_id": f"user-{user}",
                "signature_id": f"s{take}",
                "session_id": str(take // 10),
                "ink": signers[user % len(signers)][take],
            }
        )
        for take in takes
        for user in users
    ]


async def _play(tills, bodies, rate=None):
    """Send as fast as answers come, or on a schedule, counting each wait from when it was due."""
    waits_ms = []

    async def send_in_turn(first, till):
        for number in range(first, len(bodies), len(tills)):
            due = started + number / rate if rate else time.perf_counter()
            if rate:
                await asyncio.sleep(due - time.perf_counter())
            due = min(due, time.perf_counter())  # A timer may fire a little early.
            await till.post(bodies[number])
            waits_ms.append(1000 * (time.perf_counter() - due))

    gc.disable()  # Or collecting in this process would count as the gateway's delay.
    try:
        started = time.perf_counter() + 0.2
        await asyncio.gather(*(send_in_turn(*numbered) for numbered in enumerate(tills)))
    finally:
        gc.enable()
    return waits_ms


def _summary(waits_ms):
    median, high = np.percentile(waits_ms, [50, 99]).tolist()
    return {"signatures": len(waits_ms), "median ms": round(median, 1), "p99 ms": round(high, 1)}
