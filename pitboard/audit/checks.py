"""The audit's checks that hold for any provider: fit, files read, repeats, sizes and what is never used."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from pitboard.audit.evidence import FEWEST_WORDS, Copy, Evidence, Load, Originals
from pitboard.audit.mentions import ReadOrder, is_bare
from pitboard.audit.sections import FLAG_TOKENS, TARGET_TOKENS
from pitboard.providers.definitions.blocks import Block, estimate
from pitboard.providers.definitions.documents import Document
from pitboard.providers.definitions.findings import Charge, Finding, listing
from pitboard.providers.definitions.project import MAIN, AgentDefinition, charges_for
from pitboard.providers.loaded import LoadedKind
from pitboard.providers.registry import model_label
from pitboard.reports.threads import moment
from pitboard.reports.unused import DAYS, UnusedInProject, UnusedItem, setting_text
from pitboard.support.text import CHARACTERS_PER_TOKEN, count, dollars, one_line, tokens
from pitboard.usage.model_names import family

_HEAVY_FAMILIES = ("opus", "fable", "mythos")
_SAYS_WHEN = re.compile(
    r"\b(?:when(?:ever)?|after|before|once|if|during|proactively|invoked?|delegate|trigger(?:s|ed)?|activates?|"
    r"(?:spawned|called|launched|dispatched|run) (?:by|from|with)|"
    r"(?:used?|call)(?: (?:this|it|me|only|the)\b[\w -]{0,30}?)? (?:for|to|on|in|at|as|with)|(?:best|ideal) for)\b|"
    r"<example>",
    re.IGNORECASE,
)
# The wording is judged in English only.
_ANOTHER_LANGUAGE = re.compile(
    r"[^\W\d_a-z]|\b(?:und|der|wenn|nach|pour|les|des|para|cuando|quando|que|del|voor|een|untuk|yang)\b", re.IGNORECASE
)
_LIGHT_JOB = re.compile(
    r"\b(?:format(?:s|ter|ting)|lint(?:s|er|ing)?|typos?|spell\w*|renames?|grep|locat(?:es?|or)|look(?:s )?ups?|"
    r"(?:find|list|count|search)(?:s|es)? (?:for |the )?(?:files?|code\w*|symbols?|usages?|lines)|"
    r"file (?:finder|search\w*)|"
    r"commit messages?|changelogs?|summari[sz]\w+|runs? (?:the )?tests?|test runner|boilerplate|sorts? imports)\b",
    re.IGNORECASE,
)
_HARD_JOB = re.compile(
    r"\b(?:architect|design|secur|debug|review|plan|research|audit|analy|diagnos|root cause|refactor|implement|"
    r"reason|complex|strateg|orchestrat|investigat|fix(?:es)? (?:the )?(?:bug|fail)|verif|optimi|migrat|proof|prove)",
    re.IGNORECASE,
)
MANY_AGENTS = 3
_PROSE = (".md", ".mdx", ".txt", ".rst")
_LARGEST_READ = 25_000  # tokens; the Read tool returns no more
FEWEST_REPEATED_WORDS = 8
FEWEST_SHARED_TOKENS = 80
_PLAIN_LEAD_IN = re.compile(
    r"\W*(?:(?:always |please )?(?:follow|obey|remember|keep to) )?"
    r"(?:(?:the|these|our|following|project|house|coding) )*"
    r"(?:rules|conventions|standards|guidelines|remember)\W*",
    re.IGNORECASE,
)
CLAUDE_MD_LINES, CLAUDE_MD_TOKENS = 200, 6000
PRELOAD_TOKENS = 5000
DESCRIPTION_TARGET, DESCRIPTION_FLAG = 100, 300
_NEVER = {
    LoadedKind.MCP_SERVER: "none of its tools was called",
    LoadedKind.SKILL: "none was invoked",
    LoadedKind.PLUGIN: "none of its skills, agents or tools was used",
    LoadedKind.AGENT: "none was launched",
    LoadedKind.MEMORY: "no memory file was read or written",
}
_MIND = {
    LoadedKind.SKILL: " You can still invoke each with its slash command.",
    LoadedKind.PLUGIN: " That switches its hooks off too.",
    LoadedKind.MEMORY: " The agent then no longer sees the index's own lines.",
}


def check_fit(evidence: Evidence) -> Iterator[Finding]:
    for agent in evidence.project.agents:
        load = evidence.loads[agent.name]
        yield from (*_description(agent), *_weight(agent, load, bool(evidence.project.model_of(agent))))


def _description(agent: AgentDefinition) -> Iterator[Finding]:
    description = agent.front.text("description")
    if not _SAYS_WHEN.search(description) and not _ANOTHER_LANGUAGE.search(description):
        message = f"{agent.name}'s description does not say when to delegate, and the main session has no other guide."
        cure = 'Add the occasion, as in "Use after changing a migration."'
        charge = Charge(MAIN, estimate(description))
        yield agent.finding("vague-description", agent.front.line("description"), message, cure, charge)


def _weight(agent: AgentDefinition, load: Load, is_chosen: bool) -> Iterator[Finding]:
    front = agent.front
    job = f"{agent.name.replace('-', ' ')}. {front.text('description')}"
    if not (light := _LIGHT_JOB.search(job)) or _HARD_JOB.search(job):
        return
    looks = f'its job looks routine ("{light[0]}")'
    # What an agent inherits is known only from its history.
    if family(load.model) in _HEAVY_FAMILIES and (is_chosen or load.usage):
        message = f"{agent.name} {'runs on' if is_chosen else 'inherits'} {model_label(load.model)}, but {looks}."
        cure = "Try `model: sonnet` or `haiku`. The cost shown is the difference from Sonnet for the same tokens."
        yield replace(agent.finding("heavy-model", front.line("model"), message, cure), lighter_model="sonnet")
    if front.text("effort") in ("high", "xhigh", "max"):
        message = f"{agent.name} thinks at {front.text('effort')} effort, which is paid as output, but {looks}."
        yield agent.finding("heavy-effort", front.line("effort"), message, "Try `effort: low` or `medium`.")


def check_reads(evidence: Evidence) -> Iterator[Finding]:
    for load in evidence.loads.values():
        if load.name != MAIN:
            yield from _redundant(evidence, load)
    yield from _shared(evidence)


def _observed(load: Load, file: Path) -> str:
    if not load.usage:
        return ""
    return f" {load.usage.start_up_reads[file]} of {len(load.usage.launches)} launches read it at start-up."


def _can_go(evidence: Evidence, load: Load, order: ReadOrder) -> bool:
    project, block, agent = evidence.project, order.block, load.agent
    assert agent
    certain = {rule.document.path for rule in project.rules_of(agent) if project.travels_with(agent, rule)}
    certain |= {skill.path for skill in agent.skills if project.folders.is_shared(skill.path)}
    # Under "Check that these agree:" a path is the subject of the work.
    stands_alone = block.kind != "heading" and not block.children and (not block.parent or is_bare(block.parent.text))
    return order.says_nothing_else and stands_alone and certain.issuperset(order.files)


def _redundant(evidence: Evidence, load: Load) -> Iterator[Finding]:
    label, agent, loaded = evidence.project.folders.label, load.agent, load.files
    orders = evidence.orders[agent] if agent else []
    ordered = {file for order in orders for file in order.files if file in loaded}
    unordered = [file for file in load.usage.habits() if file in loaded and file not in ordered] if load.usage else []
    share = 1 / max(1, len(ordered) + len(unordered))
    unpaid = {file: Charge(load.name, loaded[file], read=file, extra_calls=share) for file in (*ordered, *unordered)}
    for order in orders:
        if agent and (files := [file for file in order.files if file in loaded]):
            names = listing([label(file) for file in files])
            message = f"{load.name} is told to read {names}, which it has before its first call."
            charges = [unpaid.pop(file) for file in files if file in unpaid]
            charges.append(Charge(load.name, order.block.tokens, in_prefix=True))
            cure = "Drop the read: it takes a call, and puts a second copy in the context."
            finding = agent.finding("redundant-read", order.line, message + _observed(load, files[0]), cure, *charges)
            yield replace(finding, removable=(order.block,) if _can_go(evidence, load, order) else ())
    for file in unordered:
        message = f"{load.name} reads {label(file)}, which it has before its first call.{_observed(load, file)}"
        cure = "Take the read out of the prompts that launch it, or tell it that the file is already loaded."
        path, line = (agent.path, agent.document.first_line) if agent else (file, 1)
        yield Finding("redundant-read", path, line, message, cure, load.name, (unpaid[file],))


def _shared(evidence: Evidence) -> Iterator[Finding]:
    readers: dict[Path, dict[str, tuple[Path, int]]] = defaultdict(dict)
    for agent, orders in evidence.orders.items():
        for order in orders:
            for file in order.files if order.at_start_up else ():
                readers[file].setdefault(agent.name, (agent.path, order.line))
    for load in evidence.loads.values():
        for file in load.usage.habits() if load.usage else ():
            readers[file].setdefault(load.name, (file, 1))
    for file, places in readers.items():
        names = [name for name in places if file not in evidence.loads[name].files]
        if len(names) >= MANY_AGENTS and file.suffix in _PROSE and os.path.isfile(file):
            tokens = min(_LARGEST_READ, round(os.path.getsize(file) / CHARACTERS_PER_TOKEN))
            message = (
                f"{listing(names)} each read {evidence.project.folders.label(file)} (~{tokens:,} tokens) to start."
            )
            cure = (
                "Cut it to what they need, and preload that with `skills:`, which saves the call. "
                "Make it a rule only if every agent needs it: then all of them pay."
            )
            charges = tuple(Charge(name, tokens, read=file, extra_calls=1) for name in names)
            yield Finding("shared-read", *places[names[0]], message, cure, charges=charges)


def check_repeats(evidence: Evidence) -> Iterator[Finding]:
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
    """Tell whether a copy means what its original does.

    A lead-in such as "In legacy code:" or "Flag these:" changes what the words under it ask for.
    """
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


def check_sizes(evidence: Evidence) -> Iterator[Finding]:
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


def check_unused(unused: UnusedInProject | None, directory: Path) -> Iterator[Finding]:
    """Yield a finding for what is loaded and never used.

    Skills and agents are many and small, so each of those kinds makes one finding.
    """
    if not unused:
        return
    groups: dict[tuple[LoadedKind, str], list[UnusedItem]] = defaultdict(list)
    for item in unused.items:
        kind = item.loaded.kind
        groups[kind, "" if kind in (LoadedKind.SKILL, LoadedKind.AGENT) else item.loaded.name].append(item)
    for (kind, name), items in groups.items():
        names, cost = listing([item.loaded.name for item in items], 5), sum(item.cost for item in items)
        what = f"The {kind.label} {name}" if name else f"{count(len(items), kind.label)} ({names})"
        file = items[0].loaded.settings_file
        size = tokens(sum(item.tokens for item in items))
        yield Finding(
            rule=f"unused-{kind}",
            path=directory / file,
            line=1,
            message=f"{what} added ~{size} tokens to each call, and {_NEVER[kind]}."
            f" That cost {dollars(cost, True)} in the {DAYS} days to {moment(unused.until)[:10]}.",
            cure=f"Add {setting_text(items)} to {file}.{_MIND.get(kind, '')}",
            agent=MAIN,
            spent=(sum(item.tokens * item.calls for item in items), cost),
        )
