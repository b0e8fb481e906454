"""Constraints: found in prompts, and passed from each handoff to the next until one retires them."""

import re

from pitboard.support.text import one_line

NONE_FOUND = "None stated."
_BULLET = re.compile(r"(?:[-*+]|\d+[.)]) +")
_RETIRED = re.compile(r"(?i)\W*retired?\W*:\W*")
_RULE = re.compile(
    r"(?i)\b(?:never(?! mind)|always|must|(?:don['’]t|do not)"
    r"(?! (?:see|know|think|understand|get|have|like|care|remember)\b)|avoid|"
    r"make sure|be sure|instead of|prefer|only use|use only|keep|no new|should(?:n['’]t| not)|stick to|"
    r"without (?:add|break|chang|modify|us)ing|^use|let['’]s (?:use|go with))(?![\w-])"
)
# Questions, and lines of pasted code, data or logs.
_NO_RULE = re.compile(
    r"(?i)^(?:would|could|should|how|what|why|is|are|does)\b|^[+\"{<]|^//|\?$|[{};]$|^Please make sure you have the"
)


def stated_in(prompt: str) -> list[str]:
    sentences = re.split(r"(?<=[.!?])\s+|\n", re.sub(r"(?s)```.*?```", "", prompt))
    short = (one_line(sentence.lstrip("-*#> "), 400) for sentence in sentences if 6 < len(sentence) < 400)
    return [sentence for sentence in short if _RULE.search(sentence) and not _NO_RULE.search(sentence)]


def _items(part: str) -> list[str]:
    """Top-level bullets and paragraphs, each with the lines that continue it."""
    items: list[str] = []
    continues = False
    for line in part.splitlines():
        if line.strip() and continues and not _BULLET.match(line) and not _RETIRED.match(line):
            items[-1] += " " + line.strip()
        elif line.strip():
            items.append(_BULLET.sub("", line.strip(), 1) if _BULLET.match(line.strip()) else line.strip())
        continues = bool(line.strip())
    return items


def _words(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.casefold()))


def carry(earlier: str, current: str) -> str:
    """`current`, plus each earlier item that it neither repeats nor retires with "Retired: <the item's words>"."""
    items = _items(current)
    retired = [_words(_RETIRED.sub("", item, 1)) for item in items if _RETIRED.match(item)]
    repeated = {_words(item) for item in items} | {_words(NONE_FOUND), "none", ""}

    def is_retired(words: str) -> bool:
        # A reason may follow the words, and a long item may be named by a part of it.
        return any(
            f" {words} " in f" {note} " or (note.count(" ") >= 1 and f" {note} " in f" {words} ") for note in retired
        )

    kept = [
        item
        for item in _items(earlier)
        if not _RETIRED.match(item) and _words(item) not in repeated and not is_retired(_words(item))
    ]
    own = "" if kept and _words(current) in (_words(NONE_FOUND), "none") else current
    # The old ones come first, so that trimming drops the newest decision before a standing rule.
    return "\n".join([*(f"- {item}" for item in kept), own if _BULLET.match(own) or not kept else f"\n{own}"]).strip()
