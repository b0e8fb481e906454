"""Built captures, for what the recorded ones do not show: older versions, cut-off runs and bad input."""

import os

import pytest

from tests.streams.runs import HAIKU, OPUS, Run
from tests.streams.scenarios import Arrivals, save, tokens


@pytest.fixture
def report(pitboard, tmp_path):
    def of(records, *arguments):
        return pitboard("report", "--json", "--from", save(tmp_path / "run.jsonl", records), *arguments)

    return of


@pytest.mark.parametrize("whole", [True, False], ids=["stream", "lone result"])
def test_spend_comes_from_model_usage_since_usage_is_only_the_main_agents(report, whole):
    run = Run().call(output=100).subagent(HAIKU, output=7000).call(output=200).result()
    assert run.records[-1]["usage"]["output_tokens"] == 300
    rows = report(run.records if whole else run.records[-1:], "--by", "model")["rows"]
    assert {row["key"]: row["output"] for row in rows} == {OPUS: 300, HAIKU: 7000}


def test_running_totals_are_not_added_up(report):
    run = Run()
    for _ in range(12):
        run.call().result()
    found = report(run.records)["totals"]
    assert (tokens(found), found["model_calls"]) == (run.served, 12)


@pytest.mark.parametrize("version", ["2.1.178", "2.1.358"])
@pytest.mark.parametrize("second", [10_000, 20_000, 90_000], ids=["smaller", "equal", "larger"])
def test_totals_that_restart_on_resume(report, version, second):
    run = Run(version).call(read=20_000).result().restart().call(read=second).result().call().result()
    assert tokens(report(run.records)["totals"]) == run.served


def test_a_restart_whose_subagent_outweighs_the_earlier_run(report):
    run = Run("2.1.178").call().result().restart().call().subagent(read=80_000, output=900).call().result()
    assert tokens(report(run.records)["totals"]) == run.served


@pytest.mark.parametrize("version", ["2.1.178", "2.1.358"])
def test_subagents_in_a_later_turn_are_no_restart(report, version):
    run = Run(version).call().result().call().subagent(read=80_000).call().result()
    assert tokens(report(run.records)["totals"]) == run.served


def test_a_fork_and_an_unrelated_run_are_told_apart(report):
    run = Run().call(read=50_000).result().fork().call().subagent().result()
    other = Run().call().subagent(read=200_000, output=5000).result()
    found = report(run.records + other.records)["totals"]
    assert tokens(found) == {name: run.served[name] + other.served[name] for name in run.served}


def test_a_crash_that_reports_nothing_is_no_reset(report):
    run = Run().call().result().result(modelUsage={}, subtype="error_during_execution").call().subagent().result()
    assert tokens(report(run.records)["totals"]) == run.served


def test_a_result_with_only_usage(report):
    run = Run("1.0.50").call().result(modelUsage=None).call().result(modelUsage=None)
    assert tokens(report(run.records)["totals"]) == run.served


@pytest.mark.parametrize("key", [OPUS + "[1m]", "us.anthropic.claude-opus-5-6-v1:0", "the-gateways-name"])
def test_totals_under_another_name_for_the_model(report, key):
    run = Run().call().call().result()
    run.records[-1]["modelUsage"] = {key: run.records[-1]["modelUsage"][OPUS]}
    assert tokens(report(run.records)["totals"]) == run.served


def test_a_run_cut_off_before_its_result_is_a_lower_bound(report):
    found = report(Run().call().call().records)["totals"]
    assert (found["cache_read"], found["output"], found["unfinished_calls"]) == (40_000, 2, 2)


def test_partial_messages_give_the_true_output_before_the_result(report):
    run = Run().call()
    ending = {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 1854}}
    run.add("stream_event", event={"type": "message_start", "message": run.records[-1]["message"]})
    found = report(run.add("stream_event", event=ending).records)["totals"]
    assert (found["model_calls"], found["output"], found["unfinished_calls"]) == (1, 1854, 0)


def test_a_capture_without_times_is_dated_by_its_file(pitboard, tmp_path):
    path = save(tmp_path / "run.jsonl", Run().call().result().records)
    os.utime(path, (1_780_000_000, 1_780_000_000))
    assert [row["key"] for row in pitboard("report", "--json", "--from", path)["rows"]] == ["2026-05-28"]


def test_the_page_says_that_some_calls_are_unseen(pitboard, tmp_path):
    page = pitboard("report", "--from", save(tmp_path / "run.jsonl", Run().call().subagent().result().records))
    assert "21k tokens are known only from SDK totals" in page
    assert "never got final usage" not in page


def test_unseen_tokens_keep_to_the_scope(pitboard, tmp_path):
    path = save(tmp_path / "run.jsonl", Run().call().subagent().result().records)
    os.utime(path, (1_780_000_000, 1_780_000_000))
    scopes = [], ["--until", "2026-05-28"], ["--since", "2026-05-29"]
    everything, before, after = (pitboard("report", "--json", "--from", path, *s)["unseen_tokens"] for s in scopes)
    assert (round(everything, -3), before, after) == (21_000, everything, 0)


def test_a_limit_and_a_warning_in_the_older_form(workspace, tmp_path):
    Arrivals(tmp_path)
    run, window = Run(), {"rateLimitType": "five_hour", "resetsAt": 1_800_000_000}
    for news in ({"status": "allowed"}, {"status": "allowed_warning", "utilization": 0.91}, {"status": "rejected"}):
        run.add("rate_limit_event", rate_limit_info=window | news)
    save(tmp_path / "captures" / "run.jsonl", run.records)
    ledger = workspace().ledger
    assert ledger.execute("SELECT minutes, percent FROM readings").fetchall() == [(300, 91)]
    assert ledger.execute("SELECT kind, detail, size FROM marks").fetchall() == [("limit", "five_hour", 1_800_000_000)]


@pytest.mark.parametrize("junk", [None, "text", -1, 1e300, [[]], {"x": []}, {OPUS: {"inputTokens": "many"}}], ids=str)
def test_a_wrong_value_costs_at_most_its_line(report, junk):
    sound, spoiled = Run().call().result(), []
    sample = Run().call().subagent().result().add("stream_event", event={}).add("rate_limit_event", rate_limit_info={})
    for record in sample.records:
        spoiled += [record | {"uuid": f"{record['uuid']}{key}"} | {key: junk} for key in record]
    rows = report(sound.records + spoiled, "--by", "session")["rows"]
    assert [tokens(row) for row in rows if row["key"] == sound.session] == [sound.served]
