"""What a transcript shows to have been loaded at its start. Each setting was tried on Claude Code 2.1.358."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import orjson

from pitboard.parsers.base import Json, load, mapping, objects, string
from pitboard.parsers.lines import lines, open_log
from pitboard.providers.claude import settings
from pitboard.providers.loaded import Loaded, LoadedKind, Uses
from pitboard.support.errors import PitboardError
from pitboard.support.text import as_prefix

_FILE = ".claude/settings.local.json"
_MOST_BYTES, _LINES_AFTER_FIRST_CALL = 2 << 20, 12  # the tools' schemas are logged after the first response
_WANTED = re.compile(rb'"(?:\w+_delta|skill_listing|instructions|prompt_snapshot)"')
_CHEAPER_LISTED = ("workflow-authoring",)  # unlisted, its whole text moves into a tool's description
# Older versions do not say which agents are their own.
_BUILT_IN_AGENTS = ("general-purpose", "Explore", "Plan", "statusline-setup", "claude", "claude-code-guide")
# An agent needs these at once, or is told by Claude Code to call them, so they are never offered for deferring.
_ALWAYS_AT_HAND = {
    *("Agent", "AskUserQuestion", "Bash", "Edit", "Glob", "Grep", "Read", "Skill", "Task", "ToolSearch", "Write"),
    *("EnterPlanMode", "ExitPlanMode", "PowerShell", "StructuredOutput"),
}


def deferrable_tools(path: str) -> dict[str, int]:
    """Return the size of each built-in tool that is sent whole. Without tool search, none can be deferred."""
    sizes = {}
    for attachment in _attachments(path):
        if attachment.get("type") == "prompt_snapshot":
            for tool in objects(attachment.get("tools")):
                sizes[string(tool.get("name"))] = len(orjson.dumps(tool.get("schema") or tool))
    if "ToolSearch" not in sizes:
        return {}
    return {name: size for name, size in sizes.items() if name not in _ALWAYS_AT_HAND and not name.startswith("mcp__")}


def loaded_at_start(path: str, root: str) -> list[Loaded]:
    found = list(_attachments(path))

    def of(kind: str) -> list[Json]:
        return [attachment for attachment in found if attachment.get("type") == kind]

    servers = _servers(of("deferred_tools_delta"), of("mcp_instructions_delta"), of("prompt_snapshot"))
    skills = _skills(of("skill_listing")[:1], root)
    return [*servers, *skills, *_agents(of("agent_listing_delta")[:1]), *_memory(of("instructions")[:1])]


def _attachments(path: str) -> Iterator[Json]:
    after = 0
    with suppress(OSError), open_log(path) as file:
        for line, end, _ in lines(file):
            after += bool(after or (line and b'"usage"' in line))
            if end > _MOST_BYTES or after > _LINES_AFTER_FIRST_CALL:
                return
            if line and b'"attachment"' in line and _WANTED.search(line):
                with suppress(ValueError):
                    yield mapping(load(line).get("attachment"))


def _texts(value: Any) -> list[str]:
    return [string(item) for item in value] if isinstance(value, list) else []


def _item(kind: LoadedKind, name: str, size: int, setting: Json, is_among: Callable[[Uses], bool]) -> Loaded:
    return Loaded(kind, name, size, setting, _FILE, is_among)


def _servers(deferred: list[Json], instructions: list[Json], snapshots: list[Json]) -> Iterator[Loaded]:
    """Yield the MCP servers that are loaded. A deferred tool costs only its name, and any other its whole schema."""
    tools = {line: len(line) + 1 for each in deferred for line in _texts(each.get("addedLines"))}
    for tool in (tool for each in snapshots for tool in objects(each.get("tools"))):
        tools.setdefault(string(tool.get("name")), len(orjson.dumps(tool.get("schema") or tool)))
    sizes: Counter[str] = Counter()
    for name, size in tools.items():
        if name.startswith("mcp__"):
            sizes[name.split("__")[1]] += size
    names = {}
    for each in instructions:
        for name, block in zip(_texts(each.get("addedNames")), _texts(each.get("addedBlocks")), strict=False):
            if (prefix := re.sub(r"[^A-Za-z0-9_-]", "_", name)) not in names:
                names[prefix] = name
                sizes[prefix] += len(block)
    for prefix, size in sizes.items():
        yield _server(prefix, names.get(prefix), size)


def _server(prefix: str, name: str | None, size: int) -> Loaded:
    """Describe one MCP server.

    A deny rule removes the tools but not the instructions, and only those give the server's own name.
    """
    setting: Json = {"permissions": {"deny": [f"mcp__{prefix}"]}}
    setting |= {"deniedMcpServers": [{"serverName": name}]} if name else {}
    start = f"mcp__{prefix}__"
    return _item(
        LoadedKind.MCP_SERVER, name or prefix, size, setting, lambda uses: any(t.startswith(start) for t in uses.tools)
    )


def _skills(listings: list[Json], root: str) -> Iterator[Loaded]:
    plugins: Counter[str] = Counter()
    for listing in listings:
        known, name = set(_texts(listing.get("names"))), ""
        sizes: Counter[str] = Counter()
        for line in string(listing.get("content")).split("\n"):  # a description may run over several lines
            if (start := re.match(r"- (\S+?)(?:: |$)", line)) and (not known or start[1] in known):
                name = start[1]
            sizes[name] += len(line) + 1
        for name, size in sizes.items():
            if ":" in name:
                plugins[name.partition(":")[0]] += size
            elif name and name not in _CHEAPER_LISTED:
                yield _skill(name, size)
    for key in _enabled_plugins(root) if plugins else ():
        if size := plugins[key.partition("@")[0]]:
            yield _plugin(key, size)


def _skill(name: str, size: int) -> Loaded:
    setting = {"skillOverrides": {name: "user-invocable-only"}}
    return _item(LoadedKind.SKILL, name, size, setting, lambda uses: name in uses.skills)


def _enabled_plugins(root: str) -> list[str]:
    with suppress(PitboardError):
        return [key for key, on in mapping(settings.read(settings.file_in(root)).get("enabledPlugins")).items() if on]
    return []


def _plugin(key: str, size: int) -> Loaded:
    name = key.partition("@")[0]

    def is_among(uses: Uses) -> bool:
        starts = f"{name}:", f"mcp__plugin_{name}_"
        return any(used.startswith(starts) for used in (*uses.skills, *uses.agents, *uses.tools))

    return _item(LoadedKind.PLUGIN, name, size, {"enabledPlugins": {key: False}}, is_among)


def _agents(listings: list[Json]) -> Iterator[Loaded]:
    for listing in listings:
        built_in = {*_texts(listing.get("builtInTypes")), *_BUILT_IN_AGENTS}
        for name, line in zip(_texts(listing.get("addedTypes")), _texts(listing.get("addedLines")), strict=False):
            if name not in built_in:
                yield _agent(name, len(line) + 1)


def _agent(name: str, size: int) -> Loaded:
    setting = {"permissions": {"deny": [f"Agent({name})"]}}
    return _item(LoadedKind.AGENT, name, size, setting, lambda uses: name in uses.agents)


def _memory(instructions: list[Json]) -> Iterator[Loaded]:
    """Yield the memory index, if one is loaded.

    Only an index shows its use, in the files that it points to. Nothing shows whether a rule was followed.
    """
    files = (file for each in instructions for file in objects(each.get("files")))
    if index := next((file for file in files if file.get("type") == "AutoMem"), None):
        folder, name = os.path.split(string(index.get("path")))
        yield _item(
            LoadedKind.MEMORY,
            name,
            len(string(index.get("content"))),
            {"autoMemoryEnabled": False},
            lambda uses: any(path.startswith(as_prefix(folder)) for path in uses.files),
        )
