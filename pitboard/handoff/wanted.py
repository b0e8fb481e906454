"""The words of a search: how they are found in a step's text, and first, far faster, in a log's raw bytes."""

import json
import re
from collections.abc import Iterator
from itertools import product
from typing import BinaryIO, NamedTuple

from pitboard.support.errors import UsageError

_LONGEST = 500
_BLOCK = 1 << 20
_MOST_CHECKED = 3  # words that are looked for in the raw bytes; the text decides on the rest


class Found(NamedTuple):
    start: int
    end: int
    is_exact: bool  # the words stand together, in order


class Wanted:
    """Case and the width of spaces do not matter, and no character has a special meaning."""

    def __init__(self, words: str) -> None:
        if not words.split() or len(words) > _LONGEST:
            raise UsageError(f"Give the words to search for, in at most {_LONGEST} characters.")
        self.words = words.split()
        self.pattern = re.compile(r"\s+".join(map(re.escape, self.words)), re.IGNORECASE)
        self._each = [re.compile(re.escape(w), re.IGNORECASE) for w in sorted(self.words, key=len, reverse=True)]
        self.any_word = re.compile("|".join(each.pattern for each in (self.pattern, *self._each)), re.IGNORECASE)
        spellings = sorted(map(_spellings, self.words), key=lambda forms: -len(forms[0]) / len(forms))
        self._needles = spellings[:_MOST_CHECKED]

    def in_text(self, text: str) -> Found | None:
        if found := self.pattern.search(text):
            return Found(*found.span(), is_exact=True)
        if len(self._each) > 1 and (found := self._each[0].search(text)) and all(w.search(text) for w in self._each):
            return Found(*found.span(), is_exact=False)
        return None

    def lines_in(self, file: BinaryIO) -> Iterator[int]:
        """Where the lines that may hold the words start."""
        position = file.tell()
        while block := file.read(_BLOCK):
            block += file.readline(32 * _BLOCK)
            lowered, starts = block.lower(), set()
            for needle in self._needles[0]:
                # A word such as "tokens" is in the keys of nearly every record, which are no one's words.
                end, in_a_value = 0, re.compile(re.escape(needle) + rb'(?!\w*":)')
                while (at := lowered.find(needle, end)) >= 0:
                    start, end = lowered.rfind(b"\n", 0, at) + 1, lowered.find(b"\n", at) + 1 or len(block)
                    others = (any(lowered.find(n, start, end) >= 0 for n in forms) for forms in self._needles[1:])
                    if in_a_value.search(lowered, at, end) and all(others):
                        starts.add(position + start)
            yield from sorted(starts)
            position += len(block)


def _spellings(word: str) -> list[bytes]:
    """A piece of the word in every form that JSON may give it, with ASCII in lower case."""
    plain = max(re.findall(r"[!#-.0-\[\]-~]*", word), key=len)  # JSON may escape a quote and either slash
    if len(plain) >= 3 or (plain and word.isascii()):
        return [plain.lower().encode()]
    piece = max(re.split(r'["\\/]', word), key=len)[-3:] or word[0]
    cases = {"".join(letters) for letters in product(*({c, c.lower(), c.upper()} for c in piece))}
    forms = {json.dumps(case, ensure_ascii=escaped)[1:-1] for case in cases for escaped in (False, True)}
    return sorted({form.encode(errors="replace").lower() for form in forms})
