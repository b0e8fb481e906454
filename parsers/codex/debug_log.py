"""Codex's own debugging log, which alone says which client opened a thread. It lags by up to ten seconds."""

import re
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

_OPENINGS = """
    SELECT process_uuid, feedback_log_body FROM logs
    WHERE thread_id = ? AND feedback_log_body LIKE 'app_server.request{%connection_id=%' ORDER BY id DESC
"""
_OPENED_BY = re.compile(r'[^}]*rpc\.method="thread/(?:start|resume|fork)"[^}]*connection_id=(\d+)')


def files(home: str) -> list[Path]:
    """Return the debug logs, the current one last."""
    return sorted(Path(home).glob("logs_*.sqlite"))


def client_of(home: str, thread: str) -> str:
    """Return a name that the threads of one terminal share, or ""."""
    for path in files(home)[-1:]:
        with (
            suppress(sqlite3.Error),
            closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", timeout=0.5, uri=True)) as log,
        ):
            for process, text in log.execute(_OPENINGS, (thread,)):
                if found := _OPENED_BY.match(text):
                    return f"{process}/{found[1]}"
    return ""
