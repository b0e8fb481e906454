"""A conversation's text, in the same terms for every provider."""

from typing import NamedTuple


class Step(NamedTuple):
    """A piece of a conversation's text. Steps are shown or handed off, never stored.

    Kinds: prompt, reply, summary, context (from a hook), decision (an answer in a dialog), plan, edit (a path),
    command, tool, error, and tasks ("[x] text" a line).
    """

    kind: str
    text: str
    failed: bool | None = None  # for a command: None if it has no result
    output: str = ""
