"""Three opt-in guards: routing by kind of work, bounded tool output, and a cap on Opus agents.

Hooks reach them through hooks.py, and the board through notes.py. Each fails open.
"""
