"""What the checks look at, worked out once."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from pitboard.audit.launches import LaunchHistory, TypeUsage
from pitboard.audit.mentions import ReadOrder, read_orders
from pitboard.audit.sections import Split, split_body
from pitboard.providers.definitions.blocks import Block
from pitboard.providers.definitions.documents import Document
from pitboard.providers.definitions.project import (
    MAIN,
    AgentDefinition,
    Kind,
    Part,
    Parts,
    Project,
    files_at_launch,
    tokens_at_launch,
)
from pitboard.usage.prices import Prices

FEWEST_WORDS = 4
NEARLY = 0.75  # of a block's runs of three words
_MOST_CANDIDATES = 20
_NEGATION = re.compile(r"\b(?:no|not|never|avoid|don[’']ts?|forbidden|bad|wrong|anti-?patterns?)\b|❌", re.IGNORECASE)


class Load(NamedTuple):
    """One agent type. Only the user's and the project's have an `agent`."""

    name: str
    model: str
    parts: list[Part]
    usage: TypeUsage | None
    agent: AgentDefinition | None = None

    def tokens(self, *kinds: Kind) -> int:
        return tokens_at_launch(self.parts, *kinds)

    @property
    def is_complete(self) -> bool:
        return all(part.tokens is not None for part in self.parts if part.kind != "task")

    @property
    def files(self) -> dict[Path, int]:
        return files_at_launch(self.parts)


def all_loads(project: Project, history: LaunchHistory, prices: Prices) -> dict[str, Load]:
    session = history.usage.get(MAIN)
    inherited = session.model if session else project.default_model()
    agents = {agent.name: agent for agent in project.agents}
    loads = {}
    for name, parts in project.parts(history.usage).items():
        agent, usage = agents.get(name), history.usage.get(name)
        model = (agent and project.model_of(agent)) or (usage.model if usage else inherited)
        loads[name] = Load(name, model, _as_cached(parts, model, prices), usage, agent)
    return loads


def _as_cached(parts: list[Part], model: str, prices: Prices) -> list[Part]:
    """Mark which parts are really cached. Launches share no prefix that is shorter than the model's minimum."""
    price = prices.of(model)
    prefix = [part.tokens for part in parts if part.cached == "launches"]
    if price and price.min_cacheable and None not in prefix and sum(filter(None, prefix)) < price.min_cacheable:
        return [part._replace(cached="turns") if part.cached == "launches" else part for part in parts]
    return parts


class Copy(NamedTuple):
    block: Block
    source: Document
    original: Block

    @property
    def is_exact(self) -> bool:
        return self.block.wording == self.original.wording


def _runs(block: Block) -> set[tuple[str, ...]]:
    return set(zip(block.words, block.words[1:], block.words[2:], strict=False))


def _is_worth_matching(block: Block) -> bool:
    return block.kind != "heading" and len(block.words) >= FEWEST_WORDS


def _sense(block: Block) -> tuple[bool, bool]:
    """Tell whether a block and its context are negated.

    The same words mean the opposite after "never", or under the heading "Don't".
    """
    return bool(_NEGATION.search(block.text)), bool(_NEGATION.search(block.context))


class Originals:
    def __init__(self, sources: Iterable[tuple[Document, list[Block]]] = ()) -> None:
        self._sources: dict[Block, Document] = {}
        self._exact: dict[str, Block] = {}
        self._by_run: dict[tuple[str, ...], list[Block]] = defaultdict(list)
        for document, blocks in sources:
            self.add(document, blocks)

    def add(self, document: Document, blocks: list[Block]) -> None:
        for block in filter(_is_worth_matching, blocks):
            self._sources[block] = document
            self._exact[block.wording] = block  # of equal blocks, the last wins
            for run in _runs(block):
                if len(self._by_run[run]) < _MOST_CANDIDATES:
                    self._by_run[run].append(block)

    def find(self, block: Block) -> Copy | None:
        if not self._sources or not _is_worth_matching(block):
            return None
        original = self._exact.get(block.wording)
        if not original:
            runs = _runs(block)
            shared = Counter(other for run in runs for other in self._by_run.get(run, ()))
            original = next((other for other, count in shared.most_common(1) if count >= NEARLY * len(runs)), None)
        if original and _sense(original) == _sense(block):
            return Copy(block, self._sources[original], original)
        return None


@dataclass
class Evidence:
    project: Project
    loads: dict[str, Load]

    @cached_property
    def orders(self) -> dict[AgentDefinition, list[ReadOrder]]:
        return {agent: read_orders(self.project, agent) for agent in self.project.agents}

    @cached_property
    def rules(self) -> Originals:
        projects_last = sorted(self.project.at_launch, key=lambda instruction: instruction.origin == "project")
        return Originals((instruction.document, instruction.blocks) for instruction in projects_last)

    @cached_property
    def copies(self) -> dict[AgentDefinition, list[Copy]]:
        """Return the blocks of each body that the agent is also sent in a rule or a preloaded skill."""
        found = {}
        for agent in self.project.agents:
            skills = Originals((skill, skill.blocks) for skill in agent.skills)
            sources = [self.rules, skills] if agent.loads_rules else [skills]
            matches = ([source.find(block) for source in sources] for block in agent.document.blocks)
            found[agent] = [copy for each in matches if (copy := next(filter(None, each), None))]
        return found

    @cached_property
    def splits(self) -> dict[AgentDefinition, Split]:
        found = {}
        for agent, orders in self.orders.items():
            loaded = self.loads[agent.name].files.keys()
            reads = {order.block for order in orders if order.says_nothing_else and loaded >= set(order.files)}
            found[agent] = split_body(agent.document, reads | {copy.block for copy in self.copies[agent]})
        return found

    @cached_property
    def parts(self) -> Parts:
        return {name: load.parts for name, load in self.loads.items()}
