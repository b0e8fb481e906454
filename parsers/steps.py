"""A conversation's text, in the same terms for every provider. Steps are shown or handed off, never stored."""

import re
from collections.abc import Callable
from enum import StrEnum
from typing import NamedTuple, TypeVar

Key = TypeVar("Key")
Value = TypeVar("Value")

MOST_OPEN = 200  # tool calls and the like that a reader remembers while it waits for their end
# These boxes start the lines of a task list.
DONE = "[x]"
IN_PROGRESS = "[>]"
TO_DO = "[ ]"
PLAN_REMINDER = "plan reminder"


class StepKind(StrEnum):
    """The kinds of step. Their values appear on screen and in JSON."""

    # These kinds are what was said. Each can be read again from its own record, without those before it.
    PROMPT = "prompt"  # starts a turn; `name` is the sender, if that is another agent
    QUEUED_PROMPT = "queued prompt"  # typed while the agent worked, and not delivered yet
    MID_TURN_PROMPT = "mid-turn prompt"  # `name` as for a prompt
    USER_COMMAND = "user's command"  # run by the user in the agent's shell
    REPLY = "reply"
    THINKING = "thinking"
    TOOL_CALL = "tool call"  # `text` is its most telling argument
    TOOL_RESULT = "tool result"
    NOTIFICATION = "notification"  # from background work or another agent
    INJECTED = "injected text"  # by a hook, a skill or the provider; `name` says which
    SUMMARY = "summary"  # of a compaction; `output` is the summary without its wrapping
    INTERRUPT = "interrupt"

    # These kinds follow from what was said, often from several records.
    CHOICE = "choice"  # the user's answer in a dialog; `name` is the question
    REFUSAL = "refusal"  # of the tool call in `text`, by the user
    COMMAND = "command"  # comes again when it ends; in the background, `id` and `output` say how to reach it
    READ = "read"  # a path
    EDIT = "edit"  # a path
    TOOL_FAILURE = "tool failure"  # `text` is the file or the tool
    REPORT = "report"  # a subagent's findings, or none yet if in the background; `name` is what it was asked to do
    TASK_LIST = "task list"  # a line each, starting with one of the boxes above
    PLAN_DRAFT = "plan draft"  # `name` is its file, if it has one
    APPROVED_PLAN = "approved plan"
    GOAL = "goal"  # "" once it is met or cleared
    SKILL = "skill"
    FOLDER = "folder"  # where the agent works from here on
    BRANCH = "branch"  # of git, from here on
    PLAN_MODE = "plan mode"  # `text` is "on" or "", and `name` is the plan's file
    ATTACHMENT = "attachment"  # what the provider added to the last prompt: a mentioned file, or PLAN_REMINDER
    COPY = "copy"  # the prompt whose id is in `text` has been logged again, under this `id`
    PULL_REQUEST = "pull request"  # its address
    UNDO = "undo"  # the user took back the turn of the prompt with this `id`, and all since


_KINDS = list(StepKind)
SAID = frozenset(_KINDS[: _KINDS.index(StepKind.CHOICE)])


class StepOutcome(StrEnum):
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    ENDED = "ended"  # with a status that the log does not give
    IN_BACKGROUND = "in background"
    NONE = "none"

    @classmethod
    def of(cls, failed: bool) -> "StepOutcome":
        return cls.FAILED if failed else cls.SUCCEEDED


class ChangedLines(NamedTuple):
    """How many lines an edit added and removed."""

    added: int = 0
    removed: int = 0
    is_exact: bool = True  # False if the log leaves some out, such as those of a file that was overwritten

    @classmethod
    def of_diff(cls, diff: str, is_exact: bool = True) -> "ChangedLines":
        """Count the lines of a diff. Anything before its first hunk that names the two files is left out."""
        if diff.startswith("--- ") and "\n@@" in diff:
            diff = diff.partition("\n@@")[2]
        signs = [line[:1] for line in diff.split("\n")]
        return cls(signs.count("+"), signs.count("-"), is_exact)


class Step(NamedTuple):
    """One item of a conversation."""

    kind: StepKind
    text: str = ""
    name: str = ""  # of a tool, unless the kind says otherwise
    id: str = ""  # of the tool call that it belongs to, or of a prompt
    at: float = 0.0
    output: str = ""
    outcome: StepOutcome = StepOutcome.NONE
    folder: str = ""  # where a command ran
    by_subagent: bool = False
    whole_input: Callable[[], str] | None = None  # of a tool call, worked out only for the few that are opened
    is_diff: bool = False  # whether that input is a diff
    size: int = 0  # of that input as the model wrote it, in characters, if it is more than `text`
    images: int = 0  # in a prompt
    changed_lines: Callable[[], ChangedLines] | None = None  # of an edit, worked out only when they are asked for


def lines_in_patch(patch: str, path: str) -> ChangedLines:
    """Count one file's lines in a patch for `apply_patch`, which gives none for a file that it deletes."""
    for part in re.split(r"(?m)^\*\*\* (?=\w+ File: )", patch)[1:]:
        heading, _, body = part.partition("\n")
        if heading.partition(": ")[2].strip() == path or f"*** Move to: {path}\n" in body:
            return ChangedLines.of_diff(body, is_exact=not heading.startswith("Delete"))
    return ChangedLines(is_exact=False)


def task_line(status: object, text: str) -> str:
    """Return one line of a task list, with the box for its status."""
    if status == "completed":
        box = DONE
    elif status == "in_progress":
        box = IN_PROGRESS
    else:
        box = TO_DO
    return f"{box} {' '.join(text.split())}"


def put_last(latest: dict[Key, Value], key: Key, value: Value, most: int) -> None:
    """Remember only the latest `most` keys, so that reading a log of any length takes bounded memory."""
    latest.pop(key, None)
    latest[key] = value
    if len(latest) > most:
        del latest[next(iter(latest))]
