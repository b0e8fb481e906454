"""What each agent type is sent, in the order of the request. Sizes in bytes were measured on Claude Code 2.1.358."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from pitboard.providers.definitions.blocks import estimate
from pitboard.providers.definitions.documents import Document
from pitboard.providers.definitions.frontmatter import Frontmatter
from pitboard.providers.definitions.project import MAIN, AgentDefinition, Instruction, Part, Parts, Project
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
MEMORY_LINES, MEMORY_BYTES = 200, 25_000
_HARNESS, _MEMORY_HARNESS, _ENVIRONMENT, _BUILT_IN_SKILLS = 1700, 13_000, 1800, 6400
_MAIN_TOOLS, _MAIN_HARNESS, _BUILT_IN_AGENTS, _FILE_HEADER = 32_200, 7200, 2400, 110
_LOOKING = ("Bash", "ListAgents", "Read", "ReportFindings", "Skill", "ToolSearch")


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


# The tools, the size of the system prompt, and whether CLAUDE.md and the rules are sent.
_BUILT_IN = {
    "general-purpose": (INHERITED, 3100, True),
    "Explore": (_LOOKING, 3600, False),
    "Plan": (_LOOKING, 3900, False),
}


def memory_tokens(memory: Document) -> int:
    """Estimate a memory file's tokens. Claude Code sends only the top of a MEMORY.md."""
    top = "\n".join(memory.text.split("\n")[:MEMORY_LINES])
    return estimate(top.encode()[:MEMORY_BYTES].decode(errors="ignore").strip())


def _tokens(size: int) -> int:
    return round(size / CHARACTERS_PER_TOKEN)


def _tools(tools: list[str]) -> Part:
    return Part("tools", f"tools: {', '.join(sorted(sent_tools(tools))) or 'none'}", schema_tokens(tools), "launches")


def _listed(agent: AgentDefinition) -> str:
    return f"- {agent.name}: {agent.front.text('description')} (Tools: {', '.join(agent.front.names('tools'))})"


@dataclass
class Requests:
    project: Project
    skills: dict[str, Document]
    memory_index: Document | None

    def of_every_type(self, launched: Iterable[str]) -> Parts:
        parts = {MAIN: self._main()} | {name: self._foreign() for name in launched if name != MAIN}
        parts |= {name: self._built_in(name) for name in _BUILT_IN}
        parts |= {agent.name: self._defined(agent) for agent in self.project.agents}
        return {name: list(sent) for name, sent in parts.items()}

    def _skill_listing_tokens(self) -> int:
        offered = (skill for skill in set(self.skills.values()) if not skill.front.is_on("disable-model-invocation"))
        return _tokens(_BUILT_IN_SKILLS) + sum(estimate(skill.front.text("description")) for skill in offered)

    def _instruction(self, instruction: Instruction) -> Part:
        path = instruction.document.path
        label = self.project.folders.label(path)
        if instruction.scope:
            return Part("rules", f"{label} (for {', '.join(instruction.scope)})", instruction.tokens, "on demand", path)
        return Part(
            "rules", f"{label} (imported)" if instruction.importer else label, instruction.tokens, "turns", path
        )

    def _messages(self, has_rules: bool, tools: list[str], agent: AgentDefinition | None = None) -> Iterator[Part]:
        if has_rules:
            yield from (self._instruction(instruction) for instruction in self.project.at_launch)
            if index := self.memory_index:
                yield Part("auto-memory", "auto-memory's MEMORY.md", memory_tokens(index), "turns", index.path)
        yield Part("task", "the task", None, "turns")
        for skill in agent.skills if agent else ():
            yield Part("skill", self.project.folders.label(skill.path), skill.tokens, "turns", skill.path)
        framing = _FILE_HEADER * len(self.project.at_launch) if has_rules else 0
        yield Part("harness", "environment, git status and framing", _tokens(_ENVIRONMENT + framing), "turns")
        if "Skill" in tools:
            yield Part("listing", "the list of skills", self._skill_listing_tokens(), "turns")
        yield from (self._instruction(instruction) for instruction in self.project.instructions if instruction.scope)

    def _defined(self, agent: AgentDefinition) -> Iterator[Part]:
        label = self.project.folders.label
        yield _tools(agent.tools)
        yield Part("body", label(agent.path), agent.document.tokens, "launches", agent.path)
        if agent.memory_file:
            yield Part("memory", "instructions for memory:", _tokens(_MEMORY_HARNESS), "launches")
            if memory := self.project.folders.reader.read(agent.memory_file):
                yield Part("memory", label(memory.path), memory_tokens(memory), "launches", memory.path)
        yield Part("harness", "Claude Code's notes", _tokens(_HARNESS), "launches")
        yield from self._messages(agent.loads_rules, agent.tools, agent)

    def _main(self) -> Iterator[Part]:
        yield Part("tools", "tools", _tokens(_MAIN_TOOLS), "launches")
        yield Part("harness", "Claude Code's system prompt", _tokens(_MAIN_HARNESS), "launches")
        for part in self._messages(True, ["Skill"]):
            if part.kind == "listing":
                described = _tokens(_BUILT_IN_AGENTS) + sum(estimate(_listed(agent)) for agent in self.project.agents)
                yield Part("listing", "every agent's description", described, "turns")
            yield part

    def _built_in(self, name: str) -> Iterator[Part]:
        tools, prompt, has_rules = _BUILT_IN[name]
        yield _tools(list(tools))
        yield Part("body", "built-in prompt", _tokens(prompt), "launches")
        yield from self._messages(has_rules, list(tools))

    def _foreign(self) -> Iterator[Part]:
        """Yield the parts of a type that only the history knows: a plugin's, or one that has been deleted."""
        yield Part("body", "tools and body, defined elsewhere", None, "launches")
        yield from self._messages(True, [])
