"""A session's name, made from its first prompt."""

import re

# What an editor, an app or plan mode writes before the user's own words.
_PREAMBLE = (
    r"(?s)\A(?:# (?:Context from my IDE setup|Files mentioned by the user|In app browser|Selected text|Diff comments)"
    r".*\n#+ My request(?: for Codex)?:|(?i:(?:please )?implement (?:the following|this) plan):\s*(?:#+ *)?(?:Plan:)?|"
    r"(?:\s*<([a-z]+[_-][\w-]+)(?: [^>]*)?>.*?</\1>)+)\s*"
)


RESUME_WORDS = "Continue from the handoff in"  # begin the prompt with which `pitboard resume` starts an agent


def title_of(prompt: str) -> str:
    if prompt.startswith(RESUME_WORDS):
        return "Continued from a handoff"
    if prompt[:1] not in "#<IiPp":  # spares most hooks the pattern
        return prompt
    preamble = re.match(_PREAMBLE, prompt)
    if not preamble or not (words := prompt[preamble.end() :]):
        return prompt
    is_plan = prompt[0].isalpha()
    return words.partition("\n")[0] if is_plan else words
