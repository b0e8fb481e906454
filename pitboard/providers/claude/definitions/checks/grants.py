"""Tools that an agent is given without needing them, or while being told not to use them."""

import re
from collections.abc import Iterator

from pitboard.providers.claude.definitions.tools import EDITING, schema_tokens
from pitboard.providers.definitions.blocks import SENTENCE_END
from pitboard.providers.definitions.findings import Charge, Finding, listing
from pitboard.providers.definitions.project import AgentDefinition, Part, tokens_at_launch
from pitboard.support.text import one_line

_EVERYDAY = ("Read", "Edit", "Write", "Bash")
_NEVER = r"(?:never|do not|don[’']t|must not|may not|cannot|should not) (?:ever )?"
_END = r"(?: yourself| directly| at all)?(?=\s*(?:$|[.!;:—–]|- |, (?:only|just|you)\b))"
_CHANGE = r"(?:modify|edit|change|write|create|delete|touch|alter)"
_NO_CHANGES = re.compile(
    rf"{_NEVER}(?:{_CHANGE}(?:,? or |, |/)){{0,3}}(?:modify|edit|change|write|touch|alter)(?: or {_CHANGE})?(?: to)? "
    rf"(?:any |the )?(?:files?|(?:source )?code|anything){_END}|{_NEVER}make (?:any )?(?:changes|edits){_END}|"
    r"\byou(?: are|[’']re) (?:an? |strictly )?read-only\b|^read-only(?: agent)?(?=\s*(?:$|[.:—–]))",
    re.IGNORECASE,
)
_NO_COMMANDS = re.compile(rf"{_NEVER}(?:run|execute) (?:any )?(?:shell |bash )?commands{_END}", re.IGNORECASE)
_NO_TOOL = re.compile(
    rf"(?i:{_NEVER}(?:use|call) (?:the )?)([A-Z]\w+(?:(?:,? or |, |/)[A-Z]\w+){{0,5}})(?: tools?)?{_END}"
)
_EXCEPTION = re.compile(r"\b(?:unless|except|until|if|when|while|during|before|without|phase|step|mode)\b", re.I)
_USES = re.compile(r"\buse\b", re.IGNORECASE)
_WRITES_A_FILE = re.compile(r"\b(?:write|save|create|produce)s?\b[^.\n]{0,60}(?:\.md|\.json|\bto `|\bfile\b)", re.I)


def check(agent: AgentDefinition, parts: list[Part]) -> Iterator[Finding]:
    yield from (*_unlisted(agent, parts), *_contradictions(agent))


def _unlisted(agent: AgentDefinition, parts: list[Part]) -> Iterator[Finding]:
    if "tools" in agent.front.values:
        return
    spare, listed = (
        schema_tokens([tool for tool in agent.tools if tool not in _EVERYDAY]),
        tokens_at_launch(parts, "listing"),
    )
    message = (
        f"{agent.name} has no `tools` list, so it inherits the session's tools, MCP servers included: "
        f"~{spare + listed:,} tokens beyond {listing(list(_EVERYDAY))}."
    )
    charges = Charge(agent.name, spare, in_prefix=True), Charge(agent.name, listed)
    cure = "List what it needs, as in `tools: Read, Grep, Glob`."
    yield agent.finding("no-tools", agent.front.line("name"), message, cure, *charges)


def _statements(agent: AgentDefinition) -> Iterator[tuple[str, int]]:
    """Sentences that hold at all times."""
    prose = [(agent.front.text("description"), agent.front.line("description"))]
    for block in agent.document.blocks:
        if block.kind in ("paragraph", "item") and not _EXCEPTION.search(block.context):
            prose.append((block.wording, block.line))
    for text, line in prose:
        for sentence in SENTENCE_END.split(re.sub(r"[*`]", "", text)):
            if not _EXCEPTION.search(sentence):
                yield sentence, line


def _forbidden(sentence: str, has_report: bool, asked_for: set[str]) -> list[str]:
    if named := _NO_TOOL.search(sentence):
        return re.findall(r"[A-Z]\w+", named[1])
    if _NO_CHANGES.search(sentence):
        # An agent that must leave the code alone may still have a report to write.
        return [tool for tool in EDITING if tool not in asked_for and not (tool == "Write" and has_report)]
    return ["Bash"] if _NO_COMMANDS.search(sentence) and "Bash" not in asked_for else []


def _contradictions(agent: AgentDefinition) -> Iterator[Finding]:
    # What `memory:` grants has a finding of its own.
    allowed = [tool for tool in agent.tools if not (agent.memory_file and tool in ("Write", "Edit"))]
    statements = dict(_statements(agent))
    # A ban in one procedure is no contradiction if another part of the body asks for the tool.
    orders = [each for each in statements if not re.search(_NEVER, each, re.IGNORECASE)]
    asked_for = {tool for each in orders if _USES.search(each) for tool in re.findall(r"(?<=[ (])[A-Z]\w+", each)}
    has_report = any(map(_WRITES_A_FILE.search, orders))
    for sentence, line in statements.items():
        if tools := [tool for tool in _forbidden(sentence, has_report, asked_for) if tool in allowed]:
            allowed = [tool for tool in allowed if tool not in tools]
            message = f'{agent.name} is told "{one_line(sentence, 80)}", but it has {listing(tools)}.'
            cure = f"Leave {listing(tools)} out of `tools`. The list is enforced, and prose is not."
            charge = Charge(agent.name, schema_tokens(tools), in_prefix=True)
            yield agent.finding("tools-contradict-prose", line, message, cure, charge)
