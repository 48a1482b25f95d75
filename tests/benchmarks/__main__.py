"""`python -m tests.benchmarks [NAME...]` runs benchmarks one at a time and prints their figures."""

import json
import sys

from tests.benchmarks import (
    backup,
    commands,
    drawing,
    dtw,
    encrypted_backup,
    features,
    feed,
    formats,
    gateway,
    hogging,
    importing,
    interfaces,
    latency,
    scale,
    soak,
    throughput,
    verifier_loop,
)

QUICK = {
    "dtw": dtw.measure,
    "features": features.measure,
    "replay": commands.measure_replay,
    "commands": commands.measure,
    "first-run": commands.measure_first_run,
    "features-memory": commands.measure_features_memory,
    "throughput": throughput.measure,
    "untimed": throughput.measure_untimed,
    "latency": latency.measure,
    "second-worker": throughput.measure_second_worker,
    "gateway": gateway.measure_embedded,
    "gateway-on-kafka": gateway.measure_on_kafka,
    "hogging": hogging.measure,
    "hogging-on-kafka": hogging.measure_on_kafka,
    "feed": feed.measure,
    "feed-on-kafka": feed.measure_on_kafka,
    "formats": formats.measure,
    "drawing": drawing.measure,
    "encrypted-backup": encrypted_backup.measure,
    "import": importing.measure,
    "interfaces": interfaces.measure,
    "verifier": verifier_loop.measure,
}
BENCHMARKS = QUICK | {
    "scale": scale.measure,
    "backup": backup.measure,
    "soak": soak.measure,
}

if unknown := set(sys.argv[1:]) - BENCHMARKS.keys():
    sys.exit(f"No benchmark {', '.join(unknown)}: choose from {', '.join(BENCHMARKS)}")
for name in sys.argv[1:] or QUICK:
    print(json.dumps({name: BENCHMARKS[name]()}, indent=2, ensure_ascii=False), flush=True)
