"""Questions that an agent puts to the user in plain text."""

import re

_ASKS = (
    r"(?i)\?[*_\"')\]]*(?:\s|$)|[？؟]"
    r"|\b(?:please (?:confirm|choose|pick|tell me)|let me know (?:which|whether|how|what))\b"
)
_OPTIONS = r"\s*(?:[-*•]|\**\w[.)])\** |\*\*Option\b"
_CODE_BLOCK = r"(?s)```.*?```"
_CODE_OR_ADDRESS = r"`[^`]*`|https?://\S+"
_LONGEST_ENDING = 6000
_LONGEST_SIGN_OFF = 60  # characters that may follow a question, as "Thanks!" does


def closing_question(reply: str) -> str:
    """Return the end of a reply from its question on, options included, or "" if it asks the user nothing."""
    prose = re.sub(_CODE_BLOCK, "", reply[-_LONGEST_ENDING:])
    paragraphs = [each for each in re.split(r"\n\s*\n", prose.strip()) if each.strip()]
    ending = ""
    for paragraph in reversed(paragraphs):
        ending = f"{paragraph}\n{ending}"
        if not re.match(_OPTIONS, paragraph) and len(ending) > _LONGEST_SIGN_OFF:
            break
    lines = ending.splitlines()
    for index, line in enumerate(lines):
        if re.search(_ASKS, re.sub(_CODE_OR_ADDRESS, "", line)):
            return "\n".join(lines[index:])
    return ""
