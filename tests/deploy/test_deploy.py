"""What can be checked of deploy/ without a Docker engine or Grafana."""

import json
import os
import re
import runpy
import shlex
import subprocess

import pytest
import typer
import yaml
from jsonschema import Draft7Validator

from inkgate_streams.cli.main import app
from tests.programs import REPOSITORY, program, run_node

DEPLOY = REPOSITORY / "deploy"
DASHBOARDS = {p.name: json.loads(p.read_text()) for p in DEPLOY.glob("grafana/dashboards/*.json")}
GROUPS = yaml.safe_load((DEPLOY / "prometheus/alerts.yml").read_text())["groups"]
ALERTS = [rule for group in GROUPS for rule in group["rules"]]
MANUAL = REPOSITORY / "docs/monitoring.md"
REPORT = '#!/bin/sh\necho "$1,$INKGATE_DATA_DIR,$(cat "$NUMBA_CACHE_DIR/k")"'
# Grafana publishes its schema as TypeScript types. This turns them into JSON Schema.
GRAFANA_SCHEMAS = """
const {createGenerator} = require("ts-json-schema-generator");
const schema = (path, type) => createGenerator({
    path: `node_modules/@grafana/schema/dist/types/raw/${path}/x/types.gen.d.ts`,
    skipTypeCheck: true,
}).createSchema(type);
const schemas = {dashboard: schema("dashboard", "Dashboard")};
for (const kind of ["stat", "bargauge", "timeseries"]) {
    schemas[kind] = schema(`composable/${kind}/panelcfg`, "Options");
}
schemas.custom = schema("composable/timeseries/panelcfg", "FieldConfig");
console.log(JSON.stringify(schemas));
"""


def compose_config(**variables):
    command = [program("docker-compose"), "--env-file", os.devnull, "config", "--format", "json"]
    return subprocess.run(command, cwd=DEPLOY, env=variables, capture_output=True, text=True)


@pytest.fixture(scope="module")
def services():
    done = compose_config(GRAFANA_PASSWORD="chosen")
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)["services"]


@pytest.fixture(scope="module")
def grafana():
    schemas = json.loads(run_node(GRAFANA_SCHEMAS, "@grafana/schema"))
    return {name: Draft7Validator(schema) for name, schema in schemas.items()}


def test_compose_publishes_ports_on_loopback_only(services):
    published = [port for service in services.values() for port in service.get("ports", [])]
    assert [port["host_ip"] for port in published] == ["127.0.0.1"] * 4


def test_compose_has_no_default_password():
    done = compose_config()
    assert done.returncode != 0
    assert "GRAFANA_PASSWORD" in done.stderr


def test_compose_mounts_only_paths_that_exist(services):
    mounts = [m for s in services.values() for m in s.get("volumes", []) if m["type"] == "bind"]
    assert [(DEPLOY / mount["source"]).is_dir() for mount in mounts] == [True] * 3


@pytest.mark.parametrize("name", ["topics", "gate", "gateway", "tills"])
def test_compose_gives_commands_and_variables_that_inkgate_knows(services, name):
    command, arguments = typer.main.get_command(app), list(services[name]["command"])
    while hasattr(command, "commands"):
        command = command.commands[arguments.pop(0)]
    command.make_context(name, arguments)
    assert set(services[name]["environment"]) <= {option.envvar for option in command.params}


def test_the_image_runs_as_no_root_and_copies_files_that_exist():
    steps = [shlex.split(line) for line in re.findall(r"(?m)^(?:COPY|USER) .*", _dockerfile())]
    assert [step for step in steps if step[0] == "USER"] == [["USER", "10001"]]
    allowed = re.findall(r"(?m)^!(.*)", (DEPLOY / "Dockerfile.dockerignore").read_text())
    copied = [p for s in steps if s[0] == "COPY" and "--from=build" not in s for p in s[1:-1]]
    assert copied == allowed
    assert [path for path in copied if not (REPOSITORY / path).exists()] == []


@pytest.mark.parametrize(
    ("command", "variables", "data_dir"),
    [
        ("run", {"INKGATE_BROKER": "kafka:9092"}, "/var/lib/inkgate/tables"),
        ("run", {"INKGATE_DATA_DIR": "/mine"}, "/mine"),
        ("serve", {}, "/var/lib/inkgate/tables"),
        ("serve", {"INKGATE_BROKER": "kafka:9092"}, ""),
        ("backup", {"INKGATE_BROKER": "kafka:9092"}, ""),
    ],
)
def test_the_image_gives_kernels_and_a_data_folder_only_where_it_is_no_rival_to_a_broker(
    tmp_path, command, variables, data_dir
):
    for name, text in {"kernels/k": "compiled", "bin/inkgate": REPORT}.items():
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)
    script = (DEPLOY / "entrypoint").read_text().replace("/opt/inkgate", str(tmp_path))
    variables = variables | {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "PATH": os.defpath}
    printed = subprocess.check_output(["sh", "-c", script, "inkgate", command], env=variables)
    assert printed.decode() == f"{command},{data_dir},compiled\n"


def _dockerfile():
    return (DEPLOY / "Dockerfile").read_text()


def test_the_dashboards_are_those_that_their_script_builds():
    built = runpy.run_path(str(DEPLOY / "grafana/build_dashboards.py"))["DASHBOARDS"]
    assert built == DASHBOARDS, "run: python deploy/grafana/build_dashboards.py"


@pytest.mark.parametrize("name", DASHBOARDS)
def test_each_dashboard_and_panel_fits_grafanas_schema(grafana, name):
    grafana["dashboard"].validate(DASHBOARDS[name])
    for panel in DASHBOARDS[name]["panels"]:
        grafana[panel["type"]].validate(panel["options"])
        grafana["custom"].validate(panel["fieldConfig"]["defaults"].get("custom", {}))


def test_that_schema_would_notice_a_fault(grafana):
    dashboard = DASHBOARDS["quality.json"]
    panel = dashboard["panels"][0]
    assert not grafana["dashboard"].is_valid(dashboard | {"panels": [panel | {"gridpos": {}}]})
    assert not grafana["stat"].is_valid(panel["options"] | {"colorMode": "loud"})


@pytest.mark.parametrize("check", ["check config prometheus.yml", "test rules alerts_test.yml"])
def test_promtool_accepts_the_configuration_and_the_alerts(check):
    command = [program("promtool"), *check.split()]
    done = subprocess.run(command, cwd=DEPLOY / "prometheus", capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("rule", ALERTS, ids=lambda rule: rule["alert"])
def test_each_alert_has_a_test_a_runbook_and_a_line_in_the_manual(rule):
    assert f"alertname: {rule['alert']}\n" in (DEPLOY / "prometheus/alerts_test.yml").read_text()
    assert rule["annotations"]["runbook"]
    assert f"| `{rule['alert']}` |" in MANUAL.read_text()
