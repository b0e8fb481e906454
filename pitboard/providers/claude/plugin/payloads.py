"""What the plugin passes on from Claude Code, in neutral terms."""

from collections.abc import Mapping
from itertools import pairwise

from pitboard.parsers.base import Json, amount, mapping, moment, number, objects, string
from pitboard.parsers.claude.statusline import CACHE_LIFETIMES, WINDOW_MINUTES
from pitboard.parsers.events import Call, Reading, Session
from pitboard.providers.claude import holding
from pitboard.providers.holding import HoldPoint
from pitboard.providers.hooks import ModelChoice, Reason
from pitboard.providers.plugin import Audience, Author, FixedPart, Measurement, PartKind, Plugin
from pitboard.support.files import real_path
from pitboard.support.processes import arguments_of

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
        self.pid = int(environment["CLAUDE_PID"])
        self.root = real_path(environment["CLAUDE_PLUGIN_ROOT"].rpartition("/skills/")[0])

    def audience(self, in_terminal: bool) -> Audience:
        if in_terminal:
            return Audience.PERSON
        if self._environment.get("CLAUDE_CODE_ENTRYPOINT") in ("sdk-py", "sdk-ts"):
            return Audience.PROGRAM
        return Audience.HOST if self._flags().get("--input-format") == "stream-json" else Audience.NOBODY

    def author(self, payload: Json) -> Author:
        return _AUTHORS.get(string(payload.get("origin")), Author.OTHER)

    def waits(self, payload: Json) -> tuple[Reason, str] | None:
        return _WAITS.get(string(payload.get("waitingFor")))

    def measurement(self, session: str, payload: Json, now: float) -> Measurement:
        context, cache = mapping(payload.get("context")), mapping(payload.get("promptCache"))
        readings = []
        for window in objects(payload.get("rateLimits")):
            minutes, percent = WINDOW_MINUTES.get(string(window.get("kind"))), number(window.get("percentUsed"))
            if minutes and percent is not None and (resets_at := moment(window.get("resetsAt"), 0)):
                readings.append(Reading(minutes, resets_at, min(percent, 100), now))
        return Measurement(
            session=Session(
                session,
                window=amount(context.get("window")) or None,
                cache_ttl=CACHE_LIFETIMES.get(string(cache.get("ttl"))),
            ),
            readings=readings,
            warm_until=expires / 1000 if isinstance(expires := cache.get("expiresAt"), int | float) else 0,
            fixed_start=_fixed_start(mapping(context.get("breakdown"))),
        )

    def side_call(self, payload: Json) -> Call | None:
        from pitboard.parsers import otlp

        return otlp.side_call(payload)

    def hold_point(self, point: HoldPoint) -> HoldPoint:
        return holding.within_stall_timeout(point, self._environment)

    def is_fork(self, call: Call) -> bool:
        return "fork" in call.thread or "hook" in call.thread

    def named(self) -> ModelChoice:
        flags = self._flags()
        model = flags.get("--model") or flags.get("--agent") or self._environment.get("ANTHROPIC_MODEL", "")
        return ModelChoice(model, flags.get("--effort") or self._environment.get("CLAUDE_CODE_EFFORT_LEVEL", ""))

    def _flags(self) -> dict[str, str]:
        words = [part for word in arguments_of(self.pid) for part in word.split("=", 1)]
        return dict(pairwise(words))


def _fixed_start(breakdown: Json) -> tuple[FixedPart, ...]:
    """Each kind's named items, and then what is left of that kind with no name."""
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
