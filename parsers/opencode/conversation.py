"""An OpenCode session as lines, which only grow while it runs, and those lines as steps."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from operator import itemgetter
from typing import NamedTuple

import orjson

from pitboard.parsers.base import HeldSession, Json, mapping, number, string
from pitboard.parsers.events import ToolKind
from pitboard.parsers.in_place import file_and_part, part_of
from pitboard.parsers.opencode.database import (
    Message,
    MessagePart,
    messages,
    opened,
    parsed,
    parts,
    root_of,
    seconds,
    session_row,
)
from pitboard.parsers.opencode.parts import USER_RAN, request_of, result_of, typed_text, was_interrupted
from pitboard.parsers.steps import Step, StepKind, StepOutcome, put_last
from pitboard.parsers.tool_requests import ToolRequest

_MOST_OPEN = 200
_UNSETTLED = 4  # the latest messages, whose parts may yet change
_REFUSED = "The user rejected permission"
_FEEDBACK = "with the following feedback: "


class _Written(NamedTuple):
    """One message's lines, each with its time, and what the next message needs to know of it."""

    lines: list[tuple[float, bytes]]
    until: float
    user_ran: bool = False  # the reply that follows is the user's own shell command
    is_cut: bool = False  # at a part that is still arriving


def as_lines(path: str) -> bytes:
    """In order of time, up to the first part that is still being written."""
    file, session = file_and_part(path)
    with opened(file) as database:
        if not (row := session_row(database, session)):
            raise FileNotFoundError(2, "OpenCode no longer has this session", path)
        every = messages(database, "session_id = ? ORDER BY time_created, id", session)
        newest_reply = next((message for message in reversed(every) if message.is_reply), None)
        lines, last, kept = [(0.0, _line({"folder": string(row["directory"])}))], _Written([], 0.0), _settled(path)
        for index, message in enumerate(every):
            key = message.id, message.updated, last.until
            last = kept.get(key) or _write(message, parts(database, message.id), last, message is newest_reply)
            lines += last.lines
            if last.is_cut:
                lines = [line for line in lines if line[0] <= last.until]
                break
            if index < len(every) - _UNSETTLED:
                kept[key] = last
    undone = string(parsed(row.get("revert")).get("messageID"))  # its rows stay until the next prompt
    return b"".join([*(line for _, line in sorted(lines, key=itemgetter(0))), _line({"undo": undone}) * bool(undone)])


@lru_cache(maxsize=2)
def _settled(path: str) -> dict[tuple[str, float, float], _Written]:
    """The older messages of the sessions that were read last, so that following one costs only its news."""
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
    if was_interrupted(message.data):
        records.append({"at": max(at, seconds(mapping(message.data.get("time")).get("completed"))), "stop": True})
    user_ran = any(part.data.get("text") == USER_RAN for part in its_parts)
    return _Written([(record["at"], _line(record)) for record in records], at, user_ran, is_cut)


def _is_arriving(part: Json) -> bool:
    if part.get("type") in ("text", "reasoning"):
        return not mapping(part.get("time")).get("end")
    return mapping(part.get("state")).get("status") == "pending"


def _user_records(message: Message, its_parts: list[MessagePart], at: float) -> Iterator[Json]:
    if prompt := "\n".join(filter(None, (typed_text(part.data) for part in its_parts))):
        yield {"at": at, "prompt": prompt, "id": message.id}
    for part in its_parts:
        if part.data.get("synthetic") and (text := string(part.data.get("text"))) not in ("", USER_RAN):
            yield {"at": at, "injected": text}


def _reply_records(message: Message, part: MessagePart, at: float, user_ran: bool) -> Iterator[Json]:
    kind, state = part.data.get("type"), mapping(part.data.get("state"))
    if kind in ("text", "reasoning") and (text := string(part.data.get("text")).strip()):
        yield {"at": at, "thinking" if kind == "reasoning" else "summary" if message.is_summary else "reply": text}
    elif kind == "tool":
        output, outcome = result_of(part.data)
        ended = max(at, seconds(mapping(state.get("time")).get("end")))
        if not user_ran:
            yield {"at": at, "id": part.id, "tool": part.data.get("tool"), "state": {"input": state.get("input")}}
        if outcome is not StepOutcome.NONE:
            ran = {"ran": request_of(part.data).telling_text()} if user_ran else {}
            yield {"at": ended, "id": part.id, "output": output, "failed": outcome is StepOutcome.FAILED} | ran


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
        output, outcome = (
            string(record["output"]),
            StepOutcome.FAILED if record.get("failed") else StepOutcome.SUCCEEDED,
        )
        yield Step(StepKind.TOOL_RESULT, output, id=key, outcome=outcome)
        if ended := running.pop(key, None):
            yield from _effects(ended, output, outcome)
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


def _effects(request: ToolRequest, output: str, outcome: StepOutcome) -> Iterator[Step]:
    if outcome is StepOutcome.FAILED and output.startswith(_REFUSED):
        yield request.refused()
        if feedback := output.partition(_FEEDBACK)[2]:
            yield Step(StepKind.MID_TURN_PROMPT, feedback)
        return
    if request.kind is ToolKind.AGENT and "<task_result>" in output:
        output = output.partition("<task_result>")[2].partition("</task_result>")[0].strip()
    yield from request.effects(output, outcome)


def tool_record(path: str, tool_id: str) -> Json:
    with opened(file_and_part(path)[0]) as database:
        return parsed((database.execute("SELECT data FROM part WHERE id = ?", (tool_id,)).fetchone() or ("",))[0])


def every_session(path: str) -> list[HeldSession]:
    query = "SELECT id, (SELECT max(time_updated) FROM message WHERE session_id = session.id) FROM session"
    with opened(path) as database:
        rows = database.execute(query).fetchall()
        return [HeldSession(part_of(path, key), root_of(database, key), seconds(at)) for key, at in rows if at]


def subagent_sessions(path: str) -> list[str]:
    file, session = file_and_part(path)
    query = """WITH RECURSIVE family(id) AS
                   (SELECT ? UNION SELECT session.id FROM session, family WHERE parent_id = family.id)
               SELECT id FROM family"""
    with suppress(OSError), opened(file) as database:
        return [part_of(file, child) for (child,) in database.execute(query, (session,)) if child != session]
    return []
