"""What the rotation tests share: a set-up rig, an agent that obeys, and checks on the mock's side."""

import json
import time
from contextlib import suppress

import psutil

from tests.rig.driver import PITBOARD, wait
from tests.rig.mock_api import bash, say

ASK = "Reply now with a handoff"
HANDOFF = """## Objective
NEW-MARKER finish the parser.
## Decisions and constraints
- Never touch the lexer.
## Files changed
- parser.py
## Verification
- none yet
## Failures and open questions
- Is the grammar right?
## Next action
Run the tests."""


def gated(rig, **options):
    """A command that runs until `release`, and then prints OLD-OUTPUT."""
    script = rig.project / "gate"
    script.write_text("#!/bin/sh\ntouch entered\nuntil [ -e released ]; do sleep 0.1; done\necho OLD-OUTPUT\n")
    script.chmod(0o755)
    rig.edit_settings(
        permissions={"defaultMode": "default", "allow": ["Bash(./gate)", "Bash(echo *)", "Bash(sleep *)"]}
    )
    return bash("./gate", **options)


def release(rig):
    (rig.project / "released").touch()


def rotate_while_busy(rig, session, *arguments):
    wait((rig.project / "entered").exists)
    rig.pitboard("handoff", session, *arguments)
    release(rig)


def set_up(rig, handoff=HANDOFF, plugin=False):
    """With the plugin switched off, as it can be remotely, rotation falls back to typing."""
    if not plugin:
        rig.edit_settings(enabledPlugins={"pitboard@skills-dir": False})
    rig.pitboard("setup", "--yes")
    if handoff:
        rig.mock.respond = lambda request: say(handoff) if ASK in request.news else None


def first_turn(rig, *replies, prompt="OLD-PROMPT fix the parser", arguments=(), prefix=()):
    """Starts an agent and returns its pane and session once the mock has its first request."""
    rig.mock.script(*replies or [say("OLD-ANSWER all done.")])
    served = len(rig.mock.served())
    pane = rig.claude(*arguments, prefix=prefix)
    pane.submit(prompt)
    wait(lambda: len(rig.mock.served()) > served, explain=pane.screen)
    session = rig.mock.served()[served].session
    wait(lambda: any(s["id"] == session and s["calls_since_rotation"] for s in sessions(rig)))
    if not any(block["type"] == "tool_use" for reply in replies for block in reply.blocks):
        wait(lambda: any(e["sessionId"] == session and e.get("status") == "idle" for e in rig.registry()))
    return pane, session


def sessions(rig):
    return rig.pitboard("status", "--json")["sessions"]


def status(rig):
    return next((entry.get("status") for entry in rig.registry()), None)


def until_idle(rig):
    wait(lambda: status(rig) in ("idle", "shell"))


def clear_by_hand(rig, pane, session):
    pane.submit("/clear")
    wait(lambda: session not in [json.loads(path.read_text())["session"] for path in rig.home.glob("seats/*.json")])


def fresh_requests(rig, old):
    return [request for request in rig.mock.served() if request.session != old]


def rotation(rig, session):
    path = rig.home / "rotations" / f"{session}.json"
    return json.loads(path.read_text()) if path.exists() else {"stage": None, "waiting_for": ""}


def until(rig, session, stage=None, waiting=""):
    def reached():
        now = rotation(rig, session)
        return now if now["stage"] == (stage or now["stage"]) and waiting in now["waiting_for"] else None

    def explain():
        log = rig.home / "pitboard.log"
        return f"{rotation(rig, session)}\n{log.read_text() if log.exists() else ''}\n{rig.tmux('capture-pane', '-p')}"

    return wait(reached, 90, explain)


def stays(rig, session, stage, seconds=2.5):
    time.sleep(seconds)
    assert rotation(rig, session)["stage"] == stage
    assert session in [entry["sessionId"] for entry in rig.registry()]


def next_request(rig, pane, prompt="FRESH-PROMPT"):
    served = len(rig.mock.served())
    pane.submit(prompt)
    return wait(lambda: rig.mock.served()[served:], explain=pane.screen)[0]


def assert_fresh(request, old_session):
    assert request.session != old_session
    assert request.text.count("NEW-MARKER") == 1
    # The handoff quotes the user's words, so a fresh history is told by the handoff coming before any reply.
    first_reply = next((n for n, each in enumerate(request.body["messages"]) if each["role"] == "assistant"), None)
    assert "NEW-MARKER" in json.dumps(request.body["messages"][:first_reply])
    assert "OLD-OUTPUT" not in request.text


def command_line(process):
    with suppress(psutil.Error):
        return process.cmdline()
    return []


WRAPPED = ("env", "-u", "TMUX", "-u", "TMUX_PANE", *PITBOARD, "run", "--")
NO_TMUX = ("env", "-u", "TMUX", "-u", "TMUX_PANE")
