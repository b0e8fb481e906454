"""A synthetic Claude Code history with known totals: streamed responses, subagents, compactions and forks.

The same seed, size and end give the same bytes. Key order follows version 2.1.114.
"""

import json
import math
import os
import random
import string
import uuid
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

Json = dict[str, Any]
SPAN_S = 30 * 86_400
COMPACT_AT = 167_000
ALPHABET = string.ascii_letters + string.digits
PROJECTS = ["api", "web", "billing", "infra", "docs", "mobile", "etl", "cli"]
MODELS = ["claude-opus-4-6", "claude-opus-4-6", "claude-sonnet-4-6"]
SUBAGENT_MODEL = "claude-haiku-4-5-20251001"
TOOLS = {"Bash": 38, "Read": 30, "Edit": 15, "Grep": 12, "Write": 3, "Agent": 2}
PROSE = "the a to of in is that with test file error value config request handler usage returns should"
WORDS = [*PROSE.split() * 3, "def", "self.items[0]", '"name":', "{", "}", "\n", "\n    ", "\n\t", "\\d+", "→"]


def iso(when: float) -> str:
    return datetime.fromtimestamp(when, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


class Corpus:
    """The random source, the running totals and the output tree."""

    def __init__(self, root: Path, seed: int) -> None:
        self.root = root
        self.rng = random.Random(seed)
        self.truth: Counter[str] = Counter()
        self.pool = " ".join(self.rng.choices(WORDS, k=250_000))

    def size(self, median: int, sigma: float, cap: int) -> int:
        return max(1, min(cap, int(self.rng.lognormvariate(math.log(median), sigma))))

    def text(self, median: int, sigma: float = 1.0, cap: int = 30_000) -> str:
        length = self.size(median, sigma, cap)
        start = self.rng.randrange(len(self.pool) - length)
        return self.pool[start : start + length]

    def ident(self, prefix: str, length: int = 22) -> str:
        return prefix + "".join(self.rng.choices(ALPHABET, k=length))

    def uuid(self) -> str:
        return str(uuid.UUID(int=self.rng.getrandbits(128), version=4))


class Thread:
    """One transcript file. Times count from zero until `save` places them."""

    def __init__(self, corpus: Corpus, cwd: str, session: str, model: str, agent: str = "") -> None:
        self.c, self.cwd, self.session, self.model, self.agent = corpus, cwd, session, model, agent
        self.rows: list[Json] = []
        self.children: list[Thread] = []
        self.parent: str | None = None
        self.clock = 0.0
        self.cached, self.pending = 0, 18_000

    def add(self, head: Json, tail: Json | None = None, wait: float = 0.05) -> None:
        self.clock += wait
        row: Json = {"parentUuid": self.parent, "isSidechain": bool(self.agent)}
        if self.agent:
            row["agentId"] = self.agent
        self.parent = self.c.uuid()
        row |= head | {"uuid": self.parent, "timestamp": self.clock} | (tail or {})
        row |= {"userType": "external", "entrypoint": "cli", "cwd": self.cwd, "sessionId": self.session}
        self.rows.append(row | {"version": "2.1.114", "gitBranch": "main"})

    def user(self, content: str | list[Json], tail: Json | None = None, wait: float = 0.05) -> None:
        self.add({"type": "user", "message": {"role": "user", "content": content}}, tail, wait)
        self.pending += len(str(content)) // 3

    def call(self, tools: list[Json]) -> None:
        """One model call: a line per content block, `output_tokens` final only on the last."""
        c = self.c
        blocks: list[Json] = []
        if c.rng.random() < 0.3:
            blocks.append({"type": "thinking", "thinking": c.text(300), "signature": c.ident("E", 400)})
        if not tools or c.rng.random() < 0.45:
            blocks.append({"type": "text", "text": c.text(140)})
        blocks += tools
        counts = {"input_tokens": c.rng.randint(1, 6), "cache_creation_input_tokens": self.pending}
        counts["cache_read_input_tokens"] = self.cached
        final, partial = 20 + len(str(blocks)) // 3, c.rng.randint(1, 12)
        short = self.pending if self.agent else 0
        ttl = {"ephemeral_5m_input_tokens": short, "ephemeral_1h_input_tokens": self.pending - short}
        message_id, request_id = c.ident("msg_01"), c.ident("req_01")
        for block in blocks:
            last = block is blocks[-1]
            usage: Json = {**counts, "cache_creation": ttl, "output_tokens": final if last else partial}
            usage |= {"service_tier": "standard", "inference_geo": "not_available"}
            stop = ("tool_use" if tools else "end_turn") if last else None
            message: Json = {"model": self.model, "id": message_id, "type": "message", "role": "assistant"}
            message |= {"content": [block], "stop_reason": stop, "stop_sequence": None, "usage": usage}
            self.add({"message": message, "requestId": request_id, "type": "assistant"}, wait=c.rng.uniform(0.5, 6))
        c.truth.update(counts, output_tokens=final, calls=1, tool_calls=len(tools))
        self.cached, self.pending = self.cached + self.pending, final

    def tool_use(self) -> Json:
        c = self.c
        name = c.rng.choices(list(TOOLS), list(TOOLS.values()))[0]
        name = "Read" if self.agent and name == "Agent" else name
        path = f"{self.cwd}/src/module_{c.rng.randrange(60)}.py"
        inputs = {
            "Bash": {"command": f"pytest -q {path}", "description": "Run the tests"},
            "Read": {"file_path": path},
            "Edit": {"file_path": path, "old_string": c.text(200), "new_string": c.text(350)},
            "Grep": {"pattern": c.text(12, 0.4), "path": self.cwd},
            "Write": {"file_path": path, "content": c.text(3000)},
            "Agent": {"description": "Explore the code", "prompt": c.text(700), "subagent_type": "Explore"},
        }
        return {"type": "tool_use", "id": c.ident("toolu_01"), "name": name, "input": inputs[name]}

    def tool_result(self, tool: Json) -> None:
        c, name = self.c, tool["name"]
        body = c.text(3000, 1.2, 90_000) if name == "Read" else c.text(450, 1.7)
        extra: Json = {"stdout": body, "stderr": "", "interrupted": False, "isImage": False}
        if name == "Read":
            extra = {"type": "text", "file": {"filePath": tool["input"]["file_path"], "content": body}}
        elif name in ("Edit", "Write"):
            body = "The file has been updated successfully."
            extra = {"filePath": tool["input"]["file_path"], "originalFile": c.text(8000, 1.2, 400_000)}
        elif name == "Agent":
            child = Thread(c, self.cwd, self.session, SUBAGENT_MODEL, f"a{c.rng.getrandbits(64):016x}")
            child.clock = self.clock
            child.turn(c.size(12, 0.7, 60))
            self.children.append(child)
            self.clock = child.clock
            # The parent repeats the child's last usage: a reader must not count it again.
            extra = {"status": "completed", "agentId": child.agent, "content": [{"type": "text", "text": body}]}
            extra |= {"totalTokens": child.cached, "usage": child.rows[-1]["message"]["usage"]}
        result = {"tool_use_id": tool["id"], "type": "tool_result", "content": body}
        self.user([result], None if self.agent else {"toolUseResult": extra}, c.size(2, 1.2, 120))
        if c.rng.random() < 0.5:
            hook = {"type": "hook_success", "hookName": f"PostToolUse:{name}", "toolUseID": tool["id"]}
            self.add({"attachment": hook | {"stdout": c.text(60), "exitCode": 0}, "type": "attachment"})

    def compact(self) -> None:
        previous, self.parent = self.parent, None
        head = {"logicalParentUuid": previous, "type": "system", "subtype": "compact_boundary"}
        meta = {"trigger": "auto", "preTokens": self.cached + self.pending}
        self.add(head | {"content": "Conversation compacted"}, {"level": "info", "compactMetadata": meta}, 60)
        self.cached, self.pending = 14_000, 4_000
        summary = "This session is being continued from a previous conversation. " + self.c.text(11_000, 0.3)
        self.user(summary, {"isCompactSummary": True})
        self.c.truth["compactions"] += 1

    def turn(self, calls: int) -> None:
        pause = 0 if self.agent else self.c.size(90, 1.8, 14_400)
        if pause > 3600:  # the prompt cache has expired
            self.cached, self.pending = 0, self.cached + self.pending
        self.user(self.c.text(200, 1.4), wait=pause)
        for left in reversed(range(calls)):
            if self.cached + self.pending > COMPACT_AT:
                self.compact()
            tools = [self.tool_use() for _ in range(self.c.rng.choice([1] * 10 + [2, 3]) if left else 0)]
            self.call(tools)
            for tool in tools:
                self.tool_result(tool)

    def run(self, calls: int) -> None:
        while calls > 0:
            step = min(calls, self.c.size(9, 1.0, 120))
            self.turn(step)
            calls -= step

    def fork(self) -> "Thread":
        """A resumed session: it repeats this one's lines, same ids, under a new session id."""
        other = Thread(self.c, self.cwd, self.c.uuid(), self.model)
        other.rows = [row | {"sessionId": other.session} for row in self.rows]
        other.parent, other.clock, other.cached, other.pending = self.parent, self.clock, self.cached, self.pending
        self.c.truth["forked_files"] += 1
        return other

    def save(self, start: float) -> None:
        folder = self.c.root / "projects" / self.cwd.replace("/", "-")
        path = folder / (f"{self.session}/subagents/agent-{self.agent}" if self.agent else self.session)
        path = path.with_suffix(".jsonl")
        path.parent.mkdir(parents=True, exist_ok=True)
        rows = (row | {"timestamp": iso(start + row["timestamp"])} for row in self.rows)
        data = "".join(json.dumps(row, separators=(",", ":"), ensure_ascii=False) + "\n" for row in rows).encode()
        path.write_bytes(data)
        os.utime(path, (start + self.clock, start + self.clock))
        self.c.truth.update(files=1, subagent_files=int(bool(self.agent)), lines=len(self.rows), bytes=len(data))
        for child in self.children:
            child.save(start)


def generate(root: Path, megabytes: float, seed: int, end: float) -> Json:
    """Write sessions until the size is reached. The first three finish in the minutes before `end`."""
    c = Corpus(root, seed)
    while c.truth["bytes"] < megabytes * 1e6:
        threads = [Thread(c, f"/home/dev/{c.rng.choice(PROJECTS)}", c.uuid(), c.rng.choice(MODELS))]
        room = int(megabytes * 1e6 - c.truth["bytes"]) // 30_000 + 1  # calls; keeps the overshoot small
        threads[0].run(c.size(60, 1.2, min(2500, room)))
        if c.rng.random() < 0.12:
            threads.append(threads[0].fork())
            threads[1].run(c.size(40, 1.0, min(600, room)))
        length = threads[-1].clock
        age = c.rng.uniform(0, 120 if c.truth["sessions"] < 3 else max(0, SPAN_S - length))
        for thread in threads:
            thread.save(end - age - length)
        c.truth["sessions"] += len(threads)
    return {"seed": seed, "end": iso(end), **dict(sorted(c.truth.items()))}
