"""Everything that a provider finds when it starts in a directory."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

from pitboard.providers.definitions.blocks import Block, estimate, split_blocks
from pitboard.providers.definitions.documents import Document
from pitboard.providers.definitions.findings import Charge, Finding
from pitboard.providers.definitions.folders import Folders
from pitboard.providers.definitions.frontmatter import Frontmatter

MAIN = "main session"  # stands for an agent type's name
Origin = Literal["user", "project", "local"]
Cached = Literal["launches", "turns", "on demand"]
Kind = Literal["tools", "harness", "body", "memory", "rules", "auto-memory", "task", "skill", "listing"]


@dataclass(eq=False)
class AgentDefinition:
    document: Document
    folder: Path | None  # the project folder that defines it; None for the user's, which serves every project
    skills: list[Document]
    memory_file: Path | None
    tools: list[str]
    loads_rules: bool

    @property
    def front(self) -> Frontmatter:
        return self.document.front

    @property
    def name(self) -> str:
        return self.front.text("name")

    @property
    def path(self) -> Path:
        return self.document.path

    def finding(self, rule: str, line: int, message: str, cure: str, *charges: Charge) -> Finding:
        return Finding(rule, self.path, line, message, cure, self.name, charges)


@dataclass(eq=False)
class Instruction:
    document: Document
    text: str  # the body as it is sent, with each line in its place
    origin: Origin
    folder: Path  # it loads for sessions that start here or below
    is_rule: bool = False
    scope: tuple[str, ...] = ()  # when not empty, it loads only once a matching file is read
    importer: "Instruction | None" = None

    @property
    def chain(self) -> list["Instruction"]:
        """Return the imports from the file that the provider found by itself down to this one."""
        return [*self.importer.chain, self] if self.importer else [self]

    @cached_property
    def blocks(self) -> list[Block]:
        return split_blocks(self.text, self.document.body_line)

    @cached_property
    def tokens(self) -> int:
        return estimate(self.text.strip())

    @property
    def sent_lines(self) -> int:
        hidden = sum(
            bool(a.strip()) and not b
            for a, b in zip(self.document.body.split("\n"), self.text.split("\n"), strict=True)
        )
        return self.document.body.strip().count("\n") + 1 - hidden


class Part(NamedTuple):
    kind: Kind
    label: str
    tokens: int | None
    cached: Cached
    path: Path | None = None


Parts = Mapping[str, list[Part]]  # by agent type, each in the order of the request


def tokens_at_launch(parts: Iterable[Part], *kinds: Kind) -> int:
    """Return the tokens sent at launch in parts of these kinds, or of all kinds."""
    return sum(part.tokens or 0 for part in parts if part.cached != "on demand" and (not kinds or part.kind in kinds))


def files_at_launch(parts: Iterable[Part]) -> dict[Path, int]:
    """Return the files that are sent at launch, with their tokens."""
    return {part.path: part.tokens or 0 for part in parts if part.path and part.cached != "on demand"}


def charges_for(parts: Parts, instruction: Instruction, tokens: int) -> tuple[Charge, ...]:
    """Charge these tokens to every type that is sent this file."""
    path = instruction.document.path
    return tuple(Charge(name, tokens) for name, sent in parts.items() if path in files_at_launch(sent))


@dataclass
class Project(ABC):
    folders: Folders
    instructions: list[Instruction]
    agents: list[AgentDefinition]

    @abstractmethod
    def parts(self, launched: Iterable[str]) -> Parts:
        """Return the parts of the main session, the built-in types, those defined here, and any others that were
        launched.
        """

    @abstractmethod
    def model_of(self, agent: AgentDefinition) -> str:
        """Return the model that an agent's definition chooses, or "" if it inherits the session's."""

    @abstractmethod
    def default_model(self) -> str:
        """Return the model that a new session runs on."""

    @abstractmethod
    def own_findings(self, parts: Parts, longest_launches: Mapping[str, int]) -> Iterator[Finding]:
        """Yield the findings of the checks that only this provider can make.

        `longest_launches` is in calls, by agent type.
        """

    @cached_property
    def at_launch(self) -> list[Instruction]:
        return [instruction for instruction in self.instructions if not instruction.scope]

    def rules_of(self, agent: AgentDefinition) -> list[Instruction]:
        return self.at_launch if agent.loads_rules else []

    def travels_with(self, agent: AgentDefinition, instruction: Instruction) -> bool:
        """Tell whether everyone who runs this agent, from whichever folder, has this instruction too."""
        is_shared = all(self.folders.is_shared(link.document.path) for link in instruction.chain)
        is_above = agent.folder is not None and agent.folder.is_relative_to(instruction.folder)
        return instruction.origin == "project" and is_shared and is_above
