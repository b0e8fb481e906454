"""Questions that an agent puts to the user in plain text."""

import re

_QUESTION_MARK = r"\?[*_\"')\]]*(?:\s|$)|[？؟]"
_REQUEST = r"(?i)\b(?:please (?:confirm|choose|pick|tell me)|let me know (?:which|whether|how|what))\b"
_TO_THE_USER = r"(?i)\b(?:I|we|me|us|you|your|which|should|shall|want|prefer|ok|okay|proceed|or)\b"
_OPTIONS = r"\s*(?:(?:[-*•]|\**\w[.)])\** |\||\*\*Option\b)"
_CODE_BLOCK = r"(?s)```.*?```"
_CODE = r"`[^`]*`| \? \S[^?]*? : "
_ADDRESS = r"https?://\S*[^\s?]"
_QUOTED = r"^\s*>.*|\"[^\"]*\"|“[^”]*”"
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
        if _asks(line):
            return "\n".join(lines[index:])
    return ""


def _asks(line: str) -> bool:
    """Tell whether a line asks the user something in the agent's own voice."""
    own_words = re.sub(f"{_CODE}|{_ADDRESS}|{_QUOTED}", "it", line)
    if re.search(_REQUEST, own_words):
        return True
    *questions, rest = re.split(_QUESTION_MARK, own_words)
    if not questions:
        return False
    if not rest.strip() or re.search("[？؟]", own_words):
        return True
    # A question that the same line goes on from is rhetorical, unless it turns to the user.
    last_sentences = [re.split(r"[.!] ", question)[-1] for question in questions]
    return any(re.search(_TO_THE_USER, sentence) for sentence in last_sentences)
