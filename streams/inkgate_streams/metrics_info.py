"""The metric that says which release, model and mode a process runs."""

from importlib.metadata import version

from prometheus_client import CollectorRegistry, Gauge


def report_info(
    registry: CollectorRegistry, model: str | None = None, shadow: bool | None = None
) -> None:
    """Set `inkgate_info`. A gateway on Kafka judges nothing, so it has no model and no mode."""
    labels = {
        "version": version("inkgate"),
        "model": model or "",
        "shadow": "" if shadow is None else str(shadow).lower(),
    }
    text = "Always 1. Its labels give the release, the model, and whether shadow mode is on."
    Gauge("inkgate_info", text, [*labels], registry=registry).labels(**labels).set(1)
