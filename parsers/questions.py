"""Questions that an agent puts to the user in plain text."""

import re

_ASKS = (
    r"(?i)\?[*_\"')\]]*(?:\s|$)|[？؟]"
    r"|\b(?:please (?:confirm|choose|pick|tell me)|let me know (?:which|whether|how|what))\b"
)


def closing_question(reply: str) -> str:
    """The end of a reply from its question on, options included; "" if it leaves the user with none."""
    prose = re.sub(r"(?s)```.*?```", "", reply[-6000:])
    ending = ""
    for block in reversed([block for block in re.split(r"\n\s*\n", prose.strip()) if block.strip()]):
        ending = f"{block}\n{ending}"
        is_options = re.match(r"\s*(?:[-*•]|\**\w[.)])\** |\*\*Option\b", block)
        if not is_options and len(ending) > 60:
            break
    lines = ending.splitlines()
    asking = (n for n, line in enumerate(lines) if re.search(_ASKS, re.sub(r"`[^`]*`|https?://\S+", "", line)))
    return "\n".join(lines[next(asking, len(lines)) :])
