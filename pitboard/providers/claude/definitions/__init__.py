"""What Claude Code loads when it starts in a directory: from where, in which order, and how large it is."""
