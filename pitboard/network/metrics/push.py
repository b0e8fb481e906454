"""The figures as OTLP, pushed over HTTP.

The SDK's instruments would date every sum from this process's start, and a receiver would take the whole history
for use since then. So its data points are filled in directly.
"""

import logging
import socket
import time
from collections.abc import Iterable
from urllib.parse import urlsplit

from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter
from opentelemetry.sdk.metrics import export as otel
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.util.instrumentation import InstrumentationScope

from pitboard.network.metrics.families import Family
from pitboard.support.errors import PitboardError, UsageError
from pitboard.support.masking import mask
from pitboard.support.text import one_line
from pitboard.system import SYSTEM

_METRICS_PATH = "/v1/metrics"
_LONGEST_COMPLAINT = 300


class _Complaints(logging.Handler):
    """Keeps the first message in the SDK's log, which is the only place that says why an export failed."""

    first = ""

    def emit(self, record: logging.LogRecord) -> None:
        if not self.first:
            self.first = one_line(mask(record.getMessage()), _LONGEST_COMPLAINT)


class Pusher:
    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url)
            if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
                raise ValueError
        except ValueError:
            raise UsageError("--otlp takes an http or https URL, such as http://localhost:4318.") from None
        self.host = parts.netloc.rpartition("@")[2]  # It is shown in messages, so any password is left out.
        path = parts.path.rstrip("/").removesuffix(_METRICS_PATH) + _METRICS_PATH
        self._complaints = _Complaints(logging.WARNING)
        logging.getLogger("opentelemetry").addHandler(self._complaints)
        self._exporter = OTLPMetricExporter(parts._replace(path=path).geturl(), compression=Compression.Gzip)

    def push(self, families: list[Family]) -> None:
        self._complaints.first = ""
        if self._exporter.export(as_otlp(families)) is not otel.MetricExportResult.SUCCESS:
            why = self._complaints.first.rstrip(".") or "no reason was given"
            raise PitboardError(f"{self.host} did not take the metrics: {why}.", "The next push makes up for it.")


def as_otlp(families: Iterable[Family]) -> otel.MetricsData:
    now = time.time_ns()
    metrics = [_metric(family, now) for family in families if family.points]
    scope = otel.ScopeMetrics(InstrumentationScope("pitboard"), metrics, schema_url="")
    return otel.MetricsData([otel.ResourceMetrics(_resource(), [scope], schema_url="")])


def _metric(family: Family, now: int) -> otel.Metric:
    """Convert a family. A receiver that uses Prometheus's naming turns its name back into the one that is scraped."""
    points = [
        otel.NumberDataPoint(
            attributes=point.labels,
            start_time_unix_nano=int(point.began * 1e9),
            time_unix_nano=now,
            value=float(point.value),
        )
        for point in family.points
    ]
    data: otel.Sum | otel.Gauge
    if family.is_counter:
        data = otel.Sum(points, otel.AggregationTemporality.CUMULATIVE, is_monotonic=True)
    else:
        data = otel.Gauge(points)
    name = family.name.removesuffix("_total").replace("_", ".", 1)
    return otel.Metric(name, description=family.meaning, unit="", data=data)


def _resource() -> Resource:
    """Name this user and machine as the sender. Otherwise each machine would overwrite the others' series."""
    own = Resource({"service.name": "pitboard", "service.instance.id": f"{SYSTEM.user_name()}@{socket.gethostname()}"})
    return own.merge(OTELResourceDetector().detect())
