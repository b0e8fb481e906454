"""A throw-away home in which the real CLI and Pitboard run, headless or in a tmux server of their own."""

import importlib.util
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from pitboard.system import SYSTEM
from tests.rig.mock_api import Mock

CLI = str(
    Path(importlib.util.find_spec("claude_agent_sdk").origin).parent / "_bundled" / f"claude{SYSTEM.program_suffix}"
)
PITBOARD = [sys.executable, "-m", "pitboard"]
MADE_UP_KEY = "sk-ant-made-up-for-the-mock-0000000000"


def wait(condition, timeout=60, explain=lambda: ""):
    """The first true value of `condition()`; fails the test if none comes."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out\n{explain()}"
        time.sleep(0.05)
    return value


class Rig:
    def __init__(self, mock=None):
        # Not pytest's tmp_path: sockets live here, and their paths are limited to about 100 bytes.
        self.root = Path(tempfile.mkdtemp(prefix="pb")).resolve()
        self.config, self.project, self.home = self.root / "config", self.root / "project", self.root / "pitboard"
        for folder in (self.config, self.project, self.root / "tmp"):
            folder.mkdir(mode=0o700)
        self.mock = mock or Mock()
        tmux_folder = Path(shutil.which("tmux") or "/usr/bin/tmux").parent
        self.env = {
            "PATH": f"{Path(CLI).parent}:/usr/bin:/bin:{tmux_folder}:{Path(sys.executable).parent}",
            "LANG": "C.UTF-8",
            "TERM": "xterm-256color",
            "SHELL": "/bin/bash",
            "HOME": str(self.root),
            "CLAUDE_CONFIG_DIR": str(self.config),
            "PITBOARD_HOME": str(self.home),
            "ANTHROPIC_API_KEY": MADE_UP_KEY,
            "ANTHROPIC_BASE_URL": self.mock.url,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL": "1",
            "DISABLE_AUTOUPDATER": "1",
        } | dict.fromkeys(("TMPDIR", "TMUX_TMPDIR", "CLAUDE_CODE_TMPDIR", "XDG_RUNTIME_DIR"), str(self.root / "tmp"))
        if not SYSTEM.is_posix:
            kept = [name for name in os.environ if name.startswith(("SYSTEM", "WINE", "COMSPEC", "PATHEXT"))]
            self.env |= {name: os.environ[name] for name in kept}
            self.env |= dict.fromkeys(("USERPROFILE", "APPDATA", "LOCALAPPDATA", "TEMP", "TMP"), str(self.root))
            self.env["PATH"] = os.pathsep.join([str(Path(CLI).parent), os.environ["SYSTEMROOT"] + r"\system32"])
        self.edit_state(
            hasCompletedOnboarding=True,
            hasSeenAutoDefaultNudge=True,
            customApiKeyResponses={"approved": [MADE_UP_KEY[-20:]], "rejected": []},
            projects={str(self.project): {"hasTrustDialogAccepted": True}},
        )
        allowed = ["Bash(echo *)", "Bash(seq *)", "Bash(sleep *)"]
        self.edit_settings(permissions={"defaultMode": "default", "allow": allowed})

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if shutil.which("tmux"):
            self.tmux("kill-server")  # this rig's own: its socket is under self.root
        for process in self.processes():
            with suppress(psutil.Error):
                process.kill()
        self.mock.close()
        shutil.rmtree(self.root, ignore_errors=True)

    def processes(self):
        """Processes that this rig started, detached ones too: only they have its HOME."""
        started = []
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError):  # Under wine, a process that is ending raises the second.
                if process.pid != psutil.Process().pid and process.environ().get("HOME") == str(self.root):
                    started.append(process)
        return started

    def _edit(self, name, changes):
        path = self.config / name
        path.write_text(json.dumps((json.loads(path.read_text()) if path.exists() else {}) | changes))

    def edit_state(self, **changes):
        self._edit(".claude.json", changes)

    def edit_settings(self, **changes):
        self._edit("settings.json", changes)

    def subscribe(self):
        """Sign in as a plan subscriber would, so that the CLI reports plan usage."""
        self.env["CLAUDE_CODE_OAUTH_TOKEN"] = "made-up-token"
        del self.env["ANTHROPIC_API_KEY"]

    def inject(self, process, **fault):
        """Call before starting the agent: see faults/sitecustomize.py. Gives the file that shows it has happened."""
        self.env["PYTHONPATH"] = str(Path(__file__).parent / "faults")
        (self.root / "fault.json").write_text(json.dumps({"process": process} | fault))
        return self.root / "fault.json.fired"

    def resume_after_fault(self):
        (self.root / "fault.json.resume").touch()

    def configure(self, toml):
        self.home.mkdir(exist_ok=True)
        (self.home / "config.toml").write_text(toml)

    def run(self, *command, timeout=120, input=""):
        return subprocess.run(
            command, env=self.env, cwd=self.project, input=input, capture_output=True, text=True, timeout=timeout
        )

    def pitboard(self, *arguments):
        done = self.run(*PITBOARD, *arguments)
        assert done.returncode == 0, done.stdout + done.stderr
        return json.loads(done.stdout) if "--json" in arguments else done.stdout

    def headless(self, prompt, *arguments):
        """One `claude -p` run; returns its stream-json text."""
        return self.run(CLI, "-p", prompt, "--output-format", "stream-json", "--verbose", *arguments).stdout

    def tmux(self, *arguments):
        return self.run("tmux", "-u", "-L", "rig", "-f", "/dev/null", *arguments).stdout

    def open(self, *command, width=120, height=40):
        size = ("-x", str(width), "-y", str(height))
        pane = self.tmux("new-session", "-d", *size, "-P", "-F", "#{pane_id}", shlex.join(command))
        return Pane(self, pane.strip())

    def claude(self, *arguments, prefix=()):
        """An interactive session, ready for a prompt."""
        known = len(self.registry())
        pane = self.open(*prefix, CLI, *arguments)
        pane.wait_for("❯")
        wait(lambda: len(self.registry()) > known)
        time.sleep(0.5)
        return pane

    def registry(self):
        entries = []
        for path in self.config.glob("sessions/*.json"):
            with suppress(OSError, ValueError):
                entries.append(json.loads(path.read_text()))
        return entries


class Pane:
    def __init__(self, rig, pane_id):
        self.rig, self.id = rig, pane_id

    def screen(self, *flags):
        return self.rig.tmux("capture-pane", "-p", "-t", self.id, *flags)

    def wait_for(self, text, timeout=60):
        wait(lambda: text in self.screen(), timeout, lambda: f"no {text!r} in:\n{self.screen()}")

    def press(self, *keys):
        self.rig.tmux("send-keys", "-t", self.id, *keys)
        time.sleep(0.3)

    def type(self, text):
        self.press("-l", text)

    def submit(self, text):
        before, deadline = self.screen(), time.monotonic() + 10
        self.type(text)
        while self.screen() == before and time.monotonic() < deadline:  # read together, Enter would count as pasted
            time.sleep(0.1)
        self.press("Enter")
