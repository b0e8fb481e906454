"""Claude Code's transcripts, as steps: what was said, and by whom."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from functools import partial

from pitboard.parsers.base import Json, mapping, moment, objects, string, text_of
from pitboard.parsers.claude.messages import INTERRUPTED, SYNTHETIC, prompt_text
from pitboard.parsers.claude.tool_calls import EDITORS, ToolEffects, tagged, telling_argument, whole_input
from pitboard.parsers.steps import Step, StepKind, StepOutcome

_REMEMBERED_RECORDS = 20_000
_SKILL_TEXT = "Base directory for this skill:"
_TEAMMATE = r'(?s)<teammate-message teammate_id="([^"]*)"[^>]*>\s*(.*?)\s*</teammate-message>'


def describe_tool(record: Json, tool_id: str) -> str:
    blocks = objects(mapping(record.get("message")).get("content"))
    return next((telling_argument(mapping(block.get("input"))) for block in blocks if block.get("id") == tool_id), "")


def steps(records: Iterable[Json]) -> Iterator[Step]:
    reader = _TranscriptReader()
    for record in records:
        yield from reader.read(record)
    yield from reader.effects.unfinished()


def _kept(prompt: Step) -> Step:
    """Return the step for a kept prompt. It fills the fresh context, but begins no second task."""
    return Step(StepKind.INJECTED, prompt.text, "kept prompt")


class _Branches:
    """Notices a rewind, which leaves the old records in the file and hangs the next prompt on an earlier one."""

    def __init__(self) -> None:
        self._prompts: list[str] = []  # the ids of those that stand
        self._turn_of: dict[str, tuple[int, str]] = {}  # by record: the number of its turn, and that turn's prompt
        self._began_at_root = False

    def _turn(self, record: Json) -> int:
        if record.get("parentUuid", "") is None and record.get("type") != "system" and self._began_at_root:
            return 0
        turn, prompt = self._turn_of.get(string(record.get("parentUuid")), (len(self._prompts), ""))
        stands = not prompt or self._prompts[turn - 1 : turn] == [prompt]
        return turn if stands else len(self._prompts)

    def note(self, record: Json, is_prompt: bool) -> str:
        """Note a record, and return the id of the first prompt that this record undoes, or ""."""
        turn, undone, key = self._turn(record), "", string(record.get("uuid"))
        if is_prompt:
            undone = self._prompts[turn] if turn < len(self._prompts) else ""
            self._began_at_root |= not self._prompts and record.get("parentUuid", "") is None
            self._prompts[turn:] = [key]
            turn += 1
        if key:
            self._turn_of[key] = turn, self._prompts[turn - 1] if turn else ""
        if len(self._turn_of) > 2 * _REMEMBERED_RECORDS:
            self._turn_of = dict(list(self._turn_of.items())[_REMEMBERED_RECORDS:])
        return undone

    def has_seen(self, key: object) -> bool:
        return string(key) in self._turn_of


class _TranscriptReader:
    def __init__(self) -> None:
        self.effects = ToolEffects()
        self._branches = _Branches()
        self._folder = ""
        self._queue: deque[str] = deque(maxlen=100)
        self._delivered: deque[str] = deque(maxlen=100)  # from the queue; a later version logs each a second time

    def read(self, record: Json) -> list[Step]:
        kind, by_subagent = record.get("type"), record.get("isSidechain") is True
        if not by_subagent and self._branches.has_seen(record.get("uuid")):
            return []  # resuming can write the history again
        if kind == "assistant":
            found = list(self._assistant(record))
        elif kind == "user":
            found = list(self._user(record))
            if self._branches.has_seen(record.get("copyOf")):  # a rotation in place keeps an unanswered prompt
                found = [_kept(step) if step.kind is StepKind.PROMPT else step for step in found]
        elif kind == "attachment":
            found = list(self._attachment(mapping(record.get("attachment"))))
        elif kind == "queue-operation":
            found = list(self._queue_operation(record))
        else:
            found = [Step(StepKind.PULL_REQUEST, string(record.get("prUrl")))] if kind == "pr-link" else []
        if not by_subagent:
            if (folder := string(record.get("cwd"))) and folder != self._folder:
                self._folder = folder
                found.insert(0, Step(StepKind.FOLDER, folder))
            if undone := self._branches.note(record, kind == "user" and any(s.kind is StepKind.PROMPT for s in found)):
                found.insert(0, Step(StepKind.UNDO, id=undone))
        at = moment(record.get("timestamp"), 0.0) if found else 0.0
        return [step._replace(at=at, by_subagent=by_subagent) for step in found]

    def _assistant(self, record: Json) -> Iterator[Step]:
        message = mapping(record.get("message"))
        if message.get("model") == SYNTHETIC:
            return
        content = message.get("content")
        for block in [{"type": "text", "text": content}] if type(content) is str else objects(content):
            kind = block.get("type")
            if kind == "text" and (text := string(block.get("text")).strip()):
                yield Step(StepKind.REPLY, text)
            elif kind in ("thinking", "redacted_thinking"):
                yield Step(StepKind.THINKING, string(block.get("thinking")).strip())
            elif kind == "tool_use":
                name, arguments = string(block.get("name")), mapping(block.get("input"))
                self.effects.started(string(block.get("id")), name, arguments, string(record.get("cwd")))
                yield Step(
                    StepKind.TOOL_CALL,
                    telling_argument(arguments),
                    name,
                    string(block.get("id")),
                    whole_input=partial(whole_input, name, arguments),
                    is_diff=name in EDITORS,
                    size=sum(len(value if type(value) is str else str(value)) for value in arguments.values()),
                )

    def _user(self, record: Json) -> Iterator[Step]:
        content = mapping(record.get("message")).get("content")
        results = [block for block in objects(content) if block.get("type") == "tool_result"]
        for result in results:
            tool_id, output = string(result.get("tool_use_id")), text_of(result.get("content"))
            failed = result.get("is_error") is True
            yield Step(
                StepKind.TOOL_RESULT,
                output,
                id=tool_id,
                outcome=StepOutcome.FAILED if failed else StepOutcome.SUCCEEDED,
            )
            yield from self.effects.ended(tool_id, output, failed, mapping(record.get("toolUseResult")))
        text = text_of(content).strip()
        if text.startswith(INTERRUPTED):
            yield Step(StepKind.INTERRUPT)
        elif text and not results:
            yield from self._message(record, text, StepKind.PROMPT)

    def _message(self, record: Json, text: str, kind: StepKind) -> Iterator[Step]:
        """Text in the user's role, of which the user wrote only some."""
        if record.get("rowSource") == "hook":
            yield Step(StepKind.INJECTED, text, "plugin")
        elif record.get("isCompactSummary"):
            unwrapped = re.search(r"(?s)\nSummary:\s*(.*?)\s*(?:\nIf you need specific|\nPlease continue|\Z)", text)
            yield Step(StepKind.SUMMARY, text, output=unwrapped[1] if unwrapped else text)
        elif text.startswith("<task-notification"):
            yield Step(StepKind.NOTIFICATION, text, tagged(text, "summary"))
            yield from self.effects.notified(text)
        elif text.startswith("<teammate-message"):
            for sender, words in re.findall(_TEAMMATE, text):
                if words.startswith("{"):  # idle and shutdown notices
                    continue
                if sender == "team-lead":
                    yield Step(kind, words, sender, string(record.get("uuid")))
                else:
                    yield from (Step(each, words, sender) for each in (StepKind.NOTIFICATION, StepKind.REPORT))
        elif text.startswith("<bash-input>"):
            yield Step(StepKind.USER_COMMAND, tagged(text, "bash-input"))
        elif text.startswith("<bash-std"):
            yield Step(StepKind.USER_COMMAND, output=f"{tagged(text, 'bash-stdout')}\n{tagged(text, 'bash-stderr')}")
        elif text.startswith(_SKILL_TEXT):
            skill = text.partition("\n")[0].rstrip("/ ").rpartition("/")[2]
            yield from (Step(StepKind.INJECTED, text, f"skill {skill}"), Step(StepKind.SKILL, skill))
        elif prompt := prompt_text(record, text):
            yield Step(kind, prompt, id=string(record.get("uuid")))
        elif tagged(text, "command-name") == "/goal" and (goal := tagged(text, "command-args")) not in ("", "clear"):
            yield Step(kind, f"/goal {goal}", id=string(record.get("uuid")))
        elif not text.startswith(("<local-command-", "<command-name>", "Caveat: ")):
            yield Step(StepKind.INJECTED, text, "Claude Code")

    def _queue_operation(self, record: Json) -> Iterator[Step]:
        """Follow the queue of prompts.

        Some versions log a message that was typed mid-turn nowhere else. "remove" is its delivery.
        """
        operation, text = record.get("operation"), text_of(record.get("content")).strip()
        if operation == "enqueue":
            self._queue.append(text)
            if prompt := prompt_text({}, text):
                yield Step(StepKind.QUEUED_PROMPT, prompt)
        elif operation == "popAll":  # taken back into the prompt box
            self._queue.clear()
        elif self._queue:
            text = text if text in self._queue else self._queue[0]
            self._queue.remove(text)
            if operation == "remove":
                yield from self._mid_turn(text)

    def _mid_turn(self, text: str) -> Iterator[Step]:
        if text in self._delivered:
            self._delivered.remove(text)
        elif text:
            self._delivered.append(text)
            yield from self._message({}, text, StepKind.MID_TURN_PROMPT)

    def _attachment(self, attachment: Json) -> Iterator[Step]:
        kind, content = attachment.get("type"), attachment.get("content")
        if kind == "queued_command":
            yield from self._mid_turn(text_of(attachment.get("prompt")).strip())
        elif kind == "hook_additional_context":
            hook = f"hook {string(attachment.get('hookName'))}".strip()
            parts = content if type(content) is list else [content]
            yield from (Step(StepKind.INJECTED, text, hook) for part in parts if (text := string(part)))
        elif kind == "goal_status":
            yield Step(StepKind.GOAL, "" if attachment.get("met") is True else string(attachment.get("condition")))
        elif kind in ("plan_mode", "plan_mode_reentry") and attachment.get("isSubAgent") is not True:
            self.effects.plan_file = string(attachment.get("planFilePath"))
