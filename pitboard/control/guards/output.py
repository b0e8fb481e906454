"""Bounded tool output: past the limit the agent gets a digest, and the path of the whole."""

import glob
import os
import re
import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress

from pitboard.control.rotation.wording import TAG
from pitboard.ledger import spool
from pitboard.providers.hooks import HookEvent, HookKind, HookReply, Hooks, ToolOutput
from pitboard.support import text
from pitboard.support.config import Output
from pitboard.support.files import safe_name, write_atomically
from pitboard.support.home import Home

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
_LONGEST_DIGEST = 4000
_DAY = 86_400
_PRUNE_SECONDS = 3600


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


def respond(home: Home, settings: Output, hooks: Hooks, event: HookEvent) -> HookReply:
    process = event.process
    if event.kind is HookKind.TOOL_FAILED:
        if not (limit := hooks.failure_cut_at(event)):
            return HookReply()
        spool.leave_guard_event(home, process, "a failing command's output was cut at the limit")
        return HookReply(context=_explain_cut(limit))
    if not (output := hooks.tool_output(event)):
        return HookReply()
    if output.shows_file:  # which is given whole, if it would have been without the guard
        return HookReply(output=output.text if output.was_cut and len(output.text) <= output.usual_limit else "")
    if len(output.text) <= settings.limit_chars:
        return HookReply()
    folder, every_folder = hooks.output_folders(process)
    path = os.path.join(folder, f"pitboard-{safe_name(output.call)}.log")
    short = shortened(output, settings.limit_chars, path)
    _prune(home, every_folder, settings.keep_days)
    os.makedirs(folder, 0o700, exist_ok=True)
    write_atomically(path, output.text.encode(errors="replace"))
    kept_out = max(0, len(output.text) - len(short)) if len(output.text) <= output.usual_limit else 0
    spool.leave_guard_event(home, process, "gave a digest of a very long output", kept_out)
    return HookReply(output=short)


def shortened(output: ToolOutput, limit: int, path: str) -> str:
    size = text.count(output.text.rstrip().count("\n") + 1, "line") + f", {len(output.text):,} characters"
    status = f"{output.status}. " if output.status else ""
    opening = f"{TAG} {status}This is a digest. Search or read the whole output ({size}) in {path}\n"
    return opening + digest(output.text, min(limit * 2 // 3, _LONGEST_DIGEST))


def _explain_cut(limit: int) -> str:
    """Of a failing command the agent gets only the beginning, and is not told so. No hook gets the rest."""
    return (
        f"{TAG} That output reached the limit of {limit:,} characters, so its end may be missing. If you need the end "
        "and the command is safe to repeat, add `|| echo FAILED` to it. You will then get its failure lines, its "
        "summary and a file with the whole output."
    )


def _prune(home: Home, folders: str, keep_days: float) -> None:
    """Our files alone, and at most once an hour."""
    stamp, now = os.path.join(home.make("pruned"), safe_name(folders[-120:])), time.time()
    if not keep_days or (os.path.exists(stamp) and 0 <= now - os.path.getmtime(stamp) < _PRUNE_SECONDS):
        return
    write_atomically(stamp, b"")
    for path in glob.iglob(f"{folders}/pitboard-*.log"):
        with suppress(OSError):
            if now - os.path.getmtime(path) > keep_days * _DAY:
                os.unlink(path)
