"""Whatever is read, in whatever order, the ledger holds what the mock served."""

import itertools
from random import Random

import pytest

from tests.streams.scenarios import SCENARIOS, Arrivals, load, save, tokens

each_stream = pytest.mark.parametrize("scenario", [s for s in SCENARIOS.values() if s.stream], ids=repr)


def without(records, *keys):
    return [
        {key: without([value], *keys)[0] if key == "data" else value for key, value in r.items() if key not in keys}
        for r in records
    ]


@each_stream
def test_a_stream_alone(scenario, pitboard):
    report = pitboard("report", "--json", "--from", scenario.stream)
    assert tokens(report["totals"]) == scenario.served


@each_stream
@pytest.mark.parametrize("step", [1, -1], ids=["stream first", "transcripts first"])
def test_with_its_transcripts(scenario, step, tmp_path):
    arrivals = Arrivals(tmp_path)
    arrivals.in_order(scenario, [scenario.stream, *scenario.transcripts][::step])
    arrivals.check(scenario)


@each_stream
@pytest.mark.parametrize("company", ["alone", "with everything"])
def test_in_arbitrary_pieces(scenario, company, tmp_path):
    others = [] if company == "alone" else [*scenario.transcripts, *filter(None, [scenario.telemetry])]
    arrivals = Arrivals(tmp_path)
    arrivals.in_pieces(scenario, [scenario.stream, *others], Random(repr(scenario)))
    arrivals.check(scenario)


@each_stream
@pytest.mark.parametrize(
    "missing", [(), ("hook_name",), ("timestamp", "written_at", "request_id", "agent_id")], ids=str
)
def test_without_what_older_versions_lack(scenario, missing, pitboard, tmp_path):
    older = save(tmp_path / "old.jsonl", without(load(scenario.stream), "model_usage_since_last_result", *missing))
    for others in ([], ["--from", scenario.folder]):
        assert tokens(pitboard("report", "--json", "--from", older, *others)["totals"]) == scenario.served


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))), ids=str)
def test_three_sources_make_every_call_known(order, tmp_path):
    scenario, arrivals = SCENARIOS["auto_compact"], Arrivals(tmp_path)
    sources = [scenario.stream, scenario.telemetry, *scenario.transcripts]
    arrivals.in_order(scenario, [sources[index] for index in order])
    report = arrivals.check(scenario)
    assert (report["totals"]["model_calls"], report["unseen_tokens"]) == (5, 0)


def test_a_capture_of_one_run_leaves_the_sessions_other_runs_alone(pitboard, tmp_path):
    """The compaction is only in the capture; the calls before and after it are only in the transcript."""
    scenario = SCENARIOS["sdk_turns_clear_resume"]
    records = load(scenario.stream)
    ends = [index for index, record in enumerate(records) if record["class"] == "ResultMessage"]
    part = save(tmp_path / "part.jsonl", records[ends[4] + 1 : ends[6] + 1])
    assert tokens(pitboard("report", "--json", "--from", part, "--from", scenario.folder)["totals"]) == scenario.served


def test_each_run_in_a_file_of_its_own(pitboard, tmp_path):
    scenario, run = SCENARIOS["resume_continue_fork"], 0
    runs = {}
    for record in without(load(scenario.stream), "model_usage_since_last_result"):
        runs.setdefault(run, []).append(record)
        run += record["type"] == "result"
    for run, records in runs.items():
        save(tmp_path / "runs" / f"{run}.jsonl", records)
    assert tokens(pitboard("report", "--json", "--from", tmp_path / "runs")["totals"]) == scenario.served


def test_copies_of_a_capture_count_once(pitboard, tmp_path):
    scenario = SCENARIOS["headless_basic"]
    save(tmp_path / "copies" / "twice.jsonl", load(scenario.stream) * 2)
    save(tmp_path / "copies" / "again.ndjson", load(scenario.stream))
    assert tokens(pitboard("report", "--json", "--from", tmp_path / "copies")["totals"]) == scenario.served


@each_stream
def test_the_cost_is_claude_codes_own(scenario, pitboard):
    last = {}
    for record in load(scenario.stream):
        if "total_cost_usd" in record:
            last[record["session_id"]] = record["total_cost_usd"]
    forked = {"resume_continue_fork": 0, "sdk_turns_clear_resume": 1}.get(repr(scenario))  # its child's total has it
    paid = sum(cost for index, cost in enumerate(last.values()) if index != forked)
    assert pitboard("report", "--json", "--from", scenario.stream)["totals"]["cost_usd"] == pytest.approx(paid)


def test_plan_readings_come_from_rate_limit_events(workspace, tmp_path):
    scenario = SCENARIOS["subscriber_headless"]
    Arrivals(tmp_path).in_order(scenario, [scenario.stream])
    readings = workspace().ledger.execute("SELECT minutes, percent, resets_at FROM readings ORDER BY 1, at").fetchall()
    five_hours, week = 1798220273, 1798303073
    assert readings == [(300, 21, five_hours), (300, 22, five_hours), (10_080, 40.1, week), (10_080, 40.2, week)]


@pytest.mark.parametrize("name", ["headless_basic", "auto_compact"])
def test_a_stream_changes_nothing_that_the_transcript_knows(name, workspace, tmp_path):
    scenario, arrivals, seen = SCENARIOS[name], Arrivals(tmp_path), []
    queries = (
        "SELECT id, thread, at, output, stop, epoch, effort FROM calls WHERE counts ORDER BY id",
        "SELECT id, thread, position FROM all_tools ORDER BY id",
        "SELECT id, kind, size FROM marks",
        "SELECT id, path, epoch, root FROM sessions",
        "SELECT id, path FROM subagents",
    )
    for sources in (scenario.transcripts, [scenario.stream]):
        arrivals.in_order(scenario, sources)
        seen.append([workspace().ledger.execute(query).fetchall() for query in queries])
    assert seen[0] == seen[1]
