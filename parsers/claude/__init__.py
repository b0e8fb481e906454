"""Claude Code's transcripts, streams and status line."""
