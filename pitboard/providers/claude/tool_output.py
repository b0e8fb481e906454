"""The output of Claude Code's tools: finding its text, and putting other text in its place."""

import re
from typing import Any

from pitboard.parsers.base import Json, mapping, objects, string
from pitboard.providers.hooks import ToolOutput
from pitboard.providers.plugin import FailedOutput

# Beyond these, Claude Code itself would have sent only a short preview.
_BASH_LIMIT, _GREP_LIMIT, _MCP_LIMIT = 30_000, 20_000, 50_000
_MOST_READ = 150_000  # of a failing command's output, however high BASH_MAX_OUTPUT_LENGTH is
_FULL_PART = 0.98  # Claude Code trims what it has read, so an output that fills its limit can be a little short of it.
_FAILURE = r"(?s)(Exit code \d+(?:\nCommand timed out[^\n]*)?)\n(.*)"
_LEFT_OUT = r"\n\.\.\. \[(\d+) characters truncated\] \.\.\.\n"
_VIEWER = re.compile(r"(?:\S*/)?(?:cat|bat|nl|head|tail|sed|awk|less|more)\s|git show \S*:")
_BEFORE_THE_PROGRAM = re.compile(r"^(?:[\s({]|(?:do|then|else|sudo|command)\s|\w+=\S*\s)+")
_READING_TOOL = re.compile(r"(?i)read|file|view|open|(?:^|_)cat(?:_|$)")


def of(payload: Json) -> ToolOutput | None:
    tool, call, response = (
        string(payload.get("tool_name")),
        string(payload.get("tool_use_id")),
        payload.get("tool_response"),
    )
    if tool == "Bash":
        return _of_command(call, mapping(payload.get("tool_input")), mapping(response))
    if tool == "Grep":
        return ToolOutput(call, string(mapping(response).get("content")), _GREP_LIMIT)
    if not tool.startswith("mcp__"):
        return None
    texts = (string(block.get("text")) for block in objects(response) if block.get("type") == "text")
    return ToolOutput(call, string(response) or "\n".join(texts), _MCP_LIMIT, shows_file=shows_a_file(tool, {}))


def _of_command(call: str, arguments: Json, response: Json) -> ToolOutput | None:
    if response.get("isImage") or response.get("backgroundTaskId"):
        return None
    output = string(response.get("stdout"))
    if persisted := string(response.get("persistedOutputPath")):  # then `stdout` is only its beginning
        with open(persisted, errors="replace", encoding="utf-8", newline="") as file:
            output = file.read()
    meaning = string(response.get("returnCodeInterpretation"))
    status = f"Exit status 1: {meaning}" if meaning else "Exit status 0"
    status = "Interrupted" if response.get("interrupted") else status
    return ToolOutput(call, output, _BASH_LIMIT, status, shows_a_file("Bash", arguments), was_cut=bool(persisted))


def of_failure(payload: Json) -> FailedOutput | None:
    """Return what the plugin saw of a failing command, unless it shows a file or did not get as far as an exit."""
    found = re.fullmatch(_FAILURE, string(payload.get("text")))
    if not found or shows_a_file("Bash", payload):
        return None
    status, output = found.groups()
    left_out = sum(map(int, re.findall(_LEFT_OUT, output)))
    limit = string(payload.get("read_limit"))
    most_read = min(int(limit), _MOST_READ) if limit.isdecimal() else _BASH_LIMIT
    return FailedOutput(
        call=string(payload.get("call")),
        status=status,
        text=output,
        left_out=left_out,
        lacks_end=_bytes_in_all(output, left_out) >= most_read * _FULL_PART,
    )


def _bytes_in_all(kept: str, left_out: int) -> float:
    """Estimate an output's size. Claude Code limits the bytes that it reads, but counts its cut in characters."""
    return len(kept.encode(errors="replace")) * (1 + left_out / (len(kept) or 1))


def replaced(payload: Json, text: str) -> Any:
    """Return the tool's response with this text, in the shape that it had."""
    tool, response = payload.get("tool_name"), payload.get("tool_response")
    if tool == "Bash":  # with the other keys left in, Claude Code would show a preview of our text
        return {key: value for key, value in mapping(response).items() if not key.startswith("persistedOutput")} | {
            "stdout": text
        }
    if tool == "Grep":
        return mapping(response) | {"content": text}
    if isinstance(response, str):
        return text
    return [{"type": "text", "text": text}, *(block for block in objects(response) if block.get("type") != "text")]


def shows_a_file(tool: str, arguments: Json) -> bool:
    """Tell whether a tool call shows a file's content. In doubt it does."""
    if tool != "Bash":
        return bool(_READING_TOOL.search(tool.rpartition("__")[2]))
    # Only a pipeline's first program reads files: `pytest | tail` shows none.
    pipelines = re.split(r"&&|\|\||[;\n]", string(arguments.get("command"))[:10_000])
    programs = (_BEFORE_THE_PROGRAM.sub("", pipeline) for pipeline in pipelines)
    return any(_VIEWER.match(program) and not _writes(program) for program in programs) or any(
        re.search(r"(?:xargs|-exec) (?:\S+ ){0,3}?cat\b", pipeline) for pipeline in pipelines
    )


def _writes(pipeline: str) -> bool:
    return bool(re.match(r"cat\s*(?:>|<<)|sed -i", pipeline))
