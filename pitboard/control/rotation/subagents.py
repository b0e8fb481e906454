"""A session's subagents, by the notes that Claude Code keeps beside its transcript."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress

from pitboard.parsers.base import MALFORMED, Json, load
from pitboard.support.files import names_in

_SILENT_SECONDS = 900  # one that has written nothing for this long died with its process


def launches(transcript: str) -> Iterator[tuple[Json, bool]]:
    """Each one's note, and whether it still runs."""
    folder = os.path.join(transcript.removesuffix(".jsonl"), "subagents")
    for name in names_in(folder, ".meta.json"):
        path = os.path.join(folder, name)
        with suppress(OSError, *MALFORMED), open(path, "rb") as file:
            meta, log = load(file.read()), path.removesuffix(".meta.json") + ".jsonl"
            silence = time.time() - os.path.getmtime(log if os.path.exists(log) else path)
            yield meta, not meta.get("finished") and silence < _SILENT_SECONDS
