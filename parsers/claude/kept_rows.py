"""Telling which rows a rotation in place wrote, in a Claude Code that does not mark them, such as 2.1.327.

They follow a compaction's record, but are dated before it. A copy of a prompt keeps the time of its original.
"""

from pitboard.parsers.base import Json, mapping, moment, string, text_of
from pitboard.parsers.steps import put_last

_REMEMBERED_PROMPTS = 2000
_COMPARED = 80  # characters
_OF_A_COMMAND = ("<command-", "<local-command-")


class KeptRows:
    def __init__(self) -> None:
        self._prompts: dict[tuple[str, str], str] = {}  # the id of each row that names its sender, by time and words
        self._compacted_at = 0.0

    def marked(self, record: Json) -> Json:
        """Return a main thread's record with the `copyOf` or `rowSource` that a later version would have given it."""
        if record.get("subtype") == "compact_boundary":
            is_manual = mapping(record.get("compactMetadata")).get("trigger") == "manual"
            self._compacted_at = moment(record.get("timestamp"), 0) if is_manual else 0
        elif record.get("type") == "user" and "copyOf" not in record and "rowSource" not in record:
            return record | self._marks(record)
        return record

    def _marks(self, record: Json) -> Json:
        """Return the keys that a user's row lacks, and remember the row if it names its sender."""
        time = string(record.get("timestamp"))
        is_kept = moment(time, self._compacted_at) < self._compacted_at
        if not is_kept:
            self._compacted_at = 0
        text = text_of(mapping(record.get("message")).get("content"))
        if "origin" in record or "promptSource" in record:
            key = (time, text[:_COMPARED])
            original = self._prompts.get(key)
            put_last(self._prompts, key, string(record.get("uuid")), _REMEMBERED_PROMPTS)
            return {"copyOf": original} if is_kept and original else {}
        # In a log that names no senders, such a row could be the user's own.
        if not is_kept or not self._prompts or record.get("isMeta") or record.get("isCompactSummary"):
            return {}
        return {"rowSource": "hook"} if text and not text.startswith(_OF_A_COMMAND) else {}
