"""What a provider puts at the start of every call, where a setting can take it out."""

from collections.abc import Callable
from enum import StrEnum
from typing import Any, NamedTuple


class LoadedKind(StrEnum):
    MCP_SERVER = "mcp-server"
    SKILL = "skill"
    PLUGIN = "plugin"  # its skills, which cannot be switched off one by one
    AGENT = "agent"
    MEMORY = "memory"

    @property
    def label(self) -> str:
        return {LoadedKind.MCP_SERVER: "MCP server", LoadedKind.MEMORY: "memory index"}.get(self, self.value)


class Uses(NamedTuple):
    """What some sessions, with their subagents, have called on."""

    tools: set[str]
    skills: set[str]
    agents: set[str]
    files: set[str]  # read or edited


class Loaded(NamedTuple):
    kind: LoadedKind
    name: str
    characters: int  # as the log shows it to have been sent
    setting: dict[str, Any]  # that takes it out
    settings_file: str  # from the folder that the provider starts in
    is_among: Callable[[Uses], bool]
