"""An event that the bridge has begun, and that its command then handles because no answer came."""

import os
import time

import pytest

from pitboard.alerts import outbox, recording
from pitboard.control import tasks
from pitboard.control.bridge.hooks import HookStandIn
from pitboard.control.bridge_protocol import Do, Request, RequestKind
from pitboard.ledger.workspace import Workspace
from pitboard.providers.claude.plugin import SERVED_VARIABLE
from pitboard.providers.claude.plugin.payloads import ClaudePlugin
from pitboard.support.home import Home
from tests import hooking

GUARDS = "[guards]\nrouting.enabled = true\nopus.cap = 2\noutput = {enabled = true, limit_chars = 2000}\n"
MAKE = {"tool_name": "Bash", "tool_input": {"command": "make"}}
LONG = "compiling\n" * 400
TASK = {"description": "inspect the logs", "prompt": "inspect the logs"}
TURN = [
    ("UserPromptSubmit", {"prompt": "Go"}),
    ("PreToolUse", {"tool_name": "Agent", "tool_input": TASK, "model": "claude-opus-5-6"}),
    ("PermissionRequest", MAKE),
    ("PostToolUse", MAKE | {"tool_response": {"stdout": LONG, "stderr": "", "interrupted": False}}),
    ("PostToolUseFailure", MAKE | {"error": LONG}),
    ("PostToolBatch", {"tool_calls": []}),
    ("Stop", {"last_assistant_message": "Shall I push it?"}),
]


def test_an_event_that_is_handled_again_has_the_same_answer_and_counts_once(session, configure, faults):
    configure(GUARDS)
    home = Home.find()

    def traces_of_a_turn(folder, times):
        agent = session(folder, BASH_MAX_OUTPUT_LENGTH="2000")
        for event, fields in TURN:
            payload = agent.payload(event, **fields)
            answers = [hooking.answer(payload, agent.environment) for _ in range(times)]
            assert answers[-1] == answers[0]
        ledger = Workspace.open(home=home).refresh().ledger
        own = [agent.log.session]
        marks = ledger.execute("SELECT detail, size FROM marks WHERE session = ? ORDER BY at", own).fetchall()
        happenings = ledger.execute("SELECT kind, reason FROM happenings WHERE session = ? ORDER BY at", own).fetchall()
        alerts = [alert.kind for alert in outbox.load(home).unsent if alert.session in own]
        return marks, happenings, alerts

    marks, happenings, alerts = once = traces_of_a_turn("one", 1)
    assert len(marks) == 3 and happenings and alerts
    assert traces_of_a_turn("two", 2) == once
    assert not faults()


@pytest.mark.parametrize("stalls", [False, True])
def test_a_notice_reaches_the_agent_once_even_if_the_bridge_stalls(session, monkeypatch, stalls):
    agent = session()
    plugin_folder = agent.log.config / "skills" / "pitboard"
    plugin_folder.mkdir(parents=True)
    (plugin_folder / "bridge.json").touch()
    (agent.log.config / "settings.json").write_text(f'"{SERVED_VARIABLE}"')
    monkeypatch.setenv("CLAUDE_PID", agent.environment["CLAUDE_PID"])
    monkeypatch.setenv("CLAUDE_PLUGIN_ROOT", str(plugin_folder))
    tasks.update(Home.find(), agent.log.session, lambda task: task._replace(notice="NOTICE"))
    payload = agent.payload("PostToolBatch", tool_calls=[])
    request = Request(RequestKind.HOOK, agent.log.session, expires_at=time.time() + 60)

    def stall(*_):
        monkeypatch.setattr(time, "time", lambda: request.expires_at + 1)

    if stalls:
        monkeypatch.setattr(recording, "observe", stall)
    order = HookStandIn(Home.find(), "claude", ClaudePlugin(os.environ)).answer(request, payload)
    assert (order.do is Do.ANSWER) is not stalls
    by_command = hooking.answer(payload, agent.environment).get("systemMessage", "")
    assert (order.notice, by_command) == (("", "NOTICE") if stalls else ("NOTICE", ""))
