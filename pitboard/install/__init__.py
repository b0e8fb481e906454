"""Putting Pitboard into Claude Code's settings, taking it out, and checking it."""
