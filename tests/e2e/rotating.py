"""What the rotation tests share: a set-up rig, an agent that obeys, and checks on the mock's side."""

import json
import time

from tests.rig.driver import PITBOARD, wait
from tests.rig.mock_api import say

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


def set_up(rig, handoff=HANDOFF):
    rig.pitboard("setup", "--yes")
    rig.mock.respond = lambda request: say(handoff) if ASK in request.news else None


def first_turn(rig, *replies, prompt="OLD-PROMPT fix the parser", arguments=(), prefix=()):
    """Starts an agent and returns its pane and session once the mock has its first request."""
    rig.mock.script(*replies or [say("OLD-ANSWER all done.")])
    served = len(rig.mock.served())
    pane = rig.claude(*arguments, prefix=prefix)
    pane.submit(prompt)
    wait(lambda: len(rig.mock.served()) > served, explain=pane.screen)
    session = rig.mock.served()[served].session
    wait(lambda: any(s["id"] == session and s["calls_since_rotation"] for s in sessions(rig)) or status(rig) == "waiting")
    return pane, session


def sessions(rig):
    return rig.pitboard("status", "--json")["sessions"]


def status(rig):
    return next((entry.get("status") for entry in rig.registry()), None)


def until_idle(rig):
    wait(lambda: status(rig) in ("idle", "shell"))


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

    return wait(reached, 45, explain)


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
    assert "OLD-PROMPT" not in request.text
    assert "OLD-OUTPUT" not in request.text


def workers(rig):
    return [process for process in rig.processes() if "pitboard.rotation.worker" in process.cmdline()]


WRAPPED = ("env", "-u", "TMUX", "-u", "TMUX_PANE", *PITBOARD, "run", "--")
NO_TMUX = ("env", "-u", "TMUX", "-u", "TMUX_PANE")
