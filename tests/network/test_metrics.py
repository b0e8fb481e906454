"""`pitboard export --once`: what it says, and what it never says."""

import random
import shutil
import sys
import time
from collections import Counter

import pytest
from prometheus_client.parser import text_string_to_metric_families

from pitboard.ledger import spool
from pitboard.support.home import Home
from tests.network.histories import DAY, KINDS, mixed_history, reading


@pytest.fixture
def export(pitboard):
    def samples(*arguments):
        text = pitboard("export", "--once", *arguments)
        return [sample for family in text_string_to_metric_families(text) for sample in family.samples]

    return samples


def summed(samples, name, by):
    sums = Counter()
    for sample in samples:
        if sample.name == name:
            sums[sample.labels.get(by)] += sample.value
    return dict(sums)


def counters(samples):
    return {(s.name, *sorted(s.labels.items())): s.value for s in samples if s.name.endswith("_total")}


def test_counters_equal_the_report(transcript, rollout, export, totals, rows):
    mixed_history(transcript, rollout)
    samples = export()
    assert summed(samples, "pitboard_tokens_total", "kind") == {kind: totals()[kind] for kind in KINDS}
    for label, by in (("project", "project"), ("model", "model"), ("provider", "agent")):
        reported = rows(by)
        assert summed(samples, "pitboard_calls_total", label) == {k: row["model_calls"] for k, row in reported.items()}
        priced = {key: row["cost_usd"] for key, row in reported.items() if row["cost_usd"] is not None}
        assert summed(samples, "pitboard_cost_usd_total", label) == pytest.approx(priced)
    assert summed(samples, "pitboard_unpriced_calls_total", "model") == {"llama-9": 1}


def test_deleting_the_logs_changes_no_counter(transcript, rollout, export, claude, tmp_path):
    mixed_history(transcript, rollout)
    before = counters(export())
    shutil.rmtree(claude), shutil.rmtree(tmp_path / "codex")
    assert before
    assert counters(export()) == before


def test_a_total_that_is_corrected_downwards_begins_a_new_series(transcript, export, configure, totals):
    transcript().call(), transcript().call(model="claude-haiku-4-5")
    export()
    configure('[prices."claude-opus-5-6"]\ninput = 0\noutput = 0')
    for _ in range(2):
        costs = [sample for sample in export() if sample.name == "pitboard_cost_usd_total"]
        generations = {sample.labels["model"]: sample.labels["generation"] for sample in costs}
        assert generations == {"claude-opus-5-6": "1", "claude-haiku-4-5": "0"}
        assert sum(sample.value for sample in costs) == pytest.approx(totals()["cost_usd"])


def test_no_series_falls_or_jumps_as_projects_come_and_go(transcript, export, totals, monkeypatch):
    dice, now, seen, last, named = random.Random(3), time.time(), {}, {}, set()
    monkeypatch.setattr("pitboard.ledger.workspace.Workspace.__init__.__defaults__", (False, lambda: now))
    for _ in range(40):
        now += dice.choice([60, 5 * DAY])
        transcript(cwd=f"/work/p{dice.randrange(7)}", at=now - 5).call()
        samples = [sample for sample in export("--projects", 2) if sample.name == "pitboard_calls_total"]
        current = counters(samples)
        assert len(current) <= 3
        assert sum(current.values()) == totals()["model_calls"]
        assert all(value >= seen.get(key, 0) for key, value in current.items())
        assert all(value - last[key] <= 1 for key, value in current.items() if key in last)
        seen, last = seen | current, current
        named |= {sample.labels["project"] for sample in samples}
    assert len(named) > 4
    assert "(other)" in named


def test_labels_hold_nothing_private_and_stay_text(transcript, export, pitboard):
    log = transcript(cwd='/home/dev/clients/we"ird {x}\n\x1b[31m')
    log.prompt("Fix the launch codes"), log.title("Launch codes"), log.register()
    log.call(model="/home/dev/models/local.gguf")
    for number in range(40):
        log.call(model=f"model-{number}")
    text = pitboard("export", "--once")
    assert not any(private in text for private in (log.session[:8], "aunch", "/home", "clients", "\x1b"))
    assert summed(export(), "pitboard_calls_total", "project") == {'we"ird {x} �[31m': 41}
    assert len(summed(export(), "pitboard_calls_total", "model")) == 21
    assert summed(export("--no-projects"), "pitboard_calls_total", "project") == {None: 41}


def test_plan_meters_and_forecasts(rollout, export, pitboard):
    now = time.time()
    log = rollout(at=now - 1500)
    log.prompt("Index it")
    for minute, percent in enumerate((10, 30, 50, 70)):
        reading(log, percent, resets_at=int(now + 7200), at=now - 1200 + minute * 300)
    (meter,) = pitboard("status", "--json")["plan"]
    values = {sample.name: sample.value for sample in export() if sample.labels.get("window") == "5h"}
    assert values["pitboard_plan_used_ratio"] == 0.7
    assert values["pitboard_plan_forecast_ratio"] > 1
    assert values["pitboard_plan_reset_timestamp_seconds"] == meter["resets_at"]
    assert values["pitboard_plan_full_timestamp_seconds"] == pytest.approx(meter["full_at"], abs=120)


def test_rotations_and_their_savings(transcript, export, pitboard):
    (old := transcript()).call(read=200_000)
    new = transcript(at=old.at + 10)
    spool.leave(
        Home.find(), str(old.config), "claude", rotations=[(old.session, new.session, old.at + 5, "key", "", "")]
    )
    saved = []
    for _ in range(2):
        new.call()
        saved.append(summed(samples := export(), "pitboard_rotations_saved_usd", "provider")["claude"])
    assert (
        saved[0]
        < saved[1]
        == pytest.approx(pitboard("show", new.session, "--json")["rotations"][0]["saving"]["saved_usd"])
    )
    assert summed(samples, "pitboard_rotations_total", "method") == {"new_session": 1}


def test_agents_by_state(transcript, export):
    for status in ("busy", "busy", "waiting"):
        (log := transcript()).call(), log.register(status, waitingFor="permission prompt")
    transcript(at=time.time() - DAY).call()
    assert summed(export(), "pitboard_agents", "state") == {"working": 2, "needs_you": 1, "idle": 0}
    assert sum(summed(export(), "pitboard_agents_waiting", "reason").values()) == 1
    assert len(summed(export(), "pitboard_longest_wait_seconds", "reason")) == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((), "Choose --once"),
        (("--once", "--listen", "0"), "Choose --once"),
        (("--listen", "localhost"), "is no address"),
        (("--listen", "70000"), "is no address"),
        (("--otlp", "localhost:4318"), "http or https URL"),
        (("--otlp", "http://localhost:port"), "http or https URL"),
        (("--once", "--every", "nan"), "out of range"),
        (("--once", "--projects", "-1"), "out of range"),
    ],
)
def test_bad_options(pitboard, arguments, cause):
    assert cause in pitboard("export", *arguments, status=2)


def test_the_push_names_its_extra(pitboard, monkeypatch):
    monkeypatch.delitem(sys.modules, "pitboard.network.metrics.push", raising=False)
    monkeypatch.setitem(sys.modules, "opentelemetry.exporter.otlp.proto.http", None)
    assert "pitboard[otel]" in pitboard("export", "--once", "--otlp", "http://localhost:1", status=1)


def test_held_agents(transcript, export, pitboard):
    (log := transcript()).call(), log.register()
    pitboard("setup", "--yes"), pitboard("hold", "--all")
    assert summed(export(), "pitboard_agents_held", "provider") == {"claude": 1}
