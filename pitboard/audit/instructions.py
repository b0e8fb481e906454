"""CLAUDE.md, its imports and the rules, in the order that Claude Code 2.1.358 sends them."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

from markdown_it import MarkdownIt

from pitboard.audit.blocks import Block, estimate, split_blocks
from pitboard.audit.documents import Document, real
from pitboard.audit.places import Places

Origin = Literal["user", "project", "local"]
MAX_IMPORT_DEPTH = 4
_CLAUDE_MDS = ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")
_MARKDOWN = MarkdownIt("commonmark").disable("inline")
_COMMENT = re.compile(r"<!--.*?-->", re.DOTALL)
_CODE_SPAN = re.compile(r"(?<!`)(`++)[^`].{0,500}?\1", re.DOTALL)
_IMPORT = re.compile(r"(?:^|[\s|])[*_]{0,3}@((?:\\ |[^\s\\*|\0])+)")
# @someone and @scope/package are not meant as imports, so nothing is wrong when no such file exists.
_MEANT_AS_FILE = re.compile(r"^(\.\.?|~)/|\.(md|mdx|txt|rst|json|ya?ml|toml)$")
_NOT_TEXT = {".png", ".jpg", ".jpeg", ".gif", ".webp", ".pdf", ".zip", ".docx", ".xlsx"}


@dataclass(eq=False)
class Instruction:
    document: Document
    origin: Origin
    folder: Path  # it loads for sessions that start here or below
    is_rule: bool = False
    scope: tuple[str, ...] = ()  # when not empty, it loads only once a matching file is read
    importer: "Instruction | None" = None

    @property
    def chain(self) -> list["Instruction"]:
        """From the file that Claude Code found by itself down to this one."""
        return [*self.importer.chain, self] if self.importer else [self]

    @cached_property
    def text(self) -> str:
        """The body without the comments that stand on lines of their own, which are never sent."""
        lines = self.document.body.split("\n")
        for token in _MARKDOWN.parse(self.document.body) if "<!--" in self.document.body else ():
            if token.type == "html_block" and token.map and token.content.lstrip().startswith("<!--"):
                start, end = token.map
                rest = _COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), "\n".join(lines[start:end]))
                lines[start:end] = [line.strip() for line in rest.split("\n")]
        return "\n".join(lines)

    @cached_property
    def blocks(self) -> list[Block]:
        return split_blocks(self.text, self.document.body_line)

    @cached_property
    def tokens(self) -> int:
        return estimate(self.text.strip())

    @property
    def sent_lines(self) -> int:
        hidden = sum(
            bool(a.strip()) and not b
            for a, b in zip(self.document.body.split("\n"), self.text.split("\n"), strict=True)
        )
        return self.document.body.strip().count("\n") + 1 - hidden

    def imports(self) -> Iterator[tuple[str, int]]:
        for token in _MARKDOWN.parse(self.text) if "@" in self.text else ():
            if token.type == "inline" and token.map:
                prose = _CODE_SPAN.sub(lambda span: " " + "\n" * span[0].count("\n"), token.content)
                for number, line in enumerate(prose.split("\n"), self.document.body_line + token.map[0]):
                    for mention in _IMPORT.findall(line):
                        yield mention.partition("#")[0].replace("\\ ", " ").rstrip(".,;:!?)"), number


@dataclass
class _Loader:
    places: Places
    found: dict[Path, Instruction] = field(default_factory=dict)

    def add(self, base: Path, name: str | Path, origin: Origin, is_rule: bool = False) -> None:
        path = base / name
        if self.places.is_excluded(path) or not (document := self.places.reader.read(path)):
            return
        globs = tuple(document.front.names("paths")) if is_rule else ()
        self._take(Instruction(document, origin, base, is_rule, () if set(globs) <= {"**"} else globs))

    def add_rules(self, base: Path, name: str, origin: Origin) -> None:
        folder = base / name
        for path in self.places.reader.markdown_under(folder):
            is_inside = any(real(path).is_relative_to(place) for place in (folder, self.places.directory))
            if origin == "user" or is_inside:
                self.add(base, path, origin, is_rule=True)
            else:
                self._report_external(path, 1, real(path))

    def _take(self, instruction: Instruction) -> None:
        if instruction.document.path not in self.found:
            self.found[instruction.document.path] = instruction
            for mention, line in instruction.imports():
                self._import(instruction, mention, line)

    def _import(self, importer: Instruction, mention: str, line: int) -> None:
        reader, source = self.places.reader, importer.document.path
        target = self.places.locate(mention, source.parent)
        if not os.path.isfile(target):
            if _MEANT_AS_FILE.search(mention) and not os.path.isdir(target):
                message = f"@{mention} imports nothing: there is no {self.places.label(target)}."
                reader.report("dead-link", source, line, message, "Write the path relative to this file, or delete it.")
        elif any(link.document.path == target for link in importer.chain):
            if target != source:
                message = f"@{mention} leads back to a file that imports this one. Claude Code loads each of them once."
                reader.report("import-cycle", source, line, message, "Delete this import.")
        elif target in self.found or target.suffix in _NOT_TEXT or self.places.is_excluded(target):
            return
        elif len(importer.chain) > MAX_IMPORT_DEPTH:
            message = f"@{mention} never loads: imports nest only {MAX_IMPORT_DEPTH} deep."
            reader.report("skipped-import", source, line, message, "Import it from a file higher up.")
        elif importer.origin != "user" and not target.is_relative_to(self.places.directory):
            self._report_external(source, line, target)
        elif document := reader.read(target):
            # The importer's scope is not passed on: what a scoped rule imports loads at every launch.
            self._take(Instruction(document, importer.origin, importer.folder, importer=importer))

    def _report_external(self, source: Path, line: int, target: Path) -> None:
        message = (
            f"{self.places.label(target)} is outside the working directory, so it loads only for people who have "
            "approved external imports. The figures here leave it out."
        )
        self.places.reader.report("skipped-import", source, line, message, "Copy it into the project.")


def load_instructions(places: Places) -> list[Instruction]:
    loader = _Loader(places)
    loader.add(places.config, "CLAUDE.md", "user")
    loader.add_rules(places.config, "rules", "user")
    for folder in places.ancestry:
        loader.add(folder, "CLAUDE.md", "project")
        if folder != places.home:
            loader.add(folder, ".claude/CLAUDE.md", "project")
            loader.add_rules(folder, ".claude/rules", "project")
        loader.add(folder, "CLAUDE.local.md", "local")
    candidates = {folder / name for folder in places.ancestry for name in _CLAUDE_MDS}
    if not any(map(os.path.isfile, candidates - {places.home / ".claude/CLAUDE.md"})):
        for folder in places.ancestry:
            loader.add(folder, "AGENTS.md", "project")
            loader.add(folder, ".claude/AGENTS.md", "project")
    for path in places.files:
        if path.name == "CLAUDE.md" and not places.is_excluded(path) and (document := places.reader.read(path)):
            scope = (f"{places.label(path.parent)}/**",)
            loader.found.setdefault(document.path, Instruction(document, "project", path.parent, scope=scope))
    return [instruction for instruction in loader.found.values() if instruction.tokens]
