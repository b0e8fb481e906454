"""Agent definitions: which ones Claude Code accepts, and the skills and memory that each preloads."""

import json
import os
import re
from pathlib import Path

import yaml

from pitboard.providers.claude.definitions.folders import ClaudeFolders
from pitboard.providers.claude.definitions.parts import listed_tools
from pitboard.providers.definitions.documents import Document
from pitboard.providers.definitions.findings import did_you_mean
from pitboard.providers.definitions.frontmatter import Frontmatter
from pitboard.providers.definitions.project import AgentDefinition

_NOT_AN_AGENT = re.compile(r"(readme|changelog|licen[cs]e|contributing|index|claude|agents)\b|_", re.IGNORECASE)
# Claude Code ends the block at the first three dashes, even in the middle of a line.
_BLOCK = re.compile(r"---[ \t]*\n(.*?)---", re.DOTALL)
_ENTRY = re.compile(r"^([A-Za-z_-]+): +(\S.*)$", re.MULTILINE)
_NEEDS_QUOTES = re.compile(r"[{}\[\]*&#!|>%@`]|: ")


def find_skills(folders: ClaudeFolders) -> dict[str, Document]:
    """Return the skills by every name that `skills:` accepts. The user's skill wins over the project's."""
    skills: dict[str, Document] = {}
    for folder in (*folders.claude_folders, folders.config):
        for path in folders.reader.markdown_under(folder / "commands"):
            if document := folders.reader.read(path):
                skills[":".join(path.relative_to(folder / "commands").with_suffix("").parts)] = document
        for skill in sorted(folder.glob("skills/*")):
            if document := folders.reader.read(skill / "SKILL.md" if os.path.isdir(skill) else skill):
                skills[skill.name] = skills[document.front.text("name") or skill.name] = document
    return skills


def load_agents(folders: ClaudeFolders, skills: dict[str, Document]) -> list[AgentDefinition]:
    """Load the agent definitions. A project's agent replaces the user's of the same name."""
    chosen: dict[str, tuple[Document, Path]] = {}
    for folder in dict.fromkeys((folders.config, *folders.claude_folders)):
        for path in folders.reader.markdown_under(folder / "agents"):
            if not (document := folders.reader.read(path)) or not _is_accepted(document, folders):
                continue
            name = document.front.text("name")
            twin, twins_folder = chosen.get(name, (document, folder))
            if twin is not document and twins_folder == folder:
                message = (
                    f"{folders.label(document.path)} is also named {name}, and Claude Code keeps only one of them."
                )
                folders.reader.report("duplicate-name", twin.path, twin.front.line("name"), message, "Rename one.")
            chosen[name] = document, folder
    return [_definition(document, folder, skills, folders) for _, (document, folder) in sorted(chosen.items())]


def _definition(
    document: Document, folder: Path, skills: dict[str, Document], folders: ClaudeFolders
) -> AgentDefinition:
    memory_file = _memory_file(document, folders)
    return AgentDefinition(
        document=document,
        folder=None if folder == folders.config else folder.parent,
        skills=_preloads(document, skills, folders),
        memory_file=memory_file,
        tools=listed_tools(document.front, has_memory=memory_file is not None),
        loads_rules=not document.front.is_on("omitClaudeMd"),
    )


def _is_accepted(document: Document, folders: ClaudeFolders) -> bool:
    if refusal := _refusal(document):
        is_meant_as_agent = document.front.source or not _NOT_AN_AGENT.match(document.path.name)
        is_explained = "\0" in document.raw or document.has_bare_line_ends  # by the reader
        if is_meant_as_agent and not is_explained:
            line, cause, cure = refusal
            message = f"Claude Code drops this agent without a word: {cause}."
            folders.reader.report("invalid-agent", document.path, line, message, cure)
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


def _preloads(agent: Document, skills: dict[str, Document], folders: ClaudeFolders) -> list[Document]:
    loaded = []
    for name in dict.fromkeys(agent.front.names("skills")):
        skill = skills.get(name)
        if skill and not skill.front.is_on("disable-model-invocation"):
            loaded.append(skill)
        elif skill or ":" not in name:  # plugin:skill is not ours to check
            missing = f"neither the project nor the user has it{did_you_mean(name, list(skills))}"
            cause = "it has disable-model-invocation" if skill else missing
            message, cure = f"The skill {name} is not preloaded: {cause}.", "Fix the skill, or take it off the list."
            folders.reader.report("missing-skill", agent.path, agent.front.line("skills"), message, cure)
    return loaded


def _memory_file(agent: Document, folders: ClaudeFolders) -> Path | None:
    folder = {
        "user": folders.config / "agent-memory",
        "project": folders.directory / ".claude/agent-memory",
        "local": folders.directory / ".claude/agent-memory-local",
    }.get(agent.front.text("memory"))
    return folder / agent.front.text("name") / "MEMORY.md" if folder and folders.has_memory else None


def parse_frontmatter(text: str) -> Frontmatter:
    if not (block := _BLOCK.match(text)):
        return Frontmatter()
    first_try = _load(block[0], block[1])
    if not first_try.error:
        return first_try
    # Claude Code tries once more with awkward values quoted, so `description: Use when: x` loads.
    return _load(block[0], _ENTRY.sub(_quote, block[1].replace("\t", "  ")))


def _load(source: str, text: str) -> Frontmatter:
    try:
        values = yaml.load(text, yaml.BaseLoader) or {}  # builds strings, lists and dicts only
    except yaml.MarkedYAMLError as error:
        mark = error.context_mark if "scanning" in (error.context or "") else error.problem_mark
        return Frontmatter({}, source, str(error.problem), mark.line + 2 if mark else 1)
    except yaml.YAMLError:
        return Frontmatter({}, source, "it holds a control character")
    except RecursionError:
        return Frontmatter({}, source, "it is nested too deeply")
    if not isinstance(values, dict):
        return Frontmatter({}, source, "it is not a list of `key: value` lines", 2)
    return Frontmatter(values, source)


def _quote(entry: re.Match[str]) -> str:
    key, value = entry[1], entry[2].rstrip()
    is_quoted = value[0] in "'\"" and value[-1] == value[0]
    if is_quoted or not _NEEDS_QUOTES.search(value):
        return entry[0]
    return f"{key}: {json.dumps(value, ensure_ascii=False)}"
