"""The tools and formats that Pitboard reads. A new tool is one module and one entry in AGENTS."""

from pitboard.parsers.base import Agent, Format
from pitboard.parsers.claude import CLAUDE
from pitboard.parsers.claude.stream import STREAM
from pitboard.parsers.codex import CODEX
from pitboard.parsers.otlp import OTLP

AGENTS: dict[str, Agent] = {agent.name: agent for agent in (CLAUDE, CODEX)}
# Formats that no tool keeps in its own folder: they are read from wherever the user saved them.
CAPTURES: tuple[Format, ...] = (STREAM, OTLP)
FORMATS: dict[str, Format] = {log.name: log for log in (*CAPTURES, *(agent.log for agent in AGENTS.values()))}
