"""Jumping to an agent, and leaving the monitor's own terminal, in the real programs."""

import json
import os
import pty
import shlex
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from tests.rig.driver import PITBOARD, wait

# It stands for an agent: it tells what its hooks would, and shows anything that is typed to it.
AGENT = """
import json, os, sys
from pitboard.terminals.address import TerminalAddress
open(sys.argv[1] + '.new', 'w').write(json.dumps([os.getpid(), TerminalAddress.of(os.environ)]))
os.rename(sys.argv[1] + '.new', sys.argv[1])
print('I am the agent')
print('typed:', input())
"""
GO = """
import json, sys
from pitboard.support.errors import PitboardError
from pitboard.terminals import address, focus
pid, known = json.load(open(sys.argv[1]))
try:
    focus.go_to(pid, address.TerminalAddress(*known), '/work')
except PitboardError as error:
    print(error)
"""


@pytest.fixture
def agent(rig):
    (rig.root / "agent.py").write_text(AGENT)
    return sys.executable, str(rig.root / "agent.py"), str(rig.root / "agent.json")


def go(rig):
    wait((rig.root / "agent.json").exists)
    done = rig.run(sys.executable, "-c", GO, str(rig.root / "agent.json"))
    assert not done.returncode, done.stderr
    return done.stdout


def test_tmux_across_sessions_and_windows(rig, tmux, agent):
    pane = rig.open(*agent)
    session = rig.tmux("display", "-p", "-t", pane.id, "#{session_id}").strip()
    rig.tmux("new-window", "-t", session)
    assert "Nobody is attached" in go(rig)
    rig.tmux("new-window", "-t", session)
    rig.tmux("new-session", "-d", "-s", "other")
    client = rig.open("env", "-u", "TMUX", "tmux", "-L", "rig", "attach", "-t", "other")
    wait(lambda: rig.tmux("list-clients"))
    watched = "import json, sys; from pitboard.terminals.address import TerminalAddress as A"
    watched += "; pid, known = json.load(open(sys.argv[1])); print(A(*known).is_watched(pid))"
    assert rig.run(sys.executable, "-c", watched, agent[-1]).stdout == "False\n"
    assert go(rig) == ""
    client.wait_for("I am the agent")
    assert rig.run(sys.executable, "-c", watched, agent[-1]).stdout == "True\n"
    assert "typed" not in pane.screen()


def test_screen_inside_tmux(rig, tmux, program, agent):
    program("screen")
    rig.env["SCREENDIR"] = str(rig.root / "tmp")
    (rig.root / "screenrc").write_text(
        f"startup_message off\nscreen {shlex.join(agent)}\nscreen sh -c 'echo Another; cat'\n"
    )
    # screen gives its terminals to the group tty, which the namespace of scripts/offline lacks.
    confined = sys.platform == "linux" and Path("/proc/self/gid_map").read_text().split()[2] == "1"
    prefix = ("unshare", "--map-user=0", "--map-group=tty") if confined else ()
    pane = rig.open(*prefix, "screen", "-c", str(rig.root / "screenrc"))
    pane.wait_for("Another")
    assert go(rig) == ""
    pane.wait_for("I am the agent")
    pane.press("C-a", "d")
    wait(lambda: "screen -r" in go(rig))


def test_kitty(rig, program, agent):
    for name in ("kitty", "Xvfb"):
        program(name)

    def focused():
        frames = json.loads(rig.run("kitty", "@", "--to", socket, "ls").stdout or "[]")
        return [
            tab["title"]
            for frame in frames
            for tab in frame["tabs"]
            if tab.get("is_active") or tab["is_focused"] or tab.get("is_active_tab")
        ]

    quiet, socket = subprocess.DEVNULL, f"unix:{rig.root}/kitty"
    screen = subprocess.Popen(
        ["Xvfb", "-displayfd", "1", "-nolisten", "tcp"], env=rig.env, stdout=subprocess.PIPE, stderr=quiet
    )
    with screen:
        rig.env["DISPLAY"] = f":{int(screen.stdout.readline())}"
        (rig.root / "tabs").write_text(f"new_tab agent\nlaunch {shlex.join(agent)}\nnew_tab other\nlaunch cat\nfocus\n")
        options = "-o", "allow_remote_control=yes", "--listen-on", socket, "--session", str(rig.root / "tabs")
        with subprocess.Popen(["kitty", *options], env=rig.env, stdout=quiet, stderr=quiet) as kitty:
            try:
                wait(lambda: focused() == ["other"])
                assert go(rig) == ""
                assert focused() == ["agent"]
            finally:
                kitty.kill()
                screen.terminate()


def test_elsewhere_it_says_where_the_agent_runs(rig, agent):
    rig.env |= {"TERM_PROGRAM": "WezTerm", "TMUX": f"{rig.root}/gone,1,0", "TMUX_PANE": "%1"}
    with subprocess.Popen(agent, env=rig.env, stdin=subprocess.PIPE, start_new_session=True) as process:
        assert go(rig) == f"It runs with no terminal, as process {process.pid}, in /work.\n"
        process.kill()


@pytest.mark.parametrize("ending", ["terminate", "close"])
def test_the_monitor_leaves_when_told_or_when_its_terminal_is_gone(rig, ending):
    near, far = pty.openpty()
    os.set_blocking(near, False)
    shown = bytearray()

    def shows(words):
        with suppress(OSError):
            shown.extend(os.read(near, 1 << 16))
        return words in shown

    # With no controlling terminal, it gets no SIGHUP.
    monitor = psutil.Popen(PITBOARD, env=rig.env, stdin=far, stdout=far, stderr=far, start_new_session=True)
    os.close(far)
    wait(lambda: shows(b"\x1b]2;Pitboard\x07"))
    if ending == "terminate":
        monitor.terminate()
        wait(lambda: shows(b"\x1b[?1049l") and shows(b"\x1b[23;2t"), 20)
    os.close(near)
    assert monitor.wait(20) == 128 + (signal.SIGTERM if ending == "terminate" else signal.SIGHUP)
