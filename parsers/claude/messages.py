"""Claude's messages: their usage, their tool calls, and which user records are prompts.

zoneinfo is imported only to read a limit's reset time, since hooks load this module.
"""

import re
from datetime import datetime, timedelta
from typing import NamedTuple

import orjson

from pitboard.parsers.base import (
    Json,
    amount,
    epoch_seconds,
    mapping,
    number,
    objects,
    required,
    string,
    text_of,
    whole_number,
)
from pitboard.parsers.events import LimitScope, ToolKind
from pitboard.parsers.tools import command_kind, digest, edit_digest

SYNTHETIC = "<synthetic>"
INTERRUPTED = "[Request interrupted by user"
SKILL_TEXT = "Base directory for this skill:"  # begins the user record that loads a skill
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
# A scan tests these for every tool call, and looking up an enum's member costs more than the test.
_SHELL = ToolKind.SHELL
_READ = ToolKind.READ
_EDIT = ToolKind.EDIT
_OTHER = ToolKind.OTHER
_FAMILIES = "opus|sonnet|haiku|fable"
CAVEAT = "Caveat: The messages below were generated"  # Old versions put it before a built-in command.
_NOT_PROMPTS = ("<local-command-", "<command-name>", "<bash-", "<task-notification", "<teammate-message", CAVEAT)
_LEADING_REMINDERS = r"(?s)^(?:\s*<(system-reminder|ide_\w+)>.*?</\1>)+"
_RESET_TIME = r"resets (?:(\w{3}) (\d+),? (?:at )?)?(\d+)(?::(\d\d))? ?([ap])m \(([\w/+-]+)\)"
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_LONGEST_ERROR = 400


class Counts(NamedTuple):
    """A response's tokens, under the names and in the order of a `Call`'s fields."""

    input: int
    output: int
    cache_read: int
    cache_write: int
    write_1h: int
    context: int


def usage_counts(usage: Json) -> Counts:
    """Return the tokens in a message's usage. Raise Malformed if one of its counts is no count."""
    fresh = amount(required(usage).get("input_tokens"))
    output = amount(usage.get("output_tokens"))
    read = amount(usage.get("cache_read_input_tokens"))
    written = amount(usage.get("cache_creation_input_tokens"))
    hour = amount(mapping(usage.get("cache_creation")).get("ephemeral_1h_input_tokens"))
    context = context_of(usage.get("iterations"), fresh + read + written)
    return Counts(fresh, output, read, written, min(hour, written), context)


def context_of(iterations: object, all_input: int) -> int:
    """Return a conversation's length. A usage sums its iterations, but the conversation is only as long as the last."""
    if type(iterations) is not list or len(iterations) < 2:
        return all_input
    passes = [item for item in objects(iterations) if item.get("type") == "message"]
    if len(passes) < 2:
        return all_input
    return usage_counts(passes[-1]).context


def searches_in(usage: Json) -> int:
    """Return the number of web searches that the API made within this very call."""
    return whole_number(mapping(usage.get("server_tool_use")).get("web_search_requests"))


def searches_behind(details: Json) -> int:
    """Return the number of searches made for one WebSearch, by a call that reaches no transcript.

    `details` is the record's `toolUseResult`.
    """
    stated = number(details.get("searchCount"))
    if stated is not None:
        return int(stated)
    if "results" in details:
        return len(objects(details["results"]))
    return 1


def tool_facts(name: str, arguments: Json) -> tuple[ToolKind, str, int]:
    """Return a tool call's kind, target and digest."""
    kind = _TOOL_KINDS.get(name, _OTHER)
    target = ""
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
    except orjson.JSONEncodeError:  # They are nested too deeply.
        return kind, target, 0


def result_size(content: object) -> int:
    """Return a tool result's length in characters, with an allowance for each image."""
    if type(content) is str:
        return len(content)
    images = [block for block in objects(content) if block.get("type") == "image"]
    return len(text_of(content)) + IMAGE_CHARACTERS * len(images)


def prompt_text(record: Json, text: str) -> str:
    """Return what the user typed, or "" if Claude Code wrote this user record itself."""
    if record.get("isMeta") or record.get("isCompactSummary") or text.startswith(INTERRUPTED):
        return ""
    if mapping(record.get("origin")).get("kind", "human") != "human":
        return ""
    if "<" in text:
        if text.startswith("<command-message>"):  # This is a skill. Built-in commands start with their name.
            name = re.findall(r"<command-name>([^<]*)", text)[:1]
            return " ".join(name + re.findall(r"(?s)<command-args>(.*)</command-args>", text)).strip()
        text = re.sub(_LEADING_REMINDERS, "", text)
    text = text.strip()
    return "" if text.startswith(_NOT_PROMPTS) else text


def limit_reached(record: Json, at: float) -> tuple[str, int] | None:
    """Return the scope and reset time (0 if unknown) of a plan limit that this synthetic message reports."""
    prose = text_of(mapping(record.get("message")).get("content"))[:_LONGEST_ERROR]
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
    if family:
        return LimitScope(window, family[1])
    return LimitScope(window)


def _reset_in_prose(prose: str, at: float) -> float:
    """Return the time in "resets 5:37pm (UTC)" or "resets Jul 23 at 6pm (America/Los_Angeles)", or else 0."""
    from zoneinfo import ZoneInfo

    found = re.search(_RESET_TIME, prose)
    if not found:
        return 0
    month_name, day, clock_hour, minute, half, zone = found.groups()
    try:
        hour = int(clock_hour) % 12
        if half == "p":
            hour += 12
        now = datetime.fromtimestamp(at, ZoneInfo(zone))
        reset = now.replace(hour=hour, minute=int(minute or 0), second=0, microsecond=0)
        if month_name:
            month = _MONTHS.index(month_name) + 1
            year = now.year + 1 if month < now.month else now.year
            return reset.replace(year=year, month=month, day=int(day)).timestamp()
    except (ValueError, KeyError, OSError):
        return 0
    if reset <= now:
        reset += timedelta(days=1)
    return reset.timestamp()
