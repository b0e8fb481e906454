"""The real Claude Code CLI against a loopback mock of the Messages API."""
