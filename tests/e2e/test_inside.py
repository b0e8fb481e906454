"""What the plugin does inside the real Claude Code: it takes the hooks' events, /handoff, and the line."""

import json
import shlex
import signal
import threading
import time

import pytest

from tests.e2e import hosting, in_place
from tests.e2e.rotating import gated, release, sessions, set_up, until_idle
from tests.e2e.test_pacing import Meter, holders, steps, wait_until_held
from tests.rig.driver import CLI, wait
from tests.rig.mock_api import bash, say, tool

pytestmark = pytest.mark.usefixtures("tmux")
everywhere = pytest.mark.parametrize("where", ["terminal", "host"])


@pytest.fixture
def started(rig):
    """Set up, and give a function that lists the events for which a hook command has started Python."""
    set_up(rig, plugin=True)
    path = rig.root / "started"
    path.touch()
    file = rig.config / "settings.json"
    settings = json.loads(file.read_text())
    for event, groups in settings["hooks"].items():
        for hook in (hook for group in groups for hook in group["hooks"]):
            guard, _, command = hook["command"].rpartition("; ")
            hook["command"] = f"{guard}; echo {event} >> {shlex.quote(str(path))}; {command}"
    file.write_text(json.dumps(settings))
    return lambda: [event for event in path.read_text().split() if event not in ("SessionStart", "SessionEnd")]


@everywhere
def test_no_hook_starts_python_and_their_events_still_count(rig, started, where):
    rig.edit_settings(permissions={"defaultMode": "default", "allow": ["Bash(echo *)", "Agent"]})
    rig.mock.script(*steps(2, "SUB-FINISHED"), lane="sub")
    agent = in_place.start(rig, where)
    in_place.begin(rig, agent, say(hosting.launch("look")), *steps(2)[:2], say(bash("touch it")))
    wait(lambda: (sessions(rig)[0]["attention"] or {}).get("text") == "allow Bash touch it?", explain=agent.screen)
    assert len(rig.mock.served("sub")) == 3
    assert started() == [] and hosting.log(rig) == ""


@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP], ids=["dies", "hangs"])
def test_the_commands_take_over_from_a_bridge_that_fails_and_hand_back(rig, started, fate):
    first = say(gated(rig))
    pane = in_place.start(rig)
    session = in_place.begin(rig, pane, first, say(bash("echo two")), say("FINISHED"))
    wait((rig.project / "entered").exists)
    (bridge,) = holders(rig, plugin=True)
    rig.pitboard("hold", session)
    bridge.send_signal(fate)
    release(rig)
    wait_until_held(rig, pane)
    rig.pitboard("release", session)
    pane.wait_for("FINISHED")
    wait(lambda: (sessions(rig)[0]["attention"] or {}).get("reason") == "finished")
    assert [started().count(event) for event in ("UserPromptSubmit", "PreToolUse", "Stop")] == [0, 1, 1]
    record = (rig.home / "attention" / f"{session}.json").read_text()
    if fate == signal.SIGSTOP:
        bridge.send_signal(signal.SIGCONT)
        time.sleep(1)
        assert (rig.home / "attention" / f"{session}.json").read_text() == record  # It drops the stale event.
    before = started()
    in_place.turn(rig, pane, "AGAIN", *steps(1))
    assert [event for event in started()[len(before) :] if event != "UserPromptSubmit"] == []


def test_a_claude_code_that_the_agent_starts_is_served_by_its_own_hooks(rig, started):
    rig.edit_settings(permissions={"defaultMode": "default", "allow": ["Bash"]})
    no_plugin = json.dumps({"enabledPlugins": {"pitboard@skills-dir": False}})
    inner = shlex.join(["env", "ANTHROPIC_API_KEY=made-up", CLI, "-p", "INNER", "--settings", no_plugin])
    pane = in_place.start(rig)
    in_place.begin(rig, pane, say(bash(inner)), say("INNER-DONE"), say("FINISHED"))
    pane.wait_for("FINISHED")
    assert "INNER-DONE" in rig.mock.served()[-1].news
    assert started() == ["UserPromptSubmit", "Stop"]


def test_a_guards_decisions_come_through_the_bridge(rig, started):
    rig.configure("guards.routing.enabled = true\nguards.output = {enabled = true, limit_chars = 2000}")
    rig.edit_settings(permissions={"defaultMode": "default", "allow": ["Bash", "Agent"]})
    pane = in_place.start(rig)
    in_place.begin(rig, pane, say(bash("seq 5000")), say(hosting.launch("inspect the logs")), say("FINISHED"))
    wait(lambda: rig.mock.served("sub"), explain=pane.screen)
    assert hosting.subagent_engines(rig) == {"inspect the logs": ("sonnet", "medium")}
    news = rig.mock.served()[1].news
    assert len(news) < 4000 and "5000" in news
    assert started() == []


@everywhere
def test_slash_handoff_rotates_toward_a_goal_and_adds_nothing(rig, where):
    set_up(rig, plugin=True)
    agent = in_place.start(rig, where)
    session = in_place.begin(rig, agent, say(bash("echo OLD-OUTPUT")), say("OLD-ANSWER"))
    until_idle(rig)
    agent.submit("/handoff --only $(the) lexer")
    wait(lambda: sessions(rig)[0]["rotations"], explain=agent.screen)
    assert "--only $(the) lexer" in in_place.forks(rig)[0].news
    after = in_place.turn(rig, agent, "NEXT")
    assert "NEW-MARKER" in after.text and "OLD-OUTPUT" not in after.text
    agent.submit("/handoff undo")
    if where == "host":
        wait(lambda: "Close the agent, and run" in str(agent.heard), explain=agent.screen)
    else:
        wait(lambda: sessions(rig)[0]["id"] != session, explain=agent.screen)
    last = in_place.turn(rig, agent, "LAST")
    assert "\ufffd" not in agent.screen()
    assert ("OLD-OUTPUT" in last.text) == (where == "terminal")
    # Behind a host, Claude Code itself records each command. That row must not outlive the rotation.
    for request in rig.mock.served() if where == "terminal" else [after]:
        assert "/handoff" not in json.dumps(request.body["messages"]).replace("/handoffs/", "")
    assert "\ufffd" not in agent.screen() and hosting.log(rig) == ""


def test_what_a_finished_agent_produced_stays_through_a_rotation(rig):
    set_up(rig, plugin=True)
    rig.edit_settings(permissions={"defaultMode": "default", "allow": ["Write"]})
    pane = in_place.start(rig)
    in_place.begin(rig, pane, say(tool("Write", file_path=str(rig.project / "a.py"), content="a\nb\n")), say("Done."))
    produced = wait(lambda: sessions(rig)[0]["produced"])
    pane.submit("/handoff")
    pane.wait_for("Rotated (on request)")
    time.sleep(1)  # The log lags.
    wait(lambda: sessions(rig)[0]["produced"] == produced, 10)


def test_slash_handoff_in_the_middle_of_a_task_rotates_at_the_next_call(rig):
    set_up(rig, plugin=True)
    first = say(gated(rig))
    pane = in_place.start(rig)
    in_place.begin(rig, pane, first)
    pane.submit("/handoff")
    wait(lambda: sessions(rig)[0]["rotation"], explain=pane.screen)
    release(rig)
    resumed = in_place.served(rig, pane, in_place.RESUME)
    assert "NEW-MARKER" in resumed.text and "<command-name>/handoff" not in resumed.text


def test_slash_handoff_says_why_it_cannot_and_leaves_the_users_own_alone(rig):
    set_up(rig, plugin=True)
    (rig.config / "commands").mkdir()
    (rig.config / "commands" / "handoff.md").write_text("THEIR-OWN-COMMAND")
    pane = in_place.start(rig)
    pane.submit("/handoff")
    in_place.served(rig, pane, "THEIR-OWN-COMMAND")
    until_idle(rig)
    pane.submit("/pitboard-handoff --Undo")
    pane.wait_for("has no rotation to undo")


@everywhere
def test_a_line_offers_a_rotation_that_is_worth_it_until_it_is_done_or_turned_off(rig, where):
    rig.configure("budget.worth_usd = 0.5")
    set_up(rig, plugin=True)
    agent = in_place.start(rig, where)
    in_place.begin(rig, agent, say("SMALL", cache_read=10_000))
    time.sleep(1.5)
    assert "Type /handoff" not in agent.screen()
    in_place.turn(rig, agent, "MORE", say("LARGE", cache_read=hosting.LARGE))
    wait(lambda: "Type /handoff" in agent.screen(), explain=agent.screen)
    if where == "terminal":
        rig.configure("budget.worth_usd = 0.5\ndisplay.above_prompt = false")
        in_place.turn(rig, agent, "QUIET", say("LARGE", cache_read=hosting.LARGE))
        wait(lambda: "Type /handoff" not in agent.screen(), explain=agent.screen)
        rig.configure("budget.worth_usd = 0.5")
        in_place.turn(rig, agent, "LOUD", say("LARGE", cache_read=hosting.LARGE))
        agent.wait_for("Type /handoff")
        agent.submit("/handoff")
        wait(lambda: sessions(rig)[0]["rotations"] and "Type /handoff" not in agent.screen(), explain=agent.screen)


def test_a_line_tells_of_a_task_near_its_budget(rig):
    rig.configure("budget.task_usd = 0.1\nbudget.warn_at = 0.3")
    set_up(rig, plugin=True)
    costly = say(gated(rig), cache_read=200_000)  # It comes soon after another call, and a long tool follows.
    pane = in_place.start(rig)
    in_place.begin(rig, pane, say(bash("echo step")), costly, say("FINISHED"))
    pane.wait_for("It alerts you at $0.10.")
    release(rig)
    wait(lambda: "FINISHED" in pane.screen() and "This task has used" not in pane.screen(), explain=pane.screen)


def test_the_line_of_a_task_near_its_budget_goes_once_it_is_held(rig):
    rig.configure('budget = {task_usd = 0.1, warn_at = 0.3, task_action = "hold"}')
    set_up(rig, plugin=True)
    first = say(bash("echo step"), cache_read=200_000)
    seen = threading.Event()
    second = say(bash("echo step"), after=seen)
    costly = [say(bash("echo step"), cache_read=200_000, delay=0.4)] * 4
    pane = in_place.start(rig)
    in_place.begin(rig, pane, first, second, *costly)
    pane.wait_for("It is held at $0.10.")
    seen.set()
    pane.wait_for("This agent is held at its budget")
    wait(lambda: "It is held at $0.10." not in pane.screen(), 10, pane.screen)


def test_a_line_tells_of_a_plan_on_course_to_run_out(rig):
    rig.configure("budget.task_percent = 0")
    meter = Meter(rig, 30, resets_in=4 * 3600)
    headers = rig.mock.plan_headers

    def rising(number):
        meter.percent = min(70, 30 + len(rig.mock.served()) // 2)
        return headers(number)

    rig.mock.plan_headers = rising
    set_up(rig, plugin=True)
    rig.mock.respond = lambda request: say(bash("echo step"), cache_read=50_000, delay=0.6)
    pane = in_place.start(rig)
    pane.submit("go")
    wait(lambda: "At this rate the 5h window is full at ~" in pane.screen(), 150, pane.screen)
