"""A program written against a release keeps working. The lists come from that release's own code."""

import json
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests import released_interface

RELEASED = json.loads((Path(__file__).parent / "fixtures/interface-0.1.json").read_text())


def test_commands_and_flags():
    assert set(RELEASED["command line"]) - set(released_interface.command_line()) == set()


def test_json_keys_and_csv_columns(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "/usr/bin:/bin")  # so that doctor finds no real agent
    assert set(RELEASED["json"]) - set(released_interface.json_keys(tmp_path)) == set()


def test_the_python_api():
    assert set(RELEASED["python"]) - set(released_interface.python_api()) == set()


def test_config_keys(configure, pitboard):
    configure("\n".join(RELEASED["config"]))
    assert pitboard("status", "--json")["sessions"] == []


@pytest.fixture
def installed(claude, tmp_path):
    """Claude Code's settings as that release's set-up left them, but for its variables."""
    text = json.dumps({key: value for key, value in RELEASED["settings"].items() if key != "env"})
    (claude / "settings.json").write_text(text.replace("{python}", sys.executable).replace("{home}", str(tmp_path)))
    return json.loads((claude / "settings.json").read_text())


def test_installed_commands_still_work(installed, transcript, pitboard, tmp_path):
    (log := transcript()).call()
    pitboard("ingest")
    payload = {"session_id": log.session, "transcript_path": str(log.path), "cwd": log.cwd}

    def call(command, **fields):
        done = subprocess.run(command, shell=True, input=json.dumps(payload | fields), capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    for event, groups in installed["hooks"].items():
        for group in groups:
            call(group["hooks"][0]["command"], hook_event_name=event)
    line, limits = installed["statusLine"]["command"], {"used_percentage": 40, "resets_at": time.time() + 600}
    assert "5h 40%" in call(line, rate_limits={"five_hour": limits})
    assert json.loads(call(line + " --pass")) == payload
    assert [log.read_text() for log in tmp_path.glob("pitboard/*.log")] in ([], [""])


def test_installed_commands_are_replaced_and_removed(installed, pitboard, claude):
    pitboard("setup", "--yes")
    upgraded = json.loads((claude / "settings.json").read_text())
    (claude / "settings.json").write_text(json.dumps(installed))
    pitboard("setup", "--yes", "--remove")
    assert json.loads((claude / "settings.json").read_text()) == {}
    pitboard("setup", "--yes")
    assert json.loads((claude / "settings.json").read_text()) == upgraded
