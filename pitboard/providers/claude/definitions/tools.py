"""Which tool definitions a subagent is sent, and their sizes in bytes, as measured on Claude Code 2.1.358."""

from pitboard.providers.definitions.frontmatter import Frontmatter
from pitboard.support.text import CHARACTERS_PER_TOKEN

SCHEMA_BYTES = {
    "Agent": 5494,
    "Bash": 4082,
    "Edit": 1006,
    "Glob": 768,
    "Grep": 3479,
    "ListAgents": 2020,
    "Monitor": 7692,
    "NotebookEdit": 1679,
    "Read": 2090,
    "ReportFindings": 2630,
    "SendMessage": 6302,
    "Skill": 1846,
    "ToolSearch": 1689,
    "WebFetch": 1120,
    "WebSearch": 902,
    "Write": 663,
}
INHERITED = ("Agent", "Bash", "Edit", "ListAgents", "Read", "ReportFindings", "Skill", "ToolSearch", "Write")
EDITING = ("Write", "Edit", "MultiEdit", "NotebookEdit")
_DEFERRED = {"Monitor", "NotebookEdit", "SendMessage", "WebFetch", "WebSearch"}


def _names(front: Frontmatter, key: str) -> list[str]:
    return ["Agent" if name == "Task" else name for name in (entry.partition("(")[0] for entry in front.names(key))]


def inherits_tools(front: Frontmatter) -> bool:
    return "tools" not in front.values or "*" in front.names("tools")


def listed_tools(front: Frontmatter, has_memory: bool = False) -> list[str]:
    named = list(INHERITED) if inherits_tools(front) else _names(front, "tools")
    with_memory = dict.fromkeys([*named, "Write", "Edit", "Read"] if has_memory else named)
    return [name for name in with_memory if name not in _names(front, "disallowedTools")]


def schema_tokens(tools: list[str]) -> int:
    return round(sum(SCHEMA_BYTES[name] for name in sent_tools(tools)) / CHARACTERS_PER_TOKEN)


def sent_tools(tools: list[str]) -> list[str]:
    """Bash stands in for Grep and Glob, and ToolSearch for the tools that it can fetch."""
    left_out = ({"Grep", "Glob"} if "Bash" in tools else set()) | (_DEFERRED if "ToolSearch" in tools else set())
    return [name for name in tools if name in SCHEMA_BYTES and name not in left_out]
