"""Claude Code's side of the provider interface."""

import os
import re
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from pitboard.parsers.base import Format, Json
from pitboard.parsers.events import Events
from pitboard.providers.claude import running
from pitboard.providers.claude.plugin import COMMAND_FILE, PLUGIN_FOLDER
from pitboard.providers.interface import Ability, AutoCompaction, Provider, RunningSession, resume_prompt

if TYPE_CHECKING:
    from pathlib import Path

    from pitboard.providers.definitions.project import Project
    from pitboard.providers.hooks import Hooks
    from pitboard.providers.levers import Levers
    from pitboard.providers.live import LiveAgents
    from pitboard.providers.loaded import Loaded
    from pitboard.providers.plugin import Plugin
    from pitboard.providers.setup import Setup


def label(model: str) -> str:
    """Opus 5.6 for claude-opus-5-6, however a cloud spells it; "" for another maker's model."""
    version = r"\d{1,2}(?:[-.]\d{1,2}(?!\d))?"
    found = re.search(rf"claude-(?:([a-z]+)-({version})|({version})-([a-z]+))", model[:200].lower())
    if not found:
        return ""
    number = (found[2] or found[3]).replace("-", ".").removesuffix(".0")
    return f"{(found[1] or found[4]).title()} {number}"


class ClaudeCode(Provider):
    name = "claude"
    label = "Claude Code"
    abilities = frozenset(Ability)
    home_variable = "CLAUDE_CONFIG_DIR"
    default_homes = ("~/.claude", "~/.config/claude")
    log_folders = ("projects",)
    registry_folder = running.FOLDER
    cache_lifetimes = 300, 3600
    auto_compaction: AutoCompaction = AutoCompaction(
        '"autoCompactWindow": {window} in ~/.claude/settings.json', 400_000, 33_000, 4000, idle_from=200_000
    )
    assumed_read_weight = 0.011

    @property
    def log(self) -> Format:
        from pitboard.parsers.claude.formats import TRANSCRIPT

        return TRANSCRIPT

    @property
    def captures(self) -> tuple[Format, ...]:
        from pitboard.parsers.claude.stream import STREAM
        from pitboard.parsers.otlp import OTLP

        return STREAM, OTLP

    def resume_command(self, path: str) -> list[str]:
        return ["claude", resume_prompt(f'@"{path}"'), "--allowedTools", f"Read(/{os.path.dirname(path)}/**)"]

    @property
    def setup(self) -> "Setup":
        from pitboard.providers.claude.setup import ClaudeSetup

        return ClaudeSetup(self.homes())

    def levers(self, root: str) -> "Levers":
        from pitboard.providers.claude.levers import ClaudeLevers

        return ClaudeLevers(root)

    @property
    def hooks(self) -> "Hooks":
        from pitboard.providers.claude.hooks import ClaudeHooks

        return ClaudeHooks()

    @property
    def live(self) -> "LiveAgents":
        from pitboard.providers.claude.live import LiveClaude

        return LiveClaude()

    def plugin(self, environment: Mapping[str, str]) -> "Plugin":
        from pitboard.providers.claude.plugin.payloads import ClaudePlugin

        return ClaudePlugin(environment)

    def why_no_plugin(self, root: str) -> str:
        if not os.path.exists(os.path.join(root, PLUGIN_FOLDER, COMMAND_FILE)):
            return "the plugin is not installed: run `pitboard setup`"
        return "its plugin did not load: type /reload-plugins there, or see `pitboard doctor`"

    def compacts_at(self, root: str, window: int, context: int) -> int | None:
        from pitboard.providers.claude import compaction

        return compaction.compacts_at(root, window, context, self.auto_compaction)

    def read_telemetry(self, export: Json, events: Events) -> int:
        from pitboard.parsers import otlp

        return otlp.read(export, events)

    def running(self, root: str) -> Iterator[RunningSession]:
        return running.every(root)

    def running_as(self, root: str, pid: int) -> RunningSession | None:
        return running.of_process(root, pid)

    def definitions(self, directory: "Path") -> "Project":
        from pitboard.providers.claude.definitions.project import load_project

        return load_project(directory, self.homes())

    def loaded_at_start(self, path: str, root: str) -> list["Loaded"]:
        from pitboard.providers.claude import loaded

        return loaded.loaded_at_start(path, root)

    def model_label(self, model: str) -> str:
        return label(model)
