"""Which guard answers which hook. Each is imported only when it is on and the event is its own."""

from pitboard.hook_context import Context
from pitboard.parsers.base import Json

_SESSION_EVENTS = ("SessionStart", "UserPromptSubmit", "PreToolUse", "PostModelSwitch", "Stop", "SessionEnd")


def answer(context: Context) -> Json:
    guards, reply = context.config.guards, {}
    if guards.opus.cap and context.event in _SESSION_EVENTS and context.pid:
        from pitboard.control.guards import sessions

        # First, so that a parent holds its own place before its subagent asks for one.
        if warning := sessions.follow(context):
            reply["systemMessage"] = warning
    launches = context.event == "PreToolUse" and context.payload.get("tool_name") == "Agent"
    if launches and (guards.routing.enabled or guards.opus.cap):
        from pitboard.control.guards import subagents

        return reply | subagents.launch(context)
    if guards.output.enabled and context.event in ("PostToolUse", "PostToolUseFailure"):
        from pitboard.control.guards import output

        return output.bound(context) if context.event == "PostToolUse" else output.explain_cut(context)
    return reply
