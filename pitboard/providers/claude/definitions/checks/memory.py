"""What `memory:` costs and grants, and preferences that only auto-memory holds."""

import re
from collections.abc import Iterator
from pathlib import Path

from pitboard.providers.claude.definitions.tools import listed_tools, schema_tokens
from pitboard.providers.definitions.blocks import Block, words
from pitboard.providers.definitions.documents import Document
from pitboard.providers.definitions.findings import Charge, Finding, listing
from pitboard.providers.definitions.project import AgentDefinition, Part, Project, tokens_at_launch
from pitboard.support.text import one_line

COVERED = 0.6  # of a preference's words, in one block of the rules or of an agent
_PREFERENCE = re.compile(
    r"\b(?:prefers?|dislikes|(?:user|they) (?:wants?|likes?|hates?))\b|"
    r"(?:^|[:—–.] )\W*(?:always|never|don[’']t|do not|avoid)\b",
    re.IGNORECASE,
)
_FEEDBACK = re.compile(r"^ *type: *[\"']?feedback\b", re.MULTILINE)
_LINK = re.compile(r"\[[^\[\]]*\]\([^()]*\.md\)")
_COMMON = frozenset(words("the user prefers prefer wants likes always and for with use uses using not that this over"))


def agent_memory(agent: AgentDefinition, parts: list[Part]) -> Iterator[Finding]:
    if agent.memory_file:
        granted = [tool for tool in agent.tools if tool not in listed_tools(agent.front)]
        tokens = tokens_at_launch(parts, "memory") + schema_tokens(granted)
        message = f"`memory:` adds ~{tokens:,} tokens to each of {agent.name}'s calls"
        message += f", and grants {listing(granted)}, which `tools` leaves out." if granted else "."
        cure = "Remove it unless the agent must learn between launches. If it must, silence this rule in its file."
        charge = Charge(agent.name, tokens, in_prefix=True)
        yield agent.finding("agent-memory", agent.front.line("memory"), message, cure, charge)


def _stated(note: Document) -> list[Block]:
    prose = [block for block in note.blocks if block.kind in ("paragraph", "item", "step")]
    if _FEEDBACK.search(note.front.source):
        return prose[:1]  # the rest says why and how
    # A line of the index that links to a note is judged by that note.
    return [block for block in prose if _PREFERENCE.search(block.text) and not _LINK.search(block.text)]


def preferences(project: Project, notes: Path, index: Document | None) -> Iterator[Finding]:
    sources = [rule.blocks for rule in project.instructions] + [agent.document.blocks for agent in project.agents]
    for path in sorted(project.folders.reader.markdown_under(notes)):
        if not (note := project.folders.reader.read(path)):
            continue
        unshared = [block for block in _stated(note) if not _is_covered(block, sources)]
        if unshared:
            more = f" (and {len(unshared) - 1} more here)" if unshared[1:] else ""
            reach = "Subagents are never sent this note."
            if note is index:
                reach = (
                    "Subagents cannot count on it: some versions send them the top of this file, and others nothing."
                )
            message = f'"{one_line(unshared[0].text, 80)}"{more} is only in auto-memory. {reach}'
            cure = "Put it in CLAUDE.md, a rule, or the body of the agents that need it."
            yield Finding("memory-only-preference", note.path, unshared[0].line, message, cure)


def _is_covered(preference: Block, sources: list[list[Block]]) -> bool:
    telling = {word for word in preference.words if len(word) > 2 or not word.isascii()} - _COMMON
    needed = COVERED * len(telling)
    return any(len(telling.intersection(block.words)) >= needed for blocks in sources for block in blocks)
