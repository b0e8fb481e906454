"""Carrying a running agent into a fresh conversation.

A rotation is a small file (state.py) that three parties advance: whoever requests it (board/request.py), the agent's
hooks (turns.py, arrival.py), and a detached worker (worker.py), which alone types (clearing.py).
"""
