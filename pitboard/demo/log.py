"""Writing logs in the shapes that Claude Code and Codex use."""

import random
import uuid
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import orjson

from pitboard.demo.script import HANDOFF, PATTERNS, THOUGHTS, Change, Role, ScriptedTurn
from pitboard.parsers.base import Json
from pitboard.support.text import CHARACTERS_PER_TOKEN

FRESH_CONTEXT = 24_000
_USUAL_OUTPUT = 400  # tokens
_RESULTS = {  # a line of each tool's output, and how much of it there is
    "Read": ("###  This line stands for one of the file's, which the demo does not have.\n", 2),
    "Grep": ("somewhere:###: this line stands for a match\n", 0.4),
    "Bash": ("test_case_### ................................ PASSED\n", 0.9),
}


def new_id(dice: random.Random) -> str:
    return str(uuid.UUID(int=dice.getrandbits(128), version=4))


def _tokens(text: str) -> int:
    return round(len(text) / CHARACTERS_PER_TOKEN)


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
        self.context = self.calls = self.prompts = self.tasks_done = 0
        self.unsent = FRESH_CONTEXT  # the tokens that the next call adds to the context
        self.running: Json | None = None
        self.has_edited = False  # since its last check
        self.usage: list[tuple[float, int]] = []  # each call's time, and its weight on the plan

    def add(self, at: float, kind: str, **fields: Any) -> None:
        owner = {"sessionId": self.session, "isSidechain": bool(self.thread), "agentId": self.thread or None}
        owner["gitBranch"] = self.role.branch
        _append(self.path, at, {"type": kind, "uuid": new_id(self.dice), "cwd": str(self.cwd), **owner, **fields})

    @property
    def turn(self) -> ScriptedTurn:
        return self.role.turns[(self.prompts - 1) % len(self.role.turns)]

    def prompt(self, at: float) -> None:
        self.prompts, self.tasks_done = self.prompts + 1, 0
        self.unsent += _tokens(self.turn.prompt)
        self.add(at, "user", message={"role": "user", "content": self.turn.prompt})
        self.add(at, "ai-title", aiTitle=self.role.title)

    def successor(self) -> "Transcript":
        """The session that goes on after a rotation."""
        log = Transcript(self.folder, self.role, self.dice)
        log.usage, log.prompts, log.tasks_done = self.usage, self.prompts, self.tasks_done
        return log

    def handoff(self) -> str:
        return HANDOFF.format(prompt=self.turn.prompt, file=self.role.changes[0].file, check=self.role.check)

    def inject(self, at: float, handoff: str) -> None:
        self.unsent += _tokens(handoff)
        self.add(at, "attachment", attachment={"type": "hook_additional_context", "content": [handoff]})

    def reply(self, at: float, text: str = "") -> None:
        self._call(at, {"type": "text", "text": text or self.turn.reply})

    def edit(self, at: float, change: Change) -> str:
        return self.use_tool(at, "Edit", file_path=change.file, old_string=change.before, new_string=change.after)

    def use_tool(self, at: float, name: str = "", cold: bool = False, **arguments: Any) -> str:
        """Any likely tool, unless one is named."""
        if not name:
            if self.role.changes and self.dice.random() < 0.35:
                file, *texts = self.dice.choice(self.role.changes)
                return self.edit(at, Change(file, *(f"(line {self.calls})\n{text}" for text in texts)))
            path = self.role.files[self.calls % len(self.role.files)]
            reading = "Read", {"file_path": path, "offset": str(self.calls)}
            searching, checking = (
                ("Grep", {"pattern": self.dice.choice(PATTERNS), "path": path}),
                ("Bash", {"command": self.role.check}),
            )
            name, arguments = self.dice.choice((reading, reading, searching, checking if self.has_edited else reading))
        self.has_edited = name == "Edit" or (self.has_edited and name != "Bash")
        block = {"type": "tool_use", "id": f"toolu_{new_id(self.dice)[:13]}", "name": name, "input": arguments}
        self._call(at, block, cold)
        self.running = block
        return str(block["id"])

    def list_tasks(self, at: float, done: int) -> None:
        self.tasks_done = done
        states = ["completed"] * done + ["in_progress"] + ["pending"] * len(self.role.tasks)
        todos = [{"content": task, "status": state} for task, state in zip(self.role.tasks, states, strict=False)]
        self.use_tool(at, "TodoWrite", todos=todos)

    def finish_tool(self, at: float) -> None:
        if tool := self.running:
            output = self._output(tool["name"])
            self.unsent += _tokens(output)
            result = {"type": "tool_result", "tool_use_id": tool["id"], "content": output}
            self.add(at, "user", message={"role": "user", "content": [result]})
            self.running = None

    def _output(self, tool: str) -> str:
        """Of a length that gives the role its growth."""
        line, weight = _RESULTS.get(tool, ("Done.", 0))
        tokens = (self.role.growth - _USUAL_OUTPUT) * weight * self.dice.uniform(0.2, 1.8)
        count = int(tokens / _tokens(line))
        lines = "".join(line.replace("###", f"{number:03}") for number in range(1, count + 1))
        return lines + f"{count} passed" * (tool == "Bash") or line

    def _call(self, at: float, block: Json, cold: bool = False) -> None:
        self.finish_tool(at - 0.01)
        growth, content, output = self.unsent, [block], _tokens(str(block.get("text") or block["input"])) + 20
        if self.dice.random() < 0.25:
            content.insert(0, {"type": "thinking", "thinking": self.dice.choice(THOUGHTS)})
            output += self.dice.randint(_USUAL_OUTPUT, 6 * _USUAL_OUTPUT)
        read, written = (0, self.context + growth) if cold else (self.context, growth)
        self.context, self.calls, self.unsent = self.context + growth, self.calls + 1, output
        usage: Json = {"input_tokens": 4, "output_tokens": output, "cache_read_input_tokens": read}
        usage |= {"cache_creation_input_tokens": written, "cache_creation": {"ephemeral_1h_input_tokens": written}}
        stop = "tool_use" if block["type"] == "tool_use" else "end_turn"
        message = {"id": f"msg_{new_id(self.dice)}", "model": self.role.model, "content": content, "usage": usage}
        self.add(at, "assistant", message=message | {"stop_reason": stop}, effort=self.role.effort)
        self.usage.append((at, (read + 40 * written + 100 * output) * (2 if "opus" in self.role.model else 1)))

    def work(self, start: float, end: float, calls: int) -> None:
        for number in range(calls):
            self.use_tool(start + (end - start) * (number + 1) / calls)

    def launch(self, at: float, kind: str, task: str) -> "Transcript":
        tool = self.use_tool(at, "Agent", subagent_type=kind, description=task)
        role = self.role._replace(model="claude-sonnet-5-6", growth=1500, changes=())
        child = Transcript(self.folder, role, self.dice, self)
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
        self._add(at, "event_msg", type="user_message", message=role.turns[0].prompt)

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
        command = f"sed -n {cached // 100},+80p {self.dice.choice(self.role.files)}"
        command = self.role.check if self.dice.random() < 0.15 else command
        call = {"name": "exec_command", "call_id": self.running, "arguments": orjson.dumps({"cmd": command}).decode()}
        self._add(at, "response_item", type="function_call", **call)
        last = {"input_tokens": self.context, "cached_input_tokens": cached, "output_tokens": output}
        info = {"total_token_usage": {"total_tokens": self.total}, "last_token_usage": last}
        plan = {"used_percent": min(99, 21 + self.total // 400_000), "window_minutes": 300, "resets_at": self.resets_at}
        info_and_plan = {"info": info | {"model_context_window": 258_400}, "rate_limits": {"primary": plan}}
        self._add(at, "event_msg", type="token_count", **info_and_plan)
