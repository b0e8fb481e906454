"""Reading Claude Code's /model picker on a captured screen."""

import re
from typing import NamedTuple

from pitboard.terminals.screen import versions

_HIGHLIGHTED = re.compile(r"❯ +(\d+)\. (\w+)")
_EFFORT = re.compile(r"(?i)^\s*\S (low|medium|high|xhigh|max) effort\b", re.MULTILINE)


class Picker(NamedTuple):
    row: int  # the highlighted one
    name: str  # its first word, in lower case
    effort: str  # "" for a model that has none
    offers_session_only: bool


def picker(capture: str) -> Picker | None:
    """None unless it is open, with its keys as the last thing on screen."""
    _, found, below = "\n".join(versions(capture)[0]).rpartition("Select model")
    highlighted = _HIGHLIGHTED.search(below)
    words = " ".join(below.split())
    if not found or not highlighted or not words.lower().endswith("esc to cancel"):
        return None
    effort = _EFFORT.search(below)
    return Picker(
        int(highlighted[1]),
        highlighted[2].lower(),
        effort[1].lower() if effort else "",
        "s to use this session" in words,
    )
