"""Whole outputs, kept in the session's tool-results folder: the agent may read there without asking the user."""

import glob
import os
import time
from contextlib import suppress

from pitboard.control.rotation.seats import AgentProcess
from pitboard.support.files import safe_name, write_atomically
from pitboard.support.home import Home

_DAY = 86_400
_PRUNE_SECONDS = 3600


def keep(seat: AgentProcess, tool_call: str, output: str) -> str:
    """Gives the path of a file that only the user can read."""
    folder = os.path.join(seat.transcript.removesuffix(".jsonl"), "tool-results")
    os.makedirs(folder, 0o700, exist_ok=True)
    path = os.path.join(folder, f"pitboard-{safe_name(tool_call)}.log")
    write_atomically(path, output.encode(errors="replace"))
    return path


def prune(home: Home, root: str, keep_days: float) -> None:
    """Ours alone, in every session under `root`, and at most once an hour."""
    stamp, now = os.path.join(home.make("pruned"), safe_name(root[-120:])), time.time()
    if not keep_days or (os.path.exists(stamp) and 0 <= now - os.path.getmtime(stamp) < _PRUNE_SECONDS):
        return
    write_atomically(stamp, b"")
    for path in glob.iglob(f"{glob.escape(root)}/projects/*/*/tool-results/pitboard-*.log"):
        with suppress(OSError):
            if now - os.path.getmtime(path) > keep_days * _DAY:
                os.unlink(path)
