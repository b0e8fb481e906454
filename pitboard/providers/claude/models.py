"""Claude's models, as Claude Code names them."""

import re


def label(model: str) -> str:
    """Opus 5.6 for claude-opus-5-6, however a cloud spells it; "" for another maker's model."""
    version = r"\d{1,2}(?:[-.]\d{1,2}(?!\d))?"
    found = re.search(rf"claude-(?:([a-z]+)-({version})|({version})-([a-z]+))", model[:200].lower())
    if not found:
        return ""
    number = (found[2] or found[3]).replace("-", ".").removesuffix(".0")
    return f"{(found[1] or found[4]).title()} {number}"
