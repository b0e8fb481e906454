"""Everything that Claude Code finds when it starts in a directory."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pitboard.providers.claude.definitions import checks
from pitboard.providers.claude.definitions.agents import find_skills, load_agents, parse_frontmatter
from pitboard.providers.claude.definitions.folders import ClaudeFolders
from pitboard.providers.claude.definitions.instructions import load_instructions
from pitboard.providers.claude.definitions.parts import Requests
from pitboard.providers.definitions.documents import Document, Reader, real
from pitboard.providers.definitions.findings import Finding
from pitboard.providers.definitions.project import MAIN, AgentDefinition, Parts, Project

DEFAULT_MODEL = "opus"


@dataclass
class ClaudeProject(Project):
    folders: ClaudeFolders
    skills: dict[str, Document]

    @cached_property
    def memory_index(self) -> Document | None:
        return self.folders.reader.read(self.folders.auto_memory / "MEMORY.md") if self.folders.has_memory else None

    def parts(self, launched: Iterable[str]) -> Parts:
        return Requests(self, self.skills, self.memory_index).of_every_type(launched)

    def model_of(self, agent: AgentDefinition) -> str:
        model = agent.front.text("model")
        return "" if model.lower() == "inherit" else model

    def default_model(self) -> str:
        configured = self.folders.setting("model")
        return configured if isinstance(configured, str) and configured != "default" else DEFAULT_MODEL

    def own_findings(self, parts: Parts, longest_launches: Mapping[str, int]) -> Iterator[Finding]:
        for agent in self.agents:
            yield from checks.check_keys(agent, longest_launches.get(agent.name))
            yield from checks.check_grants(agent, parts[agent.name])
            yield from checks.check_agent_memory(agent, parts[agent.name])
        yield from checks.check_scopes(self, parts)
        if self.folders.has_memory and (self.agents or longest_launches.keys() - {MAIN}):
            yield from checks.check_preferences(self, self.folders.auto_memory, self.memory_index)


def load_project(directory: Path, homes: list[str]) -> ClaudeProject:
    config = Path(next(filter(os.path.isdir, homes), homes[0]))
    start = directory.parent if directory.name == ClaudeFolders.project_folder else directory
    folders = ClaudeFolders(real(start), real(config), real(Path.home()), Reader("Claude Code", parse_frontmatter))
    skills = find_skills(folders)
    return ClaudeProject(folders, load_instructions(folders), load_agents(folders, skills), skills)
