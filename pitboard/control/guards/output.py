"""Bounded tool output: past the limit the agent gets a digest, and the path of the whole."""

import glob
import os
import time
from contextlib import suppress

from pitboard.control.guards.digest import digest
from pitboard.control.rotation.wording import TAG
from pitboard.ledger import guard_events
from pitboard.providers.hooks import HookEvent, HookKind, HookReply, Hooks, ToolOutput
from pitboard.support import text
from pitboard.support.config import Output
from pitboard.support.files import safe_name, write_atomically
from pitboard.support.home import Home

_LONGEST_DIGEST = 4000
_DAY = 86_400
_PRUNE_SECONDS = 3600


def respond(home: Home, settings: Output, hooks: Hooks, event: HookEvent) -> HookReply:
    process = event.process
    if event.kind is HookKind.TOOL_FAILED:
        if not (limit := hooks.failure_cut_at(event)):
            return HookReply()
        guard_events.record(home, process, "a failing command's output was cut at the limit")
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
    guard_events.record(home, process, "gave a digest of a very long output", kept_out)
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
