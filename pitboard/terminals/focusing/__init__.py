"""Bringing a pane or a window to the front, with a module for each program. None of them sends a key."""
