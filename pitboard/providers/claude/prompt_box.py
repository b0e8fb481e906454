"""Finding Claude Code's prompt box on a captured screen."""

import re

from pitboard.providers.keyboard import PromptBox
from pitboard.terminals.capture import FAINT, plain_and_solid

_PROMPT = "❯"
_MOST_FOOTER_LINES = 24  # status lines, hints and the command menu


def prompt_box(capture: str) -> PromptBox | None:
    """None unless the last two rules on screen frame an ordinary prompt: not a dialog, a menu or shell mode."""
    plain, solid = plain_and_solid(capture)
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
    if re.fullmatch(rf"(?s).?{FAINT}[{FAINT}\s]*", text):
        text = ""
    elif text.startswith("/clear "):
        text = text.replace(FAINT, "").rstrip()  # the command's argument hint
    return PromptBox(text, "draft stashed" in around)
