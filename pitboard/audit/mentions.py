"""Where an agent's body tells it to read a file. This is judged from wording, so it is a heuristic."""

import os
import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from pitboard.providers.definitions.blocks import SENTENCE_END, Block, words
from pitboard.providers.definitions.project import AgentDefinition, Project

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
    r"nicht|no|не|pas)\b|不要|无需|ないで",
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
_LINK = re.compile(r"\[[^\[\]\n]{0,200}\]\(([^()\s]{1,200})\)")
# A lead-in made of these words only announces a checklist.
_FILLER = frozenset(
    words(
        """read load reading required always first you must please start starting by begin before doing do anything else
        any every each work task on startup up launch when invoked the a these following all in of order this files
        project context complete steps checklist session mandatory at"""
    )
)
# A line of this form, with a space after each word and `path` for each file, says "read this" and nothing else.
_WHEN = (
    r"(?:(?:always|first|then|next|also|please|now|you must|(?:start|begin) by|step \d+|when invoked|carefully|fully|"
    r"in full|(?:on|at) start ?up|at the start(?: of (?:each|every|a) (?:task|session))?|if (?:it exists|present)|"
    r"before (?:you )?(?:start(?:ing)?|begin(?:ning)?|(?:doing |do )?anything(?: else)?)(?: work)?|"
    r"(?:before |on )?(?:any|each|every|a) (?:work|task)|(?:in|at) the (?:(?:project|repo) root|working directory)) )*"
)
_ONLY_A_READ = re.compile(
    rf"{_WHEN}(?:(?:(?:re ?)?read|reading|load|review|consult|study|open|check) )?"
    rf"(?:(?:the|our|root|project(?: s)?|all|(?:everything|files|rules) in) )*path (?:(?:and )?path )*(?:file )?{_WHEN}"
)
# What the file is good for, as in "for our error-handling conventions" or "— API design principles".
_GLOSS = re.compile(
    r"(?:\bfor |\bto (?:understand|learn) |[—–(:]|- )[\w ,&'-]{0,50}\b(?:rules|conventions|standards|guidelines|"
    r"principles|patterns|overview|style|context|architecture|commands|polic(?:y|ies)|structure|instructions)\b",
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


def _is_only_a_read(text: str, mentions: Iterable[str]) -> bool:
    if len(text) > 300:
        return False
    for mention in sorted(mentions, key=len, reverse=True):
        text = text.replace(mention, " path ")
    before, path, after = text.rpartition(" path ")
    if (gloss := _GLOSS.search(after)) and not _ASKS_FOR_MORE.search(text) and not _READ.search(gloss[0]):
        after = after.replace(gloss[0], " ")
    return bool(_ONLY_A_READ.fullmatch("".join(f"{word} " for word in words(before + path + after))))


def _unlinked(block: Block) -> str:
    """Return a block's text with each Markdown link replaced by its target."""
    return _LINK.sub(r"\1", block.text)


def _paths(text: str) -> list[str]:
    plain = [mention.strip("*") if mention.startswith("**") else mention for mention in _PATH.findall(text)]
    return [*plain, *(quoted or bare for quoted, bare in _QUOTED_PATH.findall(text))]


def _files(project: Project, mention: str) -> list[Path]:
    if "\0" in mention:
        return []
    target = project.folders.locate(mention, project.folders.directory)
    if os.path.isfile(target):
        return [target]
    known = [instruction.document.path for instruction in project.instructions]
    if "*" in mention or os.path.isdir(target):
        pattern = target.as_posix().replace("/**/", "/") if "*" in mention else f"{target.as_posix()}/*"
        return [path for path in known if "/rules/" in pattern and fnmatchcase(path.as_posix(), pattern)]
    # People write CLAUDE.md for .claude/CLAUDE.md, and rules/style.md for .claude/rules/style.md.
    inside = project.folders.locate(mention, project.folders.directory / project.folders.project_folder)
    return [inside] if inside in known else []


def _orders_a_read(text: str) -> bool:
    return bool(_READ.search(text)) and not _NO_ORDER.search(text)


def _is_listed_for_reading(block: Block) -> bool:
    """Tell whether a block is a bare path under "Read these first:" or "Required reading"."""
    above = block.parent or block.heading
    starts_with_path = _PATH.match(_unlinked(block).lstrip("`*[@ "))
    is_reading = above and re.search(r"\b(?:read|reading|load)\b|阅读|読|прочит", above.text, re.IGNORECASE)
    return bool(starts_with_path and above and is_reading and _orders_a_read(above.text))


def _sentences(block: Block) -> Iterator[str]:
    if block.kind == "code":
        yield from re.findall(r"^ *(?:cat |Read[ (]).*", block.text, re.MULTILINE)
    elif block.kind in ("item", "step") and _is_listed_for_reading(block):
        yield _unlinked(block)
    elif block.kind != "table":
        for sentence in SENTENCE_END.split(_unlinked(block)):
            verb, path = _READ.search(sentence), sentence.rfind(".md")
            # Japanese and Korean put the verb last.
            if verb and _orders_a_read(sentence) and (path < 0 or verb.start() < path or not verb[0].isascii()):
                yield sentence


def read_orders(project: Project, agent: AgentDefinition) -> list[ReadOrder]:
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
        line = block.line + block.text[: max(0, block.text.find(next(iter(found))))].count("\n")
        is_early = block in first_steps or _CHECKLIST.search(f"{block.context} {ordered}")
        at_start_up = bool(is_early) and not _ONLY_SOMETIMES.search(f"{block.context} {ordered}")
        is_alone = all(map(changed.isdisjoint, found.values())) and _is_only_a_read(_unlinked(block), found)
        orders.append(ReadOrder(block, line, tuple(dict.fromkeys(files)), at_start_up, is_alone))
    return orders
