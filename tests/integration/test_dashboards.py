"""Every panel and alert, on a real Prometheus that scrapes a real worker and gateway."""

import json
import math
import re
from contextlib import contextmanager, suppress
from itertools import count
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import yaml
from prometheus_client.parser import text_string_to_metric_families

from inkgate_core.synthetic import SyntheticSigner
from inkgate_core.synthetic.terminals import without_time
from inkgate_schemas import topics
from inkgate_schemas.capture import pen_events
from inkgate_schemas.ink import Ink
from inkgate_schemas.reasons import Note
from tests.programs import REPOSITORY, program, running
from tests.rig.gateway import running_gateway
from tests.rig.processes import INKGATE, free_port, wait_until

DIRECT = build_opener(ProxyHandler({}))
DEPLOY = REPOSITORY / "deploy"
QUERIES = {
    f"{path.stem}: {panel['title']}: {target['legendFormat']}": target["expr"]
    for path in DEPLOY.glob("grafana/dashboards/*.json")
    for panel in json.loads(path.read_text())["panels"]
    for target in panel["targets"]
}
DOT = Ink(t=[0], x=[0], y=[0], stroke=[0])
UNTIMED = without_time(SyntheticSigner(1).sign(0, 0))
# A healthy worker has none of these. Their series must exist, and may stay at zero.
QUIET = re.compile(
    "Stuck workers|Lag in records|Rebalances|Restarts|Trouble|Commands|no verdict"
    "|settings differ|drifted|shadow mode|expiry is paused|in flight"
)


@contextmanager
def prometheus(executable, folder, targets):
    """Run the shipped configuration, quicker and with fixed targets. Yield a query function."""
    config = yaml.safe_load((DEPLOY / "prometheus/prometheus.yml").read_text())
    config["global"] = {"scrape_interval": "500ms", "evaluation_interval": "1s"}
    config["rule_files"] = [str(DEPLOY / "prometheus" / name) for name in config["rule_files"]]
    for job, target in zip(config["scrape_configs"], targets, strict=True):
        del job["dns_sd_configs"]
        job["static_configs"] = [{"targets": [target]}]
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    address = f"127.0.0.1:{free_port()}"
    command = [executable, f"--config.file={folder}/prometheus.yml"]
    command += [f"--storage.tsdb.path={folder}/series", f"--web.listen-address={address}"]

    def query(expression):
        expression = re.sub(r"\$__(rate_interval|range)", "5m", expression)
        with DIRECT.open(
            f"http://{address}/api/v1/query?{urlencode({'query': expression})}"
        ) as page:
            return [float(series["value"][1]) for series in json.load(page)["data"]["result"]]

    def has_scraped():
        with suppress(OSError):
            return query("up") == [1] * len(targets)

    with running(command, folder / "prometheus.log"):
        wait_until(has_scraped, "the first scrape")
        yield query


def metrics_at(address):
    with DIRECT.open(f"http://{address}/metrics") as page:
        families = text_string_to_metric_families(page.read().decode())
    names = (family.name + "_total" * (family.type == "counter") for family in families)
    return {name for name in names if name.startswith("inkgate_")}


def test_every_panel_and_alert_finds_data_under_simulated_tills(cluster, tmp_path):
    executable = program("prometheus")
    worker = cluster.worker().wait_until_ready()
    tills = [*INKGATE, "publish", "--broker", cluster.broker, "--prefix", cluster.prefix]
    tills += ["--tills", "6", "--seed", "1", "--signatures", "0", "--rate", "100"]

    hurried = count()

    def shows_data(name):
        values = [value for value in query(QUERIES[name]) if math.isfinite(value)]
        return any(values) or (bool(values) and QUIET.search(name))

    def blank_panels():
        # The simulated customers hardly ever fail three times in a row, as this one does.
        user = f"hurried-{next(hurried)}"
        for name in "abc":
            cluster.send(pen_events(DOT, user_id=user, signature_id=name, device_id="d"))
        gateway.sign("s", DOT)
        gateway.sign(user, UNTIMED)
        gateway.sign("s", DOT, token="expired")
        return [name for name in QUERIES if not shows_data(name)]

    with (
        running_gateway(
            tmp_path, "--broker", cluster.broker, "--prefix", cluster.prefix
        ) as gateway,
        prometheus(
            executable, tmp_path, [worker.metrics_address, gateway.metrics_address()]
        ) as query,
        running(tills, tmp_path / "tills.log"),
    ):
        cluster.send_raw(topics.PEN_SAMPLES, b"not JSON", "someone")
        cluster.flush()
        with suppress(TimeoutError):
            wait_until(lambda: not blank_panels(), "every panel", 180)
        assert len(QUERIES) > 30
        assert blank_panels() == []

        # promtool's tests make up their series, so they cannot notice a wrong name or label.
        rules = (DEPLOY / "prometheus/alerts.yml").read_text()
        selectors = set(re.findall(r"\binkgate_\w+(?:\{.*?\})?", rules))
        assert len(selectors) > 10
        # No simulated customer drifts, but the label's value must be a note.
        selectors.remove(f'inkgate_notes_total{{note="{Note.DRIFTED}"}}')
        assert [selector for selector in selectors if not query(selector)] == []
        assert query('ALERTS{severity="page", alertstate="firing"}') == []

        manual = (REPOSITORY / "docs/monitoring.md").read_text()
        exposed = metrics_at(worker.metrics_address) | metrics_at(gateway.metrics_address())
        assert set(re.findall(r"(?m)^\| `(inkgate_\w+)`", manual)) == exposed
