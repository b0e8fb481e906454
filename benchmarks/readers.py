"""What a large OpenCode database costs, and what the three readers cost those who have none of these tools."""

import json
import re
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from statistics import median

from benchmarks.bench import Figure
from pitboard.conversation.outline import Outline
from pitboard.ledger.intake import ingest
from pitboard.ledger.workspace import Workspace
from pitboard.providers.registry import formats
from pitboard.support.home import Home

_SESSIONS, _CALLS, _LONGEST = 400, 100, 2000
_SCHEMA = """
PRAGMA journal_mode = WAL;
CREATE TABLE session (id TEXT PRIMARY KEY, parent_id, directory, title, time_created, time_updated);
CREATE TABLE message (id TEXT PRIMARY KEY, session_id, time_created, time_updated, data);
CREATE TABLE part (id TEXT PRIMARY KEY, message_id, session_id, time_created, time_updated, data);
CREATE INDEX by_session ON message (session_id, time_created, id);
CREATE INDEX by_message ON part (message_id, id);
"""


class _OpenCode:
    def __init__(self, database: sqlite3.Connection) -> None:
        self.database, self.calls, self.at, self.session = database, 0, int(time.time() - 86_400 * 30) * 1000, ""

    def begin(self) -> None:
        self.session = f"ses_{self.at:x}"
        self.database.execute(
            "INSERT INTO session VALUES (?, NULL, '/w', 'Work', ?, ?)", (self.session, self.at, self.at)
        )

    def call(self) -> None:
        self.calls, self.at = self.calls + 1, self.at + 5000
        key, own = f"{self.calls:08}", (self.session, self.at, self.at)
        tokens = {"input": 50, "output": 200, "reasoning": 0, "cache": {"read": 40_000, "write": 900}}
        reply = {"role": "assistant", "modelID": "claude-sonnet-4-5", "tokens": tokens, "time": {"completed": self.at}}
        state = {"status": "completed", "input": {"command": f"cat {key}"}, "output": "a line of a file\n" * 200}
        self.database.execute("INSERT INTO message VALUES (?, ?, ?, ?, ?)", (key, *own, json.dumps(reply)))
        parts = {"type": "step-start"}, {"type": "tool", "tool": "bash", "state": state}, {"type": "step-finish"}
        rows = [(f"{key}-{n}", key, *own, json.dumps(part)) for n, part in enumerate(parts)]
        self.database.executemany("INSERT INTO part VALUES (?, ?, ?, ?, ?, ?)", rows)


def _cpu(work: Callable[[], object]) -> float:
    began = time.process_time()
    work()
    return time.process_time() - began


def _import_share() -> float:
    """Of the time in which a hook imports its code."""
    command = [sys.executable, "-X", "importtime", "-c", "import pitboard.control.hooks"]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    times = [(int(own), name) for own, name in re.findall(r"(\d+) \|\s+\d+ \|\s+(\S+)", report)]
    theirs = sum(own for own, name in times if re.search("opencode|gemini|copilot", name))
    return 100 * theirs / sum(own for own, _ in times)


def measure() -> Iterator[Figure]:
    yield Figure("Three unused providers, in a hook's imports", median(_import_share() for _ in range(9)), "%", 3, 1)
    with tempfile.TemporaryDirectory() as folder, closing(sqlite3.connect(path := f"{folder}/opencode.db")) as database:
        database.executescript(_SCHEMA)
        tool = _OpenCode(database)
        for length in (*[_CALLS] * _SESSIONS, _LONGEST):
            tool.begin()
            for _ in range(length):
                tool.call()
        database.commit()
        workspace = Workspace.open([path], Home(f"{folder}/pitboard"))
        workspace.sources = [source._replace(format="opencode") for source in workspace.sources]
        outline = Outline(formats()["opencode"], f"{path}#{tool.session}")
        first, opening = _cpu(lambda: _read(workspace)), _cpu(outline.refresh)
        later = []
        for _ in range(9):
            tool.call()
            database.commit()
            later.append((_cpu(lambda: _read(workspace)), _cpu(outline.refresh)))
        with closing(workspace.ledger) as ledger:
            if ledger.execute("SELECT count(*) FROM calls").fetchone() != (tool.calls,):
                raise SystemExit("The ledger does not have every call of the database.")
    reading, viewing = map(median, zip(*later, strict=True))
    detail = f"{reading * 1000:.0f} ms of CPU against {first:.1f} s, for {tool.calls:,} calls"
    yield Figure("OpenCode: a new call, against the first scan", 100 * reading / first, "%", 1, 0.3, detail)
    detail = f"{viewing * 1000:.0f} ms of CPU against {opening * 1000:.0f} ms, for {_LONGEST:,} calls"
    yield Figure("OpenCode: its view's refresh, against opening", viewing / opening, "×", None, 0.25, detail)


def _read(workspace: Workspace) -> None:
    """In this process, where a command would share a long scan out."""
    ingest.run(workspace.ledger, ingest.sweep(workspace.ledger, workspace.sources))
