"""Carrying a running agent on from a handoff.

A rotation is a value (state.py) in a small file (records.py). Pure functions move it on: those of its method, in
in_place.py or new_session.py, and those that both methods share, in common.py. Whoever calls them then acts:
the bridge, a hook (hooks.py), the worker (worker.py) or an SDK host. docs/architecture.md walks through one.
"""
