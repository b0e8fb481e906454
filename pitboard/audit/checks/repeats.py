"""Text that is sent twice, or kept in several agents."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from pitboard.audit.copies import FEWEST_WORDS, Copy, Originals
from pitboard.audit.evidence import Evidence
from pitboard.providers.definitions.blocks import Block
from pitboard.providers.definitions.documents import Document
from pitboard.providers.definitions.findings import Charge, Finding, listing
from pitboard.providers.definitions.project import AgentDefinition, charges_for

FEWEST_REPEATED_WORDS = 8
FEWEST_SHARED_TOKENS = 80
_PLAIN_LEAD_IN = re.compile(
    r"\W*(?:(?:always |please )?(?:follow|obey|remember|keep to) )?"
    r"(?:(?:the|these|our|following|project|house|coding) )*"
    r"(?:rules|conventions|standards|guidelines|remember)\W*",
    re.IGNORECASE,
)


def check(evidence: Evidence) -> Iterator[Finding]:
    yield from _in_agent_and_rules(evidence)
    yield from _in_two_rules(evidence)
    yield from _in_several_agents(evidence)


def _by_source(copies: Iterable[Copy]) -> list[list[Copy]]:
    groups: dict[Document, list[Copy]] = defaultdict(list)
    for copy in copies:
        groups[copy.source].append(copy)
    return [group for group in groups.values() if sum(len(c.block.words) for c in group) >= FEWEST_REPEATED_WORDS]


def _describe(evidence: Evidence, subject: str, copies: list[Copy]) -> tuple[str, int]:
    tokens, first = sum(copy.block.tokens for copy in copies), copies[0]
    how = "word for word" if all(copy.is_exact for copy in copies) else "in the same or nearly the same words"
    source = f"{evidence.project.folders.label(first.source.path)}:{first.original.line}"
    lines = ("line " if len(copies) == 1 else "lines ") + listing([str(copy.block.line) for copy in copies], 5)
    return f"{subject} repeats ~{tokens:,} tokens of {source} {how} ({lines}), so they are sent twice.", tokens


def _in_agent_and_rules(evidence: Evidence) -> Iterator[Finding]:
    project = evidence.project
    for agent, every_copy in evidence.copies.items():
        certain = {rule.document for rule in project.rules_of(agent) if project.travels_with(agent, rule)}
        for copies in _by_source(every_copy):
            message, tokens = _describe(evidence, agent.name, copies)
            is_certain = copies[0].source in certain
            cure = "Delete it here" + ("." if is_certain else ", if everyone who runs this agent has that file.")
            charge = Charge(agent.name, tokens, in_prefix=True)
            finding = agent.finding("repeats-rules", copies[0].block.line, message, cure, charge)
            yield replace(finding, removable=_removable(agent.document, copies) if is_certain else ())


def _keeps_its_meaning(copy: Copy) -> bool:
    """A lead-in such as "In legacy code:" or "Flag these:" changes what the words under it ask for."""
    ours, theirs = copy.block.parent, copy.original.parent
    if ours and theirs and ours.wording == theirs.wording:
        return True
    return all(_PLAIN_LEAD_IN.fullmatch(lead_in.text) for lead_in in (ours, theirs) if lead_in)


def _removable(document: Document, copies: list[Copy]) -> tuple[Block, ...]:
    blocks = document.blocks
    going = {copy.block for copy in copies if copy.is_exact and _keeps_its_meaning(copy)}
    before = dict(zip(blocks[1:], blocks, strict=False))
    while True:
        # A procedure goes whole or not at all, and so does code with the sentence before it.
        kept_steps = {(block.heading, block.parent) for block in blocks if block.kind == "step" and block not in going}
        needed = {
            block
            for block in going
            if not going.issuperset(block.children)
            or (block.kind == "step" and (block.heading, block.parent) in kept_steps)
            or (block.kind in ("code", "table") and before.get(block) not in going)
        }
        if not needed:
            return tuple(block for block in blocks if block in going)
        going -= needed


def _in_two_rules(evidence: Evidence) -> Iterator[Finding]:
    earlier = Originals()
    for instruction in evidence.project.at_launch:
        path = instruction.document.path
        for copies in _by_source(filter(None, map(earlier.find, instruction.blocks))):
            message, tokens = _describe(evidence, "This file", copies)
            if tokens >= FEWEST_SHARED_TOKENS:
                charges = charges_for(evidence.parts, instruction, tokens)
                yield Finding("repeats-rules", path, copies[0].block.line, message, "Keep one copy.", charges=charges)
        earlier.add(instruction.document, instruction.blocks)


def _in_several_agents(evidence: Evidence) -> Iterator[Finding]:
    holders: dict[tuple[str, ...], dict[AgentDefinition, Block]] = defaultdict(dict)
    for agent, copies in evidence.copies.items():
        reported = {copy.block for copy in copies} | {order.block for order in evidence.orders[agent]}
        for block in agent.document.blocks:
            if block.kind != "heading" and len(block.words) >= FEWEST_WORDS and block not in reported:
                holders[block.words].setdefault(agent, block)
    passages: dict[tuple[AgentDefinition, ...], list[Block]] = defaultdict(list)
    for held in holders.values():
        if len(held) > 1:
            passages[tuple(held)].append(next(iter(held.values())))
    for agents, blocks in passages.items():
        if (tokens := sum(block.tokens for block in blocks)) >= FEWEST_SHARED_TOKENS:
            message = f"{listing([agent.name for agent in agents])} hold the same ~{tokens:,} tokens."
            cure = (
                "Cut it, or keep one copy in a skill that loads on demand. "
                "A rule would save no tokens, and would charge every other agent too."
            )
            charges = tuple(Charge(agent.name, tokens, in_prefix=True) for agent in agents)
            line = min(block.line for block in blocks)
            yield Finding("repeated-text", agents[0].path, line, message, cure, charges=charges)
