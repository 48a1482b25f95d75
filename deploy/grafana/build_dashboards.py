"""Writes the dashboards. Run `python deploy/grafana/build_dashboards.py` after a change."""

import json
from pathlib import Path
from typing import Any

Json = dict[str, Any]

DATASOURCE = {"type": "prometheus", "uid": "${datasource}"}
GRID_WIDTH = 24
LATEST = {"calcs": ["lastNotNull"], "values": False}
BLUE = {"mode": "fixed", "fixedColor": "blue"}


def rate(metric: str, by: str = "") -> str:
    """Events a second, over all workers."""
    return f"sum{f' by ({by}) ' if by else ''}(rate(inkgate_{metric}[$__rate_interval]))"


def total(metric: str, by: str = "") -> str:
    """Events in the dashboard's time range, over all workers."""
    return f"sum{f' by ({by}) ' if by else ''}(increase(inkgate_{metric}[$__range]))"


def share(metric: str, selector: str) -> str:
    """The share of a counter's events, in the time range, that have these labels."""
    return f"({total(f'{metric}{{{selector}}}')} or vector(0)) / {total(metric)}"


def noted(note: str) -> str:
    """Verdicts with a note, in the time range."""
    selector = f'notes_total{{note="{note}"}}'
    return f"({total(selector)} or vector(0))"


def quantiles(histogram: str, *percents: int, selector: str = "") -> dict[str, str]:
    """A query for each percentile."""
    buckets = rate(f"{histogram}_bucket{selector}", "le")
    return {f"p{p}": f"histogram_quantile({p / 100}, {buckets})" for p in percents}


def panel(kind: str, title: str, queries: dict[str, str], fields: Json, **target: Any) -> Json:
    """`queries` maps a legend to its PromQL."""
    return {
        "type": kind,
        "title": title,
        "datasource": DATASOURCE,
        "targets": [
            {"refId": chr(ord("A") + index), "expr": query, "legendFormat": legend, **target}
            for index, (legend, query) in enumerate(queries.items())
        ],
        "fieldConfig": {"defaults": fields, "overrides": []},
    }


def stat(title: str, unit: str, query: str) -> Json:
    """One number."""
    fields = {"unit": unit, "color": BLUE}
    options = {
        "reduceOptions": LATEST,
        "orientation": "auto",
        "colorMode": "value",
        "graphMode": "none",
        "justifyMode": "auto",
        "textMode": "value",
        "wideLayout": True,
        "showPercentChange": False,
        "percentChangeColorMode": "standard",
    }
    return panel("stat", title, {title: query}, fields, instant=True) | {"options": options}


def lines(title: str, unit: str, queries: dict[str, str]) -> Json:
    """Series over time."""
    fields = {"unit": unit, "min": 0, "custom": {"fillOpacity": 10, "showPoints": "never"}}
    options = {
        "legend": {"showLegend": True, "displayMode": "list", "placement": "bottom", "calcs": []},
        "tooltip": {"mode": "multi", "sort": "desc"},
    }
    return panel("timeseries", title, queries, fields) | {"options": options}


def bars(title: str, legend: str, query: str, **target: Any) -> Json:
    """One bar for each series."""
    fields = {"unit": "short", "min": 0, "decimals": 0, "color": BLUE}
    options = {
        "reduceOptions": LATEST,
        "orientation": "vertical",
        "displayMode": "basic",
        "valueMode": "text",
        "namePlacement": "auto",
        "showUnfilled": False,
        "sizing": "auto",
        "minVizWidth": 8,
        "minVizHeight": 16,
        "maxVizHeight": 300,
        "legend": {"showLegend": False, "displayMode": "list", "placement": "bottom", "calcs": []},
    }
    bargauge = panel("bargauge", title, {legend: query}, fields, instant=True, **target)
    return bargauge | {"options": options}


def dashboard(name: str, description: str, rows: list[list[Json]]) -> Json:
    """Lay out rows of panels, each row at full width."""
    panels: list[Json] = []
    top = 0
    for row in rows:
        width, height = GRID_WIDTH // len(row), 4 if row[0]["type"] == "stat" else 8
        for column, item in enumerate(row):
            position = {"x": column * width, "y": top, "w": width, "h": height}
            panels.append({"id": len(panels) + 1, **item, "gridPos": position})
        top += height
    source = {"name": "datasource", "label": "Source", "type": "datasource", "query": "prometheus"}
    return {
        "uid": f"inkgate-{name.lower()}",
        "title": f"inkgate: {name}",
        "description": description,
        "tags": ["inkgate"],
        "schemaVersion": 42,
        "time": {"from": "now-1h", "to": "now"},
        "refresh": "30s",
        "graphTooltip": 1,
        "templating": {"list": [source]},
        "panels": panels,
    }


REQUESTS, REFERRALS = (f'reasons_total{{decision="{d}"}}' for d in ("reacquire", "refer"))
QUALITY = dashboard(
    "Quality",
    "What the gate decides, and why. In shadow mode: what it would have decided.",
    [
        [
            stat("Signatures", "short", total("verdicts_total")),
            stat("Asked again", "percentunit", share("verdicts_total", 'decision="reacquire"')),
            stat("Referred", "percentunit", share("verdicts_total", 'decision="refer"')),
            stat(
                "Second try succeeds",
                "percentunit",
                share("second_tries_total", 'decision="accept"'),
            ),
            stat("Held, untimed aside", "percentunit", share("admissions_total", 'outcome="held"')),
            stat("Users enrolled", "short", total('enrolments_total{change="first"}')),
        ],
        [
            stat("Untimed", "percentunit", f"{noted('untimed')} / {total('verdicts_total')}"),
            stat("Signatures of drifted customers", "short", noted("drifted")),
            stat("Gates in shadow mode", "none", 'sum(inkgate_info{shadow="true"}) or vector(0)'),
            stat("Gates whose expiry is paused", "none", "sum(inkgate_expiry_paused)"),
        ],
        [
            # Grafana's heatmap format turns cumulative buckets into counts, in order.
            bars("Scores, up to", "{{le}}", total("score_bucket", "le"), format="heatmap"),
            bars("Bins", "{{bin}}", total("bins_total", "bin")),
        ],
        [
            lines("Score percentiles", "none", quantiles("score", 10, 50, 90)),
            lines("Decisions", "ops", {"{{decision}}": rate("verdicts_total", "decision")}),
        ],
        [
            lines("Repeat requests by reason", "ops", {"{{reason}}": rate(REQUESTS, "reason")}),
            lines(
                "Repeat requests by device model, of its signatures",
                "percentunit",
                {
                    "{{device_model}}": f"{rate(REQUESTS, 'device_model')}"
                    f" / {rate('verdicts_total', 'device_model')}"
                },
            ),
        ],
        [
            lines("Referrals by reason", "ops", {"{{reason}}": rate(REFERRALS, "reason")}),
            lines(
                "Referrals by device model",
                "ops",
                {"{{device_model}}": rate(REFERRALS, "device_model")},
            ),
        ],
        [
            lines("Notes on verdicts", "ops", {"{{note}}": rate("notes_total", "note")}),
            lines("Replayed captures", "ops", {"replays": rate("copies_total")}),
        ],
        [
            lines("Enrolments", "ops", {"{{change}}": rate("enrolments_total", "change")}),
            lines("COV of new triplets", "none", quantiles("triplet_cov", 50, 90)),
            lines(
                "Admitted, held and kept out",
                "ops",
                {"{{outcome}}": rate("admissions_total", "outcome")},
            ),
        ],
    ],
)

TROUBLE = ("restarts", "rerouted", "oversized", "internal_errors", "input_losses")
WORKERS = '{job="inkgate"}'
SERVICE = dashboard(
    "Service",
    "Whether the workers keep up.",
    [
        [
            stat("Workers up", "none", f"sum(up{WORKERS})"),
            stat("Stuck workers", "none", "sum(1 - inkgate_healthy)"),
            stat("Workers whose settings differ", "none", "sum(inkgate_settings_differ)"),
            stat("Verdicts", "ops", rate("verdicts_total")),
            stat("Dead letters", "short", total("dead_letters_total")),
            stat("Restarts of partitions", "short", total("restarts_total")),
        ],
        [
            lines("Throughput", "ops", {"records": rate("records_total")}),
            lines("Verdict latency", "s", quantiles("verdict_latency_seconds", 50, 90, 99)),
            lines("Lag in records", "short", {"records": "sum(inkgate_lag_records)"}),
        ],
        [
            lines("Dead letters by code", "ops", {"{{code}}": rate("dead_letters_total", "code")}),
            lines(
                "Rebalances",
                "short",
                {"rebalances": "max(increase(inkgate_rebalances_total[5m]))"},
            ),
            lines(
                "Partitions",
                "none",
                {"{{state}}": "sum by (state) (inkgate_partitions)"},
            ),
        ],
        [
            lines(
                "Trouble",
                "ops",
                {name: rate(f"{name}_total") for name in TROUBLE},
            ),
            lines("Commands", "ops", {"{{command}}": rate("commands_total", "command")}),
            lines(
                "Releases and models",
                "none",
                {"{{version}} {{model}}": "sum by (version, model) (inkgate_info)"},
            ),
        ],
        [
            lines(
                "Processor, of one core",
                "percentunit",
                {"{{instance}}": f"rate(process_cpu_seconds_total{WORKERS}[$__rate_interval])"},
            ),
            lines("Memory", "bytes", {"{{instance}}": f"process_resident_memory_bytes{WORKERS}"}),
        ],
    ],
)

GATEWAYS = '{job="inkgate-gateway"}'
SIGNATURES = 'route="judgeSignature"'
GATEWAY = dashboard(
    "Gateway",
    "What tills and back ends get from the gateways.",
    [
        [
            stat("Gateways ready", "none", "sum(inkgate_gateway_ready)"),
            stat("Signatures posted", "short", total(f"gateway_requests_total{{{SIGNATURES}}}")),
            stat(
                "Stored with no verdict in time",
                "short",
                total(f'gateway_requests_total{{{SIGNATURES},status="202"}}'),
            ),
            stat("Logins refused", "short", total('gateway_requests_total{status=~"401|403"}')),
        ],
        [
            lines("By route", "reqps", {"{{route}}": rate("gateway_requests_total", "route")}),
            lines(
                "By status",
                "reqps",
                {"{{status}}": f"{rate('gateway_requests_total', 'status')} > 0"},
            ),
            lines(
                "Time to answer a signature",
                "s",
                quantiles("gateway_request_seconds", 50, 90, 99, selector=f"{{{SIGNATURES}}}"),
            ),
        ],
        [
            lines(
                "Open files, most of them connections",
                "short",
                {"{{instance}}": f"process_open_fds{GATEWAYS}"},
            ),
            lines("Bytes in flight", "bytes", {"{{instance}}": "inkgate_gateway_bytes_in_flight"}),
            lines("Memory", "bytes", {"{{instance}}": f"process_resident_memory_bytes{GATEWAYS}"}),
            lines(
                "Processor, of one core",
                "percentunit",
                {"{{instance}}": f"rate(process_cpu_seconds_total{GATEWAYS}[$__rate_interval])"},
            ),
        ],
    ],
)

DASHBOARDS = {"quality.json": QUALITY, "service.json": SERVICE, "gateway.json": GATEWAY}

if __name__ == "__main__":
    for file_name, content in DASHBOARDS.items():
        path = Path(__file__).parent / "dashboards" / file_name
        path.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")
