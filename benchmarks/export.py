"""What one developer's metrics take: to work out, to send, and to keep in a real Prometheus."""

import gzip
import random
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from opentelemetry.exporter.otlp.proto.common.metrics_encoder import encode_metrics
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.bench import PITBOARD, Bench, Figure, medians
from pitboard.network.metrics.families import Family, Point
from pitboard.network.metrics.push import as_otlp
from tests.network.servers import eventually, fetch, program, prometheus

_DEVELOPERS = 200
_BUSY_SERIES = 30  # three pairs of project and model, and the gauges


class _Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        pass


def _series(text: str) -> list[list[str]]:
    return [line.rsplit(" ", 1) for line in text.splitlines() if not line.startswith("#")]


def _pushed_bytes(text: str) -> int:
    families = [
        Family(each.samples[0].name, each.documentation, [Point(s.labels, s.value, 1e9) for s in each.samples])
        for each in text_string_to_metric_families(text)
        if each.samples
    ]
    return len(gzip.compress(encode_metrics(as_otlp(families)).SerializeToString()))


def _stored_bytes_a_day(text: str, folder: Path) -> int:
    """A sample a minute, in the two-hour blocks that Prometheus starts with. Some series rise for eight hours."""
    dice, lines, start = random.Random(1), [], 1_800_000_000
    for number, (name, first) in enumerate(_series(text)):
        value = float(first)
        for minute in range(1440):
            value += dice.randrange(500_000) * (number < _BUSY_SERIES and minute < 480)
            lines.append(f"{name} {value} {start + minute * 60}\n")
    (folder / "day").write_text("".join(lines) + "# EOF\n")
    command = [program("promtool"), "tsdb", "create-blocks-from", "openmetrics", folder / "day", folder / "blocks"]
    subprocess.run(command, check=True, capture_output=True)
    return sum(path.stat().st_size for path in (folder / "blocks").rglob("*") if path.is_file())


def _resident_bytes(text: str, folder: Path, developers: int) -> float:
    (folder := folder / str(developers)).mkdir()
    (folder / "metrics").write_text(text)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Quiet, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"127.0.0.1:{server.server_port}"
        targets = [{"targets": [address], "labels": {"instance": f"dev{n}"}} for n in range(developers)]
        config = {"scrape_configs": [{"job_name": "pitboard", "scrape_interval": "5s", "static_configs": targets}]}
        with prometheus(folder, config) as (port, query):
            eventually(lambda: query("count(pitboard_build_info)") == [({}, developers)])
            time.sleep(10)
            with fetch(f"http://127.0.0.1:{port}/metrics") as page:
                own = dict(_series(page.read().decode()))
        server.shutdown()
    return float(own["process_resident_memory_bytes"])


def measure(bench: Bench) -> Iterator[Figure]:
    command = [*PITBOARD, "export", "--once"]
    text = bench.run(command).output.decode()
    times = medians(3, export=lambda: bench.run(command).seconds, report=lambda: bench.report().seconds)
    detail = f"{times['export']:.2f} s against {times['report']:.2f} s"
    yield Figure("export --once", times["export"] / times["report"], "× report", detail=detail)
    yield Figure("Series", count := len(_series(text)), "")
    yield Figure("A scrape, with gzip", len(gzip.compress(text.encode())) / 1e3, "kB", detail=f"{len(text):,} without")
    yield Figure("A push, with gzip", _pushed_bytes(text) / 1e3, "kB")
    with tempfile.TemporaryDirectory() as scratch:
        yield Figure("Prometheus's disk", _stored_bytes_a_day(text, Path(scratch)) / 1e3, "kB a day")
        few, many = (_resident_bytes(text, Path(scratch), developers) for developers in (1, _DEVELOPERS + 1))
        yield Figure("Prometheus's memory", (many - few) / _DEVELOPERS / count / 1e3, "kB a series")
