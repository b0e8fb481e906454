"""Finding Claude Code's prompt box on a captured screen."""

import re
from typing import NamedTuple

_PROMPT = "❯"
_SGR = re.compile(r"\x1b\[([\d;:]*)m")
_OTHER_ESCAPES = re.compile(r"\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)")
_FAINT = "\0"
_MOST_FOOTER_LINES = 24  # status lines, hints and the command menu


class PromptBox(NamedTuple):
    text: str
    stashed: bool


def sgr_codes(parameters: list[int]) -> list[int]:
    """Without extended colours, whose numbers would pass for attributes."""
    codes, rest = [], iter(parameters or [0])
    for code in rest:
        if code in (38, 48, 58):
            for _ in range(3 if next(rest, 0) == 2 else 1):
                next(rest, 0)
        else:
            codes.append(code)
    return codes


def versions(capture: str) -> tuple[list[str], list[str]]:
    """The lines as plain text, and again with dim characters blotted out."""
    plain, solid, dim = "", "", False
    for index, piece in enumerate(_SGR.split(_OTHER_ESCAPES.sub("", capture))):
        if index % 2:
            for code in sgr_codes([int(part or 0) for part in piece.split(";") if ":" not in part]):
                dim = code == 2 or (dim and code not in (0, 22))
        else:
            plain += piece
            solid += re.sub(r"\S", _FAINT, piece) if dim else piece
    return plain.split("\n"), solid.split("\n")


def prompt_box(capture: str) -> PromptBox | None:
    """None unless the last two rules on screen frame an ordinary prompt: not a dialog, a menu or shell mode."""
    plain, solid = versions(capture)
    rules = [n for n, line in enumerate(plain) if line.startswith("──") and line.rstrip().endswith("─")]
    if len(rules) < 2:
        return None
    top, bottom = rules[-2:]
    footer = [line for line in plain[bottom + 1 :] if line.strip()]
    first = plain[top + 1].rstrip(" ")
    if not (first == _PROMPT or first.startswith(_PROMPT + "\xa0")) or len(footer) > _MOST_FOOTER_LINES:
        return None
    around = "\n".join(plain[max(0, top - 2) : top] + footer)
    text = "\n".join(line[2:].rstrip() for line in solid[top + 1 : bottom])
    # A suggestion is dim but for its first character, on which the cursor sits.
    if re.fullmatch(rf"(?s).?{_FAINT}[{_FAINT}\s]*", text):
        text = ""
    elif text.startswith("/clear "):
        text = text.replace(_FAINT, "").rstrip()  # the command's argument hint
    return PromptBox(text, "draft stashed" in around)
