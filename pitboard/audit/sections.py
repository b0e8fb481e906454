"""An agent's body split into what to keep, to move out and to delete. These are heuristics."""

import re
from collections import Counter
from typing import Literal, NamedTuple

from pitboard.providers.definitions.blocks import Block
from pitboard.providers.definitions.documents import Document

Verdict = Literal["keep", "move", "delete"]
TARGET_TOKENS, FLAG_TOKENS = 1500, 2000
_SMALL_SECTION = 150  # tokens: fetching less than this on demand costs more than carrying it
_JUDGMENT = re.compile(
    r"\b(?:role|identity|persona|mission|purpose|goal|principles?|philosophy|mindset|judge?ment|values|priorities|"
    r"constraints|boundaries|scope|tone|voice|escalat\w+|when to|trade-?offs|decision\w*|responsibilit\w+)\b",
    re.IGNORECASE,
)
_MATERIAL = re.compile(
    r"\b(?:examples?|templates?|references?|commands?|checklists?|workflows?|process|procedures?|steps?|phase|"
    r"protocol|schemas?|api|endpoints|patterns|catalog\w*|glossary|configuration|usage|how to|execution|"
    r"structure|layout|stack|inventory|troubleshooting|history|changelog|capabilities)\b",
    re.IGNORECASE,
)


class Section(NamedTuple):
    title: str
    line: int
    keep: int
    move: int
    delete: int

    @property
    def tokens(self) -> int:
        return self.keep + self.move + self.delete

    @property
    def verdict(self) -> Verdict:
        if self.keep >= max(self.move, self.delete):
            return "keep"
        return "move" if self.move >= self.delete else "delete"


class Split(NamedTuple):
    sections: list[Section]

    @property
    def whole(self) -> Section:
        """Return the sum of all sections, in which `keep` is the size after trimming."""
        parts = self.sections
        return Section("", 0, sum(s.keep for s in parts), sum(s.move for s in parts), sum(s.delete for s in parts))


def _verdict(block: Block, titles: list[str]) -> Verdict:
    if block.kind in ("code", "table"):
        return "move"
    for title in reversed(titles):
        if _JUDGMENT.search(title):
            return "keep"
        if _MATERIAL.search(title):
            return "move"
    is_entry = block.kind == "item" and (len(block.words) <= 5 or block.text.startswith("`"))
    is_in_step = block.parent is not None and block.parent.kind == "step"
    return "move" if block.kind == "step" or is_in_step or is_entry else "keep"


def _by_section(blocks: list[Block]) -> list[list[Block]]:
    """Cut at the highest level that has several headings, so that a title over everything is no section."""
    levels = Counter(block.level for block in blocks if block.kind == "heading" and block.text)
    top = min((level for level, count in levels.items() if count > 1), default=6)
    groups: list[list[Block]] = []
    for block in blocks:
        if not groups or (block.kind == "heading" and block.text and block.level <= top):
            groups.append([])
        groups[-1].append(block)
    return groups


def _judge(blocks: list[Block], redundant: set[Block], is_opening: bool) -> Counter[Verdict]:
    is_small = sum(block.tokens for block in blocks) < _SMALL_SECTION
    sizes: Counter[Verdict] = Counter()
    above: list[Block] = []
    waiting = 0  # a heading goes the way of what stands under it
    for block in blocks:
        if block.kind == "heading":
            above = [*(heading for heading in above if heading.level < block.level), block]
            waiting += block.tokens
            continue
        # The opening heading is the agent's name, which says nothing of the text under it.
        titles = [heading.text.replace("_", " ") for heading in above if not (is_opening and heading.level == 1)]
        verdict: Verdict
        if block in redundant:
            verdict = "delete"
        elif is_small:
            verdict = "keep"
        else:
            verdict = _verdict(block, titles)
        sizes[verdict] += block.tokens + waiting
        waiting = 0
    sizes[max(sizes, key=sizes.__getitem__, default="keep")] += waiting
    return sizes


def split_body(document: Document, redundant: set[Block]) -> Split:
    """Split a body into sections whose parts add up to the body's tokens."""
    total = sum(block.tokens for block in document.blocks) or 1
    sections, seen, given = [], 0, 0
    for number, blocks in enumerate(_by_section(document.blocks)):
        sizes, shares = _judge(blocks, redundant, is_opening=number == 0), []
        for size in (sizes["keep"], sizes["move"], sizes["delete"]):
            seen += size
            shares.append(round(seen * document.tokens / total) - given)
            given += shares[-1]
        title = blocks[0].text if blocks[0].kind == "heading" else "(opening)"
        sections.append(Section(title, blocks[0].line, *shares))
    return Split(sections)
