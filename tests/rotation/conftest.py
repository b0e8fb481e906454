import json
import os
import time

import pytest

from pitboard.control import processes
from pitboard.control.rotation import records
from pitboard.control.rotation.common import Doing
from pitboard.control.rotation.state import Rotation
from pitboard.control.rotation.worker import Worker
from pitboard.support.home import Home
from tests import hooking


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
        self.register("idle")
        return self.hook("SessionStart", source=source) if hook else ""

    def register(self, status):
        (folder := self.log.config / "sessions").mkdir(exist_ok=True)
        entry = {"pid": self.pid, "sessionId": self.log.session, "status": status}
        (folder / f"{self.pid}.json").write_text(json.dumps(entry))

    def payload(self, event, **fields):
        payload = {"session_id": self.log.session, "transcript_path": str(self.log.path), "cwd": self.log.cwd}
        return payload | {"hook_event_name": event} | fields

    def answer(self, event, **fields):
        return hooking.answer(self.payload(event, **fields), self.environment)

    def hook(self, event, **fields):
        """What the agent is told."""
        said = self.answer(event, **fields).get("hookSpecificOutput", {})
        return said.get("additionalContext") or said.get("permissionDecisionReason") or ""

    def stop(self, reply, **fields):
        return self.hook("Stop", last_assistant_message=reply, **fields)

    def woken(self, event="FileChanged", **fields):
        return hooking.wake_message(self.payload(event, **fields), self.environment)

    def request(self, **options):
        return records.begin(self.home, Rotation(self.log.session, self.pid, "key", time.time() + 600, **options))

    @property
    def rotation(self):
        return records.load(self.home, self.first)

    def change(self, **fields):
        records.replace(self.home, self.rotation, self.rotation._replace(**fields))

    def work(self):
        """One step of the worker, for an agent that has long been idle."""
        self.change(written_at=self.rotation.written_at and self.rotation.written_at - 1)
        worker = Worker(self.home, processes.load(self.home, self.pid))
        worker._doing, worker._since = Doing.IDLE, time.monotonic() - 60
        worker.advance(self.rotation)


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
