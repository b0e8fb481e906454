"""An OpenCode session as lines, which only grow while it runs, and those lines as steps."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from operator import itemgetter
from typing import NamedTuple

import orjson

from pitboard.parsers.base import Json, mapping, number, string
from pitboard.parsers.events import ToolKind
from pitboard.parsers.opencode.parts import is_user_command, prompt_in, refusal_of, request_of, result_of
from pitboard.parsers.opencode.sessions import opened_session
from pitboard.parsers.opencode.store import USER_SHELL, Message, MessagePart, seconds
from pitboard.parsers.steps import Step, StepKind, StepOutcome, put_last
from pitboard.parsers.tool_requests import ToolRequest

_MOST_OPEN = 200
_UNSETTLED = 4  # the latest messages, whose parts may yet change
_REPORT = r"(?s)<(task_result|subagent)\b[^>]*>(.*)</\1>"
_OUTCOMES = {outcome.value: outcome for outcome in StepOutcome}


class _Written(NamedTuple):
    """One message's lines, each with its time, and what the next message needs to know of it."""

    lines: list[tuple[float, bytes]]
    until: float
    user_ran: bool = False  # the reply that follows is the user's own shell command
    is_cut: bool = False  # at a part that is still arriving


def as_lines(path: str) -> bytes:
    """Return a session as lines in order of time, up to the first part that is still being written."""
    with opened_session(path) as (store, session):
        every = store.messages(session.id)
        newest_reply = next((message for message in reversed(every) if message.is_reply), None)
        lines, last, kept = [(0.0, _line({"folder": session.folder}))], _Written([], 0.0), _settled(path)
        for index, message in enumerate(every):
            key = message.id, message.updated, last.until
            last = kept.get(key) or _write(message, store.parts(message), last, message is newest_reply)
            lines += last.lines
            if last.is_cut:
                lines = [line for line in lines if line[0] <= last.until]
                break
            if index < len(every) - _UNSETTLED:
                kept[key] = last
    ending = [_line({"undo": session.undone_from})] if session.undone_from else []
    return b"".join([*(line for _, line in sorted(lines, key=itemgetter(0))), *ending])


@lru_cache(maxsize=2)
def _settled(path: str) -> dict[tuple[str, float, float], _Written]:
    """Return a cache of the older messages of the sessions that were read last, so that following one costs only its
    news.
    """
    return {}


def _line(record: Json) -> bytes:
    return orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE)


def _write(message: Message, its_parts: list[MessagePart], before: _Written, is_newest_reply: bool) -> _Written:
    at, is_cut = max(before.until, message.created), False
    records = [] if message.is_reply else list(_user_records(message, its_parts, at))
    for part in its_parts if message.is_reply else ():
        at = max(at, part.created)
        if is_cut := is_newest_reply and message.is_open and _is_arriving(part.data):
            break
        records += _reply_records(message, part, at, before.user_ran)
    if message.was_interrupted and not message.data.get("repeats_error"):
        records.append({"at": max(at, message.completed), "stop": True})
    user_ran = any(map(is_user_command, its_parts))
    return _Written([(record["at"], _line(record)) for record in records], at, user_ran, is_cut)


def _is_arriving(part: Json) -> bool:
    if part.get("type") in ("text", "reasoning"):
        return not mapping(part.get("time")).get("end")
    return mapping(part.get("state")).get("status") == "pending"


def _user_records(message: Message, its_parts: list[MessagePart], at: float) -> Iterator[Json]:
    data, source = message.data, mapping(message.data.get("metadata"))
    if message.role == USER_SHELL and data.get("status") != "running":
        output = string(mapping(data.get("output")).get("output"))
        yield {"at": max(at, message.completed), "ran": string(data.get("command")), "output": output}
    elif source.get("source") == "subagent":
        yield {"at": at, "report": string(data.get("text")), "task": string(data.get("description"))}
        return
    if prompt := prompt_in(its_parts):
        yield {"at": at, "prompt": prompt, "id": message.id}
    for part in its_parts:
        if part.data.get("synthetic") and string(part.data.get("text")) and not is_user_command(part):
            yield {"at": at, "injected": part.data["text"]}


def _reply_records(message: Message, part: MessagePart, at: float, user_ran: bool) -> Iterator[Json]:
    kind, state = part.data.get("type"), mapping(part.data.get("state"))
    if kind in ("text", "reasoning") and (text := string(part.data.get("text")).strip()):
        said = "summary" if message.is_summary else "reply"
        yield {"at": at, "thinking" if kind == "reasoning" else said: text}
    elif kind == "tool":
        output, outcome = result_of(part.data)
        ended = max(at, seconds(mapping(state.get("time")).get("end")))
        if not user_ran:
            yield {"at": at, "id": part.id, "tool": part.data.get("tool"), "state": {"input": state.get("input")}}
        if outcome is not StepOutcome.NONE:
            result = {
                "at": ended,
                "id": part.id,
                "output": output,
                "outcome": outcome,
                "refusal": refusal_of(part.data),
            }
            yield result | {"ran": request_of(part.data).telling_text()} if user_ran else result


def steps(records: Iterable[Json]) -> Iterator[Step]:
    running: dict[str, ToolRequest] = {}
    folder = ""
    for record in records:
        folder, at = string(record.get("folder")) or folder, number(record.get("at")) or 0.0
        yield from (step._replace(at=at) for step in _steps_of(record, running, folder))
    for request in running.values():
        yield from request.effects("", StepOutcome.NONE)


def _steps_of(record: Json, running: dict[str, ToolRequest], folder: str) -> Iterator[Step]:
    key = string(record.get("id"))
    if "tool" in record:
        put_last(running, key, request := request_of(record, folder), _MOST_OPEN)
        yield from request.started(key)
    elif "ran" in record:
        yield Step(StepKind.USER_COMMAND, string(record["ran"]), output=string(record.get("output")))
    elif "output" in record:
        output, outcome = string(record["output"]), _OUTCOMES.get(string(record.get("outcome")), StepOutcome.SUCCEEDED)
        shown = StepOutcome.FAILED if outcome is StepOutcome.FAILED else StepOutcome.SUCCEEDED
        yield Step(StepKind.TOOL_RESULT, output, id=key, outcome=shown)
        if ended := running.pop(key, None):
            yield from _effects(ended, output, outcome, record.get("refusal"))
    elif "report" in record:
        yield Step(StepKind.NOTIFICATION, string(record["report"]))
        yield Step(StepKind.REPORT, _findings(string(record["report"])), string(record.get("task")))
    elif "prompt" in record:
        yield Step(StepKind.MID_TURN_PROMPT if running else StepKind.PROMPT, string(record["prompt"]), id=key)
    elif "summary" in record:
        yield Step(StepKind.SUMMARY, string(record["summary"]), output=string(record["summary"]))
    elif "injected" in record:
        yield Step(StepKind.INJECTED, string(record["injected"]), "OpenCode")
    elif "undo" in record:
        yield Step(StepKind.UNDO, id=string(record["undo"]))
    elif "stop" in record:
        yield Step(StepKind.INTERRUPT)
    else:
        plain = (StepKind.REPLY, StepKind.THINKING, StepKind.FOLDER)
        yield from (Step(kind, text) for kind in plain if (text := string(record.get(kind.value))))


def _effects(request: ToolRequest, output: str, outcome: StepOutcome, refusal: str | None) -> Iterator[Step]:
    if refusal is None:
        yield from request.effects(_findings(output) if request.kind is ToolKind.AGENT else output, outcome)
        return
    yield request.refused()
    if refusal:
        yield Step(StepKind.MID_TURN_PROMPT, refusal)


def _findings(report: str) -> str:
    """Return a subagent's own words, without the tags around them."""
    wrapped = re.search(_REPORT, report)
    return wrapped[2].strip() if wrapped else report
