"""CLAUDE.md, its imports and the rules, in the order that Claude Code 2.1.358 sends them."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from markdown_it import MarkdownIt

from pitboard.providers.claude.definitions.folders import ClaudeFolders
from pitboard.providers.definitions.documents import Document, real
from pitboard.providers.definitions.project import Instruction, Origin

MAX_IMPORT_DEPTH = 4
_CLAUDE_MDS = ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")
_MARKDOWN = MarkdownIt("commonmark").disable("inline")
_COMMENT = re.compile(r"<!--.*?-->", re.DOTALL)
_CODE_SPAN = re.compile(r"(?<!`)(`++)[^`].{0,500}?\1", re.DOTALL)
_IMPORT = re.compile(r"(?:^|[\s|])[*_]{0,3}@((?:\\ |[^\s\\*|\0])+)")
# @someone and @scope/package are not meant as imports, so nothing is wrong when no such file exists.
_MEANT_AS_FILE = re.compile(r"^(\.\.?|~)/|\.(md|mdx|txt|rst|json|ya?ml|toml)$")
_NOT_TEXT = {".png", ".jpg", ".jpeg", ".gif", ".webp", ".pdf", ".zip", ".docx", ".xlsx"}


def _as_sent(document: Document) -> str:
    """Return the body without the comments that stand on lines of their own, which are never sent."""
    lines = document.body.split("\n")
    for token in _MARKDOWN.parse(document.body) if "<!--" in document.body else ():
        if token.type == "html_block" and token.map and token.content.lstrip().startswith("<!--"):
            start, end = token.map
            rest = _COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), "\n".join(lines[start:end]))
            lines[start:end] = [line.strip() for line in rest.split("\n")]
    return "\n".join(lines)


def _imports(instruction: Instruction) -> Iterator[tuple[str, int]]:
    for token in _MARKDOWN.parse(instruction.text) if "@" in instruction.text else ():
        if token.type == "inline" and token.map:
            prose = _CODE_SPAN.sub(lambda span: " " + "\n" * span[0].count("\n"), token.content)
            for number, line in enumerate(prose.split("\n"), instruction.document.body_line + token.map[0]):
                for mention in _IMPORT.findall(line):
                    yield mention.partition("#")[0].replace("\\ ", " ").rstrip(".,;:!?)"), number


@dataclass
class _Loader:
    folders: ClaudeFolders
    found: dict[Path, Instruction] = field(default_factory=dict)

    def add(self, base: Path, name: str | Path, origin: Origin, is_rule: bool = False) -> None:
        path = base / name
        if self.folders.is_excluded(path) or not (document := self.folders.reader.read(path)):
            return
        globs = tuple(document.front.names("paths")) if is_rule else ()
        self._take(
            Instruction(document, _as_sent(document), origin, base, is_rule, () if set(globs) <= {"**"} else globs)
        )

    def add_rules(self, base: Path, name: str, origin: Origin) -> None:
        folder = base / name
        for path in self.folders.reader.markdown_under(folder):
            is_inside = any(real(path).is_relative_to(place) for place in (folder, self.folders.directory))
            if origin == "user" or is_inside:
                self.add(base, path, origin, is_rule=True)
            else:
                self._report_external(path, 1, real(path))

    def _take(self, instruction: Instruction) -> None:
        if instruction.document.path not in self.found:
            self.found[instruction.document.path] = instruction
            for mention, line in _imports(instruction):
                self._import(instruction, mention, line)

    def _import(self, importer: Instruction, mention: str, line: int) -> None:
        reader, source = self.folders.reader, importer.document.path
        target = self.folders.locate(mention, source.parent)
        if not os.path.isfile(target):
            if _MEANT_AS_FILE.search(mention) and not os.path.isdir(target):
                message = f"@{mention} imports nothing: there is no {self.folders.label(target)}."
                reader.report("dead-link", source, line, message, "Write the path relative to this file, or delete it.")
        elif any(link.document.path == target for link in importer.chain):
            if target != source:
                message = f"@{mention} leads back to a file that imports this one. Claude Code loads each of them once."
                reader.report("import-cycle", source, line, message, "Delete this import.")
        elif target in self.found or target.suffix in _NOT_TEXT or self.folders.is_excluded(target):
            return
        elif len(importer.chain) > MAX_IMPORT_DEPTH:
            message = f"@{mention} never loads: imports nest only {MAX_IMPORT_DEPTH} deep."
            reader.report("skipped-import", source, line, message, "Import it from a file higher up.")
        elif importer.origin != "user" and not target.is_relative_to(self.folders.directory):
            self._report_external(source, line, target)
        elif document := reader.read(target):
            # The importer's scope is not passed on: what a scoped rule imports loads at every launch.
            self._take(Instruction(document, _as_sent(document), importer.origin, importer.folder, importer=importer))

    def _report_external(self, source: Path, line: int, target: Path) -> None:
        message = (
            f"{self.folders.label(target)} is outside the working directory, so it loads only for people who have "
            "approved external imports. The figures here leave it out."
        )
        self.folders.reader.report("skipped-import", source, line, message, "Copy it into the project.")


def load_instructions(folders: ClaudeFolders) -> list[Instruction]:
    loader = _Loader(folders)
    loader.add(folders.config, "CLAUDE.md", "user")
    loader.add_rules(folders.config, "rules", "user")
    for folder in folders.ancestry:
        loader.add(folder, "CLAUDE.md", "project")
        if folder != folders.home:
            loader.add(folder, ".claude/CLAUDE.md", "project")
            loader.add_rules(folder, ".claude/rules", "project")
        loader.add(folder, "CLAUDE.local.md", "local")
    candidates = {folder / name for folder in folders.ancestry for name in _CLAUDE_MDS}
    if not any(map(os.path.isfile, candidates - {folders.home / ".claude/CLAUDE.md"})):
        for folder in folders.ancestry:
            loader.add(folder, "AGENTS.md", "project")
            loader.add(folder, ".claude/AGENTS.md", "project")
    for path in folders.files:
        if path.name == "CLAUDE.md" and not folders.is_excluded(path) and (document := folders.reader.read(path)):
            scope = (f"{folders.label(path.parent)}/**",)
            loader.found.setdefault(
                document.path, Instruction(document, _as_sent(document), "project", path.parent, scope=scope)
            )
    return [instruction for instruction in loader.found.values() if instruction.tokens]
