"""What a verifier gets from a gateway, and what keeping outputs costs the embedded one."""

import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from unittest import mock

import msgspec
import numpy as np
import uvloop

from inkgate_schemas.feed import FeedPage
from tests.benchmarks import bench
from tests.benchmarks.gateway import TILLS, UNLIMITED, _bodies, _connect, _play
from tests.benchmarks.workload import FILLING, MEASURED
from tests.rig import gateway as rig

# The gateway as it would be if it kept no outputs.
WITHOUT_OUTPUTS = """
from inkgate_schemas import topics
from inkgate_streams.cli.main import main
from inkgate_streams.gateway import embedded_link

class Gate(embedded_link.EmbeddedGate):
    def __init__(self, *arguments, **options):
        options |= {"unread": (topics.ENROL_READY, topics.JUDGED), "keep_outputs": None}
        super().__init__(*arguments, **options)

embedded_link.EmbeddedGate = Gate
main()
"""


def measure(users=700):
    """On a data folder. Two gateways, one keeping no outputs, get the same signatures by turns."""
    with _embedded() as gateway, _embedded(keeps_outputs=False) as bare:
        before = {each: bench.cpu_s(each.process) for each in (gateway, bare)}
        # The store compacts in bursts, so a shorter stretch could miss that work or double it.
        takes = (*FILLING, *MEASURED)
        for take in takes:
            for each in before:
                _send(each, range(users), [take])
        cpu_s = [bench.cpu_s(each.process) - own for each, own in before.items()]
        each_us = [round(1e6 * own / (users * len(takes))) for own in cpu_s]
        figures = {
            "CPU µs for a signature, with and without outputs": each_us,
            "share of the rate that keeping outputs costs": round(1 - each_us[1] / each_us[0], 3),
            "usual": _as_a_verifier(gateway),
        }
    return figures | {"ten times as long": _filled(_embedded(), users // 10, length=10)}


def measure_on_kafka(users=300):
    return {
        "usual": _filled(_on_kafka(), users),
        "ten times as long": _filled(_on_kafka(), users // 10, length=10),
    }


def _filled(opening, users, length=1):
    with opening as gateway:
        _send(gateway, range(users), (*FILLING, *MEASURED), length)
        bench.wait_until_quiet(gateway.process)
        return _as_a_verifier(gateway, length)


@contextmanager
def _on_kafka():
    with bench.fresh_cluster() as cluster:
        cluster.worker()
        on_broker = ("--broker", cluster.broker, "--prefix", cluster.prefix, *UNLIMITED)
        with rig.running_gateway(cluster.folder, *on_broker) as gateway:
            yield gateway


@contextmanager
def _embedded(keeps_outputs=True):
    command = rig.INKGATE if keeps_outputs else [sys.executable, "-c", WITHOUT_OUTPUTS]
    with (
        tempfile.TemporaryDirectory(prefix="inkgate-bench-") as folder,
        mock.patch.object(rig, "INKGATE", command),
        rig.running_gateway(Path(folder), *UNLIMITED) as gateway,
    ):
        yield gateway


def _send(gateway, users, takes, length=1):
    async def send():
        tills = await _connect(gateway, TILLS)
        for take in takes:
            await _play(tills, _bodies(users, [take], length))

    uvloop.run(send())


def _as_a_verifier(gateway, length=1):
    headers = {"Authorization": f"Bearer {gateway.token('verifier')}"}

    def get(path):
        connection.request("GET", path, headers=headers)
        response = connection.getresponse()
        assert response.status == 200, response.read()
        return response.read()

    def page(cursor, wait_s=0):
        return msgspec.json.decode(get(f"/v1/feed?after={cursor}&wait_s={wait_s}"), type=FeedPage)

    def median_ms(path):
        waits_s = []
        for user in range(11):
            started = time.perf_counter()
            get(path.format(f"user-{user}"))
            waits_s.append(time.perf_counter() - started)
        return round(1000 * float(np.median(waits_s)), 1)

    with closing(gateway.connect()) as connection, ThreadPoolExecutor(1) as till:
        page("now")  # On Kafka, the first request connects.
        cursor, signatures = "", 0
        cpu_before, started = bench.cpu_s(gateway.process), time.perf_counter()
        while (found := page(cursor)).events:
            cursor = found.cursor
            signatures += sum(event.kind == "signature" for event in found.events)
        seconds, cpu_s = time.perf_counter() - started, bench.cpu_s(gateway.process) - cpu_before

        def post(body, after_s):
            time.sleep(after_s)
            sent_at = time.perf_counter()
            assert gateway.call("/v1/signatures", till_token, body).status == 200
            return sent_at

        waits_s, till_token = [], gateway.token()
        for number, body in enumerate(_bodies(range(10**6, 10**6 + 40), [0], length)):
            sending = till.submit(post, body, 0.05 + number / 1000)
            cursor = page(cursor, wait_s=30).cursor
            received_at = time.perf_counter()
            waits_s.append(received_at - sending.result())
        return {
            "signatures a second to one reader, with their triplets": round(signatures / seconds),
            "the gateway's CPU µs for each": round(1e6 * cpu_s / signatures),
            "median ms from a till's sending to a waiting reader": round(
                1000 * float(np.median(waits_s)), 1
            ),
            "references ms": {
                f"{count} as {form}": median_ms(
                    f"/v1/users/{{}}/references?count={count}&format={form}"
                )
                for count in (3, 8)
                for form in ("json", "iso", "iso-xml")
            },
        }
