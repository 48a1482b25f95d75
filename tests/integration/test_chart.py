"""The Helm chart: rendered, and then installed on a real control plane beside a real broker."""

import base64
import json
import re
import subprocess
import time
import tomllib
from contextlib import closing
from os import utime
from urllib.error import HTTPError

import msgspec
import pytest
import yaml
from pyrage.x25519 import Identity

from inkgate_core.synthetic import SyntheticSigner
from inkgate_streams.gateway import issue_token
from inkgate_streams.gateway.tokens import new_key
from tests.manual import examples
from tests.programs import REPOSITORY, program
from tests.rig.cluster import Cluster
from tests.rig.control_plane import control_plane
from tests.rig.node import Node
from tests.rig.processes import wait_until

CHART = REPOSITORY / "deploy/helm/inkgate"
MONITORING = "monitoring.serviceMonitor=true,monitoring.alerts=true,monitoring.dashboards=true"


def helm(*arguments):
    return subprocess.run([program("helm"), *arguments], capture_output=True, text=True)


def rendered(values, kind):
    done = helm("template", "shop", CHART, "--namespace", "tills", "--set", values)
    assert done.returncode == 0, done.stderr
    return [each for each in yaml.safe_load_all(done.stdout) if each and each["kind"] == kind]


def container_of(workload):
    (container,) = workload["spec"]["template"]["spec"]["containers"]
    return container | {"env": {each["name"]: each.get("value") for each in container["env"]}}


@pytest.mark.parametrize("values", ["", f"backups.enabled=true,{MONITORING}", "restore.backup=b"])
def test_helm_finds_nothing_to_warn_of(values):
    done = helm("lint", "--strict", CHART, "--set", values)
    assert done.returncode == 0, done.stdout


def test_the_chart_has_the_version_of_the_release():
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]
    assert chart["version"] == chart["appVersion"] == project["version"]


@pytest.mark.parametrize("values", ["settings.sasl-password=hunter2", "workers.replica=3"])
def test_a_password_in_the_values_or_a_misspelt_name_is_refused(values):
    done = helm("template", CHART, "--set", values)
    assert done.returncode != 0
    assert re.search(r"\.(.*)=", values)[1] in done.stderr


def test_the_manuals_values_are_valid(tmp_path):
    (example,) = examples("docs/deploy.md", "yaml")
    (tmp_path / "shop.yaml").write_text(example)
    done = helm("template", "inkgate", CHART, "--values", tmp_path / "shop.yaml")
    assert 'secretKeyRef: {name: "gate-login", key: "password"}' in done.stdout, done.stderr


def test_behind_a_proxy_the_gateway_needs_no_certificate():
    (gateway,) = map(container_of, rendered("gateway.settings.behind-proxy=true", "Deployment"))
    assert "INKGATE_HTTPS_CERT" not in gateway["env"]
    assert gateway["readinessProbe"]["httpGet"]["scheme"] == "HTTP"


def test_a_part_overrides_or_drops_a_common_setting():
    values = "settings.tls=true,workers.settings.tls=false,settings.prefix=null"
    (worker,) = map(container_of, rendered(values, "StatefulSet"))
    assert worker["env"]["INKGATE_TLS"] == "false"
    assert "INKGATE_PREFIX" not in worker["env"]


def test_the_alerts_are_the_shipped_ones_for_this_release_alone(tmp_path):
    (rules,) = rendered(MONITORING, "PrometheusRule")
    shipped = yaml.safe_load((CHART / "files/alerts.yml").read_text())
    expressions = [
        [rule["expr"] for group in each["groups"] for rule in group["rules"]]
        for each in (rules["spec"], shipped)
    ]
    for scoped, plain in zip(*expressions, strict=True):
        assert not re.search(r'\b(up|inkgate_\w+)\b(?!\{gate="tills/shop")', scoped)
        assert re.sub(r'\{gate="tills/shop"\}|gate="tills/shop",', "", scoped) == plain
    (tmp_path / "rules.yml").write_text(yaml.safe_dump(rules["spec"]))
    subprocess.run([program("promtool"), "check", "rules", tmp_path / "rules.yml"], check=True)


def test_each_monitor_finds_its_part_and_gives_the_labels_that_the_alerts_select():
    services, found = rendered(MONITORING, "Service"), {}
    for monitor in rendered(MONITORING, "ServiceMonitor"):
        wanted, (endpoint,) = (
            monitor["spec"]["selector"]["matchLabels"],
            monitor["spec"]["endpoints"],
        )
        (service,) = (
            s["spec"] for s in services if wanted.items() <= s["metadata"]["labels"].items()
        )
        assert [port["name"] for port in service["ports"]] == [endpoint["port"]]
        part = service["selector"]["app.kubernetes.io/component"]
        found[part] = {each["targetLabel"]: each["replacement"] for each in endpoint["relabelings"]}
    assert found == {
        "worker": {"job": "inkgate", "gate": "tills/shop"},
        "gateway": {"job": "inkgate-gateway", "gate": "tills/shop"},
    }


def test_the_dashboards_are_the_shipped_ones():
    (config,) = rendered(MONITORING, "ConfigMap")
    shipped = (REPOSITORY / "deploy/grafana/dashboards").iterdir()
    assert config["data"] == {f"inkgate-{path.name}": path.read_text() for path in shipped}


class Shop:
    """A release in a namespace that enforces the restricted Pod Security level."""

    def __init__(self, plane, folder):
        self.plane, self.node, self.key = plane, Node(plane, "shop", folder), new_key()
        self._values = []
        level = {"pod-security.kubernetes.io/enforce": "restricted"}
        plane.call("/api/v1/namespaces", {"metadata": {"name": "shop", "labels": level}})
        wait_until(lambda: plane.has(f"{self.node.core}/serviceaccounts/default"), "controllers")

    def create(self, kind, name, **fields):
        self.plane.call(f"{self.node.core}/{kind}", {"metadata": {"name": name}, **fields})

    def create_secret(self, name, files):
        self.create(
            "secrets", name, data={k: base64.b64encode(v).decode() for k, v in files.items()}
        )

    def until(self, condition, what):
        def met():
            self.node.sync()
            time.sleep(0.2)  # Probes cost the pods processor time.
            return condition()

        return wait_until(met, what, 240)

    def install(self, values):
        """Install or upgrade, with these values on top of the earlier ones, and wait."""
        self._values += ["--values", self.plane.folder / f"values-{len(self._values)}.json"]
        self._values[-1].write_text(json.dumps(values))
        release = ["shop", CHART, "--namespace", "shop", "--wait", "--wait-for-jobs"]
        with self.plane.helm("upgrade", "--install", *release, *self._values) as process:
            try:
                self.until(lambda: process.poll() is not None, "Helm")
            finally:
                process.kill()
        assert process.returncode == 0, (self.plane.folder / "helm.log").read_text()
        self.until(lambda: len(self.node.part("gateway")) == 1, "the old gateway to stop")

    def call(self, role, path, **body):
        (gateway,) = self.node.part("gateway")
        headers = {"Authorization": f"Bearer {issue_token(self.key, role, role)}"}
        headers["Content-Type"] = "application/json"
        sent = msgspec.json.encode(body) if body else None
        status, text = gateway.request("api", path, "HTTPS", sent, headers)
        return status, json.loads(text)

    def enrol(self, user, signer):
        for take in range(3):
            ink = SyntheticSigner(signer).sign(0, take)
            sent = {"signature_id": f"{user}-{take}", "user_id": user, "ink": ink}
            assert self.call("till", "/v1/signatures", **sent)[0] == 200
        assert self.has_triplet(user)

    def has_triplet(self, user):
        return {200: True, 404: False}[self.call("verifier", f"/v1/users/{user}/triplet")[0]]

    def back_up(self):
        """Run the CronJob's job now."""
        batch = "/apis/batch/v1/namespaces/shop"
        spec = self.plane.call(f"{batch}/cronjobs/shop-inkgate-backup")["spec"]["jobTemplate"]
        self.plane.call(f"{batch}/jobs", {"metadata": {"name": "now"}, "spec": spec["spec"]})
        self.until(lambda: self.plane.call(f"{batch}/jobs/now")["status"].get("succeeded"), "it")


@pytest.fixture
def shop(tmp_path_factory):
    with control_plane(tmp_path_factory.mktemp("plane")) as plane:
        made = Shop(plane, tmp_path_factory.mktemp("node"))
        with closing(made.node):
            yield made


@pytest.fixture
def prefixes(broker, tmp_path):
    with Cluster(broker, tmp_path, create=False) as a, Cluster(broker, tmp_path, create=False) as b:
        yield a.prefix, b.prefix


def test_a_release_is_installed_upgraded_backed_up_and_restored(broker, prefixes, shop):
    with pytest.raises(HTTPError, match="Forbidden") as refusal:
        shop.create("pods", "root", spec={"containers": [{"name": "root", "image": "root"}]})
    assert b"PodSecurity" in refusal.value.read()

    issued, identity = shop.plane.authority.issue_cert("gateway"), Identity.generate()
    tls = {"tls.crt": issued.cert_chain_pems[0].bytes(), "tls.key": issued.private_key_pem.bytes()}
    shop.create_secret("inkgate-tls", tls)
    shop.create_secret("inkgate-key", {"new.key": new_key(), "gateway.key": shop.key})
    shop.create_secret("own", {"broker": broker.encode(), "identity": str(identity).encode()})
    shop.create("configmaps", "messages", data={"de.json": '{"refer": "Danke."}'})
    room = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    for name in ("inkgate-backups", "inkgate-erasures"):
        shop.create("persistentvolumeclaims", name, spec=room)
    shop.create("services", "inkgate", spec={"ports": [{"port": 80}]})
    gateway = {"answer-timeout-s": 60, "messages": {"configMapFile": "messages"}}
    gateway["key"] = {"key": ["new.key", "gateway.key"]}
    shop.install(
        {
            "settings": {"broker": {"secret": "own", "key": "broker"}, "prefix": prefixes[0]},
            "topics": {"settings": {"partitions": 2}},
            "workers": {"minReadySeconds": 1},
            "gateway": {"replicas": 1, "settings": gateway},
            "backups": {"enabled": True, "settings": {"recipient": str(identity.to_public())}},
            "monitoring": {"dashboards": True},
        }
    )
    assert shop.node.part("gateway")[0].request("metrics", "/metrics")[0] == 200
    shop.enrol("ann", 1)
    shop.enrol("bob", 2)

    shop.install({"workers": {"settings": {"shadow": True}}})
    stopped = [pod for pod in shop.node.ended if pod.container["name"] == "worker"]
    assert [(pod.name[-1], pod.process.returncode) for pod in stopped] == [("1", 0), ("0", 0)]
    shadowed = [
        'shadow="true"' in w.request("metrics", "/metrics")[1] for w in shop.node.part("worker")
    ]
    assert shadowed == [True, True]

    backups = shop.node.folder / "inkgate-backups"
    backups.mkdir()
    for name, days in (("old-Z.backup", 8), ("recent-Z.backup", 6), ("foreign", 8)):
        (backups / name).touch()
        utime(backups / name, (time.time() - days * 86400,) * 2)
    shop.back_up()
    taken, *kept = sorted(backups.iterdir())
    assert [path.name for path in kept] == ["foreign", "recent-Z.backup"]
    assert taken.read_bytes().startswith(b"age-encryption.org/v1")

    assert shop.call("support", "/v1/commands", user_id="bob", command="erase")[0] in (200, 202)
    erasures = shop.node.folder / "inkgate-erasures/erasures.jsonl"
    shop.until(lambda: erasures.exists() and "bob" in erasures.read_text(), "the erasure")

    restore = {
        "backup": taken.name,
        "settings": {"identity": {"secretFile": "own", "key": "identity"}},
    }
    shop.install({"settings": {"prefix": prefixes[1]}, "restore": restore})
    assert shop.node.part("worker") == []
    shop.install({"restore": {"backup": ""}, "workers": {"replicas": 1}})
    assert (shop.has_triplet("ann"), shop.has_triplet("bob")) == (True, False)
