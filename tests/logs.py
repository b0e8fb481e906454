"""Builds Claude Code transcripts for tests, in the shapes that real ones have."""

import itertools
import json
import os
import time
from datetime import UTC, datetime

_ids = itertools.count(1)


def iso(moment):
    return datetime.fromtimestamp(moment, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def encode(record):
    return json.dumps(record, separators=(",", ":"), ensure_ascii=False).encode() + b"\n"


def use(name, **arguments):
    return {"type": "tool_use", "id": f"toolu_{next(_ids)}", "name": name, "input": arguments}


class Transcript:
    """Each method appends at once, a second after the last unless `at` says otherwise, and returns the record."""

    def __init__(self, config, session=None, cwd="/home/dev/api", agent=None, at=None, path=None):
        self.config, self.cwd, self.agent = config, cwd, agent
        self.session = session or f"{next(_ids):08x}-0000-4000-8000-000000000000"
        self.at = time.time() - 600 if at is None else at
        folder = config / "projects" / cwd.replace("/", "-")
        name = f"{self.session}/subagents/agent-{agent}" if agent else self.session
        self.path = folder / (path or f"{name}.jsonl")
        self.path.parent.mkdir(parents=True, exist_ok=True)

    def subagent(self, agent, kind=None, description="look around", launched_by=None, **options):
        child = Transcript(self.config, self.session, self.cwd, agent, self.at, **options)
        if kind:
            meta = {"agentType": kind, "description": description, "toolUseId": launched_by}
            child.path.with_suffix(".meta.json").write_text(json.dumps(meta))
        return child

    def write(self, data):
        with self.path.open("ab") as file:
            file.write(data if isinstance(data, bytes) else encode(data))

    def add(self, kind, at=None, **fields):
        self.at = self.at + 1 if at is None else at
        record = {"isSidechain": bool(self.agent), "type": kind, "uuid": f"u{next(_ids)}", "timestamp": iso(self.at)}
        record |= {"agentId": self.agent} if self.agent else {}
        record |= fields | {"cwd": self.cwd, "sessionId": self.session, "version": "2.1.358"} | fields
        self.write(record)
        return record

    def prompt(self, text, **fields):
        return self.add("user", message={"role": "user", "content": text}, **fields)

    def call(
        self,
        *blocks,
        id=None,
        model="claude-opus-5-6",
        input=10,
        output=100,
        read=20_000,
        write=500,
        hour=True,
        stop="auto",
        usage=None,
        **fields,
    ):
        content = [{"type": "text", "text": b} if isinstance(b, str) else b for b in blocks or ["ok"]]
        if stop == "auto":
            stop = "tool_use" if any(block["type"] == "tool_use" for block in content) else "end_turn"
        lifetimes = {"ephemeral_1h_input_tokens": write * hour, "ephemeral_5m_input_tokens": write * (not hour)}
        counts = {"input_tokens": input, "output_tokens": output, "cache_read_input_tokens": read}
        counts |= {"cache_creation_input_tokens": write, "cache_creation": lifetimes} | (usage or {})
        message = {"id": id or f"msg_{next(_ids)}", "model": model, "role": "assistant", "content": content}
        return self.add("assistant", message=message | {"stop_reason": stop, "usage": counts}, **fields)

    def result(self, tool, output="done", failed=False, **fields):
        block = {"type": "tool_result", "tool_use_id": tool["id"], "content": output, "is_error": failed}
        return self.add("user", message={"role": "user", "content": [block]}, **fields)

    def run(self, name, output="done", failed=False, call=None, **arguments):
        """A call that uses one tool, and the tool's result."""
        tool = use(name, **arguments)
        self.call(tool, **(call or {}))
        self.result(tool, output, failed)
        return tool

    def compact(self, before=160_000, trigger="auto"):
        self.add("system", subtype="compact_boundary", compactMetadata={"trigger": trigger, "preTokens": before})
        self.prompt("This session is being continued from a previous conversation.", isCompactSummary=True)

    def title(self, title):
        self.write({"type": "ai-title", "aiTitle": title, "sessionId": self.session})

    def register(self, status="busy", pid=None, **fields):
        """As a running session does. The process is this one, unless `pid` says otherwise."""
        entry = {"pid": pid or os.getpid(), "sessionId": self.session, "cwd": self.cwd, "status": status} | fields
        path = self.config / "sessions" / f"{self.session}.json"
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps(entry))
        return path
