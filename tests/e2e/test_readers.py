"""Each of the three real tools takes over from Claude Code, and is followed on an open board."""

import os
import re
import time

import pytest

from tests.e2e.rotating import command_line
from tests.rig.driver import PITBOARD, Pane, wait
from tests.rig.mock_api import plan_spent, say, tool
from tests.rig.readers import PROGRAMS, ReadersRig, runs

TASK = "Rename the widget in @types/node for ann@example.com, and never touch the licence."


@pytest.fixture
def rig(tmux):
    if not PROGRAMS.exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("run scripts/test-readers; this test drives those tools")
    with ReadersRig() as made:
        yield made


def allow_reading(gemini):
    gemini.wait_for("allow this read?", 90)
    time.sleep(1)
    gemini.press("Enter")


def reads_handoff(provider, request):
    """Have the agent read the file that its prompt names, unless its tool has attached that."""
    if TASK not in request.text:
        path = re.search(r"/\S+/openings/\S+\.md", request.text)[0]
        return say(tool("read", filePath=path) if provider == "opencode" else tool("view", path=path))
    return None


@pytest.mark.parametrize(
    ("provider", "label"), [("opencode", "OpenCode"), ("gemini", "Gemini"), ("copilot", "Copilot")]
)
def test_it_resumes_a_claude_handoff_and_shows_live(rig, provider, label):
    rig.headless(TASK)
    (claude,) = rig.pitboard("report", "--json", "--by", "session")["rows"]
    rig.pitboard("handoff", claude["key"], "--save")
    rig.mock.requests.clear()
    board = rig.open(*PITBOARD, width=160)
    rig.mock.respond = lambda request: reads_handoff(provider, request)
    rig.mock.script(runs(provider, "until test -e go; do sleep 0.2; done"), say("Renamed the widget."))

    agent = rig.open(*PITBOARD, "resume", "--agent", provider)
    if provider == "gemini":
        allow_reading(agent)
    wait(lambda: any(TASK in request.text for request in rig.mock.served()), 90, agent.screen)
    assert not any("Rename the widget" in word for process in rig.processes() for word in command_line(process))
    board.wait_for(label)
    board.wait_for("until test -e go")
    (rig.project / "go").touch()
    agent.wait_for("Renamed the widget.")

    def totals():
        return rig.pitboard("report", "--json", "--agent", provider)["totals"]

    wait(lambda: totals().items() >= rig.mock.totals("main").items(), explain=lambda: str(totals()))
    board.wait_for("finished its task")
    (session,) = rig.pitboard("status", "--json", "--agent", provider)["sessions"]
    assert (session["state"], session["cwd"]) == ("idle", str(rig.project))
    assert "Renamed the widget." in rig.pitboard("handoff", session["id"], "--extract")

    rig.refuse_every_call()
    agent.submit("Once more.")
    board.wait_for("stopped on an error")


def test_the_board_moves_an_agent_whose_plan_is_spent(rig):
    rig.subscribe()
    rig.mock.script(say("Begun."), plan_spent())
    claude = rig.claude()
    claude.submit(TASK)
    claude.wait_for("Begun.")
    claude.submit("Go on.")
    board = rig.open(*PITBOARD, width=100)
    board.wait_for("v moves it to OpenCode or Gemini CLI or Copilot CLI")
    board.press("v")
    board.wait_for("Another tool starts")
    rig.mock.requests.clear()
    board.press("Down", "Enter", "Enter")
    (new,) = wait(lambda: rig.tmux("list-panes", "-s", "-t", board.id, "-F", "#{pane_id}").split()[1:])
    allow_reading(Pane(rig, new))
    (first,) = wait(rig.mock.served, 90, board.screen)
    assert first.model == "gemini" and TASK in first.text
    assert len(rig.tmux("list-windows", "-t", board.id).splitlines()) == 2
