"""The mechanical cures as a patch for `git apply`. It only ever deletes whole lines."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from pitboard.providers.definitions.blocks import Block
from pitboard.providers.definitions.documents import Document
from pitboard.providers.definitions.findings import Finding
from pitboard.providers.definitions.project import Project

_CONTEXT = 3


def is_patched(project: Project, finding: Finding) -> bool:
    document = project.folders.reader.documents.get(finding.path)
    return bool(finding.removable and document and document.is_utf8 and project.folders.is_shared(finding.path))


def make_patch(project: Project, findings: Iterable[Finding]) -> bytes:
    """Return a patch that applies the findings. Its paths are relative to the repository's root."""
    going: dict[Path, set[Block]] = defaultdict(set)
    for finding in findings:
        if is_patched(project, finding):
            going[finding.path].update(finding.removable)
    documents = {agent.path: agent.document for agent in project.agents}
    return b"".join(_diff(documents[path], going[path], project.folders.root) for path in sorted(going))


def _with_emptied(blocks: list[Block], going: set[Block]) -> set[Block]:
    """Return the blocks that go, with each lead-in and heading that would be left with nothing under it."""
    going = set(going)
    for index, block in reversed(list(enumerate(blocks))):
        under = block.children if block.text.rstrip("*_ ").endswith((":", "：")) else []
        if block.kind == "heading" and block.level > 1:
            under = []
            for later in blocks[index + 1 :]:
                if later.kind == "heading" and later.level <= block.level:
                    break
                under.append(later)
        if under and going.issuperset(under):
            going.add(block)
    return going


def _deleted_lines(document: Document, going: set[Block], lines: list[str]) -> set[int]:
    blocks = _with_emptied(document.blocks, going)
    deleted = {index for block in blocks for index in range(block.line - 1, block.last_line)}
    # Where a deletion brings two blank lines together, or leaves one at either end, one goes too.
    last_kept, follows_deletion = 0, False
    for index, line in enumerate(lines):
        if index in deleted:
            follows_deletion = True
        elif follows_deletion and not line.strip() and (not lines[last_kept].strip() or last_kept < document.body_line):
            deleted.add(index)
        else:
            last_kept, follows_deletion = index, False
    return deleted | {last_kept} if follows_deletion and not lines[last_kept].strip() else deleted


def _hunks(lines: list[str], deleted: set[int]) -> Iterator[str]:
    spans: list[list[int]] = []
    for index in sorted(deleted):
        start, end = max(0, index - _CONTEXT), min(len(lines), index + _CONTEXT + 1)
        if spans and start <= spans[-1][1]:
            spans[-1][1] = end
        else:
            spans.append([start, end])
    gone = 0
    for start, end in spans:
        removed = len(deleted.intersection(range(start, end)))
        yield f"@@ -{start + 1},{end - start} +{start + 1 - gone},{end - start - removed} @@\n"
        gone += removed
        for index in range(start, end):
            ending = "" if lines[index].endswith("\n") else "\n\\ No newline at end of file\n"
            yield ("-" if index in deleted else " ") + lines[index] + ending


def _quoted(name: str) -> str:
    """Quote a file's name as git does."""
    if re.fullmatch(r"[\w./@+-]+", name, re.ASCII):
        return name
    escaped = (chr(byte) if 32 <= byte < 127 and byte not in b'"\\' else f"\\{byte:03o}" for byte in os.fsencode(name))
    return f'"{"".join(escaped)}"'


def _diff(document: Document, going: set[Block], root: Path) -> bytes:
    lines = re.findall(r"[^\n]*\n|[^\n]+", document.raw)  # with the BOM and each CR, as git sees them
    old, new = (_quoted(f"{side}/{document.path.relative_to(root)}") for side in "ab")
    hunks = "".join(_hunks(lines, _deleted_lines(document, going, lines)))
    return f"diff --git {old} {new}\n--- {old}\n+++ {new}\n{hunks}".encode()
