"""The audit's checks that rest on Claude Code's own keys, tools and memory."""
