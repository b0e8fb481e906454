"""Files that agents read as they start: ones that they already have, and ones that many of them fetch."""

import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from pitboard.audit.evidence import Evidence
from pitboard.audit.loads import Load
from pitboard.audit.mentions import ReadOrder, is_bare
from pitboard.providers.definitions.findings import Charge, Finding, listing
from pitboard.providers.definitions.project import MAIN
from pitboard.support.text import CHARACTERS_PER_TOKEN

MANY_AGENTS = 3
_PROSE = (".md", ".mdx", ".txt", ".rst")
_LARGEST_READ = 25_000  # tokens; the Read tool returns no more


def check(evidence: Evidence) -> Iterator[Finding]:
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
