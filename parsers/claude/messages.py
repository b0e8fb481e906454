"""Claude's messages: their usage, their tool calls, and which user records are prompts."""

import re
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any

import orjson

from pitboard.parsers.base import (
    MOST_TOKENS,
    Json,
    amount,
    epoch_seconds,
    mapping,
    number,
    objects,
    required,
    string,
    text_of,
)
from pitboard.parsers.events import LimitScope, ToolKind
from pitboard.parsers.tools import command_kind, digest, edit_digest

SYNTHETIC = "<synthetic>"
INTERRUPTED = "[Request interrupted by user"
IMAGE_CHARACTERS = 5000  # about what a screenshot costs, as text
_TOOL_KINDS = {
    "Read": ToolKind.READ,
    "Bash": ToolKind.SHELL,
    "PowerShell": ToolKind.SHELL,
    **dict.fromkeys(("Edit", "MultiEdit", "Write", "NotebookEdit"), ToolKind.EDIT),
    **dict.fromkeys(("Agent", "Task"), ToolKind.AGENT),
    **dict.fromkeys(("AskUserQuestion", "ExitPlanMode"), ToolKind.ASK),
    "Skill": ToolKind.SKILL,
}
# Looking up an enum's member costs more than the test that it is for.
_SHELL, _READ, _EDIT, _OTHER = ToolKind.SHELL, ToolKind.READ, ToolKind.EDIT, ToolKind.OTHER
_FAMILIES = "opus|sonnet|haiku|fable"
_NOT_PROMPTS = ("<local-command-", "<command-name>", "<bash-", "<task-notification", "<teammate-message", "Caveat: ")


def usage_counts(usage: Json) -> tuple[int, int, int, int, int, int]:
    """Input, output, cache read, cache write, the 1-hour part of that, and context."""
    get: Callable[[str], Any] = required(usage).get
    fresh, output, read = get("input_tokens"), get("output_tokens"), get("cache_read_input_tokens")
    written, lifetimes = get("cache_creation_input_tokens"), get("cache_creation")
    hour: Any = lifetimes.get("ephemeral_1h_input_tokens") if type(lifetimes) is dict else 0
    # One test for the usual case: the bits of counts that are all in range are in range too.
    whole = type(fresh) is type(output) is type(read) is type(written) is type(hour) is int
    if not whole or not 0 <= fresh | output | read | written | hour < MOST_TOKENS:
        fresh, output, read, written, hour = map(amount, (fresh, output, read, written, hour))
    context = context_of(get("iterations"), fresh + read + written)
    return fresh, output, read, written, hour if hour < written else written, context


def context_of(iterations: object, all_input: int) -> int:
    """The top level sums the iterations; the conversation is only as long as the last."""
    if type(iterations) is not list or len(iterations) < 2:
        return all_input
    passes = [item for item in objects(iterations) if item.get("type") == "message"]
    return usage_counts(passes[-1])[5] if len(passes) > 1 else all_input


def searches_in(usage: Json) -> int:
    """Of the web, made by the API within this very call."""
    return int(number(mapping(usage.get("server_tool_use")).get("web_search_requests")) or 0)


def searches_behind(details: Json) -> int:
    """Made for one WebSearch, by a call that reaches no transcript. `details` is the record's `toolUseResult`."""
    if (stated := number(details.get("searchCount"))) is not None:
        return int(stated)
    return len(objects(details["results"])) if "results" in details else 1


def tool_facts(name: str, arguments: Json) -> tuple[ToolKind, str, int]:
    """A tool call's kind, target and digest."""
    kind, target = _TOOL_KINDS.get(name, _OTHER), ""
    if kind is _SHELL:
        command = string(arguments.get("command"))
        return command_kind(command), "", digest(command.encode())
    if kind is _READ or kind is _EDIT:
        target = string(arguments.get("file_path") or arguments.get("notebook_path"))
        if name == "Edit":
            return kind, target, edit_digest(string(arguments.get("old_string")), string(arguments.get("new_string")))
    elif kind is ToolKind.AGENT:
        target = string(arguments.get("subagent_type")) or "general-purpose"
    elif kind is ToolKind.SKILL:
        target = string(arguments.get("skill") or arguments.get("command"))
    try:
        return kind, target, digest(orjson.dumps(arguments))
    except orjson.JSONEncodeError:  # nested too deeply
        return kind, target, 0


def result_size(content: object) -> int:
    if type(content) is str:
        return len(content)
    return len(text_of(content)) + IMAGE_CHARACTERS * sum(block.get("type") == "image" for block in objects(content))


def prompt_text(record: Json, text: str) -> str:
    """What the user typed, or "" if Claude Code wrote this user record itself."""
    if record.get("isMeta") or record.get("isCompactSummary") or text.startswith(INTERRUPTED):
        return ""
    if mapping(record.get("origin")).get("kind", "human") != "human":
        return ""
    if "<" in text:
        if text.startswith("<command-message>"):  # a skill; built-in commands start with their name
            return " ".join(re.findall(r"<command-(?:name|args)>([^<]*)", text)).strip()
        text = re.sub(r"(?s)^(?:\s*<(system-reminder|ide_\w+)>.*?</\1>)+", "", text)
    text = text.strip()
    return "" if text.startswith(_NOT_PROMPTS) else text


def limit_reached(record: Json, at: float) -> tuple[str, int] | None:
    """Return the scope and reset time (0 if unknown) of a plan limit that this synthetic message reports."""
    prose = text_of(mapping(record.get("message")).get("content"))[:400]
    quota = mapping(record.get("quotaLimits"))
    old_style = re.search(r"limit reached\|(\d{10})\b", prose)
    if old_style:
        return "", int(old_style[1])
    # A plain 429 has the same `error`, and says "API Error".
    if record.get("error") != "rate_limit" or (prose.startswith("API Error") and not quota):
        return None
    scope = limit_scope(string(quota.get("rateLimitType")), prose)
    return scope.detail, int(epoch_seconds(quota.get("resetsAt")) or _reset_in_prose(prose, at))


def limit_scope(window: str, prose: str = "") -> LimitScope:
    """Find the family that a limit concerns, in a name such as "seven_day_opus" or else in "your Opus limit"."""
    if window:
        family = re.search(f"_({_FAMILIES})$", window)
    else:
        family = re.search(f"(?:^|your )({_FAMILIES}) (?:weekly )?limit", prose.lower())
    return LimitScope(window, family[1] if family else "")


def _reset_in_prose(prose: str, at: float) -> float:
    """Reads "resets 5:37pm (UTC)" and "resets Jul 23 at 6pm (America/Los_Angeles)"."""
    from zoneinfo import ZoneInfo

    found = re.search(r"resets (?:(\w{3}) (\d+),? (?:at )?)?(\d+)(?::(\d\d))? ?([ap])m \(([\w/+-]+)\)", prose)
    if not found:
        return 0
    month, day, hour, minute, half, zone = found.groups()
    try:
        now = datetime.fromtimestamp(at, ZoneInfo(zone))
        reset = now.replace(hour=int(hour) % 12 + 12 * (half == "p"), minute=int(minute or 0), second=0, microsecond=0)
        if month:
            number = "JanFebMarAprMayJunJulAugSepOctNovDec".index(month) // 3 + 1
            return reset.replace(year=now.year + (number < now.month), month=number, day=int(day)).timestamp()
    except (ValueError, KeyError, OSError):
        return 0
    return (reset if reset > now else reset + timedelta(days=1)).timestamp()
