"""What a shell command does, as far as its text shows: the programs that it runs, and the files that it names."""

import os
import re
import shlex
from collections.abc import Iterator
from typing import NamedTuple

_LONGEST = 20_000
_HEREDOC = re.compile(r"(?s)(<<-?[ ]*[\"']?(\w+)[\"']?[^\n]*)\n.*?(?:\n\s*\2(?=\s|$)|\Z)")
_PIECE = re.compile(r"""(?s)(?:"(?:[^"\\]|\\.)*"|'[^']*'|\\.|(?<!\|)\|(?!\|)|(?<!&)&(?!&)|[^;\n&|])+""")
_GAP_OR_PIECE = re.compile(rf"(?s)(&&\s*|\|\||[;\n])|{_PIECE.pattern.removeprefix('(?s)')}")
_PLUMBING = re.compile(r"""(?s)(?:"(?:[^"\\]|\\.)*"|'[^']*'|(?! \d?&?>| ?\|).)*""")
_FILE = re.compile(r"[\w./@+-]*\.[A-Za-z]\w*")
_READERS = ("cat", "nl", "sed", "head", "tail", "bat", "less")


class Program(NamedTuple):
    """One of the commands in a row."""

    text: str  # without redirections and pipes
    whole: str
    folder: str
    shows_failure: bool = True  # If it fails, so does the whole row.

    def _files(self) -> list[str]:
        try:
            words = shlex.split(self.text[:2000])
        except ValueError:
            return []
        return [word for word in words[1:] if _FILE.fullmatch(word) and not word.startswith("-")]

    @property
    def _edits_in_place(self) -> bool:
        return bool(re.match(r"(?:sed|perl)(?: -\S+)* -\w*i", self.text))

    def reads(self) -> list[str]:
        is_reader = self.text.partition(" ")[0] in _READERS and not self._edits_in_place
        return [self._path(name) for name in self._files()] if is_reader else []

    def writes(self) -> list[str]:
        """Only text that the agent wrote itself: a program's output that is kept in a file is no edit."""
        names = self._files() if self._edits_in_place else []
        if ">" in self.whole and self.text.partition(" ")[0] in ("cat", "echo", "printf"):
            names += re.findall(rf"^ >>? ?[\"']?({_FILE.pattern})", self.whole[len(self.text) :])
        return [self._path(name) for name in names]

    def _path(self, name: str) -> str:
        # The log may be another user's, so the folder says whose home a tilde stands for.
        home = re.match(r"/(?:home|Users)/[^/]+|/root\b", self.folder)
        if name.startswith("~/"):
            name = home[0] + name[1:] if home else os.path.expanduser(name)
        return os.path.normpath(os.path.join(self.folder, name))


def programs(command: str, folder: str) -> Iterator[Program]:
    command = command[:_LONGEST].replace("\\\n", " ")
    if "<<" in command:
        command = _HEREDOC.sub(r"\1", command)
    command = command.rstrip("; \n")
    gaps = (gap for gap in _GAP_OR_PIECE.finditer(command) if gap[1] and "&&" not in gap[1])
    last_break = max((gap.start() for gap in gaps), default=-1)
    for piece in _PIECE.finditer(command):
        whole = " ".join(piece[0].split()).lstrip("({ ")
        whole = whole.rstrip(") ") if whole.count(")") > whole.count("(") else whole
        before_plumbing = _PLUMBING.match(whole)
        text = before_plumbing[0].strip() if before_plumbing else whole
        if text.startswith("cd "):
            folder = os.path.normpath(os.path.join(folder, text[3:].strip("\"'")))
        elif text and not text.startswith("#"):
            # Only a row of && with no pipe lets a program's status through.
            plumbing = whole[len(text) :]
            is_hidden = piece.start() < last_break or "|" in plumbing or whole.endswith("&")
            yield Program(text, whole, folder, shows_failure=not is_hidden)
