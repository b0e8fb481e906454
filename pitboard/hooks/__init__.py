"""What Claude Code runs: hooks and the status line. They start on every call, so they import late and little."""
