import json
import os
import subprocess
import sys

import pytest

from tests import hooking


class Session:
    """A registered session with a process of its own, whose hooks run in this one."""

    def __init__(self, log, environment):
        self.log, self.calls = log, 0
        self.process = subprocess.Popen([sys.executable, "-S", "-c", "import sys; sys.stdin.read()"], stdin=-1)
        self.environment = {"CLAUDE_PID": str(self.process.pid), "HOME": os.environ["HOME"]} | environment
        self.register("busy")

    def register(self, status):
        path = self.log.register(status, self.process.pid)
        path.rename(path.with_name(f"{self.process.pid}.json"))

    def payload(self, event, **fields):
        self.calls += 1
        known = {"session_id": self.log.session, "transcript_path": str(self.log.path), "cwd": self.log.cwd}
        return known | {"hook_event_name": event, "tool_use_id": f"toolu_{self.calls}"} | fields

    def hook(self, event, **fields):
        return hooking.answer(self.payload(event, **fields), self.environment)

    def launch(self, task="Hello", parent="claude-opus-5-6", **arguments):
        """What the guards changed in the call."""
        arguments |= {"description": task, "prompt": task}
        reply = self.hook("PreToolUse", tool_name="Agent", tool_input=arguments, model=parent, effort={"level": "max"})
        answer = reply.get("hookSpecificOutput", {})
        assert "permissionDecision" not in answer
        return dict(answer.get("updatedInput", {}).items() - arguments.items())

    def record_subagent(self, **meta):
        """As Claude Code does for the latest launch."""
        path = self.log.subagent(f"a{self.calls}").path.with_suffix(".meta.json")
        path.write_text(json.dumps({"toolUseId": f"toolu_{self.calls}"} | meta))
        return path

    def kill(self):
        self.process.kill()
        self.process.communicate()


@pytest.fixture
def session(transcript, tmp_path, monkeypatch):
    monkeypatch.setattr("pitboard.support.background.spawn", lambda *_: None)
    started = []

    def start(folder="project", **environment):
        (tmp_path / folder).mkdir(exist_ok=True, parents=True)
        started.append(Session(transcript(cwd=str(tmp_path / folder)), environment))
        return started[-1]

    yield start
    for each in started:
        if each.process.returncode is None:
            each.kill()


@pytest.fixture
def faults(tmp_path):
    path = tmp_path / "pitboard" / "pitboard.log"
    return lambda: path.read_text() if path.exists() else ""
