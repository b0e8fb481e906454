"""A Claude Code history of any size, made from a folder of real transcripts.

Each copy of the folder has ids of its own, and each of its sessions is moved to a random time in the history's span.
The totals are counted here from the originals, with no code of Pitboard's.
"""

import json
import os
import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from benchmarks.corpus import SPAN_S, Json, iso

_ID = re.compile(
    r"([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
    r"|(?<=msg_)\w+|(?<=req_)\w+|(?<=toolu_)\w+|(?<=agent-)[0-9a-f]{7,}|(?<=\"agentId\":\")[0-9a-f]{7,})",
    re.ASCII,
)
_TIME = re.compile(r'(?<="timestamp":")(\d{4}-[\d-]{5}T[\d:.]+Z)')
_COUNTS = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


class _Original(NamedTuple):
    name: str  # its path below the folder that holds the projects
    text: str
    last_at: float


def _records(text: str) -> Iterator[Json]:
    for line in text.split("\n"):
        with suppress(ValueError):
            record = json.loads(line)
            if isinstance(record, dict):
                yield record


def _sessions(folder: Path) -> list[list[_Original]]:
    """Return the transcripts under a folder, each session's together."""
    sessions = defaultdict(list)
    for path in sorted(folder.rglob("*.jsonl")):
        text = path.read_bytes().decode(errors="surrogateescape")
        session = next((record["sessionId"] for record in _records(text) if "sessionId" in record), None)
        times = _TIME.findall(text)
        if session and times:
            name = path.relative_to(folder.parent).as_posix().rpartition("projects/")[2]
            sessions[session].append(_Original(name, text, datetime.fromisoformat(max(times)).timestamp()))
    return list(sessions.values())


def _totals(texts: list[str]) -> Counter[str]:
    """Count one call for each message id, by its line with the most output."""
    calls: dict[str, Json] = {}
    tools = set()
    for text in texts:
        for record in _records(text):
            if record.get("type") == "progress" and record["data"].get("type") == "agent_progress":
                record = record["data"]["message"]
            if record.get("type") != "assistant" or record["message"].get("model") == "<synthetic>":
                continue
            message = record["message"]
            if not _ID.search(message["id"]):
                raise SystemExit(f"The message id {message['id']!r} is of a kind that cannot be made fresh.")
            known = calls.setdefault(message["id"], message["usage"])
            if message["usage"]["output_tokens"] > known["output_tokens"]:
                calls[message["id"]] = message["usage"]
            tools.update(block["id"] for block in message["content"] if block["type"] == "tool_use")
    tokens = {name: sum(usage.get(name, 0) for usage in calls.values()) for name in _COUNTS}
    return Counter(calls=len(calls), tool_calls=len(tools), **tokens)


def _fresh(parts: list[str], ids: dict[str, str]) -> str:
    """Join a text that was split at its ids, with a fresh id in the place of each."""
    fresh = list(parts)
    fresh[1::2] = [ids[old] for old in parts[1::2]]
    return "".join(fresh)


def _moved(text: str, seconds: float) -> str:
    return _TIME.sub(lambda time: iso(datetime.fromisoformat(time[0]).timestamp() + seconds), text)


def generate(root: Path, folder: Path, megabytes: float, seed: int, end: float) -> Json:
    """Write whole copies of the folder's transcripts until the size is reached, and return their totals."""
    sessions = _sessions(folder)
    if not sessions:
        raise SystemExit(f"{folder} has no transcripts of Claude Code.")
    originals = [original for session in sessions for original in session]
    once = _totals([original.text for original in originals])
    split = {original.name: (_ID.split(original.name), _ID.split(original.text)) for original in originals}
    old_ids = sorted({old for both in split.values() for parts in both for old in parts[1::2]})
    rng = random.Random(seed)
    truth: Counter[str] = Counter()
    while truth["bytes"] < megabytes * 1e6:
        ids = {old: f"{rng.getrandbits(28):07x}{old[7:]}" for old in old_ids}
        for session in sessions:
            shift = round(end - rng.uniform(0, SPAN_S) - max(original.last_at for original in session))
            for original in session:
                name, text = (_fresh(parts, ids) for parts in split[original.name])
                path = root / "projects" / name
                if path.exists():  # Its name has no id.
                    path = path.with_stem(f"{path.stem}-{truth['files']}")
                path.parent.mkdir(parents=True, exist_ok=True)
                size = path.write_bytes(_moved(text, shift).encode(errors="surrogateescape"))
                os.utime(path, (original.last_at + shift,) * 2)
                truth.update(files=1, bytes=size)
        truth.update(once, sessions=len(sessions))
    return {"seed": seed, "end": iso(end), **dict(sorted(truth.items()))}
