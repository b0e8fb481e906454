import gc
import json
import os
import shutil
import sqlite3
import sys
import time
import traceback
from contextlib import closing

import pytest

from pitboard.providers.claude.checks import TESTED_VERSION
from pitboard.support import background
from pitboard.support.home import Home


@pytest.fixture(autouse=True)
def install(tmp_path, monkeypatch):
    """Stand-ins for the programs that doctor asks for their versions, and a machine with no managed settings."""
    (tools := tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", str(tools))
    monkeypatch.setattr("pitboard.providers.claude.checks.MANAGED_FOLDER", str(tmp_path / "managed"))
    monkeypatch.chdir(tools)

    def program(name, script):
        (tools / name).write_text(f"#!/bin/sh\n{script}\n")
        (tools / name).chmod(0o755)
        return tools / name

    program("claude", f"echo '{TESTED_VERSION} (Claude Code)'")
    program("tmux", "echo tmux 3.3a")
    return program


@pytest.fixture
def healthy(pitboard, transcript, claude, install, monkeypatch):
    """Its hooks run a stand-in for Python, which is quick."""
    transcript().call()
    monkeypatch.setattr(
        "sys.executable", str(install("python", f"echo pitboard {sys.modules['pitboard'].__version__}"))
    )
    pitboard("setup", "--yes")
    pitboard("ingest")
    return claude / "settings.json"


@pytest.fixture
def findings(pitboard):
    def run(status):
        checks = [c for c in pitboard("doctor", "--json", status=status)["checks"] if c["status"] != "ok"]
        assert all(check["cure"] for check in checks)
        return {check["check"]: f"{check['message']} {check['cure']}" for check in checks}

    return run


def edit(path, **changes):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps((json.loads(path.read_text()) if path.exists() else {}) | changes))


def test_a_healthy_set_up(healthy, pitboard, findings):
    assert findings(0) == {}
    assert pitboard("doctor").endswith("All is well.\n")


def test_a_new_machine_is_told_where_it_looked_and_is_left_as_it_was(findings, pitboard, tmp_path, monkeypatch):
    found = findings(1)
    assert found.keys() == {"transcripts", "hooks", "plugin", "status line"}
    assert "pitboard setup" in found["hooks"]
    monkeypatch.setenv("COLUMNS", "40")
    assert f"{tmp_path}/claude/projects:" in pitboard("doctor", status=1)
    assert os.listdir(tmp_path) == ["bin"]


def test_hooks_whose_interpreter_has_gone(healthy, findings, install):
    python = install("python", "exit 1")
    assert "can no longer run Pitboard" in findings(1)["hooks"]
    install("python", "echo pitboard 0.0.1")
    assert "runs pitboard 0.0.1" in findings(0)["hooks"]
    python.unlink()
    found = findings(1)
    assert all(f"{python}, which has gone" in found[check] for check in ("hooks", "status line"))


def test_a_missing_or_doubled_hook(healthy, findings):
    hooks = json.loads(healthy.read_text())["hooks"]
    edit(healthy, hooks=hooks | {"Stop": hooks["Stop"] * 2})
    assert "differ" in findings(0)["hooks"]
    edit(healthy, hooks=hooks | {"Stop": []})
    assert "lacks Stop" in findings(1)["hooks"]


@pytest.mark.parametrize(
    ("name", "key"),
    [
        ("claude/settings.json", "disableAllHooks"),
        ("bin/.claude/settings.local.json", "disableAllHooks"),
        ("managed/managed-settings.json", "allowManagedHooksOnly"),
        ("managed/managed-settings.d/20-hooks.json", "disableAllHooks"),
        ("managed/managed-settings.d/20-hooks.json", "allowManagedHooksOnly"),
        ("managed/managed-settings.d/20-hooks.json", "strictPluginOnlyCustomization"),
        ("managed/managed-settings.json", "strictPluginOnlyCustomization"),
    ],
)
def test_hooks_that_are_switched_off(healthy, findings, tmp_path, name, key):
    edit(tmp_path / name, **{key: True})
    assert f"{key} in {tmp_path / name}" in findings(1)["hooks"]


def test_managed_settings_are_merged_as_claude_code_merges_them(healthy, findings, tmp_path):
    drop_ins = tmp_path / "managed/managed-settings.d"
    edit(tmp_path / "managed/managed-settings.json", disableAllHooks=True)
    edit(drop_ins / "10-allow.json", disableAllHooks=False)
    edit(drop_ins / ".hidden.json", allowManagedHooksOnly=True)
    edit(drop_ins / "30-skills.json", strictPluginOnlyCustomization=["skills"])
    edit(healthy, strictPluginOnlyCustomization=True)  # only an administrator's counts
    assert findings(0) == {}
    edit(drop_ins / "20-hooks.json", strictPluginOnlyCustomization=["hooks"])
    assert "20-hooks.json" in findings(1)["hooks"]


def test_with_only_codex(pitboard, rollout, claude, tmp_path, monkeypatch, findings):
    os.unlink(shutil.which("claude"))
    rollout().call()
    assert set(findings(0)) == {"Codex", "Codex hooks"}  # warnings: it is not on PATH, and not set up
    monkeypatch.delenv("CLAUDE_CONFIG_DIR")
    assert "Codex has the hooks" in pitboard("setup", "--yes")
    assert not (tmp_path / ".claude").exists()


def test_the_real_hooks_pass_their_trial_and_leave_nothing(pitboard, transcript, findings, tmp_path):
    transcript().call()
    pitboard("setup", "--yes")
    before = set(tmp_path.rglob("*"))
    assert findings(0) == {} and set(tmp_path.rglob("*")) == before


def test_a_hook_that_starts_but_cannot_do_its_work(pitboard, transcript, findings, tmp_path, monkeypatch):
    transcript().call()
    pitboard("setup", "--yes")
    (tmp_path / "sitecustomize.py").write_text("import sys\nsys.modules['pitboard.control.hooks'] = None")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert "trial of the command failed: hook: ModuleNotFoundError" in findings(1)["hooks"]


@pytest.mark.parametrize("broken", ["sqlite3.connect", "pitboard.ledger.logs.watcher.Observer"])
def test_what_would_crash_the_monitor_fails_even_before_there_is_a_ledger(findings, monkeypatch, broken):
    monkeypatch.setattr(broken, None)
    assert "TypeError" in findings(1)["monitor"]


def test_a_status_line_that_was_replaced(healthy, findings, pitboard, tmp_path):
    edit(healthy, statusLine={"type": "command", "command": "echo 'mine"})
    assert findings(1).keys() == {"status line"}
    pitboard("setup", "--yes")
    assert findings(0) == {}
    edit(tmp_path / "bin/.claude/settings.json", statusLine={"type": "command", "command": "date"})
    assert ".claude/settings.json replaces it" in findings(0)["status line"]


def test_hooks_that_write_to_another_home(healthy, findings, monkeypatch, tmp_path):
    monkeypatch.setenv("PITBOARD_HOME", str(tmp_path / "other"))
    assert f"PITBOARD_HOME={tmp_path}/pitboard" in findings(1)["hooks"]


def test_every_broken_file_is_named_in_one_run_and_kept(healthy, findings, configure, tmp_path):
    configure("[budget]\nmodel_call = 5")
    healthy.write_text("{")
    gc.collect()  # closes the ledger, as the end of an earlier command's process would
    (ledger := tmp_path / "pitboard/ledger.sqlite").write_bytes(b"rubbish" * 100)
    for extra in ledger.parent.glob("ledger.sqlite-*"):
        extra.unlink()
    found = findings(1)
    assert "Did you mean model_calls?" in found["config"]
    assert str(healthy) in found["settings"]
    assert "was damaged" in found["ledger"]
    assert [path.read_bytes() for path in ledger.parent.glob("damaged/*")] == [b"rubbish" * 100]


def test_a_ledger_from_a_newer_version(healthy, findings):
    with closing(sqlite3.connect(Home.find().ledger)) as ledger:
        ledger.execute("PRAGMA user_version = 999")
    assert "Upgrade Pitboard" in findings(1)["ledger"]


def test_old_or_missing_programs_are_warnings(healthy, findings, install):
    install("claude", "echo 2.1.260"), install("tmux", "echo tmux 2.9a")
    found = findings(0)
    assert "claude update" in found["Claude Code"] and "too old" in found["tmux"]
    install("claude", "echo 2.10.0")
    os.unlink(shutil.which("tmux"))
    assert findings(0).keys() == {"tmux"}


def test_a_session_from_before_set_up(healthy, findings, claude):
    edit(claude / f"sessions/{os.getpid()}.json", pid=os.getpid(), sessionId="abcdef12-3", cwd="/home/dev/api")
    assert "api (abcdef12)" in findings(0)["sessions"]


def test_only_recent_faults_are_shown(healthy, findings):
    home = Home.find()
    with open(home.log, "w") as log:
        log.write(time.strftime("%Y-%m-%d %H:%M:%S hook: OLD\n", time.localtime(time.time() - 90_000)))
    assert findings(0) == {}
    background.log(home, "hook: ValueError: [red]\x1b[2J")
    with open(home.log, "a") as log:
        log.write('Traceback (most recent call last):\n  File "worker.py"\nKeyError: 1\n')
    try:
        try:
            raise KeyError(3)
        except KeyError as cause:
            raise OSError(2) from cause
    except OSError:
        background.log(home, f"monitor: {traceback.format_exc()}")
    shown = findings(0)["log"]
    assert "3 faults" in shown and "monitor: OSError: 2" in shown and "KeyError: 1" in shown and "[red]" in shown
    assert "OLD" not in shown and "\x1b" not in shown
