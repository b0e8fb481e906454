"""Undoing a rotation on the real CLI."""

import json
import shlex

import pytest

from tests.e2e.in_place import RESUME, assert_quiet, begin, blocks_of, calls, served, start, turn
from tests.e2e.rotating import (
    first_turn,
    gated,
    release,
    rotate_while_busy,
    sessions,
    set_up,
    until,
    until_idle,
)
from tests.rig.driver import PITBOARD, wait
from tests.rig.mock_api import bash, say, tool

pytestmark = pytest.mark.usefixtures("tmux")


def assert_extends(request, earlier):
    def content(each):
        return [(role, {k: v for k, v in block.items() if k != "cache_control"}) for role, block in blocks_of(each)]

    assert content(request)[: len(content(earlier))] == content(earlier)
    assert "NEW-MARKER" not in request.text


def assert_counted_once(rig):
    totals = rig.pitboard("report", "--json")["totals"]
    assert {key: totals[key] for key in rig.mock.totals()} == rig.mock.totals()


def test_a_one_prompt_task_comes_back_exactly_after_further_work(rig):
    gate = gated(rig)
    allowed = ["Bash(./gate)", "Bash(echo *)", "Bash(sh later.sh)", "Write"]
    rig.edit_settings(permissions={"defaultMode": "default", "allow": allowed})
    (rig.project / "later.sh").write_text("until [ -e finish ]; do sleep 0.1; done")
    rig.env["CLAUDE_CODE_ENABLE_TODO_TOOLS"] = "1"
    set_up(rig, plugin=True)
    pane = start(rig)
    write = tool("Write", file_path=str(rig.project / "made.py"), content="x")
    later = say(write, tool("TaskCreate", subject="TASK-TEXT", description="d"))
    background = say(bash("sh later.sh", run_in_background=True))
    steps = say(bash("echo one"), cache_read=150_000), say(gate, cache_read=160_000), later, background, say("Done.")
    session = begin(rig, pane, *steps)
    rotate_while_busy(rig, session)
    last_before = calls(rig)[1]
    wait(lambda: len(calls(rig)) == 5, explain=pane.screen)
    until_idle(rig)
    (before,) = sessions(rig)
    log = next(rig.config.glob(f"projects/*/{session}.jsonl"))
    logged = log.read_bytes()
    pane.type("DRAFT half typed")
    rig.configure('budget.action = "rotate"\nbudget.context_tokens = 100000')

    said = rig.pitboard("handoff", session, "--undo", "--wait")
    assert "→ 161k" in said
    assert "3 calls since" in said
    assert "made.py" in said
    assert_quiet(rig)
    assert log.read_bytes().startswith(logged)
    (after,) = sessions(rig)
    assert after["id"] != session
    assert after["context_tokens"] > 160_000
    for key in ("title", "project", "cost_usd"):
        assert after[key] == before[key]

    pane.wait_for("DRAFT half typed")
    working = [say(bash("echo more"), cache_read=170_000) for _ in range(5)]
    request = turn(rig, pane, " NEXT", say(tool("TaskList"), cache_read=170_000), *working, say("Done."))
    assert_extends(request, last_before)
    assert "OLD-OUTPUT" in request.text
    assert "made.py" in request.text
    assert "TASK-TEXT" in calls(rig)[-1].text
    assert not any(RESUME in each.text for each in calls(rig)[5:])
    (rig.project / "finish").touch()
    assert served(rig, pane, "task-notification").session == after["id"]
    until_idle(rig)
    assert_counted_once(rig)
    assert "no rotation to undo" in rig.run(*PITBOARD, "handoff", after["id"], "--undo").stderr
    assert (rig.home / "pitboard.log").read_text() == ""


def test_after_a_restart_two_undos_take_back_two_rotations_and_a_busy_agent_stops(rig):
    gate = gated(rig)
    set_up(rig, plugin=True)
    pane = start(rig)
    session = begin(rig, pane, say(bash("echo one")), say("R1"))
    until_idle(rig)
    oldest = calls(rig)[-1]
    rig.pitboard("handoff", session, "--wait")
    turn(rig, pane, "SECOND", say(bash("echo two")), say("R2"))
    rig.pitboard("handoff", session, "--wait")
    pane.submit("/exit")
    wait(lambda: not rig.registry())
    pane = start(rig, "terminal", "--resume", session)
    rig.mock.script(say(gate))
    pane.submit("THIRD")
    rotate_while_busy(rig, session, "--undo")
    restored = until(rig, session, "done")["new_session"]
    assert_quiet(rig)
    request = turn(rig, pane, "FOURTH")
    assert "echo two" in request.text
    assert "THIRD" not in request.text
    rig.pitboard("handoff", restored, "--undo", "--wait")
    assert_extends(turn(rig, pane, "FIFTH"), oldest)
    assert len(sessions(rig)) == 1

    rig.pitboard("handoff", sessions(rig)[0]["id"], "--wait")
    request = turn(rig, pane, "SIXTH")
    assert request.text.count("OLD-PROMPT") == request.text.count("FIFTH") == 1
    assert "SECOND" not in request.text
    assert_counted_once(rig)


def test_a_background_subagent_reports_to_the_restored_conversation(rig):
    gate = gated(rig)
    set_up(rig, plugin=True)
    rig.mock.script(say(gate), say("SUBAGENT-REPORT"), lane="sub")
    pane = start(rig)
    session = begin(rig, pane, say("R1"))
    until_idle(rig)
    rig.pitboard("handoff", session, "--wait")
    launch = tool("Agent", description="Survey", prompt="look", subagent_type="general-purpose", run_in_background=True)
    rig.mock.script(say(launch), say("Launched."))
    pane.submit("SECOND")
    pane.wait_for("Launched.")
    wait((rig.project / "entered").exists)
    restored = rig.pitboard("handoff", session, "--undo", "--wait", "--json")["new_id"]
    release(rig)
    assert served(rig, pane, "SUBAGENT-REPORT").session == restored


def test_a_host_gets_the_exact_command(rig):
    set_up(rig, plugin=True)
    host = start(rig, "host")
    session = begin(rig, host, say(bash("echo one")), say("R1"))
    until_idle(rig)
    last_before = calls(rig)[-1]
    rig.pitboard("handoff", session, "--wait")
    turn(rig, host, "SECOND")
    command = shlex.split(rig.pitboard("handoff", session, "--undo", "--json")["command"])
    assert [shown["id"] for shown in sessions(rig) if shown["state"] != "ended"] == [session]
    host.process.stdin.close()
    host.process.wait()
    host = start(rig, "host", *command[command.index("claude") + 1 :])
    assert_extends(turn(rig, host, "THIRD"), last_before)
    (shown,) = sessions(rig)
    assert [link["cause"] for link in shown["rotations"]] == ["key", "undo"]
    assert_counted_once(rig)


def test_a_typed_rotation_is_undone_by_a_command(rig):
    set_up(rig)
    pane, session = first_turn(rig)
    last_before = calls(rig)[-1]
    fresh = rig.pitboard("handoff", session, "--use", "extracted", "--wait", "--json")["new_id"]
    turn(rig, pane, "SECOND")
    restored = rig.pitboard("handoff", fresh, "--undo", "--json")["new_id"]
    pane.submit("/exit")
    wait(lambda: not rig.registry())
    request = turn(rig, rig.claude("--resume", restored), "THIRD")
    assert_extends(request, last_before)
    assert "SECOND" not in json.dumps(request.body)


def test_an_undo_straight_after_the_rotation_brings_back_a_mentioned_file(rig):
    (rig.project / "first.txt").write_text("FILE-TEXT")
    set_up(rig, plugin=True)
    pane = start(rig)
    session = begin(rig, pane, say("Read."), prompt="Read @first.txt please")
    until_idle(rig)
    before = calls(rig)[-1]
    rig.pitboard("handoff", session, "--wait")
    until_idle(rig)
    rig.pitboard("handoff", session, "--undo", "--wait")
    request = turn(rig, pane, "NEXT", say("Done."))
    assert "FILE-TEXT" in request.text
    assert_extends(request, before)


@pytest.mark.parametrize("status", [0, 2], ids=["passed", "blocked"])
def test_an_undo_waits_for_the_hooks_of_a_prompt(rig, status):
    slow = f"if [ -e slow ]; then mv slow entered; sleep 4; exit {status}; fi"
    rig.edit_settings(hooks={"UserPromptSubmit": [{"hooks": [{"type": "command", "command": slow}]}]})
    set_up(rig, plugin=True)
    pane = start(rig)
    session = begin(rig, pane, say("Done."))
    until_idle(rig)
    rig.pitboard("handoff", session, "--wait")
    until_idle(rig)
    (rig.project / "slow").touch()
    pane.submit("LATE-PROMPT")
    wait((rig.project / "entered").exists)
    rig.pitboard("handoff", session, "--undo", "--wait")
    assert ("LATE-PROMPT" in calls(rig)[-1].text) == (status == 0)
    assert sessions(rig)[0]["id"] != session


def test_after_an_undo_the_agent_is_still_one_agent_with_all_its_work(rig):
    rig.edit_settings(permissions={"defaultMode": "default", "allow": ["Write"]})
    set_up(rig, plugin=True)
    pane = start(rig)
    old = begin(rig, pane, say("One.", cache_read=150_000), prompt="FIRST-PROMPT")
    until_idle(rig)
    rig.pitboard("handoff", old, "--wait")
    write = tool("Write", file_path=str(rig.project / "made.py"), content="x")
    turn(rig, pane, "SECOND-PROMPT", say(write), say("Two."))
    pane.submit("/rename new-name")
    wait(lambda: sessions(rig)[0]["title"] == "new-name")
    rig.pitboard("handoff", old, "--undo", "--wait")
    turn(rig, pane, "THIRD-PROMPT", say("Three."))

    assert [each["title"] for each in sessions(rig)] == ["new-name"]
    assert "THIRD-PROMPT" in rig.pitboard("search", "THIRD", "--session", old)
    assert "made.py" in rig.pitboard("handoff", "project", "--extract")
    assert rig.pitboard("show", old, "--json")["title"] == "new-name"
    shown = rig.pitboard("show", "project", "--json")
    assert [task["prompt"] for task in shown["tasks"]] == ["FIRST-PROMPT", "SECOND-PROMPT", "THIRD-PROMPT"]
    assert shown["tasks"][1]["model_calls"] == 2
    undone, undo = (link["saving"] for link in shown["rotations"])
    assert undone["saved_usd"] < 0
    assert undo is None
