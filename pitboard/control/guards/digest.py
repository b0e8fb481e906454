"""What is worth keeping of a long output: its failure lines, its test summary and its end."""

import re
from collections import deque
from collections.abc import Iterable, Iterator

_LONGEST_LINE = 240
_MOST_LINES = 200  # of each part: more than any limit has room for
_SEARCHED = 1 << 20  # characters
_COLOUR = re.compile(r"\x1b\[[\d;?]*[A-Za-z]")
_SUMMARY = re.compile(
    r"\b\d+ (?:passed|failed|passing|failing)\b|^test result:|^Ran \d+ tests?\b|^(?:OK|FAILED)(?: \(.*\))?$"
    r"|^Tests?(?: run| Suites| Files)?: |\b\d+ examples?, \d+ failures?|^Found \d+ errors?|^BUILD (?:SUCCESS|FAIL)"
)
_FAILURE = re.compile(
    r"\b(?:FAIL(?:ED|URE)?|ERROR|FATAL|ERR!|Traceback|panicked|Segmentation fault)(?![\w.-])"
    r"|^E {3}|^\s*(?:not ok|[✕✗●]) "
    r"|(?:Error|Exception):|\b(?:error|fatal|panic)(?:\[\w+\]| TS\d+)?:|^make.*\*\*\*|^\S+\.go:\d+:\d+: "
)


def digest(output: str, room: int) -> str:
    """At most `room` characters. Failure and summary lines carry their numbers."""
    failures: dict[str, int] = {}
    summary: deque[str] = deque(maxlen=4)
    tail: deque[str] = deque(maxlen=_MOST_LINES)
    for number, raw in _numbered(output):
        tail.append(line := _clipped(_visible(raw)))
        if _SUMMARY.search(line):
            summary.append(f"{number}: {line}")
        elif len(failures) < _MOST_LINES and _FAILURE.search(line):
            failures.setdefault(line, number)
    results = _part("Test summary:", reversed(summary), room // 4, backwards=True)
    failed = _part("First failure lines:", (f"{number}: {line}" for line, number in failures.items()), room * 2 // 5)
    return results + failed + _part("Last lines:", reversed(tail), room - len(results) - len(failed), backwards=True)


def _numbered(output: str) -> Iterator[tuple[int, str]]:
    """Of a huge output only the two ends are searched, because the agent is waiting."""
    output = output.rstrip()
    if len(output) <= 2 * _SEARCHED:
        yield from enumerate(output.split("\n"), 1)
    else:
        yield from enumerate(output[:_SEARCHED].split("\n"), 1)
        yield from enumerate(output[-_SEARCHED:].split("\n"), output.count("\n", 0, -_SEARCHED) + 1)


def _visible(line: str) -> str:
    """As a terminal would leave it: a progress bar redraws itself after each carriage return."""
    line = line.rstrip().rpartition("\r")[2]
    return _COLOUR.sub("", line) if "\x1b" in line else line


def _clipped(line: str) -> str:
    half = _LONGEST_LINE // 2
    return line if len(line) <= _LONGEST_LINE else f"{line[:half]}…{line[1 - half :]}"


def _part(heading: str, lines: Iterable[str], room: int, backwards: bool = False) -> str:
    kept = []
    room -= len(heading) + 1
    for line in lines:
        if (room := room - len(line) - 1) < 0:
            break
        kept.append(line)
    return "\n".join([heading, *(reversed(kept) if backwards else kept), ""]) if kept else ""
