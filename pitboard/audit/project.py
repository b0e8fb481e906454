"""Everything that Claude Code finds when it starts in a directory."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pitboard.audit.agents import Agent, find_skills, load_agents
from pitboard.audit.blocks import estimate
from pitboard.audit.documents import Document, Reader, real
from pitboard.audit.instructions import Instruction, load_instructions
from pitboard.audit.places import Places

MEMORY_LINES, MEMORY_BYTES = 200, 25_000


@dataclass
class Project:
    places: Places
    instructions: list[Instruction]
    skills: dict[str, Document]
    agents: list[Agent]

    @cached_property
    def at_launch(self) -> list[Instruction]:
        return [instruction for instruction in self.instructions if not instruction.scope]

    @cached_property
    def memory_index(self) -> Document | None:
        return self.places.reader.read(self.places.auto_memory / "MEMORY.md") if self.places.has_memory else None

    def rules_of(self, agent: Agent) -> list[Instruction]:
        return self.at_launch if agent.loads_rules else []

    def travels_with(self, agent: Agent, instruction: Instruction) -> bool:
        """Whether everyone who runs this agent, from whichever folder, has this instruction too."""
        is_shared = all(self.places.is_shared(link.document.path) for link in instruction.chain)
        is_above = agent.folder is not None and agent.folder.is_relative_to(instruction.folder)
        return instruction.origin == "project" and is_shared and is_above


def memory_tokens(memory: Document) -> int:
    """Claude Code sends only the top of a MEMORY.md."""
    top = "\n".join(memory.text.split("\n")[:MEMORY_LINES])
    return estimate(top.encode()[:MEMORY_BYTES].decode(errors="ignore").strip())


def load_project(directory: Path, config: Path) -> Project:
    places = Places(real(directory), real(config), real(Path.home()), Reader())
    skills = find_skills(places)
    return Project(places, load_instructions(places), skills, load_agents(places, skills))
