"""What to do about each cause."""

from pitboard.usage.cache import RebuildCause

_ROTATE = "Rotate long conversations: press h on the board, or let `pitboard replay` choose budgets."
_BEFORE_A_BREAK = "Hand off before a break (h on the board), so that you come back to a small conversation."

ADVICE = {
    "history": _ROTATE,
    "output": "Lower the effort for routine work, and ask for edits instead of whole files.",
    "subagents": "Launch fewer, give each a narrow job, and run searches on a smaller model.",
    "tool_results": "Have commands print less, and read parts of files instead of whole ones.",
    "fixed_start": "Trim instructions and unused tools; `pitboard audit` shows what the instructions cost.",
    "unused": "Switch off what is listed below: each comes with its setting.",
    "side_calls": "Titles, compaction, advisors and usage known only as a total. Switch off what you do not use.",
    "handoffs": "This is the cost of rotating. `pitboard show` says whether each rotation has paid for itself.",
    "loop": "Stop that session and tell it what to try instead; replace polling with one command that waits.",
    "skill": "Shorten the skill, move its reference text to files that are read on demand, or invoke it less.",
    "hooks": "Make the hook print less, or only when something has changed.",
    "large_results": "Have commands print less, read parts of files, or leave bulky reading to a subagent.",
    "no_compaction": _ROTATE,
    "model": "Use a smaller model for routine work (/model).",
    "effort": "Keep the highest efforts for hard problems.",
    "fast": "Switch fast mode off unless you are waiting for the answer.",
    "at_once": "They share one allowance: pause those that can wait.",
}
_FOR_REBUILDS = {
    RebuildCause.IDLE_1H: _BEFORE_A_BREAK,
    RebuildCause.IDLE: _BEFORE_A_BREAK,
    RebuildCause.IDLE_5M: "Hand off before a break, or ask for the 1-hour cache (Claude Code's promptCacheTtl).",
    RebuildCause.COMPACTION: "Rotate before the window fills; a compaction also has to read everything once more.",
    RebuildCause.MODEL_SWITCH: "Choose the model at the start of a conversation, or switch just after a handoff.",
    RebuildCause.UPGRADE: "After an upgrade, start from a handoff instead of resuming a long conversation.",
    RebuildCause.FAST_MODE: "Switch fast mode on at the start of a conversation, not in the middle.",
    RebuildCause.EFFORT_CHANGE: "Choose the effort at the start of a conversation.",
    RebuildCause.TOOLS_CHANGED: "Connect MCP servers and plugins before a conversation starts.",
}


def for_rebuilds(cause: RebuildCause) -> str:
    return _FOR_REBUILDS.get(cause, "Keep conversations small, and leave tools and settings alone while they run.")
