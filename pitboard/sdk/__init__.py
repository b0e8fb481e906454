"""For programs that run agents through the Claude Agent SDK."""
