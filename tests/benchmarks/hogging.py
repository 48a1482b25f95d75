"""What one till that takes all it can costs the others."""

import asyncio
import multiprocessing
import tempfile
import time
from collections import Counter
from contextlib import suppress
from itertools import count
from pathlib import Path
from urllib.parse import urlsplit

import aiohttp
import numpy as np

from inkgate_schemas.codec import encode
from inkgate_schemas.limits import MAX_BODY_BYTES, MAX_DURATION_MS, MAX_SAMPLES
from tests.benchmarks import bench
from tests.benchmarks.workload import inks
from tests.rig.gateway import running_gateway

OTHERS_A_SECOND = 40


def measure(seconds=6, uploads=400):
    """A gateway on a data folder, with default limits. Each kind of hog has a fresh token."""
    with (
        tempfile.TemporaryDirectory(prefix="inkgate-bench-") as folder,
        running_gateway(Path(folder)) as gateway,
    ):
        return _measure(gateway, seconds, uploads)


def measure_on_kafka(seconds=6, uploads=400):
    with bench.fresh_cluster() as cluster:
        cluster.worker().wait_until_ready()
        options = ("--broker", cluster.broker, "--prefix", cluster.prefix)
        with running_gateway(cluster.folder, *options) as gateway:
            return _measure(gateway, seconds, uploads)


def _measure(gateway, seconds, uploads):
    curves = "".join(f"c{n % 7},90 {n % 5},-90 1,0" for n in range(1500))
    svg = f'<svg xmlns="http://www.w3.org/2000/svg"><path d="M0,0{curves}"/></svg>'
    hogs = {
        "ten-minute signatures": _posting(_ten_minutes(MAX_SAMPLES)),
        "ten-minute signatures of few samples": _posting(_ten_minutes(6000)),
        "small SVG of many curves": _posting(svg),
        "small JSON of many strokes": _posting({"lines": [[[1, 2]]] * 3900}, connections=250),
        "a flood of usual signatures": _posting(inks()[0][0], connections=400),
        "unfinished uploads": _uploading(uploads, hold_s=seconds),
        "aborted uploads": _uploading(uploads * 3 // 2, hold_s=None),
    }
    figures = {"no hog": asyncio.run(_others(gateway, "none", seconds))}
    forking = multiprocessing.get_context("fork")
    for name, hog in hogs.items():
        before_mb, answers = bench.memory_mb(gateway.process), forking.SimpleQueue()
        hogging = forking.Process(target=_hog_for, args=(seconds + 0.5, hog, gateway, answers))
        hogging.start()
        figures[name] = asyncio.run(_others(gateway, name, seconds))
        figures[name]["MB gained"] = bench.memory_mb(gateway.process) - before_mb
        figures[name]["hog's answers"] = answers.get()
        hogging.join()
    return figures | {"peak MB": bench.peak_memory_mb(gateway.process)}


def _hog_for(seconds, hog, gateway, answers):
    """Run in a process of its own, or its work would count as the other tills' wait."""
    statuses = Counter()
    try:
        with suppress(TimeoutError):
            asyncio.run(
                asyncio.wait_for(hog(gateway, gateway.token(name="hog"), statuses), seconds)
            )
    finally:
        answers.put(dict(statuses))


def _ten_minutes(samples):
    ink = inks(20)[0][0]
    places = np.linspace(0, len(ink.x) - 1, samples)
    x, y = (np.interp(places, range(len(c)), c).round(1).tolist() for c in (ink.x, ink.y))
    t = np.linspace(0, MAX_DURATION_MS - 1000, samples).round(1).tolist()
    return {"t": t, "x": x, "y": y, "stroke": [ink.stroke[int(place)] for place in places]}


def _session(gateway):
    headers, unlimited = {"Content-Type": "application/json"}, aiohttp.TCPConnector(limit=0)
    return aiohttp.ClientSession(gateway.url, headers=headers, connector=unlimited)


async def _post(session, token, user, signature_id, ink):
    body = encode({"user_id": user, "signature_id": signature_id})[:-1] + b',"ink":%s}' % ink
    headers = {"Authorization": f"Bearer {token}"}
    async with session.post(
        "/v1/signatures", data=aiohttp.BytesPayload(body), headers=headers
    ) as r:
        await r.read()
        return r


async def _others(gateway, phase, seconds):
    """Tills that sign on a schedule. Each wait counts from when the signature was due."""
    tokens = [gateway.token(name=f"till-{n}") for n in range(20)]
    usual = [encode(signer[0]) for signer in inks()]

    async def sign(n):
        await asyncio.sleep((due := started + n / OTHERS_A_SECOND) - time.perf_counter())
        reply = await _post(session, tokens[n % 20], f"{phase}-{n}", "s", usual[n % len(usual)])
        return reply.status, 1000 * (time.perf_counter() - due)

    async with _session(gateway) as session:
        started = time.perf_counter()
        answers = await asyncio.gather(*map(sign, range(round(seconds * OTHERS_A_SECOND))))
    median, high = np.percentile([wait for _, wait in answers], [50, 99]).round().tolist()
    missed = sum(status != 200 for status, _ in answers)
    return {"others without a verdict": missed, "median ms": median, "p99 ms": high}


def _posting(ink, connections=64):
    """A hog that sends on many connections at once, and waits only when it is told to."""
    ink, numbers = encode(ink), count()

    async def hog(gateway, token, statuses):
        async def keep_sending():
            while True:
                reply = await _post(session, token, f"hog-{len(ink)}", f"s{next(numbers)}", ink)
                statuses[reply.status] += 1
                await asyncio.sleep(int(reply.headers.get("Retry-After", 0)))

        async with _session(gateway) as session:
            await asyncio.gather(*(keep_sending() for _ in range(connections)))

    return hog


def _uploading(uploads, hold_s):
    """A hog whose chunked bodies never end. It keeps each open for a time, or drops it at once."""
    chunk = b"%x\r\n%s\r\n" % (2**16, b"1" * 2**16)

    async def hog(gateway, token, statuses):
        address, writers = urlsplit(gateway.url), []
        head = (
            "POST /v1/signatures HTTP/1.1\r\nHost: gateway\r\nContent-Type: application/json\r\n"
            f"Authorization: Bearer {token}\r\nTransfer-Encoding: chunked\r\n\r\n"
        ).encode()
        try:
            for _ in range(uploads):
                _, writer = await asyncio.open_connection(address.hostname, address.port)
                writers.append(writer)
                with suppress(ConnectionError):
                    for part in [head, *[chunk] * (MAX_BODY_BYTES // 2**16 - 1)]:
                        writer.write(part)
                        await writer.drain()
                statuses["begun"] += 1
                if hold_s is None:
                    writer.close()
            await asyncio.sleep(hold_s or 0)
        finally:
            for writer in writers:
                writer.close()

    return hog
