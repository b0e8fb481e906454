"""Finding a block's text in other files, word for word or nearly."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from pitboard.providers.definitions.blocks import Block
from pitboard.providers.definitions.documents import Document

FEWEST_WORDS = 4
NEARLY = 0.75  # of a block's runs of three words
_MOST_CANDIDATES = 20
_NEGATION = re.compile(r"\b(?:no|not|never|avoid|don[’']ts?|forbidden|bad|wrong|anti-?patterns?)\b|❌", re.IGNORECASE)


class Copy(NamedTuple):
    block: Block
    source: Document
    original: Block

    @property
    def is_exact(self) -> bool:
        return self.block.wording == self.original.wording


def _runs(block: Block) -> set[tuple[str, ...]]:
    return set(zip(block.words, block.words[1:], block.words[2:], strict=False))


def _is_worth_matching(block: Block) -> bool:
    return block.kind != "heading" and len(block.words) >= FEWEST_WORDS


def _sense(block: Block) -> tuple[bool, bool]:
    """The same words mean the opposite after "never", or under the heading "Don't"."""
    return bool(_NEGATION.search(block.text)), bool(_NEGATION.search(block.context))


class Originals:
    def __init__(self, sources: Iterable[tuple[Document, list[Block]]] = ()) -> None:
        self._sources: dict[Block, Document] = {}
        self._exact: dict[str, Block] = {}
        self._by_run: dict[tuple[str, ...], list[Block]] = defaultdict(list)
        for document, blocks in sources:
            self.add(document, blocks)

    def add(self, document: Document, blocks: list[Block]) -> None:
        for block in filter(_is_worth_matching, blocks):
            self._sources[block] = document
            self._exact[block.wording] = block  # of equal blocks, the last wins
            for run in _runs(block):
                if len(self._by_run[run]) < _MOST_CANDIDATES:
                    self._by_run[run].append(block)

    def find(self, block: Block) -> Copy | None:
        if not self._sources or not _is_worth_matching(block):
            return None
        original = self._exact.get(block.wording)
        if not original:
            runs = _runs(block)
            shared = Counter(other for run in runs for other in self._by_run.get(run, ()))
            original = next((other for other, count in shared.most_common(1) if count >= NEARLY * len(runs)), None)
        if original and _sense(original) == _sense(block):
            return Copy(block, self._sources[original], original)
        return None
