"""The hook and the status line, on the history's longest session."""

import json
import os
import sys
import time
from collections.abc import Iterator
from functools import partial

from benchmarks.bench import PITBOARD, Bench, Figure, medians

_EVERYTHING_ON = """
budget = { action = "rotate", model_calls = 100_000, cached_input_tokens = 0, context_tokens = 0 }
guards = { routing.enabled = true, output.enabled = true, opus.cap = 2 }
"""


def measure(bench: Bench) -> Iterator[Figure]:
    longest = max(bench.history.glob("projects/*/*.jsonl"), key=lambda path: path.stat().st_size)
    session = {"session_id": longest.stem, "transcript_path": str(longest), "cwd": str(bench.folder)}
    command = {"tool_name": "Bash", "tool_input": {"command": "pytest"}}
    status = {
        "model": {"display_name": "Opus"},
        "context_window": {"context_window_size": 200_000, "total_input_tokens": 90_000},
        "rate_limits": {"five_hour": {"used_percentage": 40, "resets_at": int(time.time()) + 3600}},
    }
    calls = {
        "hook before a tool": ("hook", {"hook_event_name": "PreToolUse"} | command),
        "hook after tools": ("hook", {"hook_event_name": "PostToolBatch", "tool_calls": [command]}),
        "statusline": ("statusline", status),
    }

    def seconds(name: str) -> float:
        subcommand, payload = calls[name]
        agent = {"CLAUDE_PID": str(os.getpid()), "TMUX": f"{bench.folder}/no-server,0,0", "TMUX_PANE": "%0"}
        return bench.run([*PITBOARD, subcommand], json.dumps(session | payload).encode(), **agent).seconds

    def bare() -> float:
        return bench.run([sys.executable, "-c", "import sqlite3, orjson"]).seconds

    for config, suffix in (("", ""), (_EVERYTHING_ON, ", everything on")):
        if config:
            (bench.home / "config.toml").write_text(config)
        times = medians(41, bare=bare, **{name: partial(seconds, name) for name in calls})
        for name in calls:
            detail = f"{times[name] * 1000:.0f} ms against {times['bare'] * 1000:.0f} ms"
            yield Figure(name + suffix, times[name] / times["bare"], "× imports", 2, 1.3, detail)
    (bench.home / "config.toml").unlink()
    if (log := bench.home / "pitboard.log").exists() and log.read_text():
        raise SystemExit(f"A hook failed, so its time means nothing: see {log}.")
