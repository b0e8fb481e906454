"""A session's name, made from its first prompt, and the words that begin Pitboard's own prompts."""

import re

TAG = "[Pitboard]"  # begins whatever Pitboard itself says to an agent
# A user's prompt may begin with the tag too, so Pitboard's own are known by their first words.
OWN_OPENINGS = tuple(
    f"{TAG} {words}"
    for words in (
        "Act on the message",
        "Continue the task",
        "First of all, read",
        "No tools until",
        "The earlier request",
        "The handoff is",
        "The messages above",
        "The plan's limit",
        "The rotation was",
        "The session monitor",
        "The user's session monitor",
        "This conversation continues",
        "Your turn was",
    )
)
RESUME_WORDS = "Continue from the handoff in"  # begin the prompt with which `pitboard resume` starts an agent
_PREAMBLE_INITIALS = "#<IiPp"
# An editor, an app or plan mode writes these before the user's own words.
_PREAMBLE = (
    r"(?s)\A(?:# (?:Context from my IDE setup|Files mentioned by the user|In app browser|Selected text|Diff comments)"
    r".*\n#+ My request(?: for Codex)?:|(?i:(?:please )?implement (?:the following|this) plan):\s*(?:#+ *)?(?:Plan:)?|"
    r"(?:\s*<([a-z]+[_-][\w-]+)(?: [^>]*)?>.*?</\1>)+)\s*"
)


def title_of(prompt: str) -> str:
    """Return the user's own words in a first prompt. Of a plan, that is its first line."""
    if prompt.startswith(RESUME_WORDS):
        return "Continued from a handoff"
    if prompt[:1] not in _PREAMBLE_INITIALS:  # Most hooks then need not compile the pattern.
        return prompt
    preamble = re.match(_PREAMBLE, prompt)
    if not preamble or preamble.end() == len(prompt):
        return prompt
    words = prompt[preamble.end() :]
    is_plan = prompt[0].isalpha()
    if is_plan:
        return words.partition("\n")[0]
    return words
