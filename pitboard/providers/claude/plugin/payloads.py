"""What the plugin passes on from Claude Code, in neutral terms."""

import os
from collections.abc import Mapping
from contextlib import suppress
from itertools import pairwise

from pitboard.parsers.base import Json, amount, mapping, moment, number, objects, string
from pitboard.parsers.claude.statusline import CACHE_LIFETIMES, WINDOW_MINUTES, other_reading
from pitboard.parsers.events import Call, Reading, Session
from pitboard.providers.claude import holding
from pitboard.providers.claude.plugin import COMMAND_FILE, SERVED_VARIABLE
from pitboard.providers.hooks import Author, HoldPoint, ModelChoice, Reason
from pitboard.providers.plugin import Audience, FailedOutput, FixedPart, Measurement, PartKind, Plugin
from pitboard.support.files import real_path
from pitboard.support.processes import arguments_of
from pitboard.system import SYSTEM

_QUEUE_TAIL = 4 << 20
_AUTHORS = {
    "composer": Author.PERSON,
    "bridge": Author.PERSON,
    "sdk": Author.HOST,
    "auto-continuation": Author.RESET,
    "task-notification": Author.BACKGROUND,
}
_WAITS = {
    "sandbox request": (Reason.PERMISSION, "allow access beyond the sandbox?"),
    "worker request": (Reason.PERMISSION, "allow a teammate's request?"),
    "goal proposal": (Reason.QUESTION, "accept the proposed goal?"),
}
_KINDS = {
    "system_prompt": PartKind.SYSTEM_PROMPT,
    "system_tools": PartKind.TOOLS,
    "mcp_tools": PartKind.MCP,
    "mcp_instructions": PartKind.MCP,
    "custom_agents": PartKind.AGENTS,
    "memory_files": PartKind.MEMORY,
    "skills": PartKind.SKILLS,
}


class ClaudePlugin(Plugin):
    def __init__(self, environment: Mapping[str, str]) -> None:
        self._environment = environment
        self.pid = int(environment.get("CLAUDE_PID") or os.getppid())
        self.root = real_path(SYSTEM.with_slashes(environment["CLAUDE_PLUGIN_ROOT"]).rpartition("/skills/")[0])

    def is_installed(self) -> bool:
        return os.path.exists(os.path.join(self._environment["CLAUDE_PLUGIN_ROOT"], COMMAND_FILE))

    def shows_own_dialog(self, waiting_for: str) -> bool:
        return waiting_for == "dialog open"

    def was_signalled(self, payload: Json) -> bool:
        return payload.get("reason") == "other"

    def audience(self, in_terminal: bool) -> Audience:
        if in_terminal:
            return Audience.PERSON
        if self._environment.get("CLAUDE_CODE_ENTRYPOINT") in ("sdk-py", "sdk-ts"):
            return Audience.PROGRAM
        return Audience.HOST if self._flags().get("--input-format") == "stream-json" else Audience.NOBODY

    def author(self, payload: Json) -> Author:
        return _AUTHORS.get(string(payload.get("origin")), Author.OTHER)

    def is_from_prompt_box(self, payload: Json) -> bool:
        return payload.get("origin") == "composer"

    def has_queued_prompt(self, transcript: str) -> bool:
        from pitboard.parsers.lines import records

        is_queued = False
        with open(transcript, "rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - _QUEUE_TAIL))
            for record in records(file):
                if record.get("type") in ("queue-operation", "assistant"):
                    is_queued = record.get("operation") == "enqueue"
        return is_queued

    def waiting_for(self, payload: Json) -> str:
        return string(payload.get("waitingFor"))

    def waits(self, waiting_for: str) -> tuple[Reason, str] | None:
        return _WAITS.get(waiting_for)

    def measurement(self, session: str, payload: Json, now: float) -> Measurement:
        context, cache = mapping(payload.get("context")), mapping(payload.get("promptCache"))
        readings, other_readings = [], []
        for window in objects(payload.get("rateLimits")):
            kind, percent = string(window.get("kind")), number(window.get("percentUsed"))
            resets_at = moment(window.get("resetsAt"), 0)
            if percent is None:
                continue
            if kind not in WINDOW_MINUTES:
                other_readings.append(other_reading(kind, percent, resets_at, now))
            elif resets_at:
                readings.append(Reading(WINDOW_MINUTES[kind], resets_at, min(percent, 100), now))
        return Measurement(
            session=Session(
                session,
                window=amount(context.get("window")) or None,
                cache_ttl=CACHE_LIFETIMES.get(string(cache.get("ttl"))),
            ),
            readings=readings,
            other_readings=other_readings,
            warm_until=expires / 1000 if isinstance(expires := cache.get("expiresAt"), int | float) else 0,
            fixed_start=_fixed_start(mapping(context.get("breakdown"))),
            compacts_at=_compacts_at(mapping(context.get("breakdown"))),
        )

    def call(self, payload: Json) -> Call:
        from pitboard.parsers import otlp

        return otlp.call_of(payload)

    def hold_point(self, point: HoldPoint) -> HoldPoint:
        return holding.within_stall_timeout(point, self._environment)

    def failed_output(self, payload: Json) -> FailedOutput | None:
        from pitboard.providers.claude import tool_output

        return tool_output.of_failure(payload)

    def commands_stand_back(self) -> bool:
        with suppress(OSError), open(os.path.join(self.root, "settings.json"), "rb") as file:
            return SERVED_VARIABLE.encode() in file.read()
        return False

    def is_fork(self, call: Call) -> bool:
        return "fork" in call.thread or "hook" in call.thread

    def named(self) -> ModelChoice:
        flags = self._flags()
        model = flags.get("--model") or flags.get("--agent") or self._environment.get("ANTHROPIC_MODEL", "")
        return ModelChoice(model, flags.get("--effort") or self._environment.get("CLAUDE_CODE_EFFORT_LEVEL", ""))

    def _flags(self) -> dict[str, str]:
        words = [part for word in arguments_of(self.pid) for part in word.split("=", 1)]
        return dict(pairwise(words))


def _compacts_at(breakdown: Json) -> int | None:
    if breakdown.get("isAutoCompactEnabled") is False:
        return 0
    return int(number(breakdown.get("autoCompactThreshold")) or 0) or None


def _fixed_start(breakdown: Json) -> tuple[FixedPart, ...]:
    """Return each kind's named items, and then what is left of that kind with no name."""
    skills = objects(mapping(breakdown.get("skills")).get("skillFrontmatter"))
    servers = [tool for tool in objects(breakdown.get("mcpTools")) if tool.get("isLoaded")]
    sizes: dict[tuple[PartKind, str], int] = {}
    for kind, key, items in (
        (PartKind.MCP, "serverName", servers),
        (PartKind.AGENTS, "agentType", objects(breakdown.get("agents"))),
        (PartKind.MEMORY, "path", objects(breakdown.get("memoryFiles"))),
        (PartKind.SKILLS, "name", skills),
    ):
        for item in items:
            name = kind, string(item.get(key))
            sizes[name] = sizes.get(name, 0) + amount(item.get("tokens"))
    totals = dict.fromkeys(PartKind, 0)
    for category in objects(breakdown.get("categories")):
        if category.get("kind") == "used" and category.get("id") in _KINDS:
            totals[_KINDS[category["id"]]] += amount(category.get("tokens"))
    parts = [FixedPart(kind, name, tokens) for (kind, name), tokens in sizes.items()]
    rest = [FixedPart(kind, "", totals[kind] - sum(p.tokens for p in parts if p.kind is kind)) for kind in PartKind]
    return tuple(part for part in parts + rest if part.tokens > 0)
