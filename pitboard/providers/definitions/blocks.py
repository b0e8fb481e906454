"""Markdown cut into paragraphs, list items, tables and code, each with its place in the file."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from markdown_it import MarkdownIt

from pitboard.support.text import CHARACTERS_PER_TOKEN

Kind = Literal["heading", "paragraph", "item", "step", "table", "code"]

# With HTML off, text inside the <tags> that many prompts use is still read as Markdown.
_MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable("table").disable(["inline", "code", "lheading"])
_TAG_LINE = re.compile(r"^ {0,12}<(/?)([A-Za-z][\w-]*)(?: name=\"([^\"\n]*)\")?[^<>\n]*> *$", re.MULTILINE)
SENTENCE_END = re.compile(r"(?<=[.!?;])[*_]*\s+|[。；]")
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|\w+")  # Chinese and Japanese put no spaces between words


def estimate(text: str) -> int:
    """Estimate a text's tokens.

    Bytes stand for characters, because other scripts take more tokens a character than English does.
    """
    return round(len(text.encode()) / CHARACTERS_PER_TOKEN)


def words(text: str) -> tuple[str, ...]:
    return tuple(_WORD.findall(text.casefold()))


@dataclass(eq=False)
class Block:
    kind: Kind
    line: int
    last_line: int
    text: str  # without its list marker or heading marks
    tokens: int
    level: int = 0  # of a heading; 0 for a <tag> that stands in for one
    heading: "Block | None" = None
    parent: "Block | None" = None  # the enclosing list item, or the sentence with a colon that leads in
    children: list["Block"] = field(default_factory=list)

    @cached_property
    def words(self) -> tuple[str, ...]:
        return words(self.text)

    @cached_property
    def wording(self) -> str:
        """Equal for blocks that differ only in how they are wrapped."""
        return self.text if self.kind == "code" else " ".join(self.text.split())

    @property
    def context(self) -> str:
        """Return the words that this block stands under."""
        return " ".join(block.text for block in (self.heading, self.parent) if block)


def split_blocks(body: str, first_line: int) -> list[Block]:
    lines = body.split("\n")
    as_headings = _TAG_LINE.sub(lambda tag: "#" if tag[1] else f"# {tag[3] or tag[2]}", body)
    blocks: list[Block] = []
    heading = lead_in = None
    items: list[Block | None] = []  # the first block of each open list item
    parsed = _MARKDOWN.parse(as_headings)
    for index, token in enumerate(parsed):
        kind: Kind
        match token.type:
            case "list_item_open":
                items.append(None)
                continue
            case "list_item_close":
                items.pop()
                continue
            case "heading_open":
                kind = "heading"
            case "paragraph_open" if items and items[-1] is None:
                kind = "step" if parsed[index - 1].info else "item"
            case "paragraph_open":
                kind = "paragraph"
            case "table_open":
                kind = "table"
            case "fence":
                kind = "code"
            case _:
                continue
        start, end = token.map or (0, 0)
        source = "\n".join(lines[start:end])
        text = source if kind in ("code", "table") else parsed[index + 1].content
        block = Block(kind, first_line + start, first_line + end - 1, text, estimate(source + "\n"))
        blocks.append(block)
        if kind == "heading":
            block.level = 0 if source.lstrip().startswith("<") else int(token.tag[1])
            heading, lead_in = block, None
            continue
        if kind == "paragraph" and not items:
            lead_in = None
        block.heading = heading
        block.parent = next((item for item in reversed(items) if item), lead_in)
        if block.parent:
            block.parent.children.append(block)
        if items:
            items[-1] = items[-1] or block
        elif kind == "paragraph" and text.rstrip("*_ ").endswith((":", "：")):
            lead_in = block
    return blocks
