"""Agent definitions: which ones Claude Code accepts, and the skills and memory that each preloads."""

import os
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pitboard.audit.documents import Document
from pitboard.audit.findings import Charge, Finding, did_you_mean
from pitboard.audit.places import Places
from pitboard.audit.tools import listed_tools
from pitboard.providers.claude.frontmatter import Frontmatter

_NOT_AN_AGENT = re.compile(r"(readme|changelog|licen[cs]e|contributing|index|claude|agents)\b|_", re.IGNORECASE)


@dataclass(eq=False)
class Agent:
    document: Document
    folder: Path | None  # the project folder that defines it; None for the user's, which serves every project
    skills: list[Document]
    memory_file: Path | None

    @property
    def front(self) -> Frontmatter:
        return self.document.front

    @property
    def name(self) -> str:
        return self.front.text("name")

    @property
    def path(self) -> Path:
        return self.document.path

    @property
    def loads_rules(self) -> bool:
        return not self.front.is_on("omitClaudeMd")

    def finding(self, rule: str, line: int, message: str, cure: str, *charges: Charge) -> Finding:
        return Finding(rule, self.path, line, message, cure, self.name, charges)

    @cached_property
    def tools(self) -> list[str]:
        return listed_tools(self.front, has_memory=self.memory_file is not None)


def find_skills(places: Places) -> dict[str, Document]:
    """By every name that `skills:` accepts. The user's skill wins over the project's."""
    skills: dict[str, Document] = {}
    for folder in (*places.claude_folders, places.config):
        for path in places.reader.markdown_under(folder / "commands"):
            if document := places.reader.read(path):
                skills[":".join(path.relative_to(folder / "commands").with_suffix("").parts)] = document
        for skill in sorted(folder.glob("skills/*")):
            if document := places.reader.read(skill / "SKILL.md" if os.path.isdir(skill) else skill):
                skills[skill.name] = skills[document.front.text("name") or skill.name] = document
    return skills


def load_agents(places: Places, skills: dict[str, Document]) -> list[Agent]:
    """A project's agent replaces the user's of the same name."""
    chosen: dict[str, tuple[Document, Path]] = {}
    for folder in dict.fromkeys((places.config, *places.claude_folders)):
        for path in places.reader.markdown_under(folder / "agents"):
            if not (document := places.reader.read(path)) or not _is_accepted(document, places):
                continue
            name = document.front.text("name")
            twin, twins_folder = chosen.get(name, (document, folder))
            if twin is not document and twins_folder == folder:
                message = f"{places.label(document.path)} is also named {name}, and Claude Code keeps only one of them."
                places.reader.report("duplicate-name", twin.path, twin.front.line("name"), message, "Rename one.")
            chosen[name] = document, folder
    return [
        Agent(
            document,
            None if folder == places.config else folder.parent,
            _preloads(document, skills, places),
            _memory_file(document, places),
        )
        for _, (document, folder) in sorted(chosen.items())
    ]


def _is_accepted(document: Document, places: Places) -> bool:
    if refusal := _refusal(document):
        is_meant_as_agent = document.front.source or not _NOT_AN_AGENT.match(document.path.name)
        is_explained = "\0" in document.raw or document.has_bare_line_ends  # by the reader
        if is_meant_as_agent and not is_explained:
            line, cause, cure = refusal
            message = f"Claude Code drops this agent without a word: {cause}."
            places.reader.report("invalid-agent", document.path, line, message, cure)
    return refusal is None


def _refusal(document: Document) -> tuple[int, str, str] | None:
    front = document.front
    if not front.source:
        if document.text.startswith("---"):
            return 1, "its frontmatter is not closed", "Put a line of --- above and below the frontmatter."
        if re.search(r"^\s{0,8}---\s{1,8}(name|description):", document.text[:1000], re.MULTILINE):
            return 1, "something comes before its frontmatter", "Make --- the very first line."
        return 1, "it has no frontmatter", "Add frontmatter with a name and a description, or move the file out."
    if front.error:
        cure = "Quote the value, or write a long one as an indented block after `|`."
        return front.error_line, f"its frontmatter is not valid YAML ({front.error})", cure
    for key in ("name", "description"):
        if not front.text(key) or (front.text(key).isdecimal() and f"{key}: {front.text(key)}" in front.source):
            return front.line(key), f"it has no {key} that is text", f"Add `{key}:` with a line of text."
    if ":" in front.text("name") or front.text("name").startswith("-"):
        return front.line("name"), "a name cannot hold a colon or start with a hyphen", "Use letters and hyphens."
    return None


def _preloads(agent: Document, skills: dict[str, Document], places: Places) -> list[Document]:
    loaded = []
    for name in dict.fromkeys(agent.front.names("skills")):
        skill = skills.get(name)
        if skill and not skill.front.is_on("disable-model-invocation"):
            loaded.append(skill)
        elif skill or ":" not in name:  # plugin:skill is not ours to check
            missing = f"neither the project nor the user has it{did_you_mean(name, list(skills))}"
            cause = "it has disable-model-invocation" if skill else missing
            message, cure = f"The skill {name} is not preloaded: {cause}.", "Fix the skill, or take it off the list."
            places.reader.report("missing-skill", agent.path, agent.front.line("skills"), message, cure)
    return loaded


def _memory_file(agent: Document, places: Places) -> Path | None:
    folder = {
        "user": places.config / "agent-memory",
        "project": places.directory / ".claude/agent-memory",
        "local": places.directory / ".claude/agent-memory-local",
    }.get(agent.front.text("memory"))
    return folder / agent.front.text("name") / "MEMORY.md" if folder and places.has_memory else None
