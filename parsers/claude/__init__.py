"""Claude Code."""

from pitboard.parsers.base import Agent, Format
from pitboard.parsers.claude.conversation import describe_tool, steps
from pitboard.parsers.claude.running import presence
from pitboard.parsers.claude.transcript import open_parser, subagent_logs

TRANSCRIPT = Format(
    name="claude",
    agent="claude",
    parser=open_parser,
    recognises=lambda record: "sessionId" in record or "parentUuid" in record or "agentType" in record,
    accepts=lambda name: name.endswith(".jsonl") or (name.startswith("agent-") and name.endswith(".meta.json")),
    steps=steps,
    describe_tool=describe_tool,
    companions=subagent_logs,
)
CLAUDE = Agent(
    name="claude",
    label="Claude Code",
    log=TRANSCRIPT,
    home_variable="CLAUDE_CONFIG_DIR",
    homes=("~/.claude", "~/.config/claude"),
    folders=("projects",),
    launch=lambda prompt: ["claude", prompt],
    registry="sessions",
    presence=presence,
    has_hooks=True,
    cache_ttl=300,
)
