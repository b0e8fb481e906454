"""Bodies, preloads, descriptions and CLAUDE.md files that have grown too long."""

from collections.abc import Iterator

from pitboard.audit.evidence import Evidence
from pitboard.audit.sections import FLAG_TOKENS, TARGET_TOKENS
from pitboard.providers.definitions.blocks import estimate
from pitboard.providers.definitions.findings import Charge, Finding, listing
from pitboard.providers.definitions.project import MAIN, charges_for
from pitboard.support.text import count, one_line

CLAUDE_MD_LINES, CLAUDE_MD_TOKENS = 200, 6000
PRELOAD_TOKENS = 5000
DESCRIPTION_TARGET, DESCRIPTION_FLAG = 100, 300


def check(evidence: Evidence) -> Iterator[Finding]:
    yield from _bodies(evidence)
    yield from _preloads(evidence)
    yield from _descriptions(evidence)
    yield from _claude_mds(evidence)


def _bodies(evidence: Evidence) -> Iterator[Finding]:
    for agent, split in evidence.splits.items():
        if (tokens := agent.document.tokens) <= FLAG_TOKENS:
            continue
        whole = split.whole
        message = (
            f"{agent.name}'s body is ~{tokens:,} tokens; aim for under {TARGET_TOKENS:,}. By heuristic, "
            f"{whole.move / tokens:.0%} is data or procedure and {whole.delete / tokens:.0%} is redundant, "
            f"which leaves ~{whole.keep:,}."
        )
        largest = sorted((s for s in split.sections if s.verdict == "move"), key=lambda section: -section.move)[:3]
        names = [f'"{one_line(section.title, 40)}" (line {section.line})' for section in largest]
        cure = "Shorten it to the persona and the judgment that only this agent needs."
        if names:
            cure = (
                f"Move what only some tasks need to a file or skill that loads on demand. Start with {listing(names)}."
            )
        charge = Charge(agent.name, tokens - TARGET_TOKENS, in_prefix=True)
        yield agent.finding("long-body", agent.document.first_line, message, cure, charge)


def _preloads(evidence: Evidence) -> Iterator[Finding]:
    for agent in evidence.project.agents:
        if (tokens := sum(skill.tokens for skill in agent.skills)) > PRELOAD_TOKENS:
            message = (
                f"{agent.name} preloads {count(len(agent.skills), 'skill')} of ~{tokens:,} tokens. "
                "They follow the task, so each launch writes them to the cache anew."
            )
            cure = "Preload only what every task needs, and let the Skill tool fetch the rest."
            charge = Charge(agent.name, tokens - PRELOAD_TOKENS)
            yield agent.finding("long-preload", agent.front.line("skills"), message, cure, charge)


def _descriptions(evidence: Evidence) -> Iterator[Finding]:
    for agent in evidence.project.agents:
        if (tokens := estimate(agent.front.text("description"))) > DESCRIPTION_FLAG:
            message = (
                f"{agent.name}'s description is ~{tokens:,} tokens. "
                "The main session carries it on every call, whether or not the agent runs."
            )
            cure = "Say what it does and when to use it in two or three sentences, without examples."
            charge = Charge(MAIN, tokens - DESCRIPTION_TARGET)
            yield agent.finding("long-description", agent.front.line("description"), message, cure, charge)


def _claude_mds(evidence: Evidence) -> Iterator[Finding]:
    at_launch = evidence.project.at_launch
    for root in (each for each in at_launch if not each.is_rule and not each.importer):
        family = [each for each in at_launch if each.chain[0] is root]
        lines, tokens = sum(each.sent_lines for each in family), sum(each.tokens for each in family)
        if lines <= CLAUDE_MD_LINES and tokens <= CLAUDE_MD_TOKENS:
            continue
        imports = f" with its {count(len(family) - 1, 'import')}" if family[1:] else ""
        message = (
            f"{root.document.path.name} is {count(lines, 'line')} and ~{tokens:,} tokens{imports}; aim for under "
            f"{CLAUDE_MD_LINES} lines and {CLAUDE_MD_TOKENS:,} tokens. Each session and most launches pay for it."
        )
        cure = "Move parts to rules with `paths:`, or to skills. An @import saves nothing: it loads at launch."
        excess = round(tokens - min(CLAUDE_MD_TOKENS, tokens * CLAUDE_MD_LINES / lines))
        yield Finding(
            "long-claude-md", root.document.path, 1, message, cure, charges=charges_for(evidence.parts, root, excess)
        )
