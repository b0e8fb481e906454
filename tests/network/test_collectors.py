"""The exporter before a real Prometheus, promtool and vmagent."""

import re
import shutil
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request

import pytest

from tests.network.histories import KINDS, mixed_history, reading
from tests.network.servers import PITBOARD, eventually, fetch, free_port, program, prometheus, running

pytestmark = pytest.mark.slow
_BY_KIND = "sum by (kind) (pitboard_tokens_total)"


@contextmanager
def exporter(*arguments):
    with running(*PITBOARD, "export", *arguments, stderr=subprocess.PIPE, text=True) as process:
        yield process.stderr.readline


def agrees(query, totals):
    expected = {kind: totals[kind] for kind in KINDS}
    eventually(lambda: {labels["kind"]: value for labels, value in query(_BY_KIND)} == expected)
    assert query("sum(pitboard_calls_total)")[0][1] == totals["model_calls"]
    assert query("sum(pitboard_cost_usd_total)")[0][1] == pytest.approx(totals["cost_usd"])


def test_prometheus_answers_as_the_report_does(transcript, rollout, totals, pitboard, tmp_path, claude, configure):
    log, port = mixed_history(transcript, rollout), free_port()
    (tmp_path / "rules.yml").write_text(pitboard("export", "--rules"))
    config = {
        "global": {"scrape_interval": "2s", "evaluation_interval": "2s"},
        "rule_files": ["rules.yml"],
        "scrape_configs": [{"job_name": "pitboard", "static_configs": [{"targets": [f"127.0.0.1:{port}"]}]}],
    }
    with prometheus(tmp_path, config) as (_, query):
        with exporter("--listen", port) as said:
            assert f"http://127.0.0.1:{port}/metrics" in said()
            agrees(query, totals())
            log.call(output=777)
            agrees(query, totals())
            eventually(lambda: query("instance:pitboard_cost_usd:increase1h > 0"))
        shutil.rmtree(claude)
        transcript().call()
        configure('[prices."claude-opus-5-6"]\ncache_read = 0')
        with exporter("--listen", port):
            agrees(query, totals())
        assert query("sum(resets(pitboard_cost_usd_total[1h]))") == [({}, 0)]


def test_a_push_reaches_prometheus_through_a_collector_that_was_down(transcript, rollout, totals, pitboard, tmp_path):
    log, port = mixed_history(transcript, rollout), free_port()
    scraped = set(re.findall(r"(?m)^pitboard_\w+", pitboard("export", "--once")))
    url = f"http://127.0.0.1:{port}/opentelemetry"
    with prometheus(tmp_path, {}) as (store, query), exporter("--otlp", url, "--every", 1) as said:
        assert "did not take the metrics" in said()
        log.call(output=777)
        flags = [f"-httpListenAddr=127.0.0.1:{port}", f"-remoteWrite.url=http://127.0.0.1:{store}/api/v1/write"]
        flags += ["-opentelemetry.usePrometheusNaming", f"-remoteWrite.tmpDataPath={tmp_path}/queue"]
        with running(program("vmagent"), *flags, "-remoteWrite.forcePromProto", port=port):
            assert "Pushing to" in said()
            agrees(query, totals())
            stored = [labels for labels, _ in query('{__name__=~"pitboard.*"}')]
    assert {labels["__name__"] for labels in stored} == scraped
    assert all("@" in labels["service_instance_id"] for labels in stored)


def test_one_push_that_fails_says_so(pitboard, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "1")
    said = pitboard("export", "--once", "--otlp", f"http://me:hunter2@127.0.0.1:{free_port()}", status=1)
    assert "did not take the metrics" in said
    assert "hunter2" not in said


def test_the_server_refuses_web_pages_and_a_port_in_use(pitboard):
    with exporter("--listen", port := free_port()) as said:
        url = said().split()[-1]
        with fetch(url) as page:
            assert b"pitboard_build_info" in page.read()
        with pytest.raises(HTTPError, match="403"):
            fetch(Request(url, headers={"Host": "example.test"}))
        assert "Cannot listen on 127.0.0.1" in pitboard("export", "--listen", port, status=1)


def test_promtool_passes_the_text_and_the_rules(transcript, rollout, pitboard, tmp_path):
    mixed_history(transcript, rollout)
    (codex := rollout(at=time.time() - 1500)).prompt("Index it")
    for step in range(4):
        reading(codex, 10 + 20 * step, int(time.time() + 7200), time.time() - 1200 + step * 300)
    promtool, text, rules = program("promtool"), pitboard("export", "--once"), pitboard("export", "--rules")
    subprocess.run([promtool, "check", "metrics"], input=text, text=True, check=True)
    (tmp_path / "rules.yml").write_text(rules)
    shutil.copy(Path(__file__).with_name("rule_cases.yml"), tmp_path)
    subprocess.run([promtool, "check", "rules", "rules.yml"], cwd=tmp_path, check=True)
    subprocess.run([promtool, "test", "rules", "rule_cases.yml"], cwd=tmp_path, check=True)
    assert set(re.findall(r"(?<![\w:])pitboard_\w+", rules)) <= set(re.findall(r"(?m)^# TYPE (\w+)", text))
