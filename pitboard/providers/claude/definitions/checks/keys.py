"""Frontmatter that loads, but not as its author meant."""

import re
from collections.abc import Iterator

from pitboard.providers.claude.definitions.tools import SCHEMA_BYTES, inherits_tools
from pitboard.providers.definitions.findings import Finding, did_you_mean, listing
from pitboard.providers.definitions.project import AgentDefinition
from pitboard.support.text import count, one_line

_CHOICES = {
    "effort": ("low", "medium", "high", "xhigh", "max"),
    "memory": ("user", "project", "local"),
    "isolation": ("worktree", "remote"),
    "permissionMode": ("default", "manual", "acceptEdits", "auto", "dontAsk", "bypassPermissions", "plan"),
}
_COLOURS = ("red", "blue", "green", "yellow", "purple", "orange", "pink", "cyan")
_KEYS = (
    *_CHOICES,
    *("name", "description", "model", "color", "tools", "disallowedTools", "maxTurns", "skills", "mcpServers"),
    *("hooks", "background", "initialPrompt", "omitClaudeMd", "experimental", "autoCompactWindow", "observer"),
    "observerMessage",
)
_MODEL = re.compile(r"(?:sonnet|opus|haiku|fable|inherit|opusplan|best|default)(?:\[1m\])?$|.*(?:claude|arn:)", re.I)


def check(agent: AgentDefinition, longest_launch: int | None) -> Iterator[Finding]:
    for rule, key, problem, cure in (*_values(agent), *_tools(agent), *_keys(agent)):
        yield agent.finding(rule, agent.front.line(key), f"{agent.name}: {problem}.", cure)
    if agent.front.ends_mid_line:
        message = f"{agent.name}: three dashes end the frontmatter here, and the keys below become part of the body."
        yield agent.finding("invalid-frontmatter", agent.document.body_line, message, "Take the dashes out.")
    if "maxTurns" not in agent.front.values:
        message = f"{agent.name} has no `maxTurns`, so nothing stops a launch that is going nowhere."
        cure = "Add `maxTurns:` with about twice the calls that a good run takes."
        if longest_launch:
            cure += f" Its longest launch made {count(longest_launch, 'call')}."
        yield agent.finding("no-max-turns", agent.front.line("name"), message, cure)


def _values(agent: AgentDefinition) -> Iterator[tuple[str, str, str, str]]:
    front = agent.front
    for key, choices in _CHOICES.items():
        value = front.text(key)
        if value and value not in choices and not (key == "effort" and value.isdecimal()):
            yield "invalid-frontmatter", key, f"`{key}: {one_line(value, 40)}` is ignored", f"Use {_either(choices)}."
    if "maxTurns" in front.values and not re.fullmatch(r"0*[1-9][0-9]*", front.text("maxTurns")):
        yield "invalid-frontmatter", "maxTurns", "`maxTurns` is ignored", "Use a whole number from 1 up."
    if (model := front.text("model")) and not _MODEL.match(model):
        problem = f"`model: {one_line(model, 40)}` is no Claude model, and is sent to the API as it stands"
        yield "invalid-frontmatter", "model", problem, "Use sonnet, opus, haiku, fable, inherit or a full model id."
    if not re.fullmatch(r"[a-z0-9-]+", agent.name):
        yield "unknown-value", "name", "the name is outside the documented form", "Use lowercase letters and hyphens."
    if (colour := front.text("color")) and colour not in _COLOURS:
        yield "unknown-value", "color", f"{one_line(colour, 40)} is no known colour", f"Use {_either(_COLOURS)}."


def _either(choices: tuple[str, ...]) -> str:
    return f"{', '.join(choices[:-1])} or {choices[-1]}"


def _tools(agent: AgentDefinition) -> Iterator[tuple[str, str, str, str]]:
    if inherits_tools(agent.front):
        return
    if agent.front.values["tools"] == "":
        yield "invalid-frontmatter", "tools", "an empty `tools:` gives it no tools", "List them, or write `tools: []`."
    # Built-in tools come and go, but their names are always capitalised.
    names = agent.front.names("tools")
    strays = [name for name in names if not name[0].isupper() and not name.startswith("mcp__")]
    if strays:
        named = listing([one_line(name, 40) + did_you_mean(name, list(SCHEMA_BYTES)) for name in strays])
        outcome = ", so Claude Code refuses to launch it" if strays == names else ""
        is_fault = outcome or any(name.capitalize() in SCHEMA_BYTES for name in strays)
        cure = "Use the tools' exact names. Programs run through Bash, and MCP tools are mcp__server__tool."
        yield (
            "invalid-frontmatter" if is_fault else "unknown-value",
            "tools",
            f"no tool is named {named}{outcome}",
            cure,
        )


def _keys(agent: AgentDefinition) -> Iterator[tuple[str, str, str, str]]:
    if unknown := [key for key in agent.front.values if key not in _KEYS]:
        suggestions = dict.fromkeys(("allowed-tools", "allowedTools", "allowed_tools"), " (did you mean tools?)")
        named = listing(
            [one_line(key, 40) + (suggestions.get(key) or did_you_mean(key[:40], _KEYS)) for key in unknown]
        )
        yield "unknown-key", unknown[0], f"Claude Code 2.1.358 ignores {named}", "Mend the spelling, or delete it."
