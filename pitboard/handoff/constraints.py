"""The decisions and constraints that an agent or the user wrote pass from each handoff to the next, until retired."""

import re

NONE_FOUND = "None stated."
_BULLET = re.compile(r"(?:[-*+]|\d+[.)]) +")
_RETIRED = re.compile(r"(?i)\W*retired?\W*:\W*")
_MOST_CARRIED = 40
_EARLIER_ONES = "Some older decisions are only in the handoffs before this one."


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
    if len(kept) > _MOST_CARRIED:  # agents reword them, so they would pile up
        kept = [item for item in kept if item != _EARLIER_ONES]
        kept = [*kept[: _MOST_CARRIED // 2], _EARLIER_ONES, *kept[-_MOST_CARRIED // 2 + 1 :]]
    own = "" if kept and _words(current) in (_words(NONE_FOUND), "none") else current
    # The old ones come first, so that trimming drops the newest decision before a standing rule.
    return "\n".join([*(f"- {item}" for item in kept), own if _BULLET.match(own) or not kept else f"\n{own}"]).strip()
