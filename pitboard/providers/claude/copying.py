"""Writing an old conversation as a new session of Claude Code's, which it then loads like any other."""

import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from itertools import islice

from pitboard.parsers.base import Json, mapping, string, text_of
from pitboard.parsers.claude.kept_rows import KeptRows
from pitboard.parsers.tools import HANDOFF_MARKER
from pitboard.support.errors import PitboardError
from pitboard.support.files import remove
from pitboard.system import SYSTEM

_OF_THE_OLD_END = ("last-prompt", "queue-operation")  # These would name the wrong last message, or queue a prompt.
_NAMES = ("custom-title", "agent-name", "ai-title")
_SURROUNDINGS = ("cwd", "version", "gitBranch", "userType", "entrypoint")


def copy_conversation(transcript: str, before_handoff: str, words: str, root: str, present: str) -> str:
    """See `LiveAgents.copy_conversation`."""
    original = os.path.basename(transcript).removesuffix(".jsonl")
    session = str(uuid.uuid4())
    length, last_id = _end_before(transcript, before_handoff) if before_handoff else (None, "")
    path = os.path.join(os.path.dirname(transcript), f"{session}.jsonl")
    unfinished = f"{path}.unfinished"
    try:
        with open(os.open(unfinished, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w", encoding="utf-8") as copy:
            last: Json = {}
            named: Json = {}  # It differs from the last after a rewind, and is not logged if a turn was stopped.
            for record in islice(_records(transcript), length):
                if record.get("type") in _OF_THE_OLD_END:
                    continue
                if "uuid" in record and not record.get("isSidechain"):
                    last = record
                    named = record if record["uuid"] == last_id else named
                print(_line(_as_copy(record, original, session)), file=copy)
            print(_line(_message(words, session, named or last)), file=copy)
            for record in _present_names(os.path.join(os.path.dirname(transcript), f"{present}.jsonl")):
                print(_line(_as_copy(record, original, session)), file=copy)
        SYSTEM.replace(unfinished, path)
    finally:
        remove(unfinished)
    for folder, owner in (("tasks", present), ("file-history", original)):
        with suppress(FileNotFoundError):
            shutil.copytree(os.path.join(root, folder, owner), os.path.join(root, folder, session))
    return session


def _records(transcript: str) -> Iterator[Json]:
    """Yield every record, however long. Python's own decoder keeps half an emoji as it is, so the copy is exact."""
    with open(transcript, "rb") as file:
        for line in file:
            with suppress(ValueError, RecursionError):
                yield mapping(json.loads(line))


def _present_names(transcript: str) -> list[Json]:
    """Return the latest record of each kind that names a session, since the user may have renamed it meanwhile."""
    latest = {}
    with suppress(FileNotFoundError):
        latest = {record["type"]: record for record in _records(transcript) if record.get("type") in _NAMES}
    return list(latest.values())


def _line(record: Json) -> str:
    return json.dumps(record, separators=(",", ":"))


def _end_before(transcript: str, handoff: str) -> tuple[int, str]:
    """Return the number of records before the rotation to that handoff, and the id of the last message then."""
    end, kept_rows = None, KeptRows()
    for number, record in enumerate(map(kept_rows.marked, _records(transcript))):
        if record.get("subtype") == "compact_boundary":
            end = number, string(record.get("logicalParentUuid"))
        elif end and record.get("rowSource") == "hook":
            first_line = text_of(mapping(record.get("message")).get("content")).partition(HANDOFF_MARKER)[2]
            if os.path.basename(handoff) in first_line.partition("\n")[0]:
                return end
    raise PitboardError(f"The log {transcript} no longer shows that rotation.")


def _as_copy(record: Json, original: str, session: str) -> Json:
    """Return a record for the new session, marked as a fork's is, so that its calls stay with the old one."""
    if "sessionId" in record:
        record["sessionId"] = session
    if "uuid" in record:
        record.setdefault("forkedFrom", {"sessionId": original, "messageUuid": record["uuid"]})
    if record.get("type") == "assistant":
        record.setdefault("requestSessionId", original)
    return record


def _message(words: str, session: str, last: Json) -> Json:
    return {
        "parentUuid": last.get("uuid"),
        "isSidechain": False,
        "type": "user",
        "message": {"role": "user", "content": f"<system-reminder>\n{words}\n</system-reminder>"},
        "isMeta": True,
        "uuid": str(uuid.uuid4()),
        "timestamp": datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z"),
        "sessionId": session,
    } | {key: last[key] for key in _SURROUNDINGS if key in last}
