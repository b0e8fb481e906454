import json
import os
import time

import pytest

from pitboard.control.rotation import seats, state
from pitboard.control.rotation.state import Rotation
from pitboard.control.rotation.worker import Worker
from pitboard.hook_context import Context
from pitboard.hooks import dispatch
from pitboard.support.home import Home

STEPS = {state.REQUESTED: "_wait_for_safe_point", state.ASKED: "_watch_for_silence", state.WRITTEN: "_save"}


class Agent:
    """Plays Claude Code's part in this process: its transcript, its registry entry and its hooks."""

    def __init__(self, transcript):
        self.home, self.pid, self.new_transcript = Home.find(), os.getpid(), transcript
        self.environment = {"CLAUDE_PID": str(self.pid), "TMUX_PANE": "%0"}
        self.begin("startup")
        self.first = self.log.session
        self.log.prompt("Fix the parser, and never touch the lexer.")
        self.log.call("Done.")

    def begin(self, source, hook=True):
        self.log = self.new_transcript(at=time.time() - 60)
        (folder := self.log.config / "sessions").mkdir(exist_ok=True)
        entry = {"pid": self.pid, "sessionId": self.log.session, "status": "idle"}
        (folder / f"{self.pid}.json").write_text(json.dumps(entry))
        return self.hook("SessionStart", source=source) if hook else ""

    def context(self, event, **fields):
        payload = {"session_id": self.log.session, "transcript_path": str(self.log.path), "cwd": self.log.cwd}
        return Context(self.home, payload | {"hook_event_name": event} | fields, self.environment)

    def hook(self, event, **fields):
        """What the agent is told."""
        said = (dispatch.answer(self.context(event, **fields)) or {}).get("hookSpecificOutput", {})
        return said.get("additionalContext") or said.get("permissionDecisionReason") or ""

    def stop(self, reply, **fields):
        return self.hook("Stop", last_assistant_message=reply, **fields)

    def woken(self, event="FileChanged", **fields):
        return dispatch.wake_message(self.context(event, **fields))

    def request(self, **options):
        return state.begin(self.home, Rotation(self.log.session, self.pid, "key", time.time() + 600, **options))

    @property
    def rotation(self):
        return state.load(self.home, self.first)

    def change(self, **fields):
        with state.changing(self.home, self.first) as rotation:
            vars(rotation).update(fields)

    def work(self):
        """One step of the worker, for an agent that has long been idle."""
        self.change(written_at=self.rotation.written_at and self.rotation.written_at - 1)
        worker = Worker(self.home, seats.load(self.home, self.pid))
        worker.since["agent"] = "idle", 0
        getattr(worker, STEPS[self.rotation.stage])(self.rotation, "idle", 60)


@pytest.fixture
def workers(monkeypatch):
    """The sessions for which a worker would have been started."""
    started = []
    monkeypatch.setattr(
        "pitboard.support.background.spawn",
        lambda _, module, *arguments: started.extend(arguments * ("worker" in module)),
    )
    return started


@pytest.fixture
def agent(transcript, workers, monkeypatch):
    monkeypatch.setattr("pitboard.terminals.tmux.TmuxPane.holds_agent", lambda _: True)
    return Agent(transcript)
