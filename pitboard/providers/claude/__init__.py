"""Claude Code."""

from pitboard.providers.claude.provider import ClaudeCode

__all__ = ["ClaudeCode"]
