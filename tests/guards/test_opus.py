import json
import os
import subprocess
import sys
import time

import pytest

from pitboard.control.guards import opus_cap
from pitboard.control.guards.opus_cap import Slot, SlotState
from pitboard.support.home import Home

OPUS, SONNET = "claude-opus-5-6", "claude-sonnet-5-6"
MOVED = {"model": "sonnet"}


@pytest.fixture
def cap(configure):
    return lambda size, more="": configure(f"[guards.opus]\ncap = {size}\n{more}")


@pytest.fixture
def later(monkeypatch):
    """Past the seconds for which a place is taken on trust."""
    now = time.time
    return lambda seconds=10: monkeypatch.setattr("time.time", lambda: now() + seconds)


def is_warned(agent, model=OPUS):
    agent.hook("SessionStart", source="startup", model=model)
    reply = agent.hook("UserPromptSubmit", prompt="go")
    assert set(reply) <= {"systemMessage"}
    return bool(reply)


def test_only_opus_in_the_same_workspace_counts(session, cap, tmp_path):
    cap(1)
    (tmp_path / "project" / ".git").mkdir(parents=True)
    started = [session(), session(), session("elsewhere"), session("project/src")]
    assert list(map(is_warned, started, [SONNET, OPUS, OPUS, OPUS])) == [False, False, False, True]


@pytest.mark.parametrize("how", ["stop", "exit", "crash", "escape", "switch"])
def test_a_place_comes_free(session, cap, later, how):
    cap(1)
    first = session()
    assert not is_warned(first)
    {
        "stop": lambda: first.hook("Stop", model=OPUS),
        "exit": lambda: first.hook("SessionEnd", reason="other"),
        "crash": first.kill,
        "escape": lambda: (first.register("idle"), later()),
        "switch": lambda: first.hook("PostModelSwitch", to_model=SONNET),
    }[how]()
    assert [is_warned(session()), is_warned(session())] == [False, True]


def test_a_session_is_warned_once_a_turn_and_keeps_its_place_through_compaction(session, cap):
    cap(1)
    is_warned(first := session())
    first.hook("SessionStart", source="compact", model=OPUS)
    second = session()
    assert [bool(second.hook("PreToolUse", tool_name="Read", model=OPUS)) for _ in range(2)] == [True, False]


def test_a_subagent_holds_a_place_until_it_finishes(session, cap, later):
    cap(2)
    agent = session()
    assert agent.launch() == {}
    meta = agent.record_subagent()
    later()
    assert agent.launch() == agent.launch(model="opus") == MOVED
    assert agent.launch(model="haiku") == agent.launch(subagent_type="fork", parent=SONNET) == {}
    meta.write_text(json.dumps(json.loads(meta.read_text()) | {"finished": True}))
    assert agent.launch() == {}


def test_a_launch_that_never_happened_gives_its_place_back(session, cap, later):
    cap(2)
    agent = session()
    assert agent.launch() == {}
    refused = f"toolu_{agent.calls}"
    later(60)  # slow hooks, of the user's or on a busy machine, are still holding up that launch
    assert agent.launch() == MOVED
    agent.hook("PostToolBatch", tool_calls=[{"tool_use_id": refused}])
    later(70)
    assert agent.launch() == {}


def test_the_cap_overrules_a_route_to_opus(session, cap):
    cap(1, "[guards.routing]\nenabled = true")
    agent = session()
    assert agent.launch("Design it", parent=SONNET) == {"model": "opus", "effort": "high"}
    assert agent.launch("Design it", parent=SONNET) == {"effort": "high"} | MOVED


def test_hook_processes_that_race_cannot_share_the_last_place(session, cap):
    cap(2)
    agent = session()
    environment, command = os.environ | agent.environment, [sys.executable, "-m", "pitboard", "hook"]
    hooks = [subprocess.Popen(command, env=environment, stdin=-1, stdout=-1, text=True) for _ in range(6)]
    for hook in hooks:
        hook.stdin.write(json.dumps(agent.payload("PreToolUse", tool_name="Agent", tool_input={}, model=OPUS)))
    for hook in hooks:
        hook.stdin.close()
    moved = ['"model":"sonnet"' in hook.stdout.read() for hook in hooks]
    assert sorted(moved) == [False] + [True] * 5
    assert not any(hook.wait() for hook in hooks)


def test_those_who_wait_are_served_in_order_of_arrival(session):
    home, agents = Home.find(), [session() for _ in range(3)]
    slots = [Slot(a.process.pid, str(a.log.config), "w", SlotState.WAITING, -n, OPUS) for n, a in enumerate(agents)]
    for slot in slots:
        opus_cap.save(home, slot)
    census = opus_cap.census(home)
    assert census.waiting == slots[::-1]
    assert [[census.has_room(cap, slot) for slot in slots] for cap in (1, 2)] == [[0, 0, 1], [0, 1, 1]]


def test_a_fault_lets_everyone_work(session, cap, faults, tmp_path):
    cap(1)
    (tmp_path / "pitboard" / "places").write_text("a file in the folder's place")
    agent = session()
    assert "watchPaths" in agent.hook("SessionStart", source="startup", model=OPUS)["hookSpecificOutput"]
    assert agent.launch() == {}
    assert "FileExistsError" in faults()


def test_while_off_the_board_says_nothing_of_it(session, agents, pitboard):
    for _ in range(3):
        session().log.call()
    assert [agent["notes"] for agent in agents()] == [[]] * 3
    assert "no cap" not in pitboard("status")
