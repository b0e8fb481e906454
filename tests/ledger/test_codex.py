import time

import pytest


def test_a_repeated_event_is_no_call_and_cached_input_is_kept_apart(rollout, totals, agents):
    log = rollout()
    log.prompt("Speed up the indexer")
    log.call(input=200_000, cached=190_000, output=1000)
    log.repeat()
    log.add("event_msg", type="token_count", info=None)
    assert totals().items() >= {"model_calls": 1, "input": 10_000, "cache_read": 190_000}.items()
    assert totals()["cost_usd"] == pytest.approx(0.05 + 0.095 + 0.03)
    expected = {"context_tokens": 200_000, "context_window": 258_400, "context_window_is_guess": False}
    assert agents()[0].items() >= (expected | {"title": "Speed up the indexer", "state": "working"}).items()


@pytest.mark.parametrize("parent_gone", [False, True])
def test_forks_count_inherited_calls_once(rollout, totals, parent_gone):
    parent = rollout()
    parent.prompt("go")
    parent.run("ls")
    for child in (parent.fork(), parent.fork()):
        child.prompt("my part")
        child.call()
    if parent_gone:
        parent.path.unlink()
    assert totals().items() >= {"model_calls": 3, "tool_calls": 1}.items()


def test_unrelated_sessions_with_equal_figures_both_count(rollout, totals):
    for log in (rollout(), rollout()):
        log.call()
    assert totals()["model_calls"] == 2


def test_a_spawned_agent_spends_for_its_parent(rollout, rows, agents):
    parent = rollout()
    parent.prompt("go")
    parent.call(input=9000)
    child = parent.fork(source={"subagent": {"thread_spawn": {"parent_thread_id": parent.session}}})
    child.prompt("look")
    child.call(input=99_000)
    assert {key: row["model_calls"] for key, row in rows("session").items()} == {parent.session: 2}
    assert [agent["context_tokens"] for agent in agents()] == [9000]


def test_usage_records_add_the_compaction_and_double_nothing(rollout, totals, agents):
    log = rollout()
    log.prompt("go")
    log.add("token_usage_record", response_id="r1", usage=log.call(output=100))
    log.add("token_usage_record", response_id="r2", usage={"input_tokens": 10_100, "output_tokens": 5000})
    log.add("compacted")
    assert totals().items() >= {"model_calls": 2, "output": 5100}.items()
    assert (agents()[0]["context_tokens"], agents()[0]["calls_since_rotation"]) == (None, 0)


def test_archiving_changes_nothing(rollout, totals):
    log = rollout()
    log.call()
    rollout(folder="archived_sessions").call()
    assert totals()["model_calls"] == 2
    log.path.rename(log.home / "archived_sessions" / log.path.name)
    assert totals()["model_calls"] == 2


def test_plan_meters_are_labelled_by_length_not_position(rollout, pitboard):
    weekly = {"used_percent": 61, "window_minutes": 10_079, "resets_in_seconds": 90_000}
    short = {"used_percent": 7, "window_minutes": 300, "resets_at": int(time.time()) + 900}
    rollout().call(limits={"primary": weekly, "secondary": short})
    plan = pitboard("status", "--json")["plan"]
    assert {meter["window"]: meter["used_percent"] for meter in plan} == {"5h": 7, "7d": 61}


def test_it_gets_an_extracted_handoff_and_says_that_rotation_needs_the_hooks(rollout, pitboard):
    log = rollout()
    log.prompt("Speed up the indexer without new dependencies")
    log.run("cargo test", status=101)
    handoff = pitboard("handoff", log.session, "--extract")
    assert "Speed up the indexer" in handoff and "`cargo test` FAILED" in handoff
    assert "hooks are not installed" in pitboard("handoff", log.session, status=1)


def test_filtering_by_tool(rollout, transcript, totals, agents):
    rollout().call(output=1)
    transcript().call(output=20)
    assert [totals(*only)["output"] for only in ((), ("--agent", "codex"), ("--agent", "claude"))] == [21, 1, 20]
    assert [agent["agent"] for agent in agents("--agent", "codex")] == ["codex"]
