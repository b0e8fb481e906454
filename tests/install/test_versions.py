"""Set-up fits the oldest Claude Code in use, and changes only what is ours."""

import json
import shutil
import time

import pytest

from pitboard.cli.main import main
from pitboard.control.hooks import HookHandler
from pitboard.providers.hooks import AgentProcess, HookEvent, HookKind
from pitboard.providers.registry import DEFAULT
from pitboard.support.home import Home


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


@pytest.fixture
def set_up(on_path, claude, pitboard):
    """Set up for the tested version beside settings of the user's own, and give a function that reads them."""
    theirs = {"permissions": {"deny": ["Read(./private)"]}, "hooks": {"Stop": [{"hooks": [{"command": "true"}]}]}}
    (claude / "settings.json").write_text(json.dumps(theirs))
    pitboard("setup", "--yes")
    return lambda: json.loads((claude / "settings.json").read_text())


def told_by(capsys, *command):
    assert main(list(command)) == 0
    return capsys.readouterr().err


@pytest.mark.parametrize("version", ["2.0.50", "2.1.92", "2.1.233"])
@pytest.mark.parametrize("command", ["ingest", "status"])
def test_an_older_version_that_turns_up_later_gets_the_settings_that_set_up_would_give_it(
    set_up, transcript, pitboard, capsys, version, command
):
    log = transcript(at=time.time() - 3 * 86_400)
    for each in ("2.1.358", version, "2.1.358"):
        log.call(version=each)
    assert f"Claude Code {version} is in use" in told_by(capsys, command)
    assert "PostModelSwitch" not in set_up()["hooks"]
    assert set_up()["permissions"]["deny"] == ["Read(./private)"]
    assert set_up()["hooks"]["Stop"][0] == {"hooks": [{"command": "true"}]}
    assert told_by(capsys, command) == ""
    assert "settings.json" not in pitboard("setup", "--yes")


def test_an_older_log_that_arrives_after_newer_ones_is_heeded_too(set_up, transcript, capsys):
    transcript().call(version="2.1.358")
    assert told_by(capsys, "report") == ""
    transcript(at=time.time() - 3 * 86_400).call(version="2.1.92")
    assert "Claude Code 2.1.92 is in use" in told_by(capsys, "report")


@pytest.mark.parametrize(("version", "days_ago"), [("2.1.327", 0), ("2.1.92", 15), ("dev", 0)])
def test_other_versions_in_a_log_leave_the_settings_alone(set_up, transcript, capsys, version, days_ago):
    before = set_up()
    transcript(at=time.time() - days_ago * 86_400).call(version=version)
    assert told_by(capsys, "ingest") == ""
    assert set_up() == before


def test_hooks_that_set_up_brings_back_after_the_old_log_has_gone_stay(set_up, transcript, claude, pitboard):
    transcript(at=time.time()).call(version="2.1.92")
    pitboard("ingest")
    shutil.rmtree(claude / "projects")
    pitboard("setup", "--yes")
    pitboard("ingest")
    assert "PostModelSwitch" in set_up()["hooks"]


def test_settings_that_cannot_be_written_are_reported(set_up, transcript, capsys, monkeypatch):
    transcript(at=time.time()).call(version="2.1.92")
    monkeypatch.setattr("os.access", lambda path, mode: not str(path).endswith("settings.json"))
    assert "read-only" in told_by(capsys, "ingest")


def test_with_the_monitor_closed_the_next_prompt_that_someone_sees_tells_of_it(set_up, transcript, pitboard):
    transcript(at=time.time()).call(version="2.1.92")
    pitboard("ingest", "--unattended")

    def notice(interactive):
        process = AgentProcess("claude", 0, "session", "", "", "/", interactive=interactive)
        return HookHandler(Home.find(), DEFAULT.hooks).respond(HookEvent(HookKind.PROMPT, process, {}, {})).notice

    assert notice(interactive=False) == ""
    assert "2.1.92" in notice(interactive=True)
    assert notice(interactive=True) == ""
