"""What each fast entry point may import. An import inside a function is there to keep one of these lists short.

When a test here fails, either import the module where it is used, or add it and run `python -m benchmarks`.
A name may end in `*`. The packages above a listed module are allowed with it.
"""

import json
import os
import re
import subprocess
import sys
from fnmatch import fnmatch
from pathlib import Path

import pytest

from pitboard.alerts import outbox
from pitboard.providers.claude.plugin import PLUGIN_FOLDER
from pitboard.providers.plugin import PROTOCOL
from pitboard.support import background
from pitboard.support.files import locked
from pitboard.support.home import Home

# The rest of the standard library is free to use.
SLOW_STANDARD_MODULES = {"argparse", "asyncio", "email", "http", "logging", "sqlite3", "ssl", "tomllib"}


def within(package, modules):
    return {f"pitboard.{package}.{module}" for module in modules.split()}


# A hook runs before and after every tool, so this list matters most.
AT_A_TOOL = {
    "orjson",
    *within("alerts", "attention recording"),
    *within("cli", "hook main"),
    *within("control", "hooks pacing.fast_path pacing.presence processes tasks"),
    *within("parsers", "base events steps titles"),
    *within("providers", "codex copilot gemini hooks interface opencode registry"),
    *within("providers.claude", "holding hooks plugin provider running"),
    *within("support", "background config_shortcut errors files home news priority processes state_files"),
    *within("system", "*"),
    *within("terminals", "address"),
}
AROUND_A_TURN = {
    *AT_A_TOOL,
    *within("alerts", "outbox rules"),
    *within("control", "bridge_presence"),
    *within("ledger", "happenings ingest_health spool"),
    *within("parsers", "questions"),
    *within("providers", "plugin"),
    *within("support", "checkouts masking text"),
}
# These measure a context against its budgets, from the ledger and the end of the log.
MEASURING = {
    "msgspec",
    "typing_extensions",
    "sqlite3",
    *within("ledger", "compaction database fixed_start live plan_weights schema tail"),
    *within("parsers", "claude.* lines tools"),
    *within("support", "config"),
    *within("usage", "*"),
}
STATUS_LINE = {*AROUND_A_TURN, *MEASURING, *within("cli", "statusline"), *within("support", "own_command")}
WITH_ROTATION_AND_PACING = {
    "tomllib",
    *AROUND_A_TURN,
    *MEASURING,
    *within("control", "pacing.*"),
    *within("control.rotation", "automatic methods records restored state wording"),
    *within("handoff", "blocks fit note"),
    *within("providers", "live"),
    *within("support", "own_command"),
}
# A bridge stays for as long as its session, so here it is memory that counts.
BRIDGE = {
    *AROUND_A_TURN,
    *within("cli", "bridge"),
    *within("control", "bridge.* bridge_protocol"),
    *within("control.rotation", "cold_return records state"),
    *within("ledger", "fixed_start"),
    *within("parsers", "claude.statusline"),
    *within("providers", "claude.plugin.payloads live"),
    *within("support", "config"),
    *within("usage", "model_names prices weights"),
}
STATUS_BAR = {
    "sqlite3",
    *AROUND_A_TURN,
    *within("board", "registry summary waiting"),
    *within("cli", "status_summary"),
    *within("ledger", "database logs.sources read.status_line schema"),
    *within("parsers", "codex.turns lines mutable_logs"),
    *within("providers", "codex.host codex.threads"),
    *within("support", "config"),
    *within("usage", "plan weights"),
}
VERSION = {
    "argparse",
    "sqlite3",
    *within("cli", "main"),
    *within("ledger", "database schema"),
    *within("parsers", "events"),
    *within("support", "errors naming text"),
    *within("system", "*"),
}


def imported_by(arguments, sent=""):
    done = subprocess.run([sys.executable, "-v", *arguments], input=sent, capture_output=True, text=True, check=True)
    return set(re.findall(r"(?m)^import '([\w.]+)'", done.stderr))


def is_allowed(module, allowed):
    if not module.startswith("pitboard"):
        package = module.partition(".")[0]
        is_free = package in sys.stdlib_module_names and package not in SLOW_STANDARD_MODULES
        return is_free or package in allowed
    return any(fnmatch(module, name) or name.startswith(f"{module}.") for name in allowed)


@pytest.fixture
def log(transcript, pitboard, claude, monkeypatch):
    """Set Pitboard up beside a session, so that no entry point has a reason to start another process."""
    log = transcript()
    log.call()
    pitboard("setup", "--yes")
    pitboard("ingest")
    background.note_ingest(Home.find())
    monkeypatch.setenv("CLAUDE_PID", str(os.getpid()))
    monkeypatch.setenv("CLAUDE_PLUGIN_ROOT", str(claude / PLUGIN_FOLDER))
    monkeypatch.setenv("TMUX_PANE", "%0")
    with locked(outbox.lease_file(Home.find()), 1):  # It passes for a sender of alerts that already runs.
        yield log


@pytest.fixture
def excess(log):
    """Give a function that runs a command, and returns what it imported beyond a list."""
    by_python_itself = imported_by(["-c", "pass"])
    session = {"session_id": log.session, "transcript_path": str(log.path), "cwd": log.cwd}

    def run(allowed, *arguments, **fields):
        imported = imported_by(["-m", "pitboard", *arguments], json.dumps(session | fields) + "\n")
        assert "pitboard.cli.main" in imported
        faults = Path(Home.find().log)
        assert not faults.exists(), faults.read_text()
        return sorted(module for module in imported - by_python_itself if not is_allowed(module, allowed))

    return run


@pytest.mark.parametrize("event", ["PreToolUse", "PostToolUse", "PostToolBatch"])
def test_a_hook_at_a_tool(excess, event):
    assert excess(AT_A_TOOL, "hook", "--hold", hook_event_name=event, tool_name="Bash") == []


@pytest.mark.parametrize("event", ["SessionStart", "UserPromptSubmit", "Stop"])
def test_a_hook_around_a_turn(excess, event):
    assert excess(AROUND_A_TURN, "hook", "--hold", hook_event_name=event, prompt="Go on.") == []


@pytest.mark.parametrize("event", ["UserPromptSubmit", "PostToolBatch", "Stop"])
def test_a_hook_with_automatic_rotation_and_pacing(excess, configure, event):
    configure('budget.action = "rotate"\nplan.reserve = 0.2\n')
    assert excess(WITH_ROTATION_AND_PACING, "hook", "--hold", hook_event_name=event, prompt="Go on.") == []


def test_the_status_line(excess):
    assert excess(STATUS_LINE, "statusline") == []


def test_the_bridge(excess, log):
    call = {"thread": "", "begins_turn": True, "model": "claude-opus-5-6", "prompted": False}
    request = {"id": 1, "kind": "before_call", "session": log.session, "call": call}
    assert excess(BRIDGE, "bridge", "claude", str(PROTOCOL), "terminal", **request) == []


def test_the_status_bar(excess):
    assert excess(STATUS_BAR, "status", "--line") == []


def test_the_version(excess):
    assert excess(VERSION, "--version") == []
