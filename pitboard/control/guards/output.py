"""Bounded tool output: past the limit the agent gets a digest, and the path of the whole."""

import glob
import os
import re
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress

from pitboard.control.rotation.wording import TAG
from pitboard.ledger import spool
from pitboard.providers.hooks import AgentProcess, HookEvent, HookKind, HookReply, Hooks, ToolOutput
from pitboard.providers.plugin import FailedOutput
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
_SUMMARY_LINES = 4
_STAMP_NAME_LENGTH = 120


def respond(home: Home, settings: Output, hooks: Hooks, event: HookEvent) -> HookReply:
    """Return a digest in place of a long output, or a note that a failing command's output was cut."""
    process = event.process
    if event.kind is HookKind.TOOL_FAILED:
        limit = hooks.failure_cut_at(event)
        if not limit:
            return HookReply()
        words = "a failing command's output was cut at the limit"
        spool.leave_guard_event(home, process, words, call=event.tool_calls[0])
        return HookReply(context=_explain_cut(limit))
    output = hooks.tool_output(event)
    if not output:
        return HookReply()
    fits_without_guard = len(output.text) <= output.usual_limit
    if output.shows_file:
        # The agent may be about to edit the file, so it gets all that it would have got without the guard.
        if output.was_cut and fits_without_guard:
            return HookReply(output=output.text)
        return HookReply()
    if len(output.text) <= settings.limit_chars:
        return HookReply()
    path = _save(home, settings, hooks, process, output.call, output.text)
    short = _shortened(output, settings.limit_chars, path)
    kept_out = max(0, len(output.text) - len(short)) if fits_without_guard else 0
    spool.leave_guard_event(home, process, "gave a digest of a very long output", kept_out, call=output.call)
    return HookReply(output=short)


def bounded_failure(home: Home, settings: Output, hooks: Hooks, process: AgentProcess, failure: FailedOutput) -> str:
    """Return a digest of a failing command's output, or "" if that is short enough as it is."""
    if len(failure.text) <= settings.limit_chars:
        return ""
    path = _save(home, settings, hooks, process, failure.call, failure.text)
    opening = f"{failure.status}\n{TAG} This is a digest. {_about_log(failure, path)}\n"
    short = opening + digest(failure.text, digest_room(settings.limit_chars))
    spool.leave_guard_event(home, process, "gave a digest of a failing command", max(0, len(failure.text) - len(short)))
    return short


def _about_log(failure: FailedOutput, path: str) -> str:
    if not failure.left_out and not failure.lacks_end:
        return f"Search or read the whole output ({len(failure.text):,} characters) in {path}"
    missing = [f"{failure.left_out:,} characters from the middle"] if failure.left_out else []
    if failure.lacks_end:
        missing.append("the end of the output")
    return (
        f"The log is partial: it lacks {' and '.join(missing)}. If you need that and the command is safe to repeat, "
        f"add `|| echo FAILED` to it for a whole log. Search or read the partial one in {path}"
    )


def _save(home: Home, settings: Output, hooks: Hooks, process: AgentProcess, call: str, output: str) -> str:
    """Write an output where the agent may read it, and return the path."""
    folder, every_folder = hooks.output_folders(process)
    path = os.path.join(folder, f"pitboard-{safe_name(call)}.log")
    _prune(home, every_folder, settings.keep_days)
    os.makedirs(folder, 0o700, exist_ok=True)
    write_atomically(path, output.encode(errors="replace"))
    return path


def digest_room(limit: int) -> int:
    """Return the most characters that a digest has under this limit."""
    return min(limit * 2 // 3, _LONGEST_DIGEST)


def _shortened(output: ToolOutput, limit: int, path: str) -> str:
    lines = text.count(output.text.rstrip().count("\n") + 1, "line")
    size = f"{lines}, {len(output.text):,} characters"
    status = f"{output.status}. " if output.status else ""
    opening = f"{TAG} {status}This is a digest. Search or read the whole output ({size}) in {path}\n"
    return opening + digest(output.text, digest_room(limit))


def digest(output: str, room: int) -> str:
    """Return an output's test summary, first failures and last lines, in at most `room` characters.

    The summary may take a quarter of the room and the failures two fifths. Their lines carry their numbers.
    """
    failures: dict[str, int] = {}
    summary: deque[str] = deque(maxlen=_SUMMARY_LINES)
    tail: deque[str] = deque(maxlen=_MOST_LINES)
    for number, raw in _numbered_lines(output):
        line = _clipped(_visible(raw))
        tail.append(line)
        if _SUMMARY.search(line):
            summary.append(f"{number}: {line}")
        elif len(failures) < _MOST_LINES and _FAILURE.search(line):
            failures.setdefault(line, number)
    results = _section("Test summary:", list(summary), room // 4, keep_last=True)
    failure_lines = [f"{number}: {line}" for line, number in failures.items()]
    failed = _section("First failure lines:", failure_lines, room * 2 // 5)
    ending = _section("Last lines:", list(tail), room - len(results) - len(failed), keep_last=True)
    return results + failed + ending


def _numbered_lines(output: str) -> Iterator[tuple[int, str]]:
    """Yield the lines with their numbers. A huge output gives only its two ends, because the agent is waiting."""
    output = output.rstrip()
    if len(output) <= 2 * _SEARCHED:
        yield from enumerate(output.split("\n"), 1)
    else:
        yield from enumerate(output[:_SEARCHED].split("\n"), 1)
        yield from enumerate(output[-_SEARCHED:].split("\n"), output.count("\n", 0, -_SEARCHED) + 1)


def _visible(line: str) -> str:
    """Return the line as a terminal would leave it: a progress bar redraws itself after each carriage return."""
    line = line.rstrip().rpartition("\r")[2]
    return _COLOUR.sub("", line) if "\x1b" in line else line


def _clipped(line: str) -> str:
    if len(line) <= _LONGEST_LINE:
        return line
    half = _LONGEST_LINE // 2
    return f"{line[:half]}…{line[1 - half :]}"


def _section(heading: str, lines: list[str], room: int, keep_last: bool = False) -> str:
    """Return the heading with as many of the first lines as fit, or of the last. Return "" if none fits."""
    kept = []
    room -= len(heading) + 1
    for line in reversed(lines) if keep_last else lines:
        room -= len(line) + 1
        if room < 0:
            break
        kept.append(line)
    if not kept:
        return ""
    if keep_last:
        kept.reverse()
    return "\n".join([heading, *kept, ""])


def _explain_cut(limit: int) -> str:
    """Return a note that a failing command's output was cut.

    The agent gets only its beginning, and is not told so. No hook gets the rest.
    """
    return (
        f"{TAG} That output reached the limit of {limit:,} characters, so its end may be missing. If you need the end "
        "and the command is safe to repeat, add `|| echo FAILED` to it. You will then get its failure lines, its "
        "summary and a file with the whole output."
    )


def _prune(home: Home, folders: str, keep_days: float) -> None:
    """Remove the old outputs that we saved, at most once an hour."""
    stamp = os.path.join(home.make("pruned"), safe_name(folders[-_STAMP_NAME_LENGTH:]))
    now = time.time()
    if not keep_days or (os.path.exists(stamp) and 0 <= now - os.path.getmtime(stamp) < _PRUNE_SECONDS):
        return
    write_atomically(stamp, b"")
    for path in glob.iglob(f"{folders}/pitboard-*.log"):
        with suppress(OSError):
            if now - os.path.getmtime(path) > keep_days * _DAY:
                os.unlink(path)
