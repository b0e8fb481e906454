"""macOS, played by stand-ins that behave as the sources named in each test say."""

import json
import os
import plistlib
import subprocess
import sys
import time
from contextlib import contextmanager

import psutil
import pytest
from rich.color import Color, ColorSystem

from pitboard.control import processes
from pitboard.ledger.logs.poller import Poller
from pitboard.ledger.logs.sources import usual_sources
from pitboard.providers.claude import running
from pitboard.providers.codex import host
from pitboard.providers.codex.threads import LOCKS
from pitboard.support.config import Config
from pitboard.support.home import Home
from pitboard.support.processes import ProcessId, ancestors
from pitboard.system import SYSTEM
from pitboard.system.macos import MacOS
from pitboard.terminals import notification
from pitboard.terminals.address import TerminalAddress
from pitboard.tui import theme
from tests.logs import Transcript

ALLOWED = 1 << 25


@pytest.fixture(autouse=True)
def mac(monkeypatch):
    monkeypatch.setattr(SYSTEM, "__class__", MacOS)
    monkeypatch.delenv("SSH_CONNECTION", raising=False)


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    """Put a program on PATH that succeeds, and return a function that gives its arguments and its input."""
    (tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")

    def make(name):
        program, record = tmp_path / "bin" / name, tmp_path / f"{name}.json"
        code = f"import json, sys; json.dump([sys.argv[1:], sys.stdin.buffer.read().decode()], open('{record}', 'w'))"
        program.write_text(f"#!{sys.executable}\n{code}\n")
        program.chmod(0o755)
        return lambda: json.loads(record.read_text())

    return make


@contextmanager
def child(*arguments, env=None):
    with subprocess.Popen([sys.executable, "-c", "print(); input()", *arguments], stdin=-1, stdout=-1, env=env) as made:
        made.stdout.readline()
        yield made
        made.kill()


def as_ps_prints(moment):
    return time.asctime(time.gmtime(moment))


def registered(log, claude, **fields):
    log.register(**{"pidDomain": "darwin"} | fields)
    (found,) = running.every(str(claude))
    return found.process


@pytest.mark.parametrize("plays_a_mac", [True, False])
def test_a_start_date_finds_an_agent_that_waited_for_trust(transcript, claude, zone, monkeypatch, plays_a_mac):
    """claude-swap#299: procStart is `ps -o lstart` in UTC."""
    zone("Asia/Tokyo")
    if not plays_a_mac:
        monkeypatch.setattr(SYSTEM, "start_mark", lambda pid: "12345")
    began, log = psutil.Process().create_time(), transcript()
    monkeypatch.setattr(psutil.Process, "cmdline", lambda process: ["2.1.358"])
    assert registered(log, claude, procStart=as_ps_prints(began), startedAt=(began + 3600) * 1000).is_running()
    assert not registered(log, claude, procStart=as_ps_prints(began - 3600), startedAt=began * 1000).is_running()


@pytest.mark.parametrize("start", ["Sun Sep 31 08:51:47 2026", "Sun Foo  6 08:51:47 2026", "a b c d e f g", 1.5, []])
def test_a_start_that_cannot_be_read_gives_way_to_the_time_of_registering(transcript, claude, start):
    assert registered(transcript(), claude, procStart=start, startedAt=5000).started == 5


def test_a_step_of_the_clock_ends_no_agent(monkeypatch):
    """psutil#2541: create_time follows the clock."""
    parent = psutil.Process().parent()
    monkeypatch.setattr(psutil.Process, "cmdline", lambda process: ["/opt/homebrew/bin/codex"])
    codex, _ = host.above_this_hook()
    stepped = parent.create_time() + 900
    monkeypatch.setattr(psutil.Process, "create_time", lambda process: stepped)
    assert codex.is_running()
    monkeypatch.setattr(psutil.Process, "cmdline", lambda process: ["vim"])
    assert not codex.is_running()


def test_a_command_with_a_hidden_environment_counts_as_running(monkeypatch):
    """psutil#2084: the environment of Apple's own programs reads as empty."""
    with child("-lc", "npm run dev") as hidden, child("a tool server") as readable:
        monkeypatch.setattr(psutil.Process, "environ", lambda each: {} if each.pid == hidden.pid else {"A": "b"})
        found = {command.pid: command.text for command in host.commands(os.getpid(), "thread")}
        assert found[hidden.pid] == "npm run dev" and readable.pid not in found


def test_an_agent_finds_itself_where_the_list_of_processes_is_refused(monkeypatch):
    def refuse():
        raise PermissionError(1, "Operation not permitted")

    monkeypatch.setattr(psutil, "pids", refuse)
    monkeypatch.setattr(psutil, "_LOWEST_PID", None)
    assert os.getppid() in [process.pid for process in ancestors()]
    monkeypatch.setattr(processes, "load", lambda home, pid: "the agent" if pid == os.getppid() else None)
    assert processes.calling(Home.find()) == "the agent"


def notification_settings(tmp_path, applications):
    (tmp_path / "Library/Preferences").mkdir(parents=True)
    content = plistlib.dumps({"apps": applications}, fmt=plistlib.FMT_BINARY)
    (tmp_path / "Library/Preferences/com.apple.ncprefs.plist").write_bytes(content)


def test_an_alert_reaches_osascript_as_data(stand_in, pitboard, tmp_path):
    heard = stand_in("osascript")
    notification_settings(tmp_path, [{"bundle-id": "com.apple.ScriptEditor2", "flags": ALLOWED | 14}])
    assert "desktop: delivered\nIf nothing showed, Script Editor" in pitboard("alert")
    (_, script, _, title), message = heard()
    assert script.startswith("on run argv\n") and "trial" not in script
    assert (title, message) == ("A trial of Pitboard's alerts", "This is how an agent will reach you.")


@pytest.mark.parametrize("listed", [[], [{"bundle-id": "com.apple.ScriptEditor2", "flags": 14}]])
def test_an_alert_without_permission_is_not_delivered(stand_in, pitboard, tmp_path, monkeypatch, listed):
    """cline#3097: osascript succeeds, and nothing shows."""
    stand_in("osascript")
    notification_settings(tmp_path, listed)
    monkeypatch.setenv("TERM_PROGRAM", "Apple_Terminal")
    assert "Script Editor has no permission to notify" in pitboard("alert", status=1)


@pytest.mark.parametrize(("program", "shows"), [("Apple_Terminal", False), ("iTerm.app", True)])
def test_only_a_terminal_that_shows_notifications_counts(monkeypatch, program, shows):
    screen, terminal = os.openpty()
    monkeypatch.setattr(notification, "terminal_of", lambda pid: os.ttyname(terminal))
    assert notification.send(TerminalAddress(program=program), os.getpid(), "Hello") == shows
    os.close(screen)
    os.close(terminal)


def test_text_is_copied_with_pbcopy_unless_the_user_is_elsewhere(stand_in, monkeypatch):
    heard = stand_in("pbcopy")
    assert SYSTEM.copy("naïve ✓") and heard() == [[], "naïve ✓"]
    monkeypatch.setenv("SSH_CONNECTION", "somewhere")
    assert not SYSTEM.copy("other") and heard() == [[], "naïve ✓"]


def test_an_old_thread_that_is_resumed_shows_without_an_event(rollout, tmp_path):
    """codex#39624: a write to a file that is held open raises no event."""
    old = rollout(folder="sessions/2026/01/01")
    for _ in range(100):
        rollout()
    for path in [old.path, *(tmp_path / "codex").rglob("*/")]:
        os.utime(path, (1, 1))
    poller = Poller(usual_sources(Config()))
    list(poller.everything())
    (tmp_path / "codex" / LOCKS).mkdir()
    (tmp_path / "codex" / LOCKS / f"{old.session}.lock").touch()
    old.call()
    assert [log.path for log in poller.recent()] == [str(old.path)]
    assert poller.recent() == []


def test_panels_stand_out_in_256_colours():
    colours = theme.DARK_OF_256.background, theme.DARK_OF_256.panel, theme.ANSI_DARK.ansi_colors[0].hex
    assert len({Color.parse(colour).downgrade(ColorSystem.EIGHT_BIT).number for colour in colours}) == 3


def test_another_macs_session_is_remote_and_a_crashed_one_has_ended(transcript, claude, tmp_path):
    with child() as gone:
        pass
    log, socket = transcript(), tmp_path / "1.sock"
    entry = {"pid": gone.pid, "procStart": as_ps_prints(time.time()), "messagingSocketPath": str(socket)}
    assert registered(log, claude, **entry).is_remote
    assert not registered(log, claude, **entry | {"procStart": as_ps_prints(psutil.boot_time() - 60)}).is_remote
    socket.touch()
    crashed = registered(log, claude, **entry)
    assert not crashed.is_remote and not crashed.is_running()
    assert ProcessId(os.getpid(), domain="linux:a:pid:[1]").is_remote


def test_the_desktop_apps_logs_are_read_once_with_or_without_a_setting(tmp_path, totals, configure):
    folder = tmp_path / "Library/Application Support/Claude/local-agent-mode-sessions"
    Transcript(folder / "account/local_1/.claude").call()
    assert totals()["model_calls"] == 1
    configure(f"sources.folders = ['{folder}']")
    assert totals()["model_calls"] == 1


def test_its_folder_is_in_the_library(tmp_path, monkeypatch):
    monkeypatch.delenv("PITBOARD_HOME")
    assert Home.find().state == str(tmp_path / "Library/Application Support/pitboard")
