"""Writing logs in the shapes that Claude Code and Codex use."""

import random
import uuid
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import orjson

from pitboard.demo.script import Role
from pitboard.parsers.base import Json

FRESH_CONTEXT = 24_000


def new_id(dice: random.Random) -> str:
    return str(uuid.UUID(int=dice.getrandbits(128), version=4))


def _append(path: Path, at: float, record: Json) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        file.write(orjson.dumps({"timestamp": datetime.fromtimestamp(at, UTC), **record}) + b"\n")


class Transcript:
    def __init__(self, folder: Path, role: Role, dice: random.Random, parent: "Transcript | None" = None) -> None:
        self.folder, self.role, self.dice = folder, role, dice
        self.session: str = parent.session if parent else new_id(dice)
        self.thread = new_id(dice)[:8] if parent else ""
        self.cwd = folder / role.folder
        name = f"{self.session}/subagents/agent-{self.thread}" if parent else self.session
        self.path = folder / "claude" / "projects" / role.folder / f"{name}.jsonl"
        self.context = self.calls = 0
        self.running: Json | None = None
        self.usage: list[tuple[float, int]] = []  # each call's time, and its weight on the plan

    def add(self, at: float, kind: str, **fields: Any) -> None:
        owner = {"sessionId": self.session, "isSidechain": bool(self.thread), "agentId": self.thread or None}
        owner["gitBranch"] = self.role.branch
        _append(self.path, at, {"type": kind, "uuid": new_id(self.dice), "cwd": str(self.cwd), **owner, **fields})

    def prompt(self, at: float) -> None:
        self.add(at, "user", message={"role": "user", "content": self.role.prompt})
        self.add(at, "ai-title", aiTitle=self.role.title)

    def reply(self, at: float, text: str) -> None:
        self._call(at, {"type": "text", "text": text})

    def use_tool(self, at: float, name: str = "", cold: bool = False, **arguments: Any) -> str:
        """Any likely tool, unless one is named."""
        if not name:
            path, edit = str(self.cwd / self.dice.choice(self.role.files)), {"new_string": str(self.calls)}
            reading = "Read", {"file_path": path, "offset": str(self.calls)}
            searching = "Grep", {"pattern": self.dice.choice(("timeout", "TODO", "validate", "deprecated"))}
            editing, checking = ("Edit", {"file_path": path, **edit}), ("Bash", {"command": self.role.check})
            name, arguments = self.dice.choice((reading, reading, searching, editing, editing, checking))
        block = {"type": "tool_use", "id": f"toolu_{new_id(self.dice)[:13]}", "name": name, "input": arguments}
        self._call(at, block, cold)
        self.running = block
        return str(block["id"])

    def list_tasks(self, at: float, done: int) -> None:
        states = ["completed"] * done + ["in_progress"] + ["pending"] * len(self.role.tasks)
        todos = [{"content": task, "status": state} for task, state in zip(self.role.tasks, states, strict=False)]
        self.use_tool(at, "TodoWrite", todos=todos)

    def finish_tool(self, at: float) -> None:
        if tool := self.running:
            size = int(self.dice.expovariate(1 / 300)) if tool["name"] == "Read" else 0
            output = "42 passed" if tool["name"] == "Bash" else "a line of code\n" * size or "done"
            result = {"type": "tool_result", "tool_use_id": tool["id"], "content": output}
            self.add(at, "user", message={"role": "user", "content": [result]})
            self.running = None

    def _call(self, at: float, block: Json, cold: bool = False) -> None:
        self.finish_tool(at - 0.01)
        growth = int(self.role.growth * self.dice.uniform(0.2, 1.8)) if self.calls else FRESH_CONTEXT
        read, written = (0, self.context + growth) if cold else (self.context, growth)
        self.context, self.calls, output = self.context + growth, self.calls + 1, self.dice.randint(120, 900)
        usage: Json = {"input_tokens": 4, "output_tokens": output, "cache_read_input_tokens": read}
        usage |= {"cache_creation_input_tokens": written, "cache_creation": {"ephemeral_1h_input_tokens": written}}
        stop = "tool_use" if block["type"] == "tool_use" else "end_turn"
        message = {"id": f"msg_{new_id(self.dice)}", "model": self.role.model, "content": [block], "usage": usage}
        self.add(at, "assistant", message=message | {"stop_reason": stop}, effort=self.role.effort)
        self.usage.append((at, (read + 40 * written + 100 * output) * (2 if "opus" in self.role.model else 1)))

    def work(self, start: float, end: float, calls: int) -> None:
        for number in range(calls):
            self.use_tool(start + (end - start) * (number + 1) / calls)

    def launch(self, at: float, kind: str, task: str) -> "Transcript":
        tool = self.use_tool(at, "Agent", subagent_type=kind, description=task)
        child = Transcript(self.folder, self.role._replace(model="claude-sonnet-5-6", growth=1500), self.dice, self)
        child.usage = self.usage
        child.add(at, "user", message={"role": "user", "content": task})
        meta = {"agentType": kind, "description": task, "toolUseId": tool}
        child.path.with_suffix(".meta.json").write_bytes(orjson.dumps(meta))
        return child


class Rollout:
    def __init__(self, folder: Path, role: Role, dice: random.Random, at: float) -> None:
        self.role, self.dice, self.session = role, dice, new_id(dice)
        self.path = folder / "codex" / "sessions" / f"rollout-demo-{self.session}.jsonl"
        self.resets_at = at + 4 * 3600
        self.context, self.total, self.running = 12_000, 0, ""
        self._add(at, "session_meta", id=self.session, cwd=str(folder / role.project))
        self._add(at, "turn_context", model=role.model, effort=role.effort, turn_id=new_id(dice))
        self._add(at, "event_msg", type="user_message", message=role.prompt)

    def _add(self, at: float, kind: str, **payload: Any) -> None:
        _append(self.path, at, {"type": kind, "payload": payload})

    def step(self, at: float) -> None:
        if self.running:
            self._add(at, "response_item", type="function_call_output", call_id=self.running, output="Exit code: 0")
        if self.context > 220_000:
            self._add(at, "compacted")
            self.context = 12_000
        cached, output = self.context, self.dice.randint(100, 500)
        self.context += int(self.role.growth * self.dice.uniform(0.2, 1.8))
        self.total += self.context + output
        self.running = f"call_{new_id(self.dice)[:13]}"
        command = self.dice.choice((self.role.check, *(f"sed -n 1,200p {name}" for name in self.role.files)))
        call = {"name": "exec_command", "call_id": self.running, "arguments": orjson.dumps({"cmd": command}).decode()}
        self._add(at, "response_item", type="function_call", **call)
        last = {"input_tokens": self.context, "cached_input_tokens": cached, "output_tokens": output}
        info = {"total_token_usage": {"total_tokens": self.total}, "last_token_usage": last}
        plan = {"used_percent": min(99, 18 + self.total // 200_000), "window_minutes": 300, "resets_at": self.resets_at}
        info_and_plan = {"info": info | {"model_context_window": 258_400}, "rate_limits": {"primary": plan}}
        self._add(at, "event_msg", type="token_count", **info_and_plan)
