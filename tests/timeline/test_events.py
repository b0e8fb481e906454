"""Each kind of event, from the logs alone and with hooks."""

import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest

from pitboard.alerts import attention
from pitboard.ledger import happenings, spool
from pitboard.ledger.happenings import Kind
from pitboard.parsers.events import UNDO_CAUSE, Reading
from pitboard.support.home import Home
from tests.logs import use


@pytest.fixture
def log(transcript, night):
    """An agent that is ten seconds into a task, and whose tool has just ended."""
    log = transcript()
    log.prompt("Mend the SECRET parser", at=night)
    log.run("Bash", command="make", call={"at": night + 10})
    return log


def refuse(log, at, resets_at=None, error="rate_limit", prose="You've hit your limit"):
    quota = {"quotaLimits": {"rateLimitType": "five_hour", "resetsAt": resets_at}} if resets_at else {}
    log.call(prose, model="<synthetic>", at=at, error=error, isApiErrorMessage=True, **quota)


def rotate(old, new, at, cause="key"):
    spool.leave(Home.find(), str(old.config), "claude", rotations=[(old.session, new.session, at, cause, "h.md")])


def test_a_finished_task(log, night, timeline):
    log.call("Done.", at=night + 1500)
    (event,) = timeline()["events"]
    assert event["at"] == night + 1500
    assert (event["session"], event["kind"]) == (log.session, "finished")
    assert event["text"] == "finished in 25 min, with 2 calls"


def test_a_task_that_still_runs_has_no_event(transcript, story):
    log = transcript(at=time.time() - 5)
    log.prompt("Go")
    log.call(use("Bash", command="make"))
    log.register()
    assert story() == []


def test_a_task_ends_only_after_its_background_subagent(log, night, story):
    log.call("I have started it.", at=night + 20)
    log.subagent("a1").call(at=night + 3000)
    log.call("It is done.", at=night + 3010)
    assert story() == [(3010, "finished", None)]


def test_work_that_wakes_by_itself_finishes_each_time(log, night, story):
    log.call("Done.", at=night + 20)
    log.run("Bash", command="make", call={"at": night + 4000})
    log.call("Done again.", at=night + 4010)
    assert story() == [(20, "finished", None), (4010, "finished", None)]


def test_codex_finishes_once_for_each_turn(rollout, timeline):
    log = rollout()
    log.prompt("Go")
    log.run("ls")
    log.call()
    log.call()
    log.add("event_msg", type="task_complete")
    assert [event["kind"] for event in timeline()["events"]] == ["finished"]


def test_an_interrupt_and_a_task_that_was_broken_off(log, night, timeline):
    log.prompt("[Request interrupted by user]", at=night + 30)
    log.prompt("Try again", at=night + 40)
    log.call(use("Bash", command="make"), at=night + 50)
    texts = [event["text"] for event in timeline()["events"]]
    assert texts == ["was interrupted", "stopped in the middle of a task"]


@pytest.mark.parametrize("with_hooks", [False, True])
def test_a_question_is_shown_once(log, night, story, hook, with_hooks):
    log.call(question := use("AskUserQuestion"), at=night + 100)
    log.result(question, at=night + 3700)
    log.call("Done.", at=night + 3700.2)
    if with_hooks:
        hook(log, "PermissionRequest", night + 100.2, tool_name="AskUserQuestion")
        hook(log, "PostToolBatch", night + 3700)
        hook(log, "Stop", night + 3701, last_assistant_message="Done.")
    assert story() == [(100, "needs_you", 3600), (3700, "finished", None)]


@pytest.mark.parametrize("with_hooks", [False, True])
def test_an_error_is_shown_once_and_waits_for_the_next_prompt(log, night, story, hook, with_hooks):
    refuse(log, night + 100, prose="API Error: 429")
    log.prompt("Again", at=night + 700)
    log.call("Done.", at=night + 710)
    if with_hooks:
        hook(log, "StopFailure", night + 101, error="rate_limit")
        hook(log, "UserPromptSubmit", night + 700, prompt="Again")
    assert story() == [(100, "stopped", 600), (710, "finished", None)]


@pytest.mark.parametrize("with_hooks", [False, True])
def test_a_limit_lasts_until_its_reset_and_then_the_agent_waits_for_you(log, night, story, timeline, hook, with_hooks):
    refuse(log, night + 100, resets_at=night + 3700)
    log.prompt("Again", at=night + 200)
    refuse(log, night + 201, resets_at=night + 3700)
    log.prompt("Go on", at=night + 5500)
    log.call("Done.", at=night + 5510)
    if with_hooks:
        hook(log, "StopFailure", night + 101, error="rate_limit")
        reading = Reading(300, night + 3701, 100, night + 100)
        spool.leave(Home.find(), str(log.config), "claude", readings=[reading])
    found = [(kind, seconds) for _, kind, seconds in story()]
    assert sorted(found) == [("finished", None), ("limit_reached", 3600), ("needs_you", 1800), ("plan_reset", None)]
    summary = timeline()["summary"]
    assert (summary["limit_seconds"], summary["waiting_seconds"]) == (3600, 1800)


def test_a_run_that_exits_at_the_limit_waits_for_nobody_after_the_reset(log, night, story, hook):
    refuse(log, night + 100, resets_at=night + 3700)
    hook(log, "SessionEnd", night + 101, reason="other")
    log.prompt("Go on", at=night + 9000)
    log.call("Done.", at=night + 9010)
    assert [kind for _, kind, _ in story()] == ["limit_reached", "plan_reset", "finished"]


def test_a_limit_with_no_known_end_is_not_said_to_have_cost_no_time(log, night, story, pitboard):
    refuse(log, night + 100)
    assert story() == [(100, "limit_reached", None)]
    assert "Lost   1 wait of unknown length" in pitboard("timeline")


def test_a_closing_question_is_a_wait_and_no_finish(log, night, story, hook):
    log.call("Shall I drop the table?", at=night + 20)
    hook(log, "Stop", night + 21, last_assistant_message="Shall I drop the table?")
    hook(log, "UserPromptSubmit", night + 621, prompt="Yes")
    log.prompt("Yes", at=night + 621)
    log.call("Done.", at=night + 630)
    assert story() == [(21, "needs_you", 600), (630, "finished", None)]


def test_a_dialog_that_is_still_open_counts_until_now_even_from_before_the_period(log, night, timeline, hook):
    hook(log, "PermissionRequest", night + 12, tool_name="Bash")
    log.register("waiting", updatedAt=(night + 12) * 1000)
    found = timeline("--since", "2h")
    (event,) = found["events"]
    assert event["ongoing"] and event["text"] == "asked for a permission; has waited 12 h so far"
    assert found["summary"]["waiting_seconds"] == pytest.approx(7200, abs=60)


def test_esc_ends_a_dialog(log, night, story, hook):
    hook(log, "PermissionRequest", night + 12, tool_name="Bash")
    log.prompt("[Request interrupted by user for tool use]", at=night + 312)
    hook(log, "UserPromptSubmit", night + 9000, prompt="Other work")
    assert story() == [(12, "needs_you", 300), (312, "stopped", None)]


def test_overlapping_waits_count_once_for_one_agent_and_again_for_another(log, transcript, night, timeline, record):
    other = transcript()
    other.call("Done.", at=night + 2000)
    log.call("Done.", at=night + 2000)
    for agent, thread, start, end in ((log, "a", 100, 700), (log, "b", 400, 1000), (other, "", 100, 700)):
        record(agent, start, Kind.NEEDS_YOU, "permission", thread)
        record(agent, end, Kind.WENT_ON, thread=thread)
    record(log, 900, Kind.HELD, "reserve")
    record(log, 1200, Kind.RELEASED)
    summary = timeline()["summary"]
    assert (summary["waiting_seconds"], summary["held_seconds"], summary["finished"]) == (900 + 600, 200, 2)


def test_a_run_of_holds_is_one_row(log, night, timeline, record):
    for start in (100, 400, 700):
        record(log, start, Kind.HELD, "pace", text="to pace the plan")
        record(log, start + 240, Kind.RELEASED)
        log.run("Bash", command="make", call={"at": night + start + 250})
    log.call("Done.")
    held, released, _ = timeline()["events"]
    assert held["text"] == "was held to pace the plan, 3 times; waited 12 min"
    assert (released["kind"], released["at"]) == ("released", night + 940)


def test_a_hold_whose_holder_was_killed_ends_at_the_next_call(log, night, story, record):
    record(log, 100, Kind.HELD, "reserve")
    log.call("Done.", at=night + 700)
    assert sorted(story()) == [(100, "held", 600), (700, "finished", None), (700, "released", None)]


def test_an_agent_that_dies_in_a_hold_was_not_released(log, story, record):
    record(log, 100, Kind.HELD, "reserve")
    record(log, 700, Kind.RELEASED)
    record(log, 700.4, Kind.DIED)
    assert story() == [(100, "held", 600), (700, "died", None)]


def test_a_task_budget_costs_no_time_by_itself(log, night, timeline, record):
    record(log, 100, Kind.NEEDS_YOU, "task_budget", text="its task has used 25%")
    log.call("Done.", at=night + 700)
    found = timeline()
    assert found["events"][0]["text"] == "its task has used 25%"
    assert found["summary"]["waiting_seconds"] == 0


def test_a_death_without_set_up_is_kept_after_its_trace_has_gone(log, story, dead_pid, night):
    entry = log.register(pid=dead_pid, updatedAt=night * 1000)
    attention.mark_seen(Home.find(), log.session, time.time())
    assert story() == [(11, "died", None)]
    entry.unlink()
    log.prompt("Go on", at=night + 9000)
    log.call("Done.", at=night + 9010)
    assert story() == [(11, "died", None), (9010, "finished", None)]


@pytest.mark.parametrize("looked_before", [False, True])
def test_a_death_is_found_when_the_session_is_resumed(log, night, story, hook, dead_pid, looked_before):
    hook(log, "UserPromptSubmit", night, pid=dead_pid, prompt="Go")
    if looked_before:
        story()
    hook(log, "SessionStart", night + 9000, source="resume")
    log.prompt("Go on", at=night + 9005)
    log.call("Done.", at=night + 9010)
    assert [kind for _, kind, _ in story()] == ["died", "finished"]
    assert story()[0][0] in (10, 11)


def test_a_run_that_was_killed_after_esc_did_not_die(log, night, story, hook, dead_pid):
    hook(log, "UserPromptSubmit", night, pid=dead_pid, prompt="Go")
    log.prompt("[Request interrupted by user]", at=night + 30)
    hook(log, "SessionStart", night + 9000, source="resume")
    assert story() == [(30, "stopped", None)]


def test_a_task_goes_on_through_a_rotation_to_a_new_session(log, transcript, night, timeline):
    log.call("## Objective", at=night + 100, read=300_000)
    fresh = transcript()
    rotate(log, fresh, night + 105)
    fresh.call("Done.", at=night + 600)
    rotate(fresh, transcript(), night + 900, UNDO_CAUSE)
    rotated, finished, undone = timeline()["events"]
    assert rotated["text"] == "was rotated (on request); context 301k → 21k"
    assert finished["text"] == "finished in 10 min, with 3 calls"
    assert undone["kind"] == "undone"
    assert rotated["name"] == finished["name"] == undone["name"] == "api · Mend the SECRET parser"


def test_the_handoff_of_an_idle_agent_is_no_task(log, transcript, night, story):
    log.call("Done.", at=night + 20)
    log.call("## Objective", at=night + 5000)
    rotate(log, transcript(), night + 5005)
    assert story() == [(20, "finished", None), (5005, "rotated", None)]


def test_a_change_of_a_setting(timeline):
    happenings.record(Home.find(), Kind.SETTING_CHANGED, text="plan.pace set to true")
    (event,) = timeline()["events"]
    assert (event["session"], event["kind"], event["text"]) == (None, "setting_changed", "plan.pace set to true")


@pytest.mark.parametrize("how", ["forget", "its log is deleted"])
def test_the_events_outlive_the_text(log, night, story, timeline, hook, pitboard, how):
    hook(log, "PermissionRequest", night + 12, tool_name="Bash", tool_input={"command": "rm SECRET"})
    hook(log, "PostToolBatch", night + 612)
    log.call("SECRET is done.", at=night + 620)
    before = story()
    assert "SECRET" in str(timeline())
    if how == "forget":
        pitboard("forget", log.session)
    else:
        log.path.unlink()
    pitboard("ingest")
    assert story() == before == [(12, "needs_you", 600), (620, "finished", None)]
    assert "SECRET" not in str(timeline())
    files = [path for path in Path(Home.find().state).rglob("*") if path.is_file()]
    files = [path for path in files if path.name != "outbox.json"]  # No sender runs here to empty it.
    assert [path.name for path in files if b"SECRET" in path.read_bytes()] == []


def test_a_ledger_of_format_3_gains_the_table_and_keeps_its_rows(log, night, story, record, pitboard):
    log.call("Done.", at=night + 700)
    pitboard("ingest")
    log.path.unlink()
    with closing(sqlite3.connect(Home.find().ledger)) as ledger:
        ledger.executescript("DROP TABLE happenings; PRAGMA user_version = 3")
    record(log, 100, Kind.NEEDS_YOU, "permission")
    assert story() == [(100, "needs_you", 600), (700, "finished", None)]


def test_from_a_path_reads_only_that_log_and_leaves_the_ledger_alone(log, night, story, record):
    log.call("Done.", at=night + 700)
    record(log, 100, Kind.HELD, "reserve")
    assert story("--from", str(log.path)) == [(700, "finished", None)]
    assert not Path(Home.find().ledger).exists()


def test_since_leaves_out_what_was_over_by_then(log, night, story, pitboard):
    log.call("Done.", at=night + 700)
    assert story("--since", "2h") == []
    assert "Nothing happened" in pitboard("timeline", "--since", "2h")
    assert "is not a time" in pitboard("timeline", "--since", "soon", status=2)
    assert "is in the future" in pitboard("timeline", "--since", "2999-01-01", status=2)
