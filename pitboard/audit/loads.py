"""What each agent type is sent, in the order of the request. Sizes in bytes were measured on Claude Code 2.1.358."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from pitboard.audit.agents import Agent
from pitboard.audit.blocks import estimate
from pitboard.audit.history import MAIN, LaunchHistory, TypeUsage
from pitboard.audit.instructions import Instruction
from pitboard.audit.project import Project, memory_tokens
from pitboard.audit.tools import INHERITED, schema_tokens, sent_tools
from pitboard.support.text import CHARACTERS_PER_TOKEN
from pitboard.usage.prices import Prices

Cached = Literal["launches", "turns", "on demand"]
Kind = Literal["tools", "harness", "body", "memory", "rules", "auto-memory", "task", "skill", "listing"]

DEFAULT_MODEL = "opus"
_HARNESS, _MEMORY_HARNESS, _ENVIRONMENT, _BUILT_IN_SKILLS = 1700, 13_000, 1800, 6400
_MAIN_TOOLS, _MAIN_HARNESS, _BUILT_IN_AGENTS, _FILE_HEADER = 32_200, 7200, 2400, 110
_LOOKING = ("Bash", "ListAgents", "Read", "ReportFindings", "Skill", "ToolSearch")
# The tools, the size of the system prompt, and whether CLAUDE.md and the rules are sent.
_BUILT_IN = {
    "general-purpose": (INHERITED, 3100, True),
    "Explore": (_LOOKING, 3600, False),
    "Plan": (_LOOKING, 3900, False),
}


class Part(NamedTuple):
    kind: Kind
    label: str
    tokens: int | None
    cached: Cached
    path: Path | None = None


class Load(NamedTuple):
    """One agent type. Only the user's and the project's have an `agent`."""

    name: str
    model: str
    parts: list[Part]
    usage: TypeUsage | None
    agent: Agent | None = None

    def tokens(self, *kinds: Kind) -> int:
        """At launch: of these kinds, or of all."""
        sent = (part for part in self.parts if part.cached != "on demand")
        return sum(part.tokens or 0 for part in sent if not kinds or part.kind in kinds)

    @property
    def is_complete(self) -> bool:
        return all(part.tokens is not None for part in self.parts if part.kind != "task")

    @property
    def files(self) -> dict[Path, int]:
        """The files that it has before its first call, with their tokens."""
        return {part.path: part.tokens or 0 for part in self.parts if part.path and part.cached != "on demand"}


def _tokens(size: int) -> int:
    return round(size / CHARACTERS_PER_TOKEN)


def skill_listing_tokens(project: Project) -> int:
    offered = (skill for skill in set(project.skills.values()) if not skill.front.is_on("disable-model-invocation"))
    return _tokens(_BUILT_IN_SKILLS) + sum(estimate(skill.front.text("description")) for skill in offered)


def _tools(tools: list[str]) -> Part:
    return Part("tools", f"tools: {', '.join(sorted(sent_tools(tools))) or 'none'}", schema_tokens(tools), "launches")


def _instruction(project: Project, instruction: Instruction) -> Part:
    path = instruction.document.path
    label = project.places.label(path)
    if instruction.scope:
        return Part("rules", f"{label} (for {', '.join(instruction.scope)})", instruction.tokens, "on demand", path)
    return Part("rules", f"{label} (imported)" if instruction.importer else label, instruction.tokens, "turns", path)


def _messages(project: Project, has_rules: bool, tools: list[str], agent: Agent | None = None) -> Iterator[Part]:
    if has_rules:
        yield from (_instruction(project, instruction) for instruction in project.at_launch)
        if index := project.memory_index:
            yield Part("auto-memory", "auto-memory's MEMORY.md", memory_tokens(index), "turns", index.path)
    yield Part("task", "the task", None, "turns")
    for skill in agent.skills if agent else ():
        yield Part("skill", project.places.label(skill.path), skill.tokens, "turns", skill.path)
    framing = _FILE_HEADER * len(project.at_launch) if has_rules else 0
    yield Part("harness", "environment, git status and framing", _tokens(_ENVIRONMENT + framing), "turns")
    if "Skill" in tools:
        yield Part("listing", "the list of skills", skill_listing_tokens(project), "turns")
    yield from (_instruction(project, instruction) for instruction in project.instructions if instruction.scope)


def _defined(project: Project, agent: Agent) -> Iterator[Part]:
    label = project.places.label
    yield _tools(agent.tools)
    yield Part("body", label(agent.path), agent.document.tokens, "launches", agent.path)
    if agent.memory_file:
        yield Part("memory", "instructions for memory:", _tokens(_MEMORY_HARNESS), "launches")
        if memory := project.places.reader.read(agent.memory_file):
            yield Part("memory", label(memory.path), memory_tokens(memory), "launches", memory.path)
    yield Part("harness", "Claude Code's notes", _tokens(_HARNESS), "launches")
    yield from _messages(project, agent.loads_rules, agent.tools, agent)


def _listed(agent: Agent) -> str:
    return f"- {agent.name}: {agent.front.text('description')} (Tools: {', '.join(agent.front.names('tools'))})"


def _main(project: Project) -> Iterator[Part]:
    yield Part("tools", "tools", _tokens(_MAIN_TOOLS), "launches")
    yield Part("harness", "Claude Code's system prompt", _tokens(_MAIN_HARNESS), "launches")
    for part in _messages(project, True, ["Skill"]):
        if part.kind == "listing":
            described = _tokens(_BUILT_IN_AGENTS) + sum(estimate(_listed(agent)) for agent in project.agents)
            yield Part("listing", "every agent's description", described, "turns")
        yield part


def _built_in(project: Project, name: str) -> Iterator[Part]:
    tools, prompt, has_rules = _BUILT_IN[name]
    yield _tools(list(tools))
    yield Part("body", "built-in prompt", _tokens(prompt), "launches")
    yield from _messages(project, has_rules, list(tools))


def _foreign(project: Project) -> Iterator[Part]:
    """A type that only the history knows: a plugin's, or one that has been deleted."""
    yield Part("body", "tools and body, defined elsewhere", None, "launches")
    yield from _messages(project, True, [])


def all_loads(project: Project, history: LaunchHistory, prices: Prices) -> dict[str, Load]:
    session = history.usage.get(MAIN)
    configured = project.places.setting("model")
    inherited = session.model if session else configured if isinstance(configured, str) else DEFAULT_MODEL
    agents = {agent.name: agent for agent in project.agents}
    parts = {MAIN: _main(project)} | {name: _foreign(project) for name in history.usage if name != MAIN}
    parts |= {name: _built_in(project, name) for name in _BUILT_IN}
    parts |= {name: _defined(project, agent) for name, agent in agents.items()}
    loads = {}
    for name, its_parts in parts.items():
        agent, usage = agents.get(name), history.usage.get(name)
        model = agent.front.text("model") if agent else ""
        if model.lower() in ("", "inherit"):
            model = usage.model if usage else DEFAULT_MODEL if inherited == "default" else inherited
        loads[name] = Load(name, model, _as_cached(list(its_parts), model, prices), usage, agent)
    return loads


def _as_cached(parts: list[Part], model: str, prices: Prices) -> list[Part]:
    """Launches share no prefix that is shorter than the model's minimum."""
    price = prices.of(model)
    prefix = [part.tokens for part in parts if part.cached == "launches"]
    if price and price.min_cacheable and None not in prefix and sum(filter(None, prefix)) < price.min_cacheable:
        return [part._replace(cached="turns") if part.cached == "launches" else part for part in parts]
    return parts
