"""Claude Code's transcripts, as steps: what was said, and by whom."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from functools import partial

from pitboard.parsers.base import Json, mapping, moment, objects, string, text_of
from pitboard.parsers.claude.branches import ENDING, Branches
from pitboard.parsers.claude.kept_rows import KeptRows
from pitboard.parsers.claude.messages import CAVEAT, INTERRUPTED, SKILL_TEXT, SYNTHETIC, prompt_text
from pitboard.parsers.claude.tool_calls import EDITORS, ToolEffects, tagged, telling_argument, whole_input
from pitboard.parsers.steps import PLAN_REMINDER, Step, StepKind, StepOutcome

_PROMPTS = (StepKind.PROMPT, StepKind.MID_TURN_PROMPT)
_MENTIONS = ("file", "directory", "mcp_resource", "pdf_reference", "selected_lines_in_ide")
_COMMAND_WRAPPERS = ("<command-", "<local-command-", "<bash-", "<system-reminder", "<ide_")
_PLAN_MODE_ON = "on"
_TEAMMATE = r'(?s)<teammate-message teammate_id="([^"]*)"[^>]*>\s*(.*?)\s*</teammate-message>'


def describe_tool(record: Json, tool_id: str) -> str:
    blocks = objects(mapping(record.get("message")).get("content"))
    return next((telling_argument(mapping(block.get("input"))) for block in blocks if block.get("id") == tool_id), "")


def steps(records: Iterable[Json]) -> Iterator[Step]:
    reader = _TranscriptReader()
    for record in records:
        yield from reader.read(record)
    yield from reader.effects.unfinished()


def _sender(record: Json) -> str:
    """Return who the log says sent a message: "human", another kind, or "" where it does not say."""
    return string(mapping(record.get("origin")).get("kind"))


def _from_teammates(text: str, kind: StepKind, key: str) -> Iterator[Step]:
    for sender, words in re.findall(_TEAMMATE, text):
        if words.startswith("{"):  # These are notices of idling and shutting down.
            continue
        if sender == "team-lead":
            yield Step(kind, words, sender, key)
        else:
            yield from (Step(each, words, sender) for each in (StepKind.NOTIFICATION, StepKind.REPORT))


def _images_in(content: object) -> int:
    return sum(block.get("type") == "image" for block in objects(content))


class _TranscriptReader:
    def __init__(self) -> None:
        self.effects = ToolEffects()
        self._branches = Branches()
        self._kept_rows = KeptRows()
        self._folder = ""
        self._branch = ""
        self._records_senders = False
        self._is_in_kept_history = False  # from a compaction's record to the next real prompt or response
        self._queue: deque[str] = deque(maxlen=100)
        self._delivered: deque[str] = deque(maxlen=100)  # from the queue; a later version logs each a second time

    def read(self, record: Json) -> list[Step]:
        by_subagent = record.get("isSidechain") is True
        if by_subagent:
            found = list(self._content(record))
        elif self._branches.has_seen(record.get("uuid")):
            return []  # Resuming can write the history again.
        else:
            record = self._kept_rows.marked(record)
            found = list(self._content(record))
            found = [*self._surroundings(record), *self._placed(record, found)]
        at = moment(record.get("timestamp"), 0.0) if found else 0.0
        return [step._replace(at=at, by_subagent=by_subagent) for step in found]

    def _content(self, record: Json) -> Iterator[Step]:
        match record.get("type"):
            case "assistant":
                yield from self._assistant(record)
            case "user":
                yield from self._user(record)
            case "attachment":
                yield from self._attachment(record)
            case "queue-operation":
                yield from self._queue_operation(record)
            case "pr-link":
                yield Step(StepKind.PULL_REQUEST, string(record.get("prUrl")))

    def _surroundings(self, record: Json) -> Iterator[Step]:
        folder = string(record.get("cwd"))
        if folder and folder != self._folder:
            self._folder = folder
            yield Step(StepKind.FOLDER, folder)
        branch = string(record.get("gitBranch"))
        if branch not in ("", "HEAD", self._branch):
            self._branch = branch
            yield Step(StepKind.BRANCH, branch)

    def _placed(self, record: Json, found: list[Step]) -> list[Step]:
        """Note where a record hangs, and return its steps with what follows from that."""
        prompt = next((step for step in found if step.kind is StepKind.PROMPT), None)
        is_response = record.get("type") == "assistant" and bool(found)
        if record.get("subtype") == "compact_boundary":
            self._is_in_kept_history = True
        if prompt and self._branches.has_seen(record.get("copyOf")):
            self._branches.note_kept(record, prompt.text)
            # It fills the fresh context, but begins no second task.
            kept = Step(StepKind.INJECTED, prompt.text, "kept prompt")
            return [kept, Step(StepKind.COPY, record["copyOf"], id=prompt.id)]
        if record.get("type") == "user" and record.get("rowSource") == "hook" and found:
            self._branches.note_kept(record, found[0].text)
            return found
        if not (prompt or is_response or record.get("type") == ENDING):
            self._branches.note_other(record)
            return found
        self._is_in_kept_history = False
        undone = self._branches.note_prompt(record, prompt.text) if prompt else self._branches.note_continuation(record)
        if mode := string(record.get("permissionMode")):
            found.append(Step(StepKind.PLAN_MODE, _PLAN_MODE_ON if mode == "plan" else "", self.effects.plan_file))
        return [Step(StepKind.UNDO, id=undone), *found] if undone else found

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
        self._records_senders |= "origin" in record or "promptSource" in record
        if text.startswith(INTERRUPTED) and _sender(record) != "human" and record.get("rowSource") != "hook":
            yield Step(StepKind.INTERRUPT)
        elif not results:
            yield from self._with_images(record, content, StepKind.PROMPT)

    def _with_images(self, record: Json, content: object, kind: StepKind) -> Iterator[Step]:
        images = _images_in(content)
        text = text_of(content).strip() or ("[Image]" if images else "")
        for step in self._message(record, text, kind) if text else ():
            yield step._replace(images=images) if step.kind in _PROMPTS else step

    def _message(self, record: Json, text: str, kind: StepKind) -> Iterator[Step]:
        """Read text in the user's role. The record's sender decides, and text can only make it less than a prompt."""
        sender = _sender(record)
        is_the_users = sender in ("", "human") and not record.get("isMeta")
        if record.get("rowSource") == "hook":
            yield Step(StepKind.INJECTED, text, "plugin")
        elif record.get("isCompactSummary"):
            unwrapped = re.search(r"(?s)\nSummary:\s*(.*?)\s*(?:\nIf you need specific|\nPlease continue|\Z)", text)
            yield Step(StepKind.SUMMARY, text, output=unwrapped[1] if unwrapped else text)
        elif sender == "human" and is_the_users and not text.startswith(_COMMAND_WRAPPERS):
            yield Step(kind, text, id=string(record.get("uuid")))
        elif text.startswith("<task-notification"):
            yield Step(StepKind.NOTIFICATION, text, tagged(text, "summary"))
            yield from self.effects.notified(text)
        elif text.startswith("<teammate-message"):
            yield from _from_teammates(text, kind, string(record.get("uuid")))
        elif text.startswith(SKILL_TEXT):
            skill = text.partition("\n")[0].replace("\\", "/").rstrip("/ ").rpartition("/")[2]
            yield from (Step(StepKind.INJECTED, text, f"skill {skill}"), Step(StepKind.SKILL, skill))
        elif sender == "peer":
            yield Step(StepKind.NOTIFICATION, text, "another agent")
        elif not is_the_users:
            if not text.startswith(("<local-command-", CAVEAT)):
                yield Step(StepKind.INJECTED, text, "Claude Code")
        elif text.startswith("<bash-input>"):
            yield Step(StepKind.USER_COMMAND, tagged(text, "bash-input"))
        elif text.startswith("<bash-std"):
            yield Step(StepKind.USER_COMMAND, output=f"{tagged(text, 'bash-stdout')}\n{tagged(text, 'bash-stderr')}")
        elif prompt := prompt_text(record, text):
            yield Step(kind, prompt, id=string(record.get("uuid")))
        elif tagged(text, "command-name") == "/goal" and (goal := tagged(text, "command-args")) not in ("", "clear"):
            yield Step(kind, f"/goal {goal}", id=string(record.get("uuid")))
        elif not text.startswith(("<local-command-", "<command-name>", CAVEAT)):
            yield Step(StepKind.INJECTED, text, "Claude Code")

    def _queue_operation(self, record: Json) -> Iterator[Step]:
        """Follow the queue of prompts.

        It names no sender. But versions that record none log a message typed mid-turn nowhere else, and there
        "remove" is its delivery.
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
            if operation == "remove" and text and not self._records_senders:
                self._delivered.append(text)
                yield from self._message({}, text, StepKind.MID_TURN_PROMPT)

    def _mid_turn(self, attachment: Json) -> Iterator[Step]:
        text = text_of(attachment.get("prompt")).strip()
        if text in self._delivered:
            self._delivered.remove(text)
            return
        facts = {"origin": attachment.get("origin"), "isMeta": attachment.get("isMeta")}
        if attachment.get("commandMode", "prompt") != "prompt":
            facts["isMeta"] = True
        yield from self._with_images(facts, attachment.get("prompt"), StepKind.MID_TURN_PROMPT)

    def _plan_mode(self, attachment: Json) -> Iterator[Step]:
        if attachment.get("type") == "plan_mode_exit":
            yield Step(StepKind.PLAN_MODE)
            return
        self.effects.plan_file = string(attachment.get("planFilePath"))
        yield Step(StepKind.PLAN_MODE, _PLAN_MODE_ON, self.effects.plan_file)
        yield Step(StepKind.ATTACHMENT, PLAN_REMINDER)

    def _attachment(self, record: Json) -> Iterator[Step]:
        attachment = mapping(record.get("attachment"))
        kind, content = attachment.get("type"), attachment.get("content")
        if "copyOf" in record and self._is_in_kept_history:
            return  # It came along with a kept prompt, and is no news.
        if kind == "queued_command":
            yield from self._mid_turn(attachment)
        elif kind in _MENTIONS:
            yield Step(StepKind.ATTACHMENT, kind)
        elif kind == "hook_additional_context":
            hook = f"hook {string(attachment.get('hookName'))}".strip()
            parts = content if type(content) is list else [content]
            yield from (Step(StepKind.INJECTED, text, hook) for part in parts if (text := string(part)))
        elif kind == "goal_status":
            yield Step(StepKind.GOAL, "" if attachment.get("met") is True else string(attachment.get("condition")))
        elif kind in ("plan_mode", "plan_mode_reentry", "plan_mode_exit") and attachment.get("isSubAgent") is not True:
            yield from self._plan_mode(attachment)
