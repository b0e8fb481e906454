"""Writing logs in the shapes that Claude Code and Codex use."""

import random
import uuid
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from pitboard.demo.script import HANDOFF, PATTERNS, THOUGHTS, Change, Role, ScriptedTurn
from pitboard.parsers.base import Json
from pitboard.support.text import CHARACTERS_PER_TOKEN

FRESH_CONTEXT = 24_000
_USUAL_OUTPUT = 400  # tokens
_CALL_OVERHEAD = 20  # output tokens beside the text or the tool's arguments
_CHANCE_OF_EDIT = 0.35
_CHANCE_OF_THINKING = 0.25
_RESULTS = {  # a line of each tool's output, and how much output there is beside the role's usual growth
    "Read": ("###  This line stands for one of the file's, which the demo does not have.\n", 2),
    "Grep": ("somewhere:###: this line stands for a match\n", 0.4),
    "Bash": ("test_case_### ................................ PASSED\n", 0.9),
}
# These are made-up weights on the demo's plan, with a fresh token on Sonnet as 1.
READ_WEIGHT = 0.1
_OUTPUT_WEIGHT = 5
_OPUS_FACTOR = 2

_CODEX_FRESH_CONTEXT = 12_000
_CODEX_COMPACTS_AT = 220_000
_CODEX_WINDOW = 258_400
_CODEX_FIRST_PERCENT = 21
_CODEX_TOKENS_A_POINT = 400_000
_CODEX_CHANCE_OF_CHECK = 0.15


class PlanUse(NamedTuple):
    """What one call took from the plan."""

    at: float
    weight: int


def new_id(dice: random.Random) -> str:
    return str(uuid.UUID(int=dice.getrandbits(128), version=4))


def _tokens(text: str) -> int:
    return round(len(text) / CHARACTERS_PER_TOKEN)


def _append(path: Path, at: float, record: Json) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        file.write(orjson.dumps({"timestamp": datetime.fromtimestamp(at, UTC), **record}) + b"\n")


class Transcript:
    """A Claude Code session's log, or with `parent` a subagent's."""

    def __init__(self, folder: Path, role: Role, dice: random.Random, parent: "Transcript | None" = None) -> None:
        self.folder = folder
        self.role = role
        self.dice = dice
        self.session: str = parent.session if parent else new_id(dice)
        self.thread = new_id(dice)[:8] if parent else ""
        self.cwd = folder / role.folder
        name = f"{self.session}/subagents/agent-{self.thread}" if parent else self.session
        self.path = folder / "claude" / "projects" / role.folder / f"{name}.jsonl"
        self.context = 0
        self.calls = 0
        self.prompts = 0
        self.tasks_done = 0
        self.unsent = FRESH_CONTEXT  # the tokens that the next call adds to the context
        self.running: Json | None = None  # the tool call that has no result yet
        self.has_edited = False  # since its last check
        self.usage: list[PlanUse] = []  # The demo shares one list among all its transcripts.

    def add(self, at: float, kind: str, **fields: Any) -> None:
        owner = {"sessionId": self.session, "isSidechain": bool(self.thread), "agentId": self.thread or None}
        owner["gitBranch"] = self.role.branch
        _append(self.path, at, {"type": kind, "uuid": new_id(self.dice), "cwd": str(self.cwd), **owner, **fields})

    @property
    def turn(self) -> ScriptedTurn:
        return self.role.turns[(self.prompts - 1) % len(self.role.turns)]

    def prompt(self, at: float) -> None:
        self.prompts += 1
        self.tasks_done = 0
        self.unsent += _tokens(self.turn.prompt)
        self.add(at, "user", message={"role": "user", "content": self.turn.prompt})
        self.add(at, "ai-title", aiTitle=self.role.title)

    def successor(self) -> "Transcript":
        """Return the session that goes on after a rotation."""
        log = Transcript(self.folder, self.role, self.dice)
        log.usage = self.usage
        log.prompts = self.prompts
        log.tasks_done = self.tasks_done
        return log

    def handoff(self) -> str:
        return HANDOFF.format(prompt=self.turn.prompt, file=self.role.changes[0].file, check=self.role.check)

    def inject(self, at: float, handoff: str) -> None:
        self.unsent += _tokens(handoff)
        self.add(at, "attachment", attachment={"type": "hook_additional_context", "content": [handoff]})

    def reply(self, at: float, text: str = "") -> None:
        self._call(at, {"type": "text", "text": text or self.turn.reply})

    def edit(self, at: float, change: Change) -> None:
        self.use_tool(at, "Edit", file_path=change.file, old_string=change.before, new_string=change.after)

    def use_any_tool(self, at: float) -> None:
        """Call a tool that is likely for the role."""
        if self.role.changes and self.dice.random() < _CHANCE_OF_EDIT:
            change = self.dice.choice(self.role.changes)
            line = f"(line {self.calls})\n"
            self.edit(at, Change(change.file, line + change.before, line + change.after))
            return
        path = self.role.files[self.calls % len(self.role.files)]
        reading = "Read", {"file_path": path, "offset": str(self.calls)}
        searching = "Grep", {"pattern": self.dice.choice(PATTERNS), "path": path}
        checking = "Bash", {"command": self.role.check}
        name, arguments = self.dice.choice((reading, reading, searching, checking if self.has_edited else reading))
        self.use_tool(at, name, cold=False, **arguments)

    def use_tool(self, at: float, name: str, cold: bool = False, **arguments: Any) -> str:
        """Call a tool, and return the id of that tool call. With `cold`, the cache has expired."""
        if name == "Edit":
            self.has_edited = True
        elif name == "Bash":
            self.has_edited = False
        block = {"type": "tool_use", "id": f"toolu_{new_id(self.dice)[:13]}", "name": name, "input": arguments}
        self._call(at, block, cold)
        self.running = block
        return str(block["id"])

    def list_tasks(self, at: float, done: int) -> None:
        self.tasks_done = done
        states = ["completed"] * done + ["in_progress"] + ["pending"] * len(self.role.tasks)
        todos = [{"content": task, "status": state} for task, state in zip(self.role.tasks, states, strict=False)]
        self.use_tool(at, "TodoWrite", todos=todos)

    def run(self, at: float, command: str, output: str) -> None:
        """Run a command that prints these words."""
        self.use_tool(at, "Bash", command=command)
        self.finish_tool(at + 3, output)

    def meet_limit(self, at: float, resets_at: float) -> None:
        """Write the refusal of a call because the 5-hour window is full."""
        self.finish_tool(at - 0.01)
        message = {"model": "<synthetic>", "content": [{"type": "text", "text": "You've hit your limit"}]}
        limit = {"status": "rejected", "resetsAt": round(resets_at), "rateLimitType": "five_hour"}
        self.add(at, "assistant", message=message, error="rate_limit", isApiErrorMessage=True, quotaLimits=limit)

    def finish_tool(self, at: float, output: str = "") -> None:
        if tool := self.running:
            output = output or self._output(tool["name"])
            self.unsent += _tokens(output)
            result = {"type": "tool_result", "tool_use_id": tool["id"], "content": output}
            self.add(at, "user", message={"role": "user", "content": [result]})
            self.running = None

    def _output(self, tool: str) -> str:
        """Make up a tool's output, of a length that gives the role its growth."""
        line, weight = _RESULTS.get(tool, ("Done.", 0))
        tokens = (self.role.growth - _USUAL_OUTPUT) * weight * self.dice.uniform(0.2, 1.8)
        count = int(tokens / _tokens(line))
        lines = "".join(line.replace("###", f"{number:03}") for number in range(1, count + 1))
        if tool == "Bash":
            lines += f"{count} passed"
        return lines or line

    def _call(self, at: float, block: Json, cold: bool = False) -> None:
        """Write one model response that ends in `block`, after the result of any tool that was running."""
        self.finish_tool(at - 0.01)
        content = [block]
        output = _tokens(str(block.get("text") or block["input"])) + _CALL_OVERHEAD
        if self.dice.random() < _CHANCE_OF_THINKING:
            content.insert(0, {"type": "thinking", "thinking": self.dice.choice(THOUGHTS)})
            output += self.dice.randint(_USUAL_OUTPUT, 6 * _USUAL_OUTPUT)
        read = 0 if cold else self.context
        self.context += self.unsent
        written = self.context - read
        self.unsent = output
        self.calls += 1
        usage = {
            "input_tokens": 4,
            "output_tokens": output,
            "cache_read_input_tokens": read,
            "cache_creation_input_tokens": written,
            "cache_creation": {"ephemeral_1h_input_tokens": written},
        }
        message = {
            "id": f"msg_{new_id(self.dice)}",
            "model": self.role.model,
            "content": content,
            "usage": usage,
            "stop_reason": "tool_use" if block["type"] == "tool_use" else "end_turn",
        }
        self.add(at, "assistant", message=message, effort=self.role.effort)
        weight = round(READ_WEIGHT * read) + written + _OUTPUT_WEIGHT * output
        if "opus" in self.role.model:
            weight *= _OPUS_FACTOR
        self.usage.append(PlanUse(at, weight))

    def work(self, start: float, end: float, calls: int) -> None:
        """Make so many calls, evenly spread, the last one at `end`."""
        for number in range(1, calls + 1):
            self.use_any_tool(start + (end - start) * number / calls)

    def launch(self, at: float, kind: str, task: str, growth: int = 1500) -> "Transcript":
        """Start a subagent, and return its transcript."""
        tool = self.use_tool(at, "Agent", subagent_type=kind, description=task)
        role = self.role._replace(model="claude-sonnet-5-6", growth=growth, changes=())
        child = Transcript(self.folder, role, self.dice, parent=self)
        child.usage = self.usage
        child.add(at, "user", message={"role": "user", "content": task})
        meta = {"agentType": kind, "description": task, "toolUseId": tool}
        child.path.with_suffix(".meta.json").write_bytes(orjson.dumps(meta))
        return child


class Rollout:
    """A Codex session's log."""

    def __init__(self, folder: Path, role: Role, dice: random.Random, at: float) -> None:
        self.role = role
        self.dice = dice
        self.session = new_id(dice)
        self.path = folder / "codex" / "sessions" / f"rollout-demo-{self.session}.jsonl"
        self.resets_at = at + 4 * 3600
        self.context = _CODEX_FRESH_CONTEXT
        self.total = 0
        self.running = ""  # the id of the tool call that has no result yet
        self._add(at, "session_meta", id=self.session, cwd=str(folder / role.project))
        self._add(at, "turn_context", model=role.model, effort=role.effort, turn_id=new_id(dice))
        self._add(at, "event_msg", type="user_message", message=role.turns[0].prompt)

    def _add(self, at: float, kind: str, **payload: Any) -> None:
        _append(self.path, at, {"type": kind, "payload": payload})

    def call(self, at: float) -> None:
        """Write one model response that runs a command, after the result of the command before."""
        if self.running:
            self._add(at, "response_item", type="function_call_output", call_id=self.running, output="Exit code: 0")
        if self.context > _CODEX_COMPACTS_AT:
            self._add(at, "compacted")
            self.context = _CODEX_FRESH_CONTEXT
        cached = self.context
        output = self.dice.randint(100, 500)
        self.context += int(self.role.growth * self.dice.uniform(0.2, 1.8))
        self.total += self.context + output
        self.running = f"call_{new_id(self.dice)[:13]}"
        command = f"sed -n {cached // 100},+80p {self.dice.choice(self.role.files)}"
        if self.dice.random() < _CODEX_CHANCE_OF_CHECK:
            command = self.role.check
        arguments = orjson.dumps({"cmd": command}).decode()
        self._add(
            at, "response_item", type="function_call", name="exec_command", call_id=self.running, arguments=arguments
        )
        self._count_tokens(at, cached, output)

    @property
    def percent(self) -> int:
        return min(99, _CODEX_FIRST_PERCENT + self.total // _CODEX_TOKENS_A_POINT)

    def _count_tokens(self, at: float, cached: int, output: int) -> None:
        info = {
            "total_token_usage": {"total_tokens": self.total},
            "last_token_usage": {"input_tokens": self.context, "cached_input_tokens": cached, "output_tokens": output},
            "model_context_window": _CODEX_WINDOW,
        }
        plan = {"used_percent": self.percent, "window_minutes": 300, "resets_at": self.resets_at}
        self._add(at, "event_msg", type="token_count", info=info, rate_limits={"primary": plan})
