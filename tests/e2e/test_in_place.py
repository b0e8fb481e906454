"""Rotation in place, on the real CLI with its plugin. What reached the model is checked on the mock's side."""

import json
import os
import signal
import threading
import time

import pytest

from tests.e2e.in_place import RESUME, assert_quiet, assert_rotated, begin, calls, forks, served, start
from tests.e2e.rotating import (
    ASK,
    HANDOFF,
    command_line,
    gated,
    release,
    rotate_while_busy,
    rotation,
    sessions,
    set_up,
    status,
    until,
    until_idle,
)
from tests.rig.driver import CLI, wait
from tests.rig.mock_api import bash, plan_spent, say, tool

pytestmark = pytest.mark.usefixtures("tmux")
BOTH = pytest.mark.parametrize("where", ["terminal", "host"])


def slow_handoff(rig):
    """Keep the agent writing its handoff until the returned event is set."""
    written = threading.Event()
    rig.mock.respond = lambda request: say(HANDOFF, after=written) if ASK in request.news else None
    return written


def bridge_of(rig):
    return wait(lambda: next((process for process in rig.processes() if "bridge" in command_line(process)), None))


@BOTH
def test_a_busy_agent_is_rotated_and_resumes_once(rig, where):
    gate = gated(rig)
    set_up(rig, plugin=True)
    rig.subscribe()
    agent = start(rig, where)
    session = begin(rig, agent, say(gate))
    pid = rig.registry()[0]["pid"]
    rotate_while_busy(rig, session, "--goal", "GOAL-MARKER")
    fresh = served(rig, agent, RESUME)
    assert_rotated(fresh, session)
    (fork,) = forks(rig)
    assert "OLD-OUTPUT" in fork.news and "GOAL-MARKER" in fork.news  # the round that a fork lacks
    assert fork.body["tools"] == calls(rig)[0].body["tools"]  # so that the cache serves it
    assert_quiet(rig)
    assert len(calls(rig)) == 2 and not rig.mock.served("compact") and rig.registry()[0]["pid"] == pid

    (shown,) = sessions(rig)
    assert [(r["old"], r["new"], r["method"]) for r in shown["rotations"]] == [(session, session, "in_place")]
    assert shown["calls_since_rotation"] == 1
    assert rig.pitboard("status", "--json")["plan"], "the plugin gives a meter with no status line"
    totals = rig.pitboard("report", "--json")["totals"]
    assert {key: totals[key] for key in rig.mock.totals()} == rig.mock.totals()  # title and fork too, each once
    assert (rig.home / "pitboard.log").read_text() == ""


def test_an_idle_agent_keeps_its_draft_whatever_the_keys(rig):
    bindings = {"bindings": [{"context": "Chat", "bindings": {"ctrl+s": "chat:submit", "ctrl+u": None}}]}
    (rig.config / "keybindings.json").write_text(json.dumps(bindings))
    set_up(rig, plugin=True)
    pane = start(rig)
    session = begin(rig, pane, say("OLD-ANSWER all done."))
    until_idle(rig)
    pane.type("DRAFT half typed")
    assert "in place" in rig.pitboard("handoff", session, "--wait")
    assert "OLD-ANSWER" in forks(rig)[0].text
    assert_quiet(rig, 2)
    assert "DRAFT" not in json.dumps([request.body for request in rig.mock.requests])
    pane.press("Enter")
    assert_rotated(served(rig, pane, "DRAFT half typed"), session)


@BOTH
def test_a_prompt_sent_meanwhile_reaches_the_fresh_history_once(rig, where):
    gate = gated(rig)
    set_up(rig, plugin=True)
    written = slow_handoff(rig)
    (rig.project / "notes").write_text("MENTIONED")
    agent = start(rig, where)
    session = begin(rig, agent, say(gate))
    rotate_while_busy(rig, session)
    wait(lambda: forks(rig))
    agent.submit("read @notes MEANWHILE")
    time.sleep(2)  # The CLI gives no sign that it has taken the prompt.
    written.set()
    fresh = served(rig, agent, "MEANWHILE")
    assert_rotated(fresh, session)
    assert fresh.text.count("MEANWHILE") == 1 and "MENTIONED" in fresh.text
    assert_quiet(rig)
    assert len(calls(rig)) == 2


def test_the_folder_the_worktree_the_tasks_and_background_work_stay(rig):
    rig.edit_settings(permissions={"defaultMode": "default", "allow": ["Bash", "EnterWorktree"]})
    (rig.project / "sub").mkdir()
    (rig.project / "sub" / "file").touch()
    for command in ("init -q", "add .", "-c user.name=x -c user.email=x@example.com commit -qm first"):
        assert rig.run("git", *command.split()).returncode == 0
    rig.env["CLAUDE_CODE_ENABLE_TODO_TOOLS"] = "1"
    set_up(rig, plugin=True)
    pane = start(rig)
    waiting = f"until [ -e {rig.root}/over ]; do sleep 0.1; done"
    session = begin(
        rig,
        pane,
        say(tool("TaskCreate", subject="TASK-MARKER port the lexer", description="All of it")),
        say(tool("EnterWorktree", name="side")),
        say(bash(waiting, run_in_background=True)),
        say(bash("cd sub")),
        say(bash(f"touch {rig.project}/entered; until [ -e {rig.project}/released ]; do sleep 0.1; done")),
        say(bash("pwd"), tool("TaskList")),
    )
    rotate_while_busy(rig, session)
    fresh = served(rig, pane, RESUME)
    assert_rotated(fresh, session)
    assert "TASK-MARKER" in fresh.text and f"{rig.root}/over" in fresh.text
    after = wait(lambda: calls(rig)[calls(rig).index(fresh) + 1 :], explain=pane.screen)[0]
    assert "worktrees/side/sub" in after.news and "TASK-MARKER" in after.news
    (rig.root / "over").touch()
    assert "NEW-MARKER" in served(rig, pane, "task-notification").text


@BOTH
def test_a_background_subagent_reports_to_the_fresh_history(rig, where):
    gate = gated(rig)
    set_up(rig, plugin=True)
    rig.mock.script(say(gate), say("SUBAGENT-REPORT"), lane="sub")
    agent = start(rig, where)
    launch = tool("Agent", description="Survey", prompt="look", subagent_type="general-purpose", run_in_background=True)
    session = begin(rig, agent, say(launch), say(bash("sleep 6")))
    rig.pitboard("handoff", session, "--wait")
    release(rig)
    assert "NEW-MARKER" in served(rig, agent, "SUBAGENT-REPORT").text


def test_a_blocking_stop_hook_and_a_goal_do_not_restart_the_old_conversation(rig):
    gate = gated(rig)
    block = """[ -e stopped ] || { touch stopped; echo '{"decision": "block", "reason": "HOOK-REASON"}'; }"""
    rig.edit_settings(hooks={"Stop": [{"hooks": [{"type": "command", "command": block}]}]})
    set_up(rig, plugin=True)
    pane = start(rig)
    session = begin(rig, pane, say(gate), prompt="/goal GOAL-TEXT the parser passes")
    rotate_while_busy(rig, session)
    fresh = served(rig, pane, RESUME)
    assert_rotated(fresh, session)
    assert "GOAL-TEXT" in fresh.text and calls(rig).index(fresh) == 1
    assert "NEW-MARKER" in served(rig, pane, "HOOK-REASON").text
    wait(lambda: any("GOAL-TEXT" in request.news for request in rig.mock.served("side")))  # the goal is still judged


def test_at_the_plan_limit_claude_codes_own_continuation_is_left_alone(rig):
    set_up(rig, plugin=True)
    rig.subscribe()
    pane = start(rig)
    reset = int(time.time()) + 25
    spent = plan_spent()
    spent.refusal |= {"reset": reset, "5h-reset": reset}
    session = begin(rig, pane, say(bash("echo one")), spent)
    wait(lambda: len(calls(rig)) == 2)
    until_idle(rig)
    assert "plan is spent" in rig.pitboard("handoff", session, "--wait")
    assert not forks(rig) and len(calls(rig)) == 2
    fresh = wait(lambda: calls(rig)[2:], 200, pane.screen)[0]
    assert time.time() > reset and "the handoff below stands for them" in fresh.text
    assert_quiet(rig, 5)


@BOTH
def test_three_automatic_rotations_in_a_row_with_the_monitor_closed(rig, where):
    rig.configure('[budget]\nmodel_calls = 4\ncontext_tokens = 0\naction = "rotate"\n')
    set_up(rig, plugin=True)

    def respond(request):
        if ASK in request.news:
            return say(HANDOFF)
        has_grown = "tool_result" in request.text
        reply = "ALL-DONE" if len(forks(rig)) == 3 else bash("echo step")
        return say(reply, cache_read=900_000 if has_grown else 10_000)

    rig.mock.respond = respond
    agent = start(rig, where)
    agent.submit("FIRST-REQUEST do it all")
    wait(lambda: len(forks(rig)) == 3 and RESUME in rig.mock.served()[-1].news, 120, agent.screen)
    assert_quiet(rig)
    fresh = [request for request in calls(rig) if RESUME in request.news]
    assert len(fresh) == 3
    for request in fresh:
        assert_rotated(request, calls(rig)[0].session)
        assert "FIRST-REQUEST" in request.text
    assert [link["cause"] for link in sessions(rig)[0]["rotations"]] == ["model_calls"] * 3


def test_a_review_holds_the_agent_and_a_cancel_lets_it_go_on_untouched(rig):
    gate = gated(rig)
    set_up(rig, plugin=True)
    pane = start(rig)
    requested = threading.Event()
    session = begin(rig, pane, say(gate), say(bash("echo step"), after=requested))
    rotate_while_busy(rig, session, "--review")
    until(rig, session, "review")
    pane.wait_for("your review")
    assert len(calls(rig)) == 1
    rig.pitboard("handoff", session, "--cancel")
    assert "Pitboard" not in served(rig, pane, "OLD-OUTPUT").text

    rig.pitboard("handoff", session, "--review")
    requested.set()
    path = until(rig, session, "review")["handoff"]
    with open(path) as file:
        edited = file.read().replace("Run the tests.", "EDITED-STEP")
    with open(path, "w") as file:
        file.write(edited)
    rig.pitboard("handoff", session, "--approve")
    assert_rotated(served(rig, pane, "EDITED-STEP"), session)


def test_a_dialog_is_never_answered_and_esc_stands(rig):
    set_up(rig, plugin=True)
    slow_handoff(rig)
    pane = start(rig)
    session = begin(rig, pane, say(bash("touch forbidden")))
    wait(lambda: status(rig) == "waiting")
    rig.pitboard("handoff", session)
    assert_quiet(rig, 2)
    assert not (rig.project / "forbidden").exists()
    pane.press("Enter")
    wait(lambda: forks(rig))
    pane.press("Escape")
    until(rig, session, "ended", "interrupted")
    assert_quiet(rig)
    pane.submit("AGAIN")
    assert "OLD-PROMPT" in (again := served(rig, pane, "AGAIN")).text and ASK not in again.text


def test_a_failed_fork_leaves_the_agent_working(rig):
    gate = gated(rig)
    set_up(rig, plugin=True)
    rig.mock.respond = lambda request: plan_spent() if ASK in request.news else None
    rig.subscribe()
    host = start(rig, "host")
    session = begin(rig, host, say(gate))
    rotate_while_busy(rig, session)
    assert "Pitboard" not in served(rig, host, "OLD-OUTPUT").text
    assert "could not write" in rotation(rig, session)["waiting_for"]


@pytest.mark.parametrize("sent", [signal.SIGKILL, signal.SIGSTOP])
def test_the_agent_goes_on_when_the_bridge_dies_or_hangs(rig, sent):
    gate = gated(rig)
    set_up(rig, plugin=True)
    written = slow_handoff(rig)
    host = start(rig, "host")
    session = begin(rig, host, say(gate))
    bridge = bridge_of(rig)
    rotate_while_busy(rig, session)
    wait(lambda: forks(rig))
    os.kill(bridge.pid, sent)
    written.set()
    assert "OLD-PROMPT" in served(rig, host, "OLD-OUTPUT").text
    host.submit("NEXT")
    assert "OLD-PROMPT" in served(rig, host, "NEXT").text


def test_with_the_plugin_disabled_the_typed_method_acts_and_says_why(rig):
    gate = gated(rig)
    set_up(rig, plugin=False)
    pane = rig.claude()
    session = begin(rig, pane, say(gate))
    wait((rig.project / "entered").exists)
    assert "in a new session, because its plugin did not load" in rig.pitboard("handoff", session)
    release(rig)
    fresh = served(rig, pane, RESUME)
    assert fresh.session != session and fresh.text.count("NEW-MARKER") == 1
    assert_quiet(rig)


def test_a_single_headless_run_is_measured_but_never_stopped(rig):
    rig.configure('[budget]\nmodel_calls = 3\naction = "rotate"\n')
    set_up(rig, plugin=True)
    rig.subscribe()
    rig.mock.script(*(say(bash("echo step"), cache_read=n * 150_000) for n in range(6)), say("THE-RESULT"))
    results = [line for line in rig.headless("work").splitlines() if json.loads(line)["type"] == "result"]
    assert len(results) == 1 and "THE-RESULT" in results[0] and not forks(rig)
    assert rig.pitboard("status", "--json")["plan"]


def test_a_task_is_not_stranded_where_the_host_has_closed_its_input(rig):
    gate = gated(rig)
    set_up(rig, plugin=True)
    host = start(rig, "host")
    session = begin(rig, host, say(gate), say("THE-RESULT"))
    host.process.stdin.close()
    rotate_while_busy(rig, session)
    host.process.wait(60)
    wait(lambda: "THE-RESULT" in [message.get("result") for message in host.heard], explain=host.screen)


def test_a_background_session_is_rotated(rig):
    rig.mock.script(say(gated(rig)))
    set_up(rig, plugin=True)
    assert "backgrounded" in rig.run(CLI, "--bg", "OLD-PROMPT work").stdout
    session = wait(lambda: calls(rig))[0].session
    wait(lambda: any(shown["calls_since_rotation"] for shown in sessions(rig)))
    rotate_while_busy(rig, session)
    assert_rotated(wait(lambda: [request for request in calls(rig) if RESUME in request.news])[0], session)


def test_a_model_that_the_table_lacks_costs_what_claude_code_says(rig):
    set_up(rig, plugin=True)
    result = json.loads(rig.headless("Hello", "--model", "claude-novel-1").splitlines()[-1])
    totals = rig.pitboard("report", "--json")["totals"]
    assert totals["model_calls"] == len(rig.mock.requests)
    assert totals["cost_usd"] == pytest.approx(result["total_cost_usd"]) and totals["cost_usd"] > 0
