"""Reading the Markdown files that a provider loads. Nothing in them is run or expanded."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from pitboard.providers.definitions.blocks import Block, estimate, split_blocks
from pitboard.providers.definitions.findings import Finding
from pitboard.providers.definitions.frontmatter import Frontmatter

MAX_BYTES = 500_000
_SILENCER = re.compile(r"(?:<!--|^#) *pitboard: *(ignore|ignore-everywhere) +(\w[\w, -]*)", re.MULTILINE)


def real(path: Path) -> Path:
    """Unlike Path.resolve, this does not raise on a loop of links."""
    return Path(os.path.realpath(path))


@dataclass(eq=False)
class Document:
    path: Path  # with links resolved
    raw: str
    parse_frontmatter: Callable[[str], Frontmatter]

    @cached_property
    def text(self) -> str:
        # A lone CR becomes a space, so that lines are numbered as git numbers them.
        return self.raw.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", " ")

    @cached_property
    def front(self) -> Frontmatter:
        return self.parse_frontmatter(self.text)

    @cached_property
    def body(self) -> str:
        return self.text[len(self.front.source) :]

    @property
    def body_line(self) -> int:
        return self.front.source.count("\n") + 1

    @property
    def first_line(self) -> int:
        """Return the line on which the body's text begins."""
        return self.blocks[0].line if self.blocks else self.body_line

    @cached_property
    def blocks(self) -> list[Block]:
        return split_blocks(self.body, self.body_line)

    @cached_property
    def tokens(self) -> int:
        return estimate(self.body.strip())

    @property
    def is_utf8(self) -> bool:
        return "\ufffd" not in self.raw and "\0" not in self.raw

    @property
    def has_bare_line_ends(self) -> bool:
        return "\r" in self.raw.strip() and "\n" not in self.raw

    def silencers(self) -> Iterator[tuple[str, str, int]]:
        """Yield the scope, rule and line of each rule that a comment switches off."""
        for comment in _SILENCER.finditer(self.text):
            for rule in comment[2].partition("--")[0].replace(",", " ").split():
                yield comment[1], rule, self.text.count("\n", 0, comment.start()) + 1


@dataclass
class Reader:
    """Reads each file once, and keeps a finding for each one that it cannot use."""

    provider_label: str
    parse_frontmatter: Callable[[str], Frontmatter]
    documents: dict[Path, Document | None] = field(default_factory=dict)
    problems: list[Finding] = field(default_factory=list)

    def report(self, rule: str, path: Path, line: int, message: str, cure: str) -> None:
        self.problems.append(Finding(rule, path, line, message, cure))

    def read(self, path: Path) -> Document | None:
        target = real(path)
        if target not in self.documents:
            self.documents[target] = self._open(path, target)
        return self.documents[target]

    def _open(self, path: Path, target: Path) -> Document | None:
        if not os.path.isfile(target):
            if os.path.islink(path) and not os.path.exists(path):
                message = f"The link points to {os.readlink(path)}, which does not exist, so nothing loads."
                self.report("dead-link", path, 1, message, "Point it at the file, or delete it.")
            return None
        try:
            with target.open("rb") as file:
                content = file.read(MAX_BYTES + 1)
        except OSError as error:
            self.report("unreadable-file", target, 1, f"It cannot be read: {error.strerror}.", "Fix its permissions.")
            return None
        if len(content) > MAX_BYTES:
            message = f"It is over {MAX_BYTES // 1000} kB, so it was not audited and no figure here includes it."
            self.report("unreadable-file", target, 1, message, "Keep a file this large out of every prompt.")
            return None
        document = Document(target, content.decode(errors="replace"), self.parse_frontmatter)
        if not document.is_utf8:
            line = re.split("[\ufffd\0]", document.raw, maxsplit=1)[0].count("\n") + 1
            message = f"It is not UTF-8 text, so {self.provider_label} garbles it or, in UTF-16, cannot use it at all."
            self.report("unreadable-file", target, line, message, "Save it as UTF-8.")
        elif document.has_bare_line_ends:
            message = f"Its lines end in a bare CR, so {self.provider_label} sees no frontmatter, "
            message += "and this audit one long line."
            self.report("unreadable-file", target, 1, message, "Save it with LF or CRLF line ends.")
        return document

    def markdown_under(self, folder: Path, visited: set[Path] | None = None) -> Iterator[Path]:
        """Yield the Markdown files in the order that the file system lists them, which is the order that they are
        loaded in.
        """
        visited = set() if visited is None else visited
        if not os.path.exists(folder):
            self.read(folder)  # reports a dead link
        if real(folder) in visited or not os.path.isdir(folder):
            return
        visited.add(real(folder))
        try:
            names = os.listdir(folder)
        except OSError as error:
            self.report("unreadable-file", folder, 1, f"It cannot be listed: {error.strerror}.", "Fix its permissions.")
            return
        for path in (folder / name for name in names):
            if not os.path.isfile(path):
                yield from self.markdown_under(path, visited)
            elif path.suffix == ".md":
                yield path
