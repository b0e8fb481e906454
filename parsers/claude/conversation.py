"""Claude Code's transcripts, as text: for handoffs and for naming a tool call on screen."""

import re
from collections.abc import Iterable, Iterator

from pitboard.parsers.base import Json, mapping, objects, string, text_of
from pitboard.parsers.claude.messages import SYNTHETIC, prompt_text, tool_facts
from pitboard.parsers.steps import Step

_TELLING_ARGUMENTS = ("command", "file_path", "notebook_path", "pattern", "description", "skill", "url", "query")
_LOOKUPS = ("Read", "Grep", "Glob", "LS", "KillShell", "BashOutput", "TaskOutput", "TaskStop", "ToolSearch")
_REMARKS = r"(?m)^(?:Shell cwd was reset to .*|\(Bash completed with no output\)|Exit code \d+\n(?=\s*\S))"
_BOXES = {"completed": "[x]", "in_progress": "[>]"}


def describe_tool(record: Json, tool_id: str) -> str:
    for block in objects(mapping(record.get("message")).get("content")):
        if block.get("id") == tool_id:
            arguments = mapping(block.get("input"))
            return next((text for key in _TELLING_ARGUMENTS if (text := string(arguments.get(key)))), "")
    return ""


def steps(records: Iterable[Json]) -> Iterator[Step]:
    running: dict[str, Json] = {}
    tasks: dict[str, Json] = {}
    for record in records:
        message = mapping(record.get("message"))
        blocks = objects(message.get("content"))
        main = record.get("isSidechain") is not True
        if record.get("type") == "assistant":
            running.update({string(block.get("id")): block for block in blocks if block.get("type") == "tool_use"})
            if main and message.get("model") != SYNTHETIC and (text := text_of(message.get("content")).strip()):
                yield Step("reply", text)
        elif record.get("type") == "user":
            results = [block for block in blocks if block.get("type") == "tool_result"]
            for result in results:
                if tool := running.pop(string(result.get("tool_use_id")), None):
                    yield from _choices(tool, result, mapping(record.get("toolUseResult")))
                    yield from _outcome(tool, result, tasks)
            if main and not results:
                text = text_of(message.get("content"))
                if record.get("isCompactSummary"):
                    yield Step("summary", _intent(text))
                elif prompt := prompt_text(record, text):
                    yield Step("prompt", prompt)
        elif main:
            yield from _attached(mapping(record.get("attachment")))
    for tool in running.values():
        command = string(mapping(tool.get("input")).get("command"))
        yield Step("command", command) if command else Step("tool", string(tool.get("name")))


def _intent(summary: str) -> str:
    """The part of a compaction's summary that says what the user wants."""
    found = re.search(r"(?s)Primary Request and Intent\W*?\n(.*?)\n[#* ]*2\.[* ]*Key Technical", summary)
    return re.sub(r"(?m)^ {1,3}", "", found[1]).strip() if found else ""


def _choices(tool: Json, result: Json, details: Json) -> Iterator[Step]:
    """What the user said through a dialog, which leaves no prompt."""
    name, arguments, output = tool.get("name"), mapping(tool.get("input")), text_of(result.get("content"))
    if result.get("is_error") is True:
        said = re.match(r"(?s)The user doesn't want.*?(?:for the rejection|the user said):\s*(.+)", output)
        if said and name != "AskUserQuestion":
            yield Step("prompt", said[1].strip())
    elif name == "AskUserQuestion":
        for question, answer in mapping(details.get("answers")).items():
            yield Step("decision", f'The user chose "{string(answer)}" when asked: {question}')
    elif name == "ExitPlanMode" and output.startswith("User has approved"):
        title = string(arguments.get("plan") or details.get("plan")).lstrip("# \n").partition("\n")[0]
        saved = re.search(r"has been saved to: (.+)", output)
        yield Step("plan", f'The user approved the plan "{title}"' + (f", kept in `{saved[1]}`" if saved else ""))


def _attached(attachment: Json) -> Iterator[Step]:
    if attachment.get("type") == "queued_command" and attachment.get("commandMode") == "prompt":
        if prompt := prompt_text({}, text_of(attachment.get("prompt"))):  # typed while the agent worked
            yield Step("prompt", prompt)
    elif attachment.get("type") == "hook_additional_context" and type(attachment.get("content")) is list:
        yield from (Step("context", string(part)) for part in attachment["content"])


def _outcome(tool: Json, result: Json, tasks: dict[str, Json]) -> Iterator[Step]:
    name, arguments = string(tool.get("name")), mapping(tool.get("input"))
    kind, target, _ = tool_facts(name, arguments)
    failed, output = result.get("is_error") is True, text_of(result.get("content"))
    if failed and output.startswith(("The user doesn't want", "Permission ", "PreToolUse:", "<tool_use_error>Blocked")):
        return  # refused, so it never ran
    yield Step("tool", name)
    if kind in ("shell", "check", "revert"):
        outcome = None if arguments.get("run_in_background") else failed
        yield Step("command", string(arguments.get("command")), outcome, re.sub(_REMARKS, "", output))
    elif name in _LOOKUPS:
        return  # a failed one leaves nothing broken
    elif failed:
        yield Step("error", target or name, True, output)
    elif kind == "edit":
        yield Step("edit", target)
    elif name in ("TodoWrite", "TaskCreate", "TaskUpdate"):
        if name == "TodoWrite":
            tasks.clear()
            tasks.update({f"todo{n}": todo for n, todo in enumerate(objects(arguments.get("todos")))})
        elif created := re.match(r"Task #(\w+) created", output):
            tasks[created[1]] = arguments
        elif (key := str(arguments.get("taskId"))) in tasks:
            tasks[key] = tasks[key] | arguments
        lines = (
            f"{_BOXES.get(string(task.get('status')), '[ ]')} {string(task.get('subject') or task.get('content'))}"
            for task in tasks.values()
            if task.get("status") != "deleted"
        )
        yield Step("tasks", "\n".join(lines))
