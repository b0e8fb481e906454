"""One hook call: its payload, and the process that it came from."""

import os
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from pitboard.control.rotation import seats
from pitboard.control.rotation.seats import AgentProcess
from pitboard.parsers.base import Json, string
from pitboard.support.home import Home

if TYPE_CHECKING:
    from pitboard.support.config import Config

HOSTED_VARIABLE = "PITBOARD_HOSTED"  # set by the bounded client, whose in-process hooks replace the installed ones


def locate(transcript: str) -> tuple[str, str]:
    """Claude Code's config folder, and the transcript's path as the ledger spells it."""
    above, found, below = transcript.rpartition("/projects/")
    if not found:
        return os.path.realpath(os.path.expanduser(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude")), transcript
    root = os.path.realpath(above)
    return root, os.path.join(root, "projects", below)


class Context:
    def __init__(self, home: Home, payload: Json, environment: Mapping[str, str], hosted: bool = False) -> None:
        self.home, self.payload, self.environment, self.hosted = home, payload, environment, hosted
        self.event = string(payload.get("hook_event_name"))
        self.session = string(payload.get("session_id"))
        self.in_subagent = bool(payload.get("agent_id"))
        pid = environment.get("CLAUDE_PID", "")
        self.pid = int(pid) if pid.isdecimal() else 0
        self.defined_agents: Mapping[str, tuple[str, str]] = {}  # in a host's code: each one's model and effort

    @property
    def left_to_host(self) -> bool:
        return HOSTED_VARIABLE in self.environment and not self.hosted

    @cached_property
    def config(self) -> "Config":
        from pitboard.support import config

        return config.load(self.home.config_file)

    @property
    def may_be_guarded(self) -> bool:
        """A glance at the config, which spares most hooks the import of its parser."""
        try:
            with open(self.home.config_file, "rb") as file:
                return self.hosted or b"guards" in file.read(1 << 20)
        except OSError:
            return self.hosted

    @cached_property
    def previous_seat(self) -> AgentProcess | None:
        """As the last hook of this process left it."""
        return seats.load(self.home, self.pid)

    @cached_property
    def seat(self) -> AgentProcess:
        before = self.previous_seat
        if before and before.session == self.session and self.event != "SessionStart":
            return before
        root, transcript = locate(string(self.payload.get("transcript_path")))
        variable = self.environment.get
        same_process = before is not None and self.payload.get("source") != "startup"
        return AgentProcess(
            pid=self.pid,
            session=self.session,
            transcript=transcript,
            root=root,
            cwd=string(self.payload.get("cwd")),
            interactive=not self.hosted and not variable("CLAUDE_CODE_ENTRYPOINT", "").startswith("sdk"),
            tmux_socket=variable("TMUX", "").rsplit(",", 2)[0],
            tmux_pane=variable("TMUX_PANE", ""),
            run_socket=variable("PITBOARD_RUN_SOCKET", ""),
            hosted=self.hosted,
            wakeable=self.event == "SessionStart",
            background=before.background if before and same_process else (),
            model_named=before.model_named if before and same_process else bool(variable("ANTHROPIC_MODEL")),
        )

    def say(self, **fields: object) -> Json:
        return {"hookSpecificOutput": {"hookEventName": self.event, **fields}}
