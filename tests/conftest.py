"""Every test gets a throw-away HOME, so that none can see or change the user's own folders."""

import gc
import json
import os
import shutil
import sysconfig
import time

import pytest

from pitboard.cli.main import main
from pitboard.ledger.workspace import Workspace
from pitboard.system import SYSTEM
from tests.logs import Transcript
from tests.rollouts import Rollout

_AMBIENT = (
    "CLAUDE",
    "ANTHROPIC",
    "CODEX",
    "OPENCODE",
    "GEMINI",
    "COPILOT",
    "PITBOARD",
    "XDG_",
    "TMUX",
    "OTEL_",
    "NO_COLOR",
    "FORCE_COLOR",
)
_AMBIENT += ("DBUS_", "KITTY_", "STY", "TERM_PROGRAM")


def pytest_itemcollected(item):
    if item.path.parent.name in ("e2e", "tui", "faults"):  # each starts a real CLI, the app or other processes
        item.add_marker(pytest.mark.slow)


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith(_AMBIENT)]:
        monkeypatch.delenv(name)
    folders = {
        "HOME": "",
        "USERPROFILE": "",
        "APPDATA": "",
        "LOCALAPPDATA": "",
        "CLAUDE_CONFIG_DIR": "claude",
        "CODEX_HOME": "codex",
        "PITBOARD_HOME": "pitboard",
    }
    for name, folder in folders.items():
        monkeypatch.setenv(name, str(tmp_path / folder))
    monkeypatch.setenv("COLUMNS", "120")
    # Commands are shown by their plain name only while it runs Pitboard, and a developer may have the namesake.
    folders = [folder for folder in os.get_exec_path() if not shutil.which("pitboard", path=folder)]
    monkeypatch.setenv("PATH", os.pathsep.join([*folders, sysconfig.get_path("scripts")]))


@pytest.fixture(autouse=True, scope="module")
def closed_ledgers():
    """A command leaves its ledger for the process's exit to close, and here thousands of them share one process."""
    yield
    gc.collect()


@pytest.fixture(autouse=True)
def no_sender(monkeypatch):
    """Alerts that this process posts stay in the outbox."""
    monkeypatch.setattr("pitboard.alerts.outbox.start_sender", lambda home: None)


@pytest.fixture(autouse=True)
def zone(monkeypatch):
    """UTC, until a test calls this with another zone."""

    def choose(name):
        monkeypatch.setenv("TZ", name)
        if SYSTEM.is_posix:
            time.tzset()
        elif name != "UTC":
            pytest.skip("A process cannot change its time zone here.")

    choose("UTC")
    return choose


@pytest.fixture
def program():
    def require(name):
        if not shutil.which(name):
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed, and this test runs it")

    return require


@pytest.fixture
def claude(tmp_path):
    """Claude Code's config folder."""
    (tmp_path / "claude").mkdir(exist_ok=True)
    return tmp_path / "claude"


@pytest.fixture
def transcript(claude):
    return lambda *arguments, **options: Transcript(claude, *arguments, **options)


@pytest.fixture
def configure(tmp_path):
    def write(toml):
        (tmp_path / "pitboard").mkdir(exist_ok=True)
        (tmp_path / "pitboard" / "config.toml").write_text(toml)

    return write


@pytest.fixture
def workspace():
    """Call it for a workspace that has read everything so far."""
    opened = []

    def fresh():
        opened.append(Workspace.open())
        return opened[-1].refresh()

    yield fresh
    for each in opened:
        each.ledger.close()


@pytest.fixture
def pitboard(capsys):
    """Runs a command in this process. Gives parsed JSON, the text printed, or the error if `status` is not 0."""

    def run(*arguments, status=0):
        code = main([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        assert code == status, printed.out + printed.err
        if "--json" in arguments and printed.out:
            return json.loads(printed.out)
        return printed.out + printed.err if status else printed.out

    yield run
    gc.collect(1)  # This closes most of the ledgers that the commands left open, and takes no time.


@pytest.fixture
def rollout(tmp_path):
    return lambda **options: Rollout(tmp_path / "codex", **options)


@pytest.fixture
def totals(pitboard):
    return lambda *arguments: pitboard("report", "--json", *arguments)["totals"]


@pytest.fixture
def rows(pitboard):
    return lambda by: {row["key"]: row for row in pitboard("report", "--json", "--by", by)["rows"]}


@pytest.fixture
def agents(pitboard):
    return lambda *arguments: pitboard("status", "--json", *arguments)["sessions"]
