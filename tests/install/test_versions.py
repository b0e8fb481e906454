"""Set-up fits the oldest Claude Code in use, and changes only what is ours."""

import json
import time

import pytest


@pytest.fixture
def on_path(tmp_path, monkeypatch):
    (tools := tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", str(tools))

    def install(version):
        (tools / "claude").write_text(f"#!/bin/sh\necho '{version} (Claude Code)'\n")
        (tools / "claude").chmod(0o755)

    return install


@pytest.mark.parametrize(
    ("installed", "logged", "days_ago", "lacks"),
    [
        (None, None, 0, set()),
        ("2.1.358", "2.1.233", 13, {"PostModelSwitch"}),
        ("2.1.358", "2.1.92", 15, set()),
        ("2.1.92", "2.1.358", 1, {"PostModelSwitch", "PostToolBatch"}),
        (None, "2.1.92", 1, {"PostModelSwitch", "PostToolBatch"}),
    ],
)
def test_the_oldest_version_decides(on_path, transcript, claude, pitboard, installed, logged, days_ago, lacks):
    if installed:
        on_path(installed)
    if logged:
        transcript(at=time.time() - days_ago * 86_400).call(version=logged)
    said = pitboard("setup", "--yes")
    hooks = json.loads((claude / "settings.json").read_text())["hooks"]
    assert {"PostModelSwitch", "PostToolBatch", "Stop"} - hooks.keys() == lacks
    assert all(f"the {event} hook" in " ".join(said.split()) for event in lacks)
    assert (claude / "skills/pitboard/hooks/pitboard.js").exists()


@pytest.mark.parametrize("command", ["pitboard statusline", "/opt/other/bin/pitboard statusline"])
def test_another_program_of_our_name_keeps_its_status_line_and_its_hooks(claude, pitboard, command):
    hook = {"type": "command", "command": command.replace("statusline", "hook")}
    theirs = {"statusLine": {"type": "command", "command": command}, "hooks": {"Stop": [{"hooks": [hook]}]}}
    (claude / "settings.json").write_text(json.dumps(theirs))
    pitboard("setup", "--yes")
    assert command in json.loads((claude / "settings.json").read_text())["statusLine"]["command"]
    pitboard("setup", "--remove", "--yes")
    assert json.loads((claude / "settings.json").read_text()) == theirs
