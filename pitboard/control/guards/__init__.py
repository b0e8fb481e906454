"""Three opt-in guards: routing by kind of work, bounded tool output, and a cap on Opus agents.

Hooks reach them through hooks.py, and board/guard_notes.py shows what they did. Each fails open.
"""
