"""Where an agent's body tells it to read a file. This is judged from wording, so it is a heuristic."""

import os
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from pitboard.audit.agents import Agent
from pitboard.audit.blocks import Block, words
from pitboard.audit.project import Project

SENTENCE_END = re.compile(r"(?<=[.!?;])[*_]*\s+|[。；]")
_PATH = re.compile(
    r"(?<![\w./~*-])[\w./~*-]{1,200}(?:\.(?:md|mdx|txt|rst)\b|/rules(?:/\*{0,2})?(?![\w/*]))(?![\w/-]|\.\w)", re.ASCII
)
_QUOTED_PATH = re.compile(r"`([^`\n]{1,200}\.md)`|(?<!\S)([^\s`]{1,200}\.md)\b")  # spaces and other scripts
_READ = re.compile(
    r"\b(?:(?:re-?)?read|reading|load|review|consult|study|open|check|skim|look at|cat|"
    r"lies|lesen?|lee|leer|lis|lire|lisez|leia|leggi|прочитай(?:те)?|прочти(?:те)?)\b|阅读|读取|閱讀|読[みむんめ]|읽",
    re.IGNORECASE,
)
_NO_ORDER = re.compile(
    r"\b(?:not|never|no need|don[’']t|needn[’']t|without|avoid|skip|automatically|auto-loaded|(?:have|has) read|"
    r"nicht|no|не|pas)\b|不要|无需|ないで|不要",
    re.IGNORECASE,
)
_CHANGES = re.compile(
    r"\b(?:updat\w+|edit\w*|rewrit\w+|modify|append|write|maintain\w*|revise|add to|trim|audit)\b", re.I
)
_CHECKLIST = re.compile(
    r"start-?up|on start|at (?:the )?start|\bfirst\b|\bbefore\b|required reading|onboarding|pre-?flight|initiali[sz]|"
    r"when invoked|on (?:launch|invocation|activation)|prerequisite|\bcontext\b|set-?up|\balways\b|getting started|"
    r"开始|首先|最初|сначала|перед",
    re.IGNORECASE,
)
_ONLY_SOMETIMES = re.compile(
    r"\b(?:only|as needed|on demand|if you|if the task|if needed|when(?! invoked)|unless)\b", re.I
)
# A line made of these words and paths says "read this" and nothing else.
_FILLER = frozenset(
    words(
        """read re reread load review consult study open check skim look at reading required always first then next also
        you your must please start starting starts by begin beginning before doing do anything else any every each work
        working task tasks on startup up launch when invoked step the a an this these those following all and in of to
        for if it they exists exist present file files fully full carefully completely order root repo repository
        project s specific wide level our directory understand learn get know context conventions convention rules
        standards guidelines instructions overview architecture structure coding code style testing test workflow
        complete steps checklist session mandatory"""
    )
)
# What the file is good for, as in "for our error-handling conventions" or "— API design principles".
_GLOSS = re.compile(
    r"(?:\bfor |\bto (?:understand|learn) |[—–(:]|- )[\w ,/&-]{0,50}?\b(?:rules|conventions|standards|guidelines|"
    r"principles|patterns|overview|style|context|architecture|commands|polic(?:y|ies)|structure)[.)*\s]*$",
    re.IGNORECASE,
)
_ASKS_FOR_MORE = re.compile(
    r"\b(?:then|must|should|never|not|no|always|follow|apply|obey|use|run|list|report|find|check|review|verify|"
    r"ignore|fix|summari[sz]e|quote|note|outdated|stale|missing|wrong|broken|conflicting)\b",
    re.IGNORECASE,
)


class ReadOrder(NamedTuple):
    block: Block
    line: int
    files: tuple[Path, ...]  # those that exist
    at_start_up: bool
    says_nothing_else: bool


def is_bare(text: str) -> bool:
    return _FILLER.issuperset(words(text))


def _is_only_a_read(rest: str) -> bool:
    """Of a block's text with its paths taken out."""
    gloss = _GLOSS.search(rest) if len(rest) < 300 else None
    if gloss and not _ASKS_FOR_MORE.search(rest) and not _READ.search(gloss[0]):
        rest = rest[: gloss.start()]
    # Any other path, or a second sentence, is an order of its own.
    return is_bare(rest) and not re.search(r"/|\.\s*\w", rest)


def _paths(text: str) -> list[str]:
    plain = [mention.strip("*") if mention.startswith("**") else mention for mention in _PATH.findall(text)]
    return [*plain, *(quoted or bare for quoted, bare in _QUOTED_PATH.findall(text))]


def _files(project: Project, mention: str) -> list[Path]:
    if "\0" in mention:
        return []
    target = project.places.locate(mention, project.places.directory)
    if os.path.isfile(target):
        return [target]
    known = [instruction.document.path for instruction in project.instructions]
    if "*" in mention or os.path.isdir(target):
        pattern = str(target).replace("/**/", "/") if "*" in mention else f"{target}/*"
        return [path for path in known if "/rules/" in pattern and fnmatchcase(str(path), pattern)]
    # People write CLAUDE.md for .claude/CLAUDE.md, and rules/style.md for .claude/rules/style.md.
    inside = project.places.locate(mention, project.places.directory / ".claude")
    return [inside] if inside in known else []


def _orders_a_read(text: str) -> bool:
    return bool(_READ.search(text)) and not _NO_ORDER.search(text)


def _is_listed_for_reading(block: Block) -> bool:
    """A bare path under "Read these first:" or "Required reading"."""
    above = block.parent or block.heading
    starts_with_path = _PATH.match(block.text.lstrip("`*[@ "))
    is_reading = above and re.search(r"\b(?:read|reading|load)\b|阅读|読|прочит", above.text, re.IGNORECASE)
    return bool(starts_with_path and above and is_reading and _orders_a_read(above.text))


def _sentences(block: Block) -> Iterator[str]:
    if block.kind == "code":
        yield from re.findall(r"^ *(?:cat |Read[ (]).*", block.text, re.MULTILINE)
    elif block.kind in ("item", "step") and _is_listed_for_reading(block):
        yield block.text
    elif block.kind != "table":
        for sentence in SENTENCE_END.split(block.text):
            verb, path = _READ.search(sentence), sentence.rfind(".md")
            # Japanese and Korean put the verb last.
            if verb and _orders_a_read(sentence) and (path < 0 or verb.start() < path or not verb[0].isascii()):
                yield sentence


def read_orders(project: Project, agent: Agent) -> list[ReadOrder]:
    blocks = agent.document.blocks
    changed = {
        file
        for text in (agent.front.text("description"), *(block.text for block in blocks if block.kind != "code"))
        for sentence in SENTENCE_END.split(text)
        if (verb := _CHANGES.search(sentence)) and not _NO_ORDER.search(sentence)
        for mention in _paths(sentence[verb.end() : verb.end() + 40])
        for file in _files(project, mention)
    }  # Edit works only on a file that has been read
    first_steps = [block for block in blocks if block.kind == "step"][:3]
    orders = []
    for block in blocks:
        ordered = " ".join(_sentences(block))
        found = {mention: files for mention in _paths(ordered) if (files := _files(project, mention))}
        if not (files := [file for each in found.values() for file in each if file not in changed]):
            continue
        rest = block.text
        for mention in sorted(found, key=len, reverse=True):
            rest = rest.replace(mention, " ")
        line = block.line + block.text[: max(0, block.text.find(next(iter(found))))].count("\n")
        is_early = block in first_steps or _CHECKLIST.search(f"{block.context} {ordered}")
        at_start_up = bool(is_early) and not _ONLY_SOMETIMES.search(f"{block.context} {ordered}")
        is_alone = _is_only_a_read(rest) and changed.isdisjoint(f for fs in found.values() for f in fs)
        orders.append(ReadOrder(block, line, tuple(dict.fromkeys(files)), at_start_up, is_alone))
    return orders
