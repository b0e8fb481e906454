"""Bounded tool output: past the limit the agent gets a digest, and the path of the whole."""

from typing import Any

from pitboard.control.guards import logs
from pitboard.control.guards.digest import digest
from pitboard.control.guards.reading import shows_a_file
from pitboard.control.rotation.wording import TAG
from pitboard.hook_context import Context
from pitboard.ledger import guard_events
from pitboard.parsers.base import Json, mapping, string
from pitboard.support import text

# Beyond these, Claude Code itself would have sent only a short preview.
_BASH_LIMIT, _GREP_LIMIT, _MCP_LIMIT = 30_000, 20_000, 50_000
_LONGEST_DIGEST = 4000
_CUT_SLACK = 0.9  # Claude Code cuts at a byte count and trims, so a cut output is a little short of its limit


def bound(context: Context) -> Json:
    tool, response = string(context.payload.get("tool_name")), context.payload.get("tool_response")
    replacement: Any = None
    if tool == "Bash":
        replacement = _bash(context, mapping(response))
    elif tool == "Grep":
        found = mapping(response)
        if short := _shorten(context, string(found.get("content")), _GREP_LIMIT):
            replacement = found | {"content": short}
    elif tool.startswith("mcp__") and not shows_a_file(tool, {}):
        replacement = _mcp(context, response)
    return context.say(updatedToolOutput=replacement) if replacement else {}


def _bash(context: Context, response: Json) -> Json | None:
    if response.get("isImage") or response.get("backgroundTaskId"):
        return None
    output = string(response.get("stdout"))
    if persisted := string(response.get("persistedOutputPath")):  # then `stdout` is only its beginning
        with open(persisted, errors="replace", encoding="utf-8", newline="") as file:
            output = file.read()
    # With these keys left in, Claude Code would show a preview of our text.
    rest = {key: value for key, value in response.items() if not key.startswith("persistedOutput")}
    if shows_a_file("Bash", mapping(context.payload.get("tool_input"))):
        # Our BASH_MAX_OUTPUT_LENGTH has cut what Claude Code would otherwise have shown whole.
        return rest | {"stdout": output} if persisted and len(output) <= _BASH_LIMIT else None
    meaning = string(response.get("returnCodeInterpretation"))
    status = (
        "Interrupted" if response.get("interrupted") else f"Exit status 1: {meaning}" if meaning else "Exit status 0"
    )
    short = _shorten(context, output, _BASH_LIMIT, f"{status}. ")
    return rest | {"stdout": short} if short else None


def _mcp(context: Context, response: Any) -> Any:
    """Text, or a list of blocks of which only the text is shortened."""
    if isinstance(response, str):
        return _shorten(context, response, _MCP_LIMIT)
    blocks = [mapping(block) for block in response] if isinstance(response, list) else []
    output = "\n".join(string(block.get("text")) for block in blocks if block.get("type") == "text")
    short = _shorten(context, output, _MCP_LIMIT)
    return short and [{"type": "text", "text": short}, *(block for block in blocks if block.get("type") != "text")]


def _shorten(context: Context, output: str, usual_limit: int, status: str = "") -> str:
    """The digest, or "" for an output within the limit."""
    settings, seat = context.config.guards.output, context.seat
    if len(output) <= settings.limit_chars:
        return ""
    logs.prune(context.home, seat.root, settings.keep_days)
    path = logs.keep(seat, string(context.payload.get("tool_use_id")), output)
    size = text.count(output.rstrip().count("\n") + 1, "line") + f", {len(output):,} characters"
    short = f"{TAG} {status}This is a digest. Search or read the whole output ({size}) in {path}\n"
    short += digest(output, min(settings.limit_chars * 2 // 3, _LONGEST_DIGEST))
    kept_out = max(0, len(output) - len(short)) if len(output) <= usual_limit else 0
    guard_events.record(context.home, seat.root, context.session, "gave a digest of a very long output", kept_out)
    return short


def explain_cut(context: Context) -> Json:
    """Of a failing command Claude Code keeps only the beginning, and does not say so. No hook gets the rest."""
    limit = context.environment.get("BASH_MAX_OUTPUT_LENGTH", "")
    shown = string(context.payload.get("error"))
    if not limit.isdecimal() or len(shown.encode(errors="replace")) < int(limit) * _CUT_SLACK:
        return {}
    guard_events.record(
        context.home, context.seat.root, context.session, "a failing command's output was cut at the limit"
    )
    return context.say(
        additionalContext=f"{TAG} That output reached the limit of {int(limit):,} characters, so its end may be "
        "missing. If you need the end and the command is safe to repeat, add `|| echo FAILED` to it. You will then "
        "get its failure lines, its summary and a file with the whole output."
    )
