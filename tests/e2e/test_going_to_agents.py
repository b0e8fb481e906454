"""Jumping to an agent that has no hooks: in the real zellij and tmux, and in stand-ins for desktop terminals."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.rig.driver import wait

TESTS = Path(__file__).parents[1]
AGENT = """
import os, sys
open('agent.new', 'w').write(str(os.getpid()))
os.rename('agent.new', 'agent.pid')
print('I am the agent')
open('typed', 'w').write(sys.stdin.read(1))
"""
# A terminal gives a command a tty of its own. It runs under the name of the program that it stands for.
TERMINAL = """
import os, pty, sys
pid, near = pty.fork()
if not pid:
    open('tty', 'w').write(os.ttyname(0))
    os.execvp(sys.argv[1], sys.argv[1:])
while os.read(near, 4096):
    pass
"""
GO = """
import sys
from pitboard.support.errors import PitboardError
from pitboard.terminals import address, focus
try:
    focus.go_to(int(open('agent.pid').read()), address.TerminalAddress(), sys.argv[1])
except PitboardError as error:
    print(error)
"""
WEZTERM = """
[ "$WEZTERM_UNIX_SOCKET $1 $2" = "its-socket cli --no-auto-start" ] || exit 1
shift 2
if [ "$*" = "list --format json" ]; then cat "$HOME/panes.json"; else echo "$*" >>"$HOME/done"; fi
"""


class Desktop:
    def __init__(self, rig):
        self.rig = rig
        self.agent = (sys.executable, str(self.write("agent.py", AGENT)))
        self.terminals = []
        rig.env["PATH"] = f"{rig.root}/tools:{rig.env['PATH']}"
        for name in ("open", "code"):
            self.tool(name, f'printf "%s\\n" {name} "$@" >>"$HOME/done"')
        self.tool("wezterm", WEZTERM)
        stand_in = shlex.join([shutil.which("node"), str(TESTS / "rig/desktop/osascript.js")])
        self.tool("osascript", f'exec {stand_in} "$@"')

    def write(self, name, content):
        path = self.rig.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        return path

    def tool(self, name, script):
        self.write(f"tools/{name}", f"#!/bin/sh\n{script}\n").chmod(0o755)

    def terminal(self, name):
        path = self.rig.root / name
        path.symlink_to(os.path.realpath(sys.executable))
        return str(path), "-c", TERMINAL

    def start(self, *command, **variables):
        """Start a command that leads to the agent, and return the tty of the last terminal on the way."""
        options = {"env": self.rig.env | variables, "cwd": self.rig.project, "start_new_session": True}
        self.terminals.append(subprocess.Popen(command, stdin=subprocess.PIPE, **options))
        wait((self.rig.project / "agent.pid").exists)
        tty = self.rig.project / "tty"
        return tty.read_text() if tty.exists() else ""

    def go(self, folder="/work"):
        done = self.rig.run(sys.executable, "-c", GO, str(folder))
        assert not done.returncode, done.stderr
        assert not (self.rig.project / "typed").exists() or not (self.rig.project / "typed").read_text()
        return done.stdout

    def done(self):
        path = self.rig.root / "done"
        return path.read_text().splitlines() if path.exists() else []


@pytest.fixture
def desktop(rig, program):
    program("node")
    desktop = Desktop(rig)
    yield desktop
    for terminal in desktop.terminals:
        terminal.kill()
        terminal.communicate()


ITERM = ["select session 1", "select tab 1", "select window 1", "activate com.googlecode.iterm2"]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("iTerm2", ITERM),
        ("iTermServer-3.5.14", ITERM),
        ("ghostty", ["focus terminal 1", "activate com.mitchellh.ghostty"]),
    ],
)
def test_a_tab_is_picked_by_its_tty_whatever_was_inherited(desktop, name, expected):
    tty = desktop.start(*desktop.terminal(name), *desktop.agent, TERM_PROGRAM="Apple_Terminal", ZELLIJ_PANE_ID="1")
    desktop.write("desktop.json", {"ttys": [tty + "0", tty, "/dev/other"]})
    assert desktop.go() == ""
    assert desktop.done() == expected


def test_terminal_app_passes_over_its_settings_and_a_finished_tab(desktop):
    tty = desktop.start(*desktop.terminal("Terminal"), *desktop.agent)
    desktop.write("desktop.json", {"ttys": [None, tty, tty], "finished": 1})
    assert desktop.go() == ""
    raised = ["window 2 miniaturized=false", "tab 2 selected=true", "window 2 frontmost=true"]
    assert desktop.done() == [*raised, "activate com.apple.Terminal"]


def test_it_reaches_through_pitboard_run(desktop):
    tty = desktop.start(*desktop.terminal("iTerm2"), sys.executable, "-m", "pitboard", "run", "--", *desktop.agent)
    desktop.write("desktop.json", {"ttys": ["/dev/other", tty]})
    assert desktop.go() == ""
    assert desktop.done() == ITERM


@pytest.mark.parametrize(
    ("name", "state", "advice"),
    [
        ("Terminal", {"ttys": ["/dev/other"]}, "in /work.\n"),
        ("iTerm2", {"refuses": True}, "Privacy & Security, Automation.\n"),
        ("ghostty", {"old": True}, "after 1.3.1.\n"),
    ],
)
def test_when_unsure_it_focuses_nothing_and_says_where(desktop, name, state, advice):
    tty = desktop.start(*desktop.terminal(name), *desktop.agent)
    desktop.write("desktop.json", {"ttys": [tty]} | state)
    said = desktop.go()
    assert said.startswith(f"It runs in {name} on {tty}, as process ") and said.endswith(advice)
    assert desktop.done() == []


def test_a_terminal_that_was_started_from_another_is_not_taken_for_it(desktop):
    command = (*desktop.terminal("iTerm2"), *desktop.terminal("alacritty"), *desktop.agent)
    tty = desktop.start(*command, TERM_PROGRAM="iTerm.app")
    desktop.write("desktop.json", {"ttys": [tty]})
    assert desktop.go().startswith(f"It runs in alacritty on {tty}")
    assert desktop.done() == []


def test_tmux_inside_iterm(desktop, rig, tmux):
    inner = ("tmux", "-L", "rig", "new-session", shlex.join(desktop.agent), ";", "new-window", "cat")
    tty = desktop.start(*desktop.terminal("iTerm2"), *inner)
    desktop.write("desktop.json", {"ttys": ["/dev/other", tty]})
    assert desktop.go() == ""
    assert desktop.done() == ITERM
    wait(lambda: "I am the agent" in rig.tmux("capture-pane", "-p"))


def test_wezterm_activates_the_pane_and_admits_that_it_raises_no_window(desktop):
    variables = {"WEZTERM_UNIX_SOCKET": "its-socket", "WEZTERM_PANE": "3"}
    tty = desktop.start(*desktop.terminal("wezterm-gui"), *desktop.agent, **variables)
    panes = [{"window_id": 0, "pane_id": 3, "tty_name": None}, {"window_id": 1, "pane_id": 7, "tty_name": tty}]
    desktop.write("panes.json", panes)
    assert "cannot be asked to raise" in desktop.go()
    assert desktop.done() == ["activate-pane --pane-id 7"]


def test_wezterm_in_the_monitors_own_window(desktop, rig, tmux):
    tty = desktop.start(*desktop.terminal("wezterm-gui"), *desktop.agent, WEZTERM_UNIX_SOCKET="its-socket")
    go = shlex.join([sys.executable, str(desktop.write("go.py", GO)), "/work"])
    monitor = rig.open("sh", "-c", f"read _; {go}; echo Finished; cat")
    own_tty = rig.tmux("display", "-p", "-t", monitor.id, "#{pane_tty}").strip()
    desktop.write("panes.json", [{"window_id": 0, "pane_id": n, "tty_name": t} for n, t in enumerate([own_tty, tty])])
    monitor.press("Enter")
    monitor.wait_for("Finished")
    assert monitor.screen().split() == ["Finished"]
    assert desktop.done() == ["activate-pane --pane-id 1"]


def editor_window(desktop, port, *names, pid=None):
    folders = [desktop.rig.root / name for name in names]
    for folder in folders:
        folder.mkdir(exist_ok=True)
    lock = {"pid": pid or desktop.terminals[0].pid, "ideName": "Visual Studio Code", "transport": "ws"}
    desktop.write(f".claude/ide/{port}.lock", lock | {"workspaceFolders": list(map(str, folders))})
    return folders[0]


def test_vs_code_raises_the_terminals_window_and_not_that_of_its_folder(desktop):
    desktop.start(*desktop.terminal("code"), *desktop.agent, CLAUDE_CODE_SSE_PORT="2")
    other = editor_window(desktop, 1, "other")
    desktop.write(".claude/ide/3.lock", "{")
    assert desktop.go(other).startswith("It runs in code on ")
    editor_window(desktop, 2, "one", "two")
    assert desktop.go(other).startswith("It runs in code on ")
    editor_window(desktop, 2, "one", pid=2**22 + 1)
    assert desktop.go(other).startswith("It runs in code on ")
    folder = editor_window(desktop, 2, 'a "b" $(c)')
    assert desktop.go(other) == ""
    assert desktop.done() == ["code", str(folder)]


def test_an_agent_of_the_extension_in_a_mac_application(desktop, rig):
    editor = rig.root / "Visual Studio Code.app/Contents/MacOS/Code"
    editor.parent.mkdir(parents=True)
    shutil.copy("/bin/sh", editor)
    desktop.start(editor, "-c", shlex.join(desktop.agent) + "; :")
    editor_window(desktop, 1, "other")
    folder = editor_window(desktop, 2, "its")
    assert desktop.go(folder) == ""
    assert desktop.done() == ["open", "-a", str(editor.parents[2]), str(folder)]


@pytest.fixture
def zellij(desktop, rig, program, monkeypatch):
    """Return what starts zellij on a layout, in which AGENT stands for the agent's pane."""
    monkeypatch.setenv("PATH", f"{TESTS.parent}/.venv/tools/bin:{os.environ['PATH']}")
    program("zellij")
    command = ("env", f"ZELLIJ_SOCKET_DIR={rig.root}/z", shutil.which("zellij"))
    config = desktop.write("config.kdl", "show_startup_tips false\nshow_release_notes false\n")

    def start(tabs):
        pane = f'pane command="{desktop.agent[0]}" {{ args "{desktop.agent[1]}"; }}'
        layout = desktop.write("layout.kdl", "layout {\n" + tabs.replace("AGENT", pane) + "\n}")
        return (*command, "--config", str(config), "--session", "work", "--new-session-with-layout", str(layout))

    start.focused = lambda: rig.run(*command, "--session", "work", "action", "list-clients").stdout
    yield start
    rig.run(*command, "kill-session", "work")


TABS = 'tab { pane command="cat"; AGENT; pane command="cat"; }\ntab focus=true { pane command="cat"; }'


def test_zellij_inside_iterm_across_tabs_and_then_detached(desktop, zellij):
    tty = desktop.start(*desktop.terminal("iTerm2"), *zellij(TABS))
    desktop.write("desktop.json", {"ttys": ["/dev/other", tty]})
    wait(lambda: "cat" in zellij.focused())
    assert desktop.go() == ""
    assert "agent.py" in zellij.focused()
    assert desktop.done() == ITERM
    desktop.terminals[0].kill()
    wait(lambda: "zellij attach work" in desktop.go())


def test_zellij_finds_a_pane_behind_a_floating_one_or_leaves_the_focus_as_it_was(desktop, zellij):
    tabs = 'tab { AGENT; floating_panes { pane command="cat"; }; }\n'
    tabs += 'tab focus=true { pane command="cat"; pane command="cat"; }'
    desktop.start(*desktop.terminal("xterm"), *zellij(tabs))
    wait(lambda: "cat" in zellij.focused())
    before = zellij.focused()
    if said := desktop.go():
        assert "floating" in said and zellij.focused() == before
    else:
        assert "agent.py" in zellij.focused()
