"""The gateway's Prometheus metrics. No label comes from a request."""

from functools import cache

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

from inkgate_schemas.http import ERRORS, ROUTES

_PREFIX = "inkgate_gateway"
_SECONDS = (0.001, 0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)


class GatewayMetrics:
    """One gateway's requests, by route."""

    def __init__(self, registry: CollectorRegistry) -> None:
        requests = Counter(
            "requests", "Requests answered.", ("route", "status"), _PREFIX, registry=registry
        )
        seconds = Histogram(
            "request_seconds",
            "From a request's headers to its answer.",
            ("route",),
            _PREFIX,
            buckets=_SECONDS,
            registry=registry,
        )
        self.ready = Gauge("ready", "1 while /readyz says ok.", (), _PREFIX, registry=registry)
        self.held_bytes = Gauge(
            "bytes_in_flight", "Room taken by requests under way.", (), _PREFIX, registry=registry
        )
        self.audit_failing = Gauge(
            "audit_log_failing", "1 if the last audit line failed.", (), _PREFIX, registry=registry
        )
        # Looking a label up costs more than counting, so each look-up is cached.
        self._requests, self._seconds = cache(requests.labels), cache(seconds.labels)
        # Prometheus sees no rise in a series that is born at 1.
        for route in ROUTES:
            self._seconds(route.name)
            for status in (*route.answers, *ERRORS):
                self._requests(route.name, status)

    def count(self, route: str, status: int, seconds: float) -> None:
        """Count a request that was answered."""
        self._requests(route, status).inc()
        self._seconds(route).observe(seconds)
