"""Finding where something was said or done, in the logs on disk. There is no index: nothing is stored."""

import json
import os
import re
from array import array
from collections.abc import Iterable, Iterator
from contextlib import suppress
from enum import IntEnum
from itertools import product
from typing import BinaryIO, NamedTuple

from pitboard.conversation.reader import Place, steps_in
from pitboard.ledger.database import Ledger
from pitboard.ledger.logs import sources
from pitboard.ledger.read import queries
from pitboard.ledger.read.rotations import chain, of_agents_active_since
from pitboard.parsers.base import Format
from pitboard.parsers.lines import COMPRESSED, feed, open_log
from pitboard.parsers.mutable_logs import mutable_reader, open_as_lines
from pitboard.parsers.steps import SAID, Step, StepKind
from pitboard.providers.registry import formats
from pitboard.support.errors import UsageError
from pitboard.support.masking import mask
from pitboard.support.text import one_line, plain

_LONGEST = 500
_BLOCK = 1 << 20
_MOST_CHECKED = 3  # words that are looked for in the raw bytes; the text decides on the rest
USUAL, MOST = 20, 100
_BEFORE, _AFTER = 110, 190
_MASKED_AROUND = 10_000  # a private key's first line may be this far from the words
_HEAD = 1 << 16
_OWN_COMMAND = "pitboard search"
_OUTPUT = (StepKind.TOOL_RESULT, StepKind.INJECTED, StepKind.NOTIFICATION)


class Found(NamedTuple):
    start: int
    end: int
    is_exact: bool  # the words stand together, in order


class Query:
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
        found = self._each[0].search(text) if len(self._each) > 1 else None
        if found and all(word.search(text) for word in self._each):
            return Found(*found.span(), is_exact=False)
        return None

    def lines_in(self, file: BinaryIO) -> Iterator[int]:
        """Yield the position of each line that may hold the words."""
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
    """Return a piece of the word in every form that JSON may give it, with ASCII in lower case."""
    plain = max(re.findall(r"[!#-.0-\[\]-~]*", word), key=len)  # JSON may escape a quote and either slash
    if len(plain) >= 3 or (plain and word.isascii()):
        return [plain.lower().encode()]
    piece = max(re.split(r'["\\/]', word), key=len)[-3:] or word[0]
    cases = {"".join(letters) for letters in product(*({c, c.lower(), c.upper()} for c in piece))}
    forms = {json.dumps(case, ensure_ascii=escaped)[1:-1] for case in cases for escaped in (False, True)}
    return sorted({form.encode(errors="replace").lower() for form in forms})


class Fit(IntEnum):
    """The better, the lower."""

    SAID = 0
    IN_OUTPUT = 1
    SAID_APART = 2  # all the words, but not as a phrase
    APART_IN_OUTPUT = 3


class SearchedLog(NamedTuple):
    path: str
    format: Format
    session: str = ""  # if it is known without reading the log
    end: int | None = None  # of the part that belongs to the session
    modified: float = float("inf")
    agent: str = ""  # in a search of one agent, whose sessions may hold copies of each other after an undo


class Match(NamedTuple):
    session: str
    at: float
    kind: StepKind
    name: str
    text: str  # masked, on one line
    fit: Fit
    place: Place

    @property
    def what(self) -> str:
        return f"{self.kind} ({self.name})" if self.name else self.kind


class Matches(NamedTuple):
    found: list[Match]  # the oldest first
    has_more: bool
    unreadable: list[str]

    @property
    def are_apart(self) -> bool:
        return any(match.fit >= Fit.SAID_APART for match in self.found)

    @property
    def summary(self) -> str:
        words = {0: "no match", 1: "1 match"}.get(len(self.found), f"{len(self.found)} matches")
        if self.are_apart:
            words += " with the words apart, and none as a phrase"
        return f"{words}. There are more: add words to narrow it." if self.has_more else f"{words}."


def every_log(folders: list[sources.Source]) -> Iterator[SearchedLog]:
    """Yield every log in these folders, the latest first."""
    files = {file.path: file for source in folders for file in sources.walk(source)}
    yield from sorted((log for file in files.values() for log in _logs_in(file)), key=lambda log: -log.modified)


def _logs_in(file: sources.LogFile) -> list[SearchedLog]:
    with suppress(OSError):
        if log := formats()[file.source.format] if file.source.format else sources.sniff(file.path):
            if not (reader := mutable_reader(log, file.path)):
                return [SearchedLog(file.path, log, modified=file.mtime_ns / 1e9)]
            return [
                SearchedLog(each.path, log, each.session, None, each.modified) for each in reader.sessions(file.path)
            ]
    return []


def sessions_of_agent(ledger: Ledger, session: str) -> list[str]:
    """Return a session's whole chain, before and after this one, the oldest first."""
    members, following = [link.old for link in chain(ledger, session)], {}
    for link in of_agents_active_since(ledger, 0):
        if link.old != link.new:
            following[link.old] = link.new
    later = [session]
    while later[-1] in following:
        later.append(following.pop(later[-1]))
    return list(dict.fromkeys([*members, *later]))


def logs_of_agent(ledger: Ledger, session: str) -> Iterator[SearchedLog]:
    """Yield the logs of a session's whole chain, with their subagents', the latest first."""
    for each in reversed(sessions_of_agent(ledger, session)):
        row = queries.session(ledger, each)
        if row and row.path and row.format and row.format in formats():
            log = formats()[row.format]
            parts = [*reversed(log.conversation_files(row.path)), *((path, None) for path in log.companions(row.path))]
            yield from (SearchedLog(path, log, each, end, agent=session) for path, end in parts)


def search(query: Query, logs: Iterable[SearchedLog], most: int = USUAL) -> Matches:
    """Return the best `most` matches. What was said comes before what a tool printed, and then the latest first."""
    best: dict[object, Match] = {}
    unreadable = []

    def is_settled(moment: float) -> bool:
        return len(best) > most and all(m.fit is Fit.SAID and m.at >= moment for m in best.values())

    for log in logs:
        if is_settled(log.modified):
            break
        try:
            for step, text, found, place in _candidates(query, log):
                if not log.path.endswith(COMPRESSED) and is_settled(step.at):
                    break
                fit = _fit_of(step, found)
                if len(best) > most and (fit, -step.at) >= _order(max(best.values(), key=_order)):
                    continue
                log = log if log.session else log._replace(session=_session_of(log))
                # A file that was read ten times shows once, as does a prompt that was logged as it waited and again.
                moment = step.at if step.kind in (StepKind.REPLY, StepKind.TOOL_CALL) else 0
                key = log.agent or log.session, moment, text[max(0, found.start - _BEFORE) : found.end + _AFTER]
                if key in best and (fit, -step.at) >= _order(best[key]):
                    continue
                if excerpt := _excerpt(query, text, found):
                    name = one_line(mask(step.name), 40)
                    best[key] = Match(log.session, step.at, step.kind, name, text=excerpt, fit=fit, place=place)
                    best = dict(sorted(best.items(), key=lambda item: _order(item[1]))[: most + 1])
        except OSError:
            unreadable.append(log.path)
    ranked = [match for match in best.values() if match.fit < Fit.SAID_APART] or list(best.values())
    return Matches(sorted(ranked[:most], key=lambda match: (match.at, match.place)), len(ranked) > most, unreadable)


def _fit_of(step: Step, found: Found) -> Fit:
    if step.kind in _OUTPUT:
        return Fit.IN_OUTPUT if found.is_exact else Fit.APART_IN_OUTPUT
    return Fit.SAID if found.is_exact else Fit.SAID_APART


def _order(match: Match) -> tuple[Fit, float]:
    return match.fit, -match.at


def _candidates(query: Query, log: SearchedLog) -> Iterator[tuple[Step, str, Found, Place]]:
    """Yield the steps that hold the words, from the end back, unless the log is compressed."""
    with open_as_lines(log.format, log.path) as file:
        starts = array("q", (start for start in query.lines_in(file) if log.end is None or start < log.end))
        for start in starts if log.path.endswith(COMPRESSED) else reversed(starts):
            for step in steps_in(log.format, file, start):
                if step.kind in SAID and not _is_our_own(step):
                    texts = [step.text, step.output] if step.kind is StepKind.USER_COMMAND else [step.text]
                    for text in _with_input(step, texts):
                        if found := query.in_text(text):
                            yield step, text, found, Place(log.path, start)
                            break


def _with_input(step: Step, texts: list[str]) -> Iterator[str]:
    yield from texts
    if step.whole_input:
        yield step.whole_input()


def _is_our_own(step: Step) -> bool:
    """Return whether it is a search of ours, or its output. An agent would otherwise find its own search."""
    return _OWN_COMMAND in step.text[:300] and step.kind in (StepKind.TOOL_CALL, StepKind.TOOL_RESULT)


def _excerpt(query: Query, text: str, found: Found) -> str:
    """Return the masked text around a match. Words inside a secret are no match, or a search could spell it out."""
    start = max(0, found.start - _MASKED_AROUND)
    masked = mask(text[start : found.end + _MASKED_AROUND])
    if not (again := query.in_text(masked)):
        return ""
    before, after = masked[: again.start], masked[again.start :]
    before, after = re.sub(r"\s+", " ", before[-4 * _BEFORE :]), one_line(after, again.end - again.start + _AFTER)
    return plain("…" + before[-_BEFORE:] if len(before) > _BEFORE else before.lstrip()) + after


def _session_of(log: SearchedLog) -> str:
    parser = log.format.parser(log.path, {})
    with open_log(log.path) as file:
        while True:
            more = feed(parser, file, _HEAD).more
            events = parser.finish()
            named = [*(each.session for each in events.subagents), *(each.id for each in events.sessions)]
            if named or not more:
                return next(iter(named), os.path.basename(log.path))
