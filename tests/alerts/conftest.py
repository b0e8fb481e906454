import json
import os
import time

import pytest

from pitboard.alerts import outbox, sender
from pitboard.board.alerts import occurrences
from pitboard.board.snapshot import Snapshots
from pitboard.support.home import Home
from tests import hooking


class Agent:
    """A session that has a log and calls the hooks."""

    def __init__(self, log):
        self.log, self.session, self.environment = log, log.session, {"CLAUDE_PID": str(os.getpid())}

    def hook(self, event, **fields):
        payload = {"session_id": self.session, "transcript_path": str(self.log.path), "cwd": self.log.cwd}
        return hooking.answer(payload | fields | {"hook_event_name": event}, self.environment)

    def asks_to_run(self, command="npm install", **fields):
        return self.hook("PermissionRequest", tool_name="Bash", tool_input={"command": command}, **fields)

    def finishes(self, reply="All done.", **fields):
        return self.hook("Stop", last_assistant_message=reply, **fields)

    def shows(self, status, **fields):
        """In the registry, where Claude Code names the entry by its process."""
        entry = self.log.register(status, statusUpdatedAt=time.time() * 1000 + 1, **fields)
        (entry.parent / f"{os.getpid()}.json").write_text(entry.read_text())


@pytest.fixture
def agent(transcript, monkeypatch):
    monkeypatch.setattr("pitboard.support.background.spawn", lambda *arguments: None)

    def start(**options):
        log = transcript(**options)
        log.prompt("Fix retry backoff")
        log.run("Read", file_path="a.py")
        return Agent(log)

    return start


@pytest.fixture
def sent():
    """What the sender would deliver, that many seconds from now."""
    return lambda after=0: sender.take_due(Home.find(), time.time() + after)


@pytest.fixture
def look(workspace):
    """As an open monitor does."""
    return lambda: outbox.post(Home.find(), occurrences(Snapshots(workspace()).board()))


@pytest.fixture
def status_line(monkeypatch):
    from pitboard.cli import statusline
    from pitboard.providers.registry import DEFAULT

    def run(agent, percent=None, resets_at=None):
        payload = {"session_id": agent.session, "transcript_path": str(agent.log.path), "cwd": agent.log.cwd}
        if percent is not None:
            payload["rate_limits"] = {"five_hour": {"used_percentage": percent, "resets_at": resets_at}}
        report = DEFAULT.hooks.status_report(payload, time.time())
        statusline.record(Home.find(), DEFAULT, report)
        return statusline.line(Home.find(), DEFAULT, report)

    return run


@pytest.fixture
def received(configure, tmp_path):
    """Configures a command, and gives what it has been sent."""
    path = tmp_path / "received"
    path.touch()
    configure(f"[alerts]\ndesktop = false\ncommand = 'cat >> {path}'")
    return lambda: [json.loads(line) for line in path.read_text().splitlines()]


@pytest.fixture
def send_all(monkeypatch):
    """Runs the sender to its end, without its waits for reminders and for open monitors."""
    monkeypatch.setattr(sender, "_reminders", lambda home, alerts: [])
    monkeypatch.setattr(sender, "_SHOWN_SECONDS", 0)
    return lambda: sender.run(Home.find())
