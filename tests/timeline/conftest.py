import os
import subprocess
import time

import pytest

from pitboard.ledger import happenings
from pitboard.ledger.happenings import Happening
from pitboard.support.home import Home
from tests.hooking import answer


@pytest.fixture
def night():
    """The start of a night that ended some hours ago."""
    return int(time.time()) - 12 * 3600


@pytest.fixture
def timeline(pitboard):
    return lambda *arguments: pitboard("timeline", "--json", *arguments)


@pytest.fixture
def story(timeline, night):
    """Give each event as its seconds into the night, its kind, and the seconds for which it lasted."""
    return lambda *arguments: [
        (round(event["at"] - night), event["kind"], event["seconds"] and round(event["seconds"]))
        for event in timeline(*arguments)["events"]
    ]


@pytest.fixture
def record(night):
    def leave(log, seconds, kind, reason="", thread="", text=""):
        happenings.leave(Home.find(), Happening(night + seconds, log.session, thread, kind, reason, text))

    return leave


@pytest.fixture
def hook(no_sender, monkeypatch):
    """Run a hook of the log's session, with the clock at `at` if that is given."""
    monkeypatch.setattr("pitboard.support.background.ingest_unless_recent", lambda *_, **__: None)

    def run(log, event, at=None, pid=None, **fields):
        payload = {"session_id": log.session, "transcript_path": str(log.path), "cwd": log.cwd}
        with monkeypatch.context() as patch:
            if at:
                patch.setattr(time, "time", lambda: at)
            answer(payload | {"hook_event_name": event} | fields, {"CLAUDE_PID": str(pid or os.getpid())})

    return run


@pytest.fixture
def dead_pid():
    with subprocess.Popen(["true"]) as process:
        return process.pid
