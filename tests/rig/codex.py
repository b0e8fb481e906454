"""The real Codex, in a rig. `scripts/test-codex` installs the version that is tested."""

import json
import shutil
import sys
import time
from pathlib import Path

from tests.rig.driver import Pane, Rig, wait
from tests.rig.responses_api import ResponsesMock

PROGRAMS = Path(sys.prefix, "codex", "node_modules", ".bin")
EMPTY_BOX = "› Ask Codex to do anything"
_CONFIG = """\
model_provider = "mock"
check_for_update_on_startup = false
approval_policy = "on-request"
sandbox_mode = "danger-full-access"
web_search = "disabled"
analytics.enabled = false
feedback.enabled = false
otel.metrics_exporter = "none"
features = {{ daemon_updates = false, in_app_updates = false, plugins = false, remote_plugin = false, apps = false }}

[model_providers.mock]
name = "mock"
base_url = "{url}/v1"
env_key = "MOCK_KEY"

[projects."{project}"]
trust_level = "trusted"
"""


class CodexRig(Rig):
    def __init__(self):
        super().__init__(ResponsesMock())
        self.codex_home = self.root / ".codex"
        self.env = {name: value for name, value in self.env.items() if not name.startswith(("CLAUDE", "ANTHROPIC"))}
        folders = (PROGRAMS, *(Path(shutil.which(name)).parent for name in ("node", "tmux")), "/usr/bin", "/bin")
        self.env |= {"PATH": ":".join(map(str, folders)), "MOCK_KEY": "made-up"}
        daemon = self.codex_home / "app-server-daemon"
        daemon.mkdir(0o700, parents=True)
        (daemon / "settings.json").write_text(json.dumps({"updater": {"autoUpdateEnabled": False}}))
        (self.codex_home / "config.toml").write_text(_CONFIG.format(url=self.mock.url, project=self.project))
        # With no sandbox, which not every machine can give, this is what still opens an approval dialog.
        (self.codex_home / "rules").mkdir()
        (self.codex_home / "rules" / "rig.rules").write_text('prefix_rule(pattern=["touch"], decision="prompt")\n')

    def codex(self, *arguments, prefix=()):
        """An interactive thread, ready for a prompt. If Codex asks about the hooks, the user trusts them."""
        asks = "trusted_hash" not in (self.codex_home / "config.toml").read_text()
        pane = CodexPane(self, self.open(*prefix, "codex", *arguments).id)
        if asks:
            pane.wait_for("Trust all", 120)
            while "Trust all" in (screen := pane.screen()):  # it drops keys at first
                pane.press("Enter" if "› 2." in screen else "Down")
                time.sleep(0.5)
        pane.wait_for("for shortcuts", 120)
        return pane


class CodexPane(Pane):
    def submit(self, text):
        """Pasted, because Codex takes quick keys for a paste, and an Enter straight after them for part of it."""
        self.rig.tmux("set-buffer", text, ";", "paste-buffer", "-p", "-d", "-t", self.id)
        wait(lambda: f"─\n› {text}\n" in self.screen(), explain=self.screen)
        self.press("Enter")
